package catalogs_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/schema"
	"github.com/pgratchet/pgratchet/internal/schema/catalogs"
	"github.com/pgratchet/pgratchet/internal/schema/dump"
	"github.com/pgratchet/pgratchet/internal/testbed/pgserver"
	"github.com/pgratchet/pgratchet/internal/testbed/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// statements leaves out what an entry needs, of which pg_dump lists a little more.
func statements(d *schema.Dump) (entries []schema.Entry) {
	for _, entry := range d.Entries {
		flat := *entry
		flat.Needs, flat.Relation = nil, nil
		entries = append(entries, flat)
	}
	slices.SortFunc(entries, func(a, b schema.Entry) int { return strings.Compare(a.Kind+a.Tag, b.Kind+b.Tag) })
	return entries
}

func TestReadsAsPGDumpDoes(t *testing.T) {
	script, err := os.ReadFile("testdata/schema.sql")
	require.NoError(t, err)
	db := pgtest.NewDatabase(t, pgtest.Source(t))
	db.Exec(string(script))
	endpoint, err := pg.ParseEndpoint(pg.Source, db.URL)
	require.NoError(t, err)
	conn := db.Connect()
	read, err := catalogs.Read(t.Context(), conn, dump.Options{})
	require.NoError(t, err)
	var inOrder []string
	for _, entry := range read.Entries {
		inOrder = append(inOrder, entry.SQL, entry.OwnerSQL())
	}
	pgtest.NewDatabase(t, db.Server).Exec(strings.Join(inOrder, "\n"))

	// Only PostgreSQL 18 could run this as it is printed.
	db.Exec("ALTER TABLE long_note ALTER size SET NOT NULL")
	// Older versions of pg_dump spell a few things otherwise.
	newest, err := pgserver.LocateNearest(t.Context(), 18)
	require.NoError(t, err)
	reader := dump.NewReader(endpoint, dump.Options{Tools: newest.BinDir})
	defer reader.Close()
	dumped, err := reader.Read(t.Context(), conn)
	require.NoError(t, err)

	// This role may read no table.
	require.NoError(t, pg.Script(t.Context(), conn, "SET ROLE pg_read_all_settings"))
	read, err = catalogs.Read(t.Context(), conn, dump.Options{})
	require.NoError(t, err)
	require.Equal(t, statements(dumped), statements(read))

	uncompared, err := catalogs.Uncompared(t.Context(), conn, nil)
	require.NoError(t, err)
	require.Empty(t, uncompared)
}

func TestUncompared(t *testing.T) {
	db := pgtest.NewDatabase(t, pgtest.Source(t))
	db.Exec(`CREATE SCHEMA pgratchet; CREATE TABLE pgratchet.state (a int); COMMENT ON TABLE pgratchet.state IS 'ours';
		CREATE EXTENSION citext; CREATE VIEW one AS SELECT 1; SELECT lo_create(0)`)
	conn := db.Connect()
	require.NoError(t, pg.Script(t.Context(), conn, "SET ROLE pg_read_all_settings"))
	uncompared, err := catalogs.Uncompared(t.Context(), conn, nil)
	require.NoError(t, err)
	require.Equal(t, []string{"extension"}, uncompared)

	db.Exec(`CREATE RULE r AS ON DELETE TO one DO INSTEAD NOTHING; COMMENT ON VIEW one IS 'theirs'; CREATE TYPE shell;
		CREATE AGGREGATE total(int) (sfunc = int4pl, stype = int); CREATE PUBLICATION "Ours";
		CREATE FOREIGN DATA WRAPPER w; CREATE SERVER s FOREIGN DATA WRAPPER w; CREATE USER MAPPING FOR PUBLIC SERVER s;
		CREATE FOREIGN TABLE far (a int) SERVER s; ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO PUBLIC`)
	except, err := schema.ParseExclusions([]string{`publication "Ours"`, "extension ci*"})
	require.NoError(t, err)
	uncompared, err = catalogs.Uncompared(t.Context(), conn, except)
	require.NoError(t, err)
	require.Equal(t, []string{
		"aggregate", "base type", "comment", "default acl", "foreign data wrapper", "foreign table", "rule", "server", "user mapping",
	}, uncompared)
}
