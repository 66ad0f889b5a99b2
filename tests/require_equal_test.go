package tests

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/pgratchettest"
)

// failure keeps what a test would have failed with.
type failure struct{ message string }

func (f *failure) Helper() {}

func (f *failure) Fatalf(format string, arguments ...any) {
	f.message = fmt.Sprintf(format, arguments...)
}

func TestRequireEqualWaitsAndThenNamesEachRow(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec("CREATE TABLE customer (id int PRIMARY KEY, name text); INSERT INTO customer VALUES (1, 'Ada'), (2, 'Grace')")
	p.run()
	pgratchettest.RequireEqual(t, p.config)

	p.target.Exec("UPDATE customer SET name = NULL WHERE id = 1; UPDATE customer SET id = 3 WHERE id = 2")
	var failed failure
	pgratchettest.RequireEqual(&failed, p.config)
	require.Equal(t, `the target differs from the source:
table public.customer: 1 missing, 1 extra, 1 different, of 2 rows
  different id=1
    name: source "Ada", target NULL
  missing id=2
  extra id=3
different: 1 of 1 table, 0 of 0 sequences, 0 schema objects`, failed.message)
}
