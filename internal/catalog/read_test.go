package catalog

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/testbed/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const schemaSQL = `CREATE SCHEMA other; CREATE SEQUENCE shared; CREATE SEQUENCE loose;
	CREATE TABLE plain (id serial PRIMARY KEY, gone int, v int DEFAULT nextval('shared'), g int GENERATED ALWAYS AS (v) STORED);
	ALTER TABLE plain DROP gone;
	CREATE TABLE heir () INHERITS (plain); CREATE UNLOGGED TABLE unlogged (id serial); CREATE TABLE bare ();
	CREATE TABLE other.item (id int GENERATED ALWAYS AS IDENTITY, v int DEFAULT nextval('shared'));
	CREATE TABLE root (id serial, v int) PARTITION BY LIST (id);
	CREATE TABLE other.middle PARTITION OF root FOR VALUES IN (1, 2) PARTITION BY LIST (id);
	CREATE TABLE leaf1 PARTITION OF other.middle (PRIMARY KEY (id)) FOR VALUES IN (1);
	CREATE UNLOGGED TABLE other.leaf2 PARTITION OF other.middle FOR VALUES IN (2);
	CREATE TABLE leaf3 PARTITION OF root FOR VALUES IN (3)`

func newDatabase(t *testing.T, sql string) (*pgtest.Database, *pgx.Conn) {
	t.Helper()
	db := pgtest.NewDatabase(t, pgtest.Source(t))
	db.Exec(sql)
	return db, db.Connect()
}

func relationOIDs(t *testing.T, conn *pgx.Conn) []uint32 {
	t.Helper()
	oids, err := pg.Collect(t.Context(), conn, pgx.RowTo[uint32], "SELECT oid FROM pg_class WHERE oid >= 16384 AND relkind IN ('r', 'p', 'S')")
	require.NoError(t, err)
	return oids
}

func TestMembersAgreeWithTheView(t *testing.T) {
	db, conn := newDatabase(t, schemaSQL)
	contents := []string{"", "FOR ALL TABLES", "FOR TABLE plain, bare", "FOR TABLE root", "FOR TABLE root, leaf1", "FOR TABLE other.middle, leaf3"}
	options := []string{"publish_via_partition_root = true", "publish_via_partition_root = false, publish = 'insert'"}
	details := "NULL::text[], ''"
	if pg.Major(conn) >= 15 {
		details = "coalesce(t.attnames::text[], '{}'), coalesce(t.rowfilter, '')"
		contents = append(contents, "FOR TABLES IN SCHEMA other", "FOR TABLES IN SCHEMA public", "FOR TABLE root, TABLES IN SCHEMA other",
			"FOR TABLE ONLY plain (id) WHERE (id > 1), root, leaf1 (v) WHERE (v > 2)", "FOR TABLE other.item WHERE (v > 0), TABLES IN SCHEMA other")
	}
	if pg.Major(conn) >= 18 {
		db.Exec("ALTER TABLE other.item ADD virtual int GENERATED ALWAYS AS (v) VIRTUAL")
		contents = append(contents, "FOR TABLE ONLY plain (id, g)")
		options = append(options, "publish_generated_columns = stored")
	}
	for _, content := range contents {
		for _, option := range options {
			definition := fmt.Sprintf("CREATE PUBLICATION p %s WITH (%s)", content, option)
			db.Exec("DROP PUBLICATION IF EXISTS p;" + definition)
			want, err := pg.Collect(t.Context(), conn, pgx.RowToStructByPos[Member], `SELECT DISTINCT format('%I.%I', schemaname, tablename)::regclass::oid, `+
				details+`, pubupdate, pubtruncate, true FROM pg_publication_tables t JOIN pg_publication USING (pubname)`)
			require.NoError(t, err)
			all, err := Members(t.Context(), conn, []string{"p"}, nil)
			require.NoError(t, err)
			require.ElementsMatch(t, want, all, definition)
			var oneByOne []Member
			for _, oid := range relationOIDs(t, conn) {
				members, err := Members(t.Context(), conn, []string{"p"}, []uint32{oid})
				require.NoError(t, err)
				oneByOne = append(oneByOne, members...)
			}
			require.ElementsMatch(t, want, oneByOne, definition)
		}
	}
}

func TestExceptedTablesAreNotPublished(t *testing.T) {
	for viaRoot, want := range map[bool]string{false: "heir item kept kept_leaf unlogged", true: "heir item kept unlogged"} {
		db, conn := newDatabase(t, schemaSQL+`;
			CREATE TABLE other.kept (id int) PARTITION BY LIST (id); CREATE TABLE other.kept_leaf PARTITION OF other.kept DEFAULT`)
		const excepted = "TABLE ONLY plain, TABLE bare, TABLE root"
		if pg.Major(conn) >= 19 {
			db.Exec(fmt.Sprintf("CREATE PUBLICATION p FOR ALL TABLES EXCEPT (%s) WITH (publish_via_partition_root = %t)", excepted, viaRoot))
		} else {
			// These are the catalog rows that 19 would have.
			db.Exec(fmt.Sprintf("CREATE PUBLICATION p FOR TABLE %s WITH (publish_via_partition_root = %t)", strings.ReplaceAll(excepted, "TABLE ", ""), viaRoot))
			db.Exec("UPDATE pg_publication SET puballtables = true")
		}
		inventory, err := TakeInventory(t.Context(), conn, conn, InventoryRequest{Publication: "p"})
		require.NoError(t, err)
		var names []string
		for _, table := range inventory.Tables {
			names = append(names, table.Name.Name)
		}
		for _, table := range slices.Concat(inventory.Partitioned, inventory.Unlogged) {
			names = append(names, table.Name.Name)
		}
		require.ElementsMatch(t, strings.Fields(want), names, "via root: %t", viaRoot)
	}
}

