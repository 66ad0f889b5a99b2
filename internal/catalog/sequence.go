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

const sequencesSQL = `
WITH RECURSIVE ties(sequence, member) AS (
	SELECT objid, refobjid FROM pg_catalog.pg_depend
	WHERE classid = 'pg_catalog.pg_class'::regclass AND refclassid = classid AND refobjsubid > 0 AND deptype IN ('a', 'i')
	UNION
	SELECT d.refobjid, a.adrelid FROM pg_catalog.pg_depend d JOIN pg_catalog.pg_attrdef a ON a.oid = d.objid
	WHERE d.classid = 'pg_catalog.pg_attrdef'::regclass AND d.refclassid = 'pg_catalog.pg_class'::regclass AND d.refobjsubid = 0
	UNION
	SELECT t.sequence, i.inhrelid FROM ties t JOIN pg_catalog.pg_inherits i ON i.inhparent = t.member
)
SELECT c.oid, n.nspname, c.relname, pg_get_userbyid(c.relowner),
	format_type(s.seqtypid, NULL), s.seqstart, s.seqcache, s.seqincrement, s.seqmin, s.seqmax, s.seqcycle,
	c.relpersistence = 'u', coalesce(tied.tables, '{}'), pg_has_role(c.relowner, 'USAGE'),
	coalesce(has_schema_privilege(n.oid, 'USAGE') AND has_sequence_privilege(s.seqrelid, 'SELECT'), false),
	coalesce(has_sequence_privilege(s.seqrelid, 'UPDATE'), false)
FROM pg_catalog.pg_sequence s JOIN pg_catalog.pg_class c ON c.oid = s.seqrelid
JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
LEFT JOIN (SELECT sequence, array_agg(member) AS tables FROM ties GROUP BY 1) tied ON tied.sequence = c.oid
WHERE ` + UserRelationSQL + ` ORDER BY n.nspname, c.relname`

// Sequences returns every sequence of the user's, sorted by name.
func Sequences(ctx context.Context, db pg.Querier) ([]*Sequence, error) {
	sequences, err := pg.Collect(ctx, db, func(row pgx.CollectableRow) (*Sequence, error) {
		var s Sequence
		return &s, row.Scan(&s.OID, &s.Name.Schema, &s.Name.Name, &s.Owner, &s.Type, &s.Start, &s.Cache, &s.Increment, &s.Min, &s.Max, &s.Cycle,
			&s.Unlogged, &s.Tables, &s.Owned, &s.Readable, &s.Writable)
	}, sequencesSQL)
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
