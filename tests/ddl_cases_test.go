package tests

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// TestSchemaChanges writes to the tables that have a column n during and between each case's changes.
func TestSchemaChanges(t *testing.T) {
	t.Parallel()
	forEachCase(t, "testdata/ddl", func(c sqlCase, p *pair, backlog bool) {
		c.prepare(p, "auto")
		c.migrate(p, backlog)
		if c.sections["unequal"] == nil {
			p.requireFollowed()
		}
		if c.sections["same"] != nil {
			p.requireSameDatabase()
		}
		c.judge(p)
	})
}

func (c sqlCase) migrate(p *pair, backlog bool) {
	p.writeEverywhere()
	run := p.replicate(c.arguments["flags"]...)
	if backlog {
		run.stop()
	}
	p.writeEverywhere()
	for _, sql := range c.sections["change"] {
		p.underWrites(func() { p.source.Exec(sql) })
		if p.writeEverywhere(); !backlog {
			p.underWrites(func() { p.waitFor(run) })
		}
	}
	if backlog {
		p.underWrites(func() { run = p.replicate(c.arguments["flags"]...) })
	}
	p.writeEverywhere()
	p.waitFor(run)
	requireOneLife(run)
}

// definitionsSQL describes all that is followed, in words that are the same on every version.
const definitionsSQL = `WITH class AS (SELECT * FROM pg_class WHERE relkind IN ('r', 'p') AND oid >= 16384)
	SELECT concat_ws(' ', c.oid::regclass, attname, format_type(atttypid, atttypmod), attnotnull, attidentity, attgenerated)
		FROM class c JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped
	UNION ALL SELECT concat_ws(' ', oid::regclass, pg_get_expr(relpartbound, oid),
		ARRAY(SELECT inhparent::regclass FROM pg_inherits WHERE inhrelid = class.oid)) FROM class
	UNION ALL SELECT concat_ws(' ', enumtypid::regtype, array_agg(enumlabel ORDER BY enumsortorder)) FROM pg_enum GROUP BY enumtypid
	UNION ALL SELECT concat_ws(' ', schemaname, sequencename, data_type, min_value, max_value, increment_by, cycle, last_value) FROM pg_sequences`

// requireFollowed requires the target to have each definition and value of the source's. It may have more.
func (p *pair) requireFollowed() {
	p.t.Helper()
	onTarget := map[string]bool{}
	for _, definition := range p.target.Texts(definitionsSQL) {
		onTarget[definition] = true
	}
	var lacking []string
	for _, definition := range p.source.Texts(definitionsSQL) {
		if !onTarget[definition] {
			lacking = append(lacking, definition)
		}
	}
	require.Empty(p.t, lacking)
	digests := p.source.Text(`SELECT string_agg(format('SELECT %L, count(*), sum(hashtext(ROW(%s)::text)) FROM ONLY %1$s', oid::regclass,
			(SELECT string_agg(quote_ident(attname), ', ') FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped)), ' UNION ALL ')
		FROM pg_class c WHERE relkind = 'r' AND oid >= 16384`)
	require.ElementsMatch(p.t, p.source.Texts(digests), p.target.Texts(digests))
}
