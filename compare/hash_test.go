package compare_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/compare"
)

func TestValuesThatPostgreSQLHashesAlikeDiffer(t *testing.T) {
	p := newPair(t, `CREATE TYPE couple AS (a int, b int); CREATE DOMAIN flag AS boolean`)
	cases := []struct{ columns, source, target string }{
		{"a bigint", "(1)", "(4294967296)"},
		{"a timestamp", "('2000-01-01 00:00:00.000001')", "('2000-01-01 01:11:34.967296')"},
		{"a time", "('00:00:00.000001')", "('01:11:34.967296')"},
		{"a numeric", "(1)", "(-1)"},
		{"a numeric", "(1.0)", "(1.00)"},
		{"a float8", "('0')", "('-0')"},
		{"a float4", "('0')", "('-0')"},
		{"a interval", "('1 day')", "('24 hours')"},
		{"a jsonb", "('[1.0]')", "('[1.00]')"},
		{"a bpchar", "('a')", "('a ')"},
		{"a int[]", "('{1,2}')", "('[0:1]={1,2}')"},
		{"a couple", "(NULL)", "('(,)')"},
		{"a flag", "(NULL)", "(false)"},
		{"a int", "(NULL)", "(0)"},
		{"a text", "(NULL)", "('')"},
		{"a bytea", "(NULL)", "('')"},
		{"a int, b int", "(1, 2)", "(2, 1)"},
		{"a int, b int", "(1, 1)", "(2, 2)"},
		{"a text, b text", "('ab', 'c')", "('a', 'bc')"},
		{"a int, b int", "(1, 1), (2, 2)", "(1, 2), (2, 1)"},
	}
	for i, c := range cases {
		script := "CREATE TABLE t%02d (%s); INSERT INTO t%02[1]d VALUES %[3]s; CREATE TABLE same%[1]d (%[2]s); INSERT INTO same%[1]d VALUES %[3]s, %[4]s"
		p.source.Exec(fmt.Sprintf(script, i, c.columns, c.source, c.target))
		p.target.Exec(fmt.Sprintf(script, i, c.columns, c.target, c.source))
	}
	report := p.compare(compare.Options{NoSchema: true})
	require.Len(t, report.Tables, 2*len(cases))
	for _, table := range report.Tables {
		require.Equal(t, strings.HasPrefix(table.Name.Name, "same"), table.Equal(), table.Name)
	}
}

func TestEveryNaNIsTheSame(t *testing.T) {
	p := newPair(t, "CREATE TABLE measure (a float8, b float4, c numeric)")
	p.source.Exec("INSERT INTO measure VALUES (-'NaN'::float8, -'NaN'::float4, 'Infinity'::numeric - 'Infinity')")
	p.target.Exec("INSERT INTO measure VALUES ('NaN', 'NaN', 'NaN')")
	p.requireEqual(compare.Options{NoSchema: true})
}

func TestLastOfTheMostColumnsCounts(t *testing.T) {
	columns := make([]string, 1600)
	for i := range columns {
		columns[i] = fmt.Sprintf("c%d %s", i+1, []string{"json", "numeric"}[i%2])
	}
	p := newPair(t, "CREATE TABLE wide ("+strings.Join(columns, ", ")+"); INSERT INTO wide DEFAULT VALUES")
	p.requireEqual(compare.Options{NoSchema: true})
	p.target.Exec("UPDATE wide SET c1600 = 1")
	require.False(t, p.compare(compare.Options{NoSchema: true}).Equal)
}
