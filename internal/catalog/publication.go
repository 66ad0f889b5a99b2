package catalog

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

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

// Members returns the tables under whose names the publications send changes.
func Members(ctx context.Context, source *pgx.Conn, names []string) ([]Member, error) {
	details := "t.attnames::text[], coalesce(t.rowfilter, '')"
	if pg.Major(source) < 15 {
		details = "NULL::text[], ''"
	}
	members, err := pg.Collect(ctx, source, pgx.RowToStructByPos[Member], `SELECT c.oid, `+details+`,
			p.pubupdate OR p.pubdelete, p.pubinsert AND p.pubupdate AND p.pubdelete AND p.pubtruncate
		FROM pg_publication_tables t JOIN pg_publication p USING (pubname)
		JOIN pg_namespace n ON n.nspname = t.schemaname JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = t.tablename
		WHERE t.pubname = ANY ($1)`, names)
	if err != nil {
		return nil, fmt.Errorf("read publications: %w", err)
	}
	return members, nil
}

// InsertsPublication names the companion publication for tables without a replica identity.
func InsertsPublication(name string) string { return name + "_inserts" }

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
		sql += ", publish = 'insert, truncate'"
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
