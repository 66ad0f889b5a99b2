package pgratchettest_test

import (
	"context"
	"fmt"
	"sync"

	"github.com/pgratchet/pgratchet/internal/testbed/pgtest"
	"github.com/pgratchet/pgratchet/pgratchettest"
	"github.com/pgratchet/pgratchet/subscriber"
)

// printingT stands in for a test's *testing.T.
type printingT struct{}

func (printingT) Helper()                                {}
func (printingT) Fatalf(format string, arguments ...any) { fmt.Printf(format, arguments...) }

func ExampleRequireEqual() {
	// Replace from here: set source and target to your own connection strings.
	const table = "CREATE TABLE customer (id int PRIMARY KEY, name text);"
	source, target, stop := pgtest.ForExample(
		table+"INSERT INTO customer VALUES (1, 'Ada'), (2, 'Grace')",
		table+"INSERT INTO customer VALUES (1, 'Ida')")
	defer stop()
	// Replace up to here.

	// CopyNone trusts the rows that the target has, and here they are wrong.
	config := subscriber.Config{Source: source, Target: target, Copy: subscriber.CopyNone}
	ctx, cancel := context.WithCancel(context.Background())
	var run sync.WaitGroup
	run.Go(func() { _ = subscriber.Run(ctx, config) })
	defer run.Wait()
	defer cancel()

	// In a test, pass its t.
	pgratchettest.RequireEqual(printingT{}, config)
	// Output:
	// the target differs from the source:
	// table public.customer: 1 missing, 0 extra, 1 different, of 2 rows
	//   different id=1
	//     name: source "Ada", target "Ida"
	//   missing id=2
	// different: 1 of 1 table, 0 of 0 sequences, 0 schema objects
}
