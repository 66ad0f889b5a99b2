package catalog

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/charset"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
)

// Member is a table as a publication sends it.
type Member struct {
	OID uint32
	// Columns is nil before PostgreSQL 15, which has no column lists.
	Columns   []string
	RowFilter string
	// Edits says that updates or deletes are published, and Everything that all four operations are.
	Edits, Everything bool
	// Published is false for a table that is only going to be.
	Published bool
}

// PublicationExists reports whether the source's database has the publication.
func PublicationExists(ctx context.Context, source pg.Querier, name string) (exists bool, err error) {
	err = source.QueryRow(ctx, "SELECT EXISTS (SELECT FROM pg_publication WHERE pubname = $1)", name).Scan(&exists)
	return exists, err
}

// MissingPublication is the problem of a user's publication that has been dropped under its subscription.
func MissingPublication(name string) *problem.Problem {
	return &problem.Problem{Object: "publication " + pg.Display(name), Cause: "no longer exists on the source", Fix: "create it again, and run with --on-slot-lost recover"}
}

// membersSQL answers as the view pg_publication_tables does, which opens every table of a publication.
// It takes a set of OIDs, a test that the schema of a relation r is published, and the columns and row filter.
// What a publication for all tables lists is its EXCEPT clause, which PostgreSQL 19 brought.
const membersSQL = `
SELECT c.oid, %[3]s, p.pubupdate OR p.pubdelete, p.pubinsert AND p.pubupdate AND p.pubdelete AND p.pubtruncate
FROM (%[1]s) AS chosen(oid)
CROSS JOIN LATERAL (SELECT * FROM pg_catalog.pg_class WHERE oid = chosen.oid OFFSET 0) c
JOIN pg_catalog.pg_publication p ON p.pubname = ANY ($2)
CROSS JOIN LATERAL (
	SELECT bool_or(listed AND oid = c.oid) AS itself, bool_or(listed AND oid <> c.oid) AS ancestor,
		bool_or(by_schema AND oid = c.oid) AS by_schema
	FROM (
		SELECT r.oid, %[2]s AS by_schema,
			EXISTS (SELECT FROM pg_catalog.pg_publication_rel WHERE prrelid = r.oid AND prpubid = p.oid OFFSET 0)
				OR (r.relpersistence = 'p' AND %[2]s) AS listed
		FROM (SELECT c.oid UNION SELECT relid::oid FROM pg_catalog.pg_partition_ancestors(c.oid) WHERE c.relispartition) AS lineage,
			LATERAL (SELECT oid, relnamespace, relpersistence FROM pg_catalog.pg_class WHERE oid = lineage.oid OFFSET 0) r
	) AS levels
) listed
LEFT JOIN LATERAL (SELECT * FROM pg_catalog.pg_publication_rel WHERE prrelid = c.oid AND prpubid = p.oid OFFSET 0) own ON NOT listed.by_schema
WHERE c.relkind IN ('r', 'p') AND (p.pubviaroot OR c.relkind = 'r') AND CASE
	WHEN p.puballtables THEN c.relpersistence = 'p' AND c.oid >= 16384 AND NOT (listed.itself OR listed.ancestor) AND NOT (p.pubviaroot AND c.relispartition
		AND NOT EXISTS (SELECT FROM pg_catalog.pg_inherits WHERE inhrelid = c.oid AND inhdetachpending OFFSET 0))
	WHEN p.pubviaroot THEN listed.itself AND NOT listed.ancestor
	ELSE listed.itself OR listed.ancestor END`

const (
	bySchemaSQL = `EXISTS (SELECT FROM pg_catalog.pg_publication_namespace WHERE pnnspid = r.relnamespace AND pnpubid = p.oid OFFSET 0)`
	// detailsSQL takes a test that a generated column is sent without being listed.
	// The row filter is NULL if the table has just been dropped.
	detailsSQL = `ARRAY(SELECT attname::text FROM pg_catalog.pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped
			AND coalesce(attnum = ANY (own.prattrs), attgenerated = '' OR %s) ORDER BY attnum),
		CASE WHEN own.prqual IS NULL THEN '' ELSE pg_get_expr(own.prqual, c.oid) END`
)

