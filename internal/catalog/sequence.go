package catalog

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
)

// Sequence is a sequence's definition, not its value.
type Sequence struct {
	OID                 uint32
	Name                pg.Name
	Owner               string
	Type                string
	Increment, Min, Max int64
	Start, Cache        int64
	Cycle, Unlogged     bool
	// Tables are those known to draw on it: its owner, those that name it in a
	// column default, and their partitions.
	Tables []uint32
	// IdentityOf is the table whose identity column it serves, or zero.
	IdentityOf uint32
	// What the connected role is or may do.
	Owned, Readable, Writable bool
}

// OptionsSQL returns its options as CREATE SEQUENCE and ALTER SEQUENCE take them.
func (s *Sequence) OptionsSQL() string {
	cycle := "NO CYCLE"
	if s.Cycle {
		cycle = "CYCLE"
	}
	return fmt.Sprintf("AS %s INCREMENT BY %d MINVALUE %d MAXVALUE %d START WITH %d CACHE %d %s", s.Type, s.Increment, s.Min, s.Max, s.Start, s.Cache, cycle)
}

// sequencesSQL takes a set of OIDs.
const sequencesSQL = `
SELECT c.oid, n.nspname, c.relname, pg_get_userbyid(c.relowner),
	format_type(s.seqtypid, NULL), s.seqstart, s.seqcache, s.seqincrement, s.seqmin, s.seqmax, s.seqcycle, c.relpersistence = 'u',
	coalesce((SELECT refobjid FROM pg_catalog.pg_depend WHERE classid = 'pg_catalog.pg_class'::regclass AND objid = c.oid AND deptype = 'i'), 0),
	ARRAY(WITH RECURSIVE tied(oid) AS (
			SELECT refobjid FROM (
				SELECT * FROM pg_catalog.pg_depend WHERE classid = 'pg_catalog.pg_class'::regclass AND objid = c.oid OFFSET 0) d
			WHERE refclassid = classid AND refobjsubid > 0 AND deptype IN ('a', 'i')
			UNION
			SELECT (SELECT adrelid FROM pg_catalog.pg_attrdef WHERE oid = d.objid) FROM (
				SELECT classid, objid FROM pg_catalog.pg_depend WHERE refclassid = 'pg_catalog.pg_class'::regclass AND refobjid = c.oid OFFSET 0) d
			WHERE d.classid = 'pg_catalog.pg_attrdef'::regclass
			UNION
			SELECT i.inhrelid FROM tied, LATERAL (SELECT inhrelid FROM pg_catalog.pg_inherits WHERE inhparent = tied.oid OFFSET 0) i
		) SELECT oid FROM tied WHERE (SELECT relkind IN ('r', 'p') FROM pg_catalog.pg_class WHERE oid = tied.oid) ORDER BY oid),
	pg_has_role(c.relowner, 'USAGE'),
	coalesce(has_schema_privilege(n.oid, 'USAGE') AND has_sequence_privilege(s.seqrelid, 'SELECT'), false),
	coalesce(has_sequence_privilege(s.seqrelid, 'UPDATE'), false)
FROM (%s) AS chosen(oid)` + relationSQL + `
CROSS JOIN LATERAL (SELECT * FROM pg_catalog.pg_sequence WHERE seqrelid = c.oid OFFSET 0) s
WHERE ` + UserRelationSQL + ` ORDER BY n.nspname, c.relname`

// dependentsSQL is the relations in $1, and those that they or their ancestors own or name in a default.
const dependentsSQL = `WITH RECURSIVE ` + lineageSQL + `
	SELECT oid FROM lineage
	UNION
	SELECT d.objid FROM lineage, LATERAL (SELECT * FROM pg_catalog.pg_depend
		WHERE refclassid = 'pg_catalog.pg_class'::regclass AND refobjid = lineage.oid OFFSET 0) d
	WHERE d.classid = d.refclassid AND d.refobjsubid > 0 AND d.deptype IN ('a', 'i')
	UNION
	SELECT d.refobjid FROM lineage, LATERAL (SELECT oid FROM pg_catalog.pg_attrdef WHERE adrelid = lineage.oid OFFSET 0) a,
		LATERAL (SELECT * FROM pg_catalog.pg_depend WHERE classid = 'pg_catalog.pg_attrdef'::regclass AND objid = a.oid OFFSET 0) d
	WHERE d.refclassid = 'pg_catalog.pg_class'::regclass AND d.refobjsubid = 0`

// Sequences returns every sequence of the user's, sorted by name.
func Sequences(ctx context.Context, db pg.Querier) ([]*Sequence, error) {
	return readSequences(ctx, db, allSequencesSQL)
}

// SequencesOf returns the user's sequences that have one of the OIDs, or are tied to a table that has.
func SequencesOf(ctx context.Context, db pg.Querier, relations []uint32) ([]*Sequence, error) {
	return readSequences(ctx, db, dependentsSQL, relations)
}

// SequencesNamed returns those of the named sequences that exist.
func SequencesNamed(ctx context.Context, db pg.Querier, names []pg.Name) ([]*Sequence, error) {
	return readSequences(ctx, db, namedSQL, nameArguments(names)...)
}

func readSequences(ctx context.Context, db pg.Querier, chosenSQL string, arguments ...any) ([]*Sequence, error) {
	sequences, err := pg.Collect(ctx, db, func(row pgx.CollectableRow) (*Sequence, error) {
		var s Sequence
		return &s, row.Scan(&s.OID, &s.Name.Schema, &s.Name.Name, &s.Owner, &s.Type, &s.Start, &s.Cache, &s.Increment, &s.Min, &s.Max, &s.Cycle,
			&s.Unlogged, &s.IdentityOf, &s.Tables, &s.Owned, &s.Readable, &s.Writable)
	}, fmt.Sprintf(sequencesSQL, chosenSQL), arguments...)
	if err != nil {
		return nil, fmt.Errorf("read sequences: %w", err)
	}
	return sequences, nil
}

// SequencesByName indexes sequences by their names.
func SequencesByName(sequences []*Sequence) map[pg.Name]*Sequence {
	index := make(map[pg.Name]*Sequence, len(sequences))
	for _, sequence := range sequences {
		index[sequence.Name] = sequence
	}
	return index
}
