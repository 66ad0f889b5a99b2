package tests

import (
	"math/big"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/testbed/pgtest"
)

// printAlike has values print in one way, whatever is set on a database.
const printAlike = `SET search_path = ''; SET DateStyle = 'ISO, MDY'; SET IntervalStyle = postgres; SET TimeZone = UTC;
	SET extra_float_digits = 3; SET bytea_output = hex`

// digestsSQL takes columns by name, and leaves out virtual ones, which hold nothing. $1 takes in what a cutover carries.
const digestsSQL = `SELECT format(CASE c.relkind WHEN 'S' THEN 'sequence %s' ELSE 'rows of %s' END, c.oid::regclass),
		(xpath('//digest/text()', query_to_xml(CASE c.relkind
			WHEN 'S' THEN format('SELECT last_value || '' '' || is_called || '' by %s'' AS digest FROM %s',
				(SELECT seqincrement FROM pg_sequence WHERE seqrelid = c.oid), c.oid::regclass)
			WHEN 'm' THEN format('SELECT ''populated: %s'' AS digest', c.relispopulated)
			ELSE format('SELECT count(*) || '' rows, hash '' || coalesce(sum(hashtextextended(ROW(%s)::text COLLATE "C", 0)), 0) AS digest FROM ONLY %s AS t',
				(SELECT string_agg(format('t.%I', attname), ', ' ORDER BY attname) FROM pg_attribute
					WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND attgenerated <> 'v'), c.oid::regclass)
			END, false, false, '')))[1]::text
	FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
	WHERE c.relkind IN ('r', 'S', 'm') AND ($1 OR c.relkind <> 'm' AND c.relpersistence = 'p')
		AND n.nspname NOT IN ('pgratchet', 'information_schema') AND n.nspname !~ '^pg_'
	UNION ALL SELECT 'NOT NULL columns of ' || attrelid::regclass, string_agg(attname, ', ' ORDER BY attname) FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
		WHERE attnotnull AND attnum > 0 AND c.oid >= 16384 AND relkind IN ('r', 'p') AND relpersistence <> 't' AND relnamespace::regnamespace::text <> 'pgratchet'
		GROUP BY attrelid
	UNION ALL SELECT 'version of extension ' || extname, coalesce(nullif(extversion, default_version), 'the default')
		FROM pg_extension JOIN pg_available_extensions ON name = extname`

// dataDifferences compares what a dump of the schema leaves out: rows, sequences' values and extensions' versions.
func (p *pair) dataDifferences(expected judgement) (found []string) {
	p.t.Helper()
	source, target := p.digests(p.source, expected), p.digests(p.target, expected)
	for _, name := range source.unequal(target) {
		if expected.sequencesMayLead && strings.HasPrefix(name, "sequence ") && sequenceLeads(target[name], source[name]) {
			continue
		}
		found = append(found, shortDiff(name, source[name], target[name]))
	}
	return found
}

func (p *pair) digests(database *pgtest.Database, expected judgement) description {
	p.t.Helper()
	ctx, conn := p.t.Context(), database.Connect()
	defer conn.Close(ctx)
	_, err := conn.Exec(ctx, printAlike)
	require.NoError(p.t, err)
	var name, digest string
	digests := description{}
	rows, _ := conn.Query(ctx, digestsSQL, expected.afterCutover)
	_, err = pgx.ForEachRow(rows, []any{&name, &digest}, func() error {
		digests[name] = []string{digest}
		return nil
	})
	require.NoError(p.t, err)
	return digests
}

// sequenceLeads reports whether the first sequence's next value is no earlier than the second's.
func sequenceLeads(digest, other []string) bool {
	if digest == nil || other == nil {
		return false
	}
	next, direction := nextValue(digest[0])
	otherNext, _ := nextValue(other[0])
	return next.Cmp(otherNext) != -direction
}

// nextValue reads a digest such as "7 true by 1". The result may lie beyond a bigint.
func nextValue(digest string) (next *big.Int, direction int) {
	fields := strings.Fields(digest)
	next, _ = new(big.Int).SetString(fields[0], 10)
	increment, _ := new(big.Int).SetString(fields[3], 10)
	if fields[1] == "true" {
		next.Add(next, increment)
	}
	return next, increment.Sign()
}