// Members returns those of the tables under whose names the publications send changes. Nil stands for all tables.
// It locks only a table that has a row filter, for as long as it takes to print that.
func Members(ctx context.Context, source *pgx.Conn, names []string, tables []uint32) ([]Member, error) {
	chosen := givenSQL
	if tables == nil {
		chosen = allTablesSQL + " AND $1::oid[] IS NULL"
	}
	bySchema, details := "false", "NULL::text[], ''"
	switch major := pg.Major(source); {
	case major >= 18:
		bySchema, details = bySchemaSQL, fmt.Sprintf(detailsSQL, "(attgenerated = 's' AND p.pubgencols = 's')")
	case major >= 15:
		bySchema, details = bySchemaSQL, fmt.Sprintf(detailsSQL, "false")
	}
	var (
		members []Member
		member  Member
		filter  *string
	)
	rows, _ := source.Query(ctx, fmt.Sprintf(membersSQL, chosen, bySchema, details), tables, names)
	_, err := pgx.ForEachRow(rows, []any{&member.OID, &member.Columns, &filter, &member.Edits, &member.Everything}, func() error {
		if filter != nil {
			member.RowFilter, member.Published = *filter, true
			members = append(members, member)
		}
		member = Member{}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("read publications: %w", err)
	}
	return members, nil
}

const (
	insertsSuffix = "_inserts"
	insertsOption = "publish = 'insert, truncate'"
	// stemLength leaves room for the suffix in a name's 63 bytes.
	stemLength = 63 - len(insertsSuffix)
)

// InsertsPublication names the companion publication for tables without a replica identity. Every publication
// of pgratchet's has one, by which other subscriptions know that the two are no part of the schema.
// A comment would do that too, but would show in a dump of the source as an object that the target lacks.
func InsertsPublication(name string) string {
	return charset.Clip(name, stemLength) + insertsSuffix
}

// IsCompanion reports whether a publication, given with the statement that pg_dump prints for it, is such a companion.
func IsCompanion(name, sql string) bool {
	return strings.HasSuffix(name, insertsSuffix) && strings.Contains(sql, "("+insertsOption+", publish_via_partition_root = true")
}

// OwnPublicationsSQL selects the OIDs of the publications of every pgratchet subscription: the companions, and those that have one.
var OwnPublicationsSQL = fmt.Sprintf(`SELECT p.oid FROM pg_catalog.pg_publication p
	JOIN pg_catalog.pg_publication c ON c.pubname = left(p.pubname, %d) || %s OR (c.oid = p.oid AND right(c.pubname, %d) = %[2]s)
	WHERE c.pubinsert AND c.pubtruncate AND c.pubviaroot AND NOT (c.pubupdate OR c.pubdelete OR c.puballtables)`,
	stemLength, pg.Literal(insertsSuffix), len(insertsSuffix))

// CreatePublicationSQL returns the statement that publishes tables.
//
// A partitioned table listed here sends its partitions' changes as its own, while a partition
// listed here sends them itself. With insertsOnly the application's UPDATE and DELETE keep
// working on a table without a replica identity.
func CreatePublicationSQL(name string, tables []*Table, insertsOnly bool, major int) string {
	sql := "CREATE PUBLICATION " + pg.Ident(name)
	if len(tables) > 0 {
		sql += " FOR TABLE " + pg.List(tables, (*Table).Only)
	}
	sql += " WITH (publish_via_partition_root = true"
	if insertsOnly {
		sql += ", " + insertsOption
	}
	if major >= 18 {
		// Without this, a generated column in the replica identity makes UPDATE and DELETE fail.
		sql += ", publish_generated_columns = stored"
	}
	return sql + ")"
}

// DropPublicationsSQL returns the statement that drops those of the publications that exist.
func DropPublicationsSQL(names []string) string {
	return "DROP PUBLICATION IF EXISTS " + pg.Idents(names)
}
