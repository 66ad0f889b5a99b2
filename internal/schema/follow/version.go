package follow

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
)

// version changes when a relation does. It is made of the xmin of the relation's catalog rows.
type version struct {
	// definition covers the name, the columns and the parents, and so ignores TRUNCATE. whole covers all that is followed.
	definition, whole int64
}

// catalogVersion is the source's catalog at three grains, each far cheaper to read than the next.
type catalogVersion struct {
	// snapshot changes with every transaction that writes, and fingerprint with every change that is followed.
	snapshot, fingerprint string
	// enums and publications each cover all of their kind.
	enums, publications string
	relations           map[uint32]version
}

// rowsSQL lists catalog rows by relation. Its argument is the test of a relation's OID.
const rowsSQL = `WITH relations AS (
	SELECT c.oid, c.xmin, concat(n.nspname, ' ', c.relname, ' ', c.relnatts) AS name
	FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
	WHERE c.oid %[1]s AND c.relkind IN ('r', 'p', 'S', 'v', 'm') AND c.relpersistence <> 't'
), parts(oid, defines, version) AS (
	SELECT attrelid, true, xmin FROM pg_attribute WHERE attrelid %[1]s AND attnum > 0
	UNION ALL SELECT inhrelid, true, xmin FROM pg_inherits WHERE inhrelid %[1]s
	UNION ALL SELECT inhparent, false, xmin FROM pg_inherits WHERE inhparent %[1]s
	UNION ALL SELECT adrelid, false, xmin FROM pg_attrdef WHERE adrelid %[1]s
	UNION ALL SELECT indrelid, false, xmin FROM pg_index WHERE indrelid %[1]s
	UNION ALL SELECT conrelid, false, xmin FROM pg_constraint WHERE conrelid %[1]s
	UNION ALL SELECT seqrelid, false, xmin FROM pg_sequence WHERE seqrelid %[1]s
	UNION ALL SELECT prrelid, false, xmin FROM pg_publication_rel WHERE prrelid %[1]s
), hashes(oid, defines, hash) AS (
	SELECT oid, true, hashtext(name) FROM relations
	UNION ALL SELECT oid, false, hashtext(xmin::text) FROM relations
	UNION ALL SELECT oid, defines, hashtext(version::text) FROM parts WHERE oid IN (SELECT oid FROM relations)
) `

const (
	everyRelation = ">= 16384"
	someRelations = "= ANY ($1)"
	enumRowsSQL   = `SELECT concat(count(*), ' ', sum(hashtextextended(concat(e.xmin, ' ', t.xmin, ' ', n.nspname), 0)))
		FROM pg_type t JOIN pg_namespace n ON n.oid = t.typnamespace LEFT JOIN pg_enum e ON e.enumtypid = t.oid
		WHERE t.oid >= 16384 AND t.typtype = 'e' AND n.nspname !~ '^pg_'`
)

func publicationRowsSQL(source *pgx.Conn) string {
	rows := "SELECT xmin FROM pg_publication WHERE pubname = ANY ($1)"
	if pg.Major(source) >= 15 {
		rows += " UNION ALL SELECT s.xmin FROM pg_publication_namespace s JOIN pg_publication p ON p.oid = s.pnpubid WHERE pubname = ANY ($1)"
	}
	return "SELECT concat(count(*), ' ', sum(hashtextextended(xmin::text, 0))) FROM (" + rows + ") AS versions"
}

// readFingerprint reads the grains that take one row: all but the relations.
func readFingerprint(ctx context.Context, source *pgx.Conn, publications []string) (v catalogVersion, err error) {
	sql := fmt.Sprintf(rowsSQL, everyRelation) + `SELECT pg_current_snapshot()::text, (SELECT concat(count(*), ' ', sum(hash)) FROM hashes),
		(` + enumRowsSQL + "), (" + publicationRowsSQL(source) + ")"
	err = source.QueryRow(ctx, sql, publications).Scan(&v.snapshot, &v.fingerprint, &v.enums, &v.publications)
	v.fingerprint += " " + v.enums + " " + v.publications
	return v, err
}

// readVersions reads the versions of some relations or, for nil, of all.
func readVersions(ctx context.Context, source *pgx.Conn, oids []uint32) (map[uint32]version, error) {
	const sums = "SELECT oid, sum(hash) FILTER (WHERE defines), sum(hash) FROM hashes GROUP BY oid"
	var rows pgx.Rows
	if oids == nil {
		rows, _ = source.Query(ctx, fmt.Sprintf(rowsSQL, everyRelation)+sums)
	} else {
		rows, _ = source.Query(ctx, fmt.Sprintf(rowsSQL, someRelations)+sums, oids)
	}
	var (
		versions = map[uint32]version{}
		oid      uint32
		found    version
	)
	_, err := pgx.ForEachRow(rows, []any{&oid, &found.definition, &found.whole}, func() error {
		versions[oid] = found
		return nil
	})
	return versions, err
}

// changedSince returns the relations that are new, changed or gone. A change to a publication concerns all.
func (v catalogVersion) changedSince(earlier catalogVersion) (oids []uint32) {
	for oid, now := range v.relations {
		if earlier.relations[oid] != now || earlier.publications != v.publications {
			oids = append(oids, oid)
		}
	}
	for oid := range earlier.relations {
		if _, exists := v.relations[oid]; !exists {
			oids = append(oids, oid)
		}
	}
	return oids
}

// partitionsOf returns the partitions of some relations, at every level.
func partitionsOf(ctx context.Context, source *pgx.Conn, oids []uint32) ([]uint32, error) {
	return pg.Collect(ctx, source, pgx.RowTo[uint32], `WITH RECURSIVE under(oid) AS (
			SELECT inhrelid FROM pg_partitioned_table JOIN pg_inherits ON inhparent = partrelid WHERE partrelid IN (SELECT unnest($1::oid[]))
			UNION SELECT i.inhrelid FROM under, LATERAL (SELECT inhrelid FROM pg_inherits WHERE inhparent = under.oid OFFSET 0) i
		) TABLE under`, oids)
}