func TestAPartOfTheInventoryChoosesAsTheWhole(t *testing.T) {
	db, source := newDatabase(t, schemaSQL+"; CREATE PUBLICATION p FOR TABLE root, other.item WITH (publish_via_partition_root = true)")
	_, target := newDatabase(t, "CREATE TABLE root (id int, v int); CREATE TABLE plain (id serial)")
	for _, request := range []InventoryRequest{{}, {Publication: "p"}, {Exclude: []string{"other"}}, {Include: []string{"public.leaf1", "shared"}}} {
		whole, err := TakeInventory(t.Context(), source, target, request)
		require.NoError(t, err)
		for _, oid := range relationOIDs(t, source) {
			request.Within = []uint32{oid}
			part, err := TakeInventory(t.Context(), source, target, request)
			require.NoError(t, err)
			held := func(s *Sequence) bool { return s.OID == oid || slices.Contains(s.Tables, oid) }
			require.ElementsMatch(t, filter(whole.SourceSequences, held), part.SourceSequences)
			require.ElementsMatch(t, filter(whole.Sequences, held), part.Sequences)
			require.ElementsMatch(t, filter(whole.Tables, func(s *SentTable) bool { return part.SourceTables[s.OID] != nil }), part.Tables)
			require.Equal(t, whole.SourceTables[oid], part.SourceTables[oid])
		}
	}
	for relation, want := range map[string]string{"pg_class": "", "heir": "heir plain", "leaf1": "leaf1 middle root", "shared": "heir item plain"} {
		within := []uint32{uint32(db.Int("SELECT $1::regclass::int8", relation))}
		part, err := TakeInventory(t.Context(), source, target, InventoryRequest{Within: within})
		require.NoError(t, err)
		var names []string
		for table := range maps.Values(part.SourceTables) {
			names = append(names, table.Name.Name)
		}
		require.ElementsMatch(t, strings.Fields(want), names)
	}
}

func filter[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

func TestReadingWaitsForNoLock(t *testing.T) {
	db, conn := newDatabase(t, schemaSQL+"; CREATE PUBLICATION p FOR ALL TABLES")
	require.NoError(t, pg.Script(t.Context(), db.Connect(), "BEGIN; DROP SCHEMA public, other CASCADE"))
	require.NoError(t, pg.Script(t.Context(), conn, "SET lock_timeout = '5s'"))
	for _, within := range [][]uint32{nil, relationOIDs(t, conn)} {
		inventory, err := TakeInventory(t.Context(), conn, conn, InventoryRequest{Publication: "p", Within: within})
		require.NoError(t, err)
		require.Len(t, inventory.Tables, 6)
	}
}

func TestLookupsCostByTheirArguments(t *testing.T) {
	db, conn := newDatabase(t, schemaSQL+"; CREATE PUBLICATION p FOR TABLE root; CREATE TABLE wide (id int) PARTITION BY LIST (id)")
	for batch := range 10 {
		db.Exec(fmt.Sprintf(`DO $$ BEGIN FOR i IN %d..%d LOOP
			EXECUTE format('CREATE TABLE t%%1$s (id serial PRIMARY KEY); ALTER TABLE wide ATTACH PARTITION t%%1$s FOR VALUES IN (%%1$s);
				ALTER PUBLICATION p ADD TABLE t%%1$s', i);
			END LOOP; END $$`, batch*100, batch*100+99))
	}
	oid := uint32(db.Int("SELECT 'leaf1'::regclass::int8"))
	// Statistics that a backend has not yet reported can be read within its transaction.
	watched, err := pg.Collect(t.Context(), conn, pgx.RowTo[uint32], "SELECT oid FROM pg_class WHERE oid < 16384 AND relkind IN ('r', 'i')")
	require.NoError(t, err)
	rowsRead := func() (rows int64) {
		err := conn.QueryRow(t.Context(), "SELECT sum(pg_stat_get_xact_tuples_returned(oid))::int8 FROM unnest($1::oid[]) AS oid", watched).Scan(&rows)
		require.NoError(t, err)
		return rows
	}
	look := func() {
		_, err := TakeInventory(t.Context(), conn, conn, InventoryRequest{Publication: "p", Within: []uint32{oid}})
		require.NoError(t, err)
		_, err = TablesNamed(t.Context(), conn, []pg.Name{{Schema: "public", Name: "t7"}})
		require.NoError(t, err)
		_, err = Published(t.Context(), conn, []string{"p"}, []uint32{oid})
		require.NoError(t, err)
	}
	for _, setup := range []string{"", "SET plan_cache_mode = force_generic_plan", "ANALYZE", "RESET plan_cache_mode"} {
		require.NoError(t, pg.Script(t.Context(), conn, setup))
		require.NoError(t, pg.Script(t.Context(), conn, "BEGIN"))
		look()
		before := rowsRead()
		look()
		rows := rowsRead() - before
		require.Less(t, rows, int64(900), setup)
		require.NoError(t, pg.Script(t.Context(), conn, "COMMIT"))
	}
}
