package dump

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/schema"
	"github.com/pgratchet/pgratchet/internal/testbed/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const richSchema = `
CREATE EXTENSION hstore;
CREATE SCHEMA shop;
CREATE TYPE shop.mood AS ENUM ('calm', 'busy');
CREATE TYPE shop.pair AS (x int, y int);
CREATE DOMAIN shop.amount AS int CHECK (VALUE > 0);
CREATE SEQUENCE shop.ticket;
CREATE TABLE shop.early (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, hot int);
CREATE TABLE shop.hot (id serial PRIMARY KEY, mood shop.mood DEFAULT 'calm', amount shop.amount, tags hstore,
	ticket bigint DEFAULT nextval('shop.ticket'), early int REFERENCES shop.early);
ALTER TABLE shop.early ADD FOREIGN KEY (hot) REFERENCES shop.hot;
CREATE FUNCTION shop.sound(shop.hot) RETURNS boolean LANGUAGE sql IMMUTABLE AS 'SELECT true';
ALTER TABLE shop.hot ADD CHECK (shop.sound(hot));
CREATE TABLE shop.archive (id int PRIMARY KEY, was shop.hot[]);
CREATE TABLE shop.heir (PRIMARY KEY (id)) INHERITS (shop.archive);
CREATE VIEW shop.grouped AS SELECT id, hot FROM shop.early GROUP BY id;
CREATE MATERIALIZED VIEW shop.kept AS SELECT id, hot FROM shop.early GROUP BY id;
CREATE VIEW shop.on_top AS TABLE shop.kept;
CREATE FUNCTION shop.pairs() RETURNS SETOF shop.pair LANGUAGE sql AS 'SELECT 1, 2';
CREATE VIEW shop.paired AS SELECT 1 AS one FROM shop.pairs();
CREATE FUNCTION shop.touch() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
CREATE TABLE shop.event (id int PRIMARY KEY, note text) PARTITION BY RANGE (id);
CREATE TABLE shop.event1 PARTITION OF shop.event FOR VALUES FROM (0) TO (10) PARTITION BY RANGE (id);
CREATE TABLE shop.event11 PARTITION OF shop.event1 DEFAULT;
CREATE INDEX ON shop.event (note);
CREATE TRIGGER touch BEFORE INSERT ON shop.event FOR EACH ROW EXECUTE FUNCTION shop.touch();
CREATE TABLE "new
line" (id int REFERENCES shop.event, "é" int, at timestamptz DEFAULT '2001-02-03 00:00+00', path text DEFAULT 'a\b');
CREATE TABLE "new" (id int);
CREATE TABLE "éé" (id int);
CREATE TABLE "é.*""" (id int);
CREATE STATISTICS shop.related ON id, ("é" + 1) FROM "new
line";
COMMENT ON STATISTICS shop.related IS 'go together';
CREATE POLICY calm ON "new" USING (id IN (SELECT id FROM shop.archive));
ALTER TABLE "new" ENABLE ROW LEVEL SECURITY;
CREATE PUBLICATION theirs FOR TABLE "new", shop.event11;
COMMENT ON PUBLICATION theirs IS 'not ours';
GRANT UPDATE (mood) ON shop.hot TO PUBLIC;
GRANT SELECT ON pg_statistic TO pg_monitor;
CREATE FOREIGN DATA WRAPPER wrapper;
CREATE SERVER far FOREIGN DATA WRAPPER wrapper;
CREATE USER MAPPING FOR PUBLIC SERVER far;
CREATE TYPE shop.word;
CREATE FUNCTION shop.word_in(cstring) RETURNS shop.word LANGUAGE internal IMMUTABLE STRICT AS 'textin';
CREATE FUNCTION shop.word_out(shop.word) RETURNS cstring LANGUAGE internal IMMUTABLE STRICT AS 'textout';
CREATE TYPE shop.word (INPUT = shop.word_in, OUTPUT = shop.word_out, LIKE = text);
`

// watched is a database with a reader that has read it.
type watched struct {
	*pgtest.Database
	t        *testing.T
	endpoint *pg.Endpoint
	conn     *pgx.Conn
	reader   *Reader
}

func watch(t *testing.T, sql string) *watched {
	w := &watched{Database: pgtest.NewDatabase(t, pgtest.Source(t)), t: t}
	w.Exec(sql)
	var err error
	w.endpoint, err = pg.ParseEndpoint(pg.Target, w.URL)
	require.NoError(t, err)
	w.conn, err = w.endpoint.Connect(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { pg.Close(w.conn) })
	w.reader = w.newReader()
	w.read(w.reader)
	return w
}

func (w *watched) newReader() *Reader {
	r := NewReader(w.endpoint, Options{Tools: w.Server.Install().BinDir})
	w.t.Cleanup(r.Close)
	return r
}

func (w *watched) read(r *Reader) *schema.Dump {
	w.t.Helper()
	dump, err := r.Read(w.t.Context(), w.conn)
	require.NoError(w.t, err)
	return dump
}

func (w *watched) changed() bool {
	w.t.Helper()
	changed, err := w.reader.Changed(w.t.Context(), w.conn)
	require.NoError(w.t, err)
	return changed
}

// describe prints every field of every entry, and checks their order.
func describe(t *testing.T, dump *schema.Dump) (lines []string) {
	seen := map[*schema.Entry]bool{}
	for _, e := range dump.Entries {
		var needs []string
		for _, needed := range e.Needs {
			require.True(t, seen[needed], "%s comes before %s", titleOf(e), titleOf(needed))
			needs = append(needs, titleOf(needed))
		}
		slices.Sort(needs)
		if e.Relation != nil {
			needs = append(needs, "of "+titleOf(e.Relation))
		}
		plain := *e
		plain.Needs, plain.Relation, seen[e] = nil, nil, true
		lines = append(lines, fmt.Sprintf("%+v %q", plain, needs))
	}
	slices.Sort(lines)
	return lines
}

func entryOf(t *testing.T, dump *schema.Dump, title string) *schema.Entry {
	t.Helper()
	at := slices.IndexFunc(dump.Entries, func(e *schema.Entry) bool { return titleOf(e) == title })
	require.GreaterOrEqual(t, at, 0, "no %s", title)
	return dump.Entries[at]
}

func TestViewIsSplitOnlyWhereItMustBe(t *testing.T) {
	t.Parallel()
	w := watch(t, `CREATE TABLE item (id int PRIMARY KEY, n int);
		CREATE VIEW grouped WITH (security_barrier) AS SELECT id, n FROM item GROUP BY id;
		CREATE VIEW looped AS SELECT 1 AS one;
		CREATE FUNCTION ones() RETURNS SETOF looped LANGUAGE sql AS 'SELECT 1';
		CREATE OR REPLACE VIEW looped AS SELECT one FROM ones()`)
	dump := w.read(w.reader)
	grouped := entryOf(t, dump, "view public.grouped")
	require.Contains(t, grouped.SQL, "security_barrier")
	require.Contains(t, grouped.SQL, "GROUP BY")
	require.Contains(t, grouped.Needs, entryOf(t, dump, "constraint public.item item_pkey"))
	require.True(t, grouped.AfterRows)
	require.Contains(t, entryOf(t, dump, "rule public.looped _RETURN").SQL, "ones()")
}

func TestPiecesEqualAWholeDump(t *testing.T) {
	t.Parallel()
	w := watch(t, richSchema)
	changes := []string{
		`COMMENT ON VIEW shop.on_top IS 'x'; COMMENT ON TABLE shop.event11 IS 'x'; COMMENT ON SEQUENCE shop.early_id_seq IS 'x'`,
		`COMMENT ON VIEW shop.grouped IS 'x'; ALTER STATISTICS shop.related SET STATISTICS 50; ALTER TABLE "éé" ADD n int`,
		`ALTER FUNCTION shop.touch RENAME TO poke; ALTER TYPE shop.pair RENAME ATTRIBUTE x TO z; ALTER SEQUENCE shop.ticket RENAME TO stub`,
		`ALTER TYPE shop.mood RENAME VALUE 'calm' TO 'still'; ALTER PUBLICATION theirs RENAME TO others; ALTER INDEX shop.event_note_idx RENAME TO notes`,
		`ALTER TABLE shop.archive RENAME id TO key; ALTER TABLE shop.event RENAME TO happening; ALTER SEQUENCE shop.hot_id_seq OWNED BY NONE`,
		`REVOKE ALL ON FUNCTION akeys(hstore) FROM PUBLIC; ALTER USER MAPPING FOR PUBLIC SERVER far OPTIONS (a 'b');
			ALTER TABLE shop.heir SET (toast.autovacuum_enabled = off); REFRESH MATERIALIZED VIEW shop.kept WITH NO DATA`,
		`CREATE OR REPLACE FUNCTION shop.pairs() RETURNS SETOF shop.pair BEGIN ATOMIC SELECT id, early FROM shop.hot GROUP BY id; END`,
		`COMMENT ON DOMAIN shop.amount IS 'x'; ALTER EXTENSION hstore ADD TABLE "éé"; ALTER TABLE shop.event1 DETACH PARTITION shop.event11`,
		`ALTER SCHEMA shop RENAME TO store`,
		`COMMENT ON FUNCTION pg_sleep IS 'x'; DROP TABLE store.early CASCADE`,
	}
	if pg.Major(w.conn) >= 15 {
		changes = append(changes, `ALTER PUBLICATION others SET TABLE "new" (id) WHERE (id > 0)`, `ALTER TABLE "new" RENAME id TO key`)
	}
	for _, change := range changes {
		require.False(t, w.changed())
		w.Exec(change)
		require.True(t, w.changed(), change)
		pieces := w.read(w.reader)
		require.Empty(t, pieces.Unread)
		require.Equal(t, describe(t, w.read(w.newReader())), describe(t, pieces), change)
	}
}

func TestEntriesAreExact(t *testing.T) {
	t.Parallel()
	w := watch(t, richSchema+`DO $$ BEGIN EXECUTE format('ALTER DATABASE %1$I SET quote_all_identifiers = on;
		ALTER DATABASE %1$I SET standard_conforming_strings = off; ALTER DATABASE %1$I SET TimeZone = 3', current_database()); END $$`)
	dump := w.read(w.reader)
	table := entryOf(t, dump, "table public.new\nline")
	require.Contains(t, table.SQL, `path text DEFAULT 'a\b'::text`)
	require.Contains(t, table.SQL, "2001-02-03 00:00:00+00")
	require.Equal(t, "heap", table.AccessMethod)
	require.Same(t, table, entryOf(t, dump, "comment shop.STATISTICS related").Relation)
	require.Contains(t, entryOf(t, dump, "fk constraint public.new\nline new\nline_id_fkey").Needs, entryOf(t, dump, "index attach shop.event11_pkey"))
	require.Equal(t, "event1", entryOf(t, dump, "table attach shop.event1").Relation.Tag)
	require.Equal(t, "new", entryOf(t, dump, "publication table public.theirs new").Relation.Tag)
	require.Contains(t, entryOf(t, dump, "function shop.word_in(cstring)").Needs, entryOf(t, dump, "shell type shop.word"))
	require.Contains(t, entryOf(t, dump, "table shop.hot").Needs, entryOf(t, dump, "extension hstore"))
	require.True(t, entryOf(t, dump, "materialized view shop.kept").Populated)
	require.NotEmpty(t, entryOf(t, dump, "extension hstore").Version)
	entryOf(t, dump, "acl pg_catalog.TABLE pg_statistic")
	for _, e := range dump.Entries {
		w.Exec(e.OwnerSQL())
	}
	require.Contains(t, entryOf(t, dump, "function shop.sound(shop.hot)").OwnerSQL(), "ALTER FUNCTION shop.sound(shop.hot) OWNER TO ")
}

func TestOnlyTheSchemaChangesTheFingerprint(t *testing.T) {
	t.Parallel()
	w := watch(t, `CREATE TABLE item (id serial PRIMARY KEY, note text); CREATE MATERIALIZED VIEW kept AS TABLE item`)
	for _, sql := range []string{
		"INSERT INTO item DEFAULT VALUES", "TRUNCATE item RESTART IDENTITY", "VACUUM FULL item", "VACUUM ANALYZE item", "REFRESH MATERIALIZED VIEW kept",
		"SELECT lo_create(77); GRANT SELECT ON LARGE OBJECT 77 TO pg_monitor",
		"CREATE TEMP TABLE scratch (id serial PRIMARY KEY, note text CHECK (note <> '')); CREATE TEMP VIEW seen AS TABLE item",
		`CREATE SCHEMA pgratchet; CREATE FUNCTION pgratchet.fence() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN END';
			CREATE TRIGGER fence BEFORE INSERT ON item EXECUTE FUNCTION pgratchet.fence()`,
	} {
		require.NoError(t, pg.Script(t.Context(), w.conn, sql))
		require.False(t, w.changed(), sql)
	}
	require.Equal(t, describe(t, w.read(w.reader)), describe(t, w.read(w.newReader())))

	role := pg.Ident(w.Name + " reader")
	w.Exec("CREATE ROLE " + role + "; GRANT SELECT ON item TO " + role)
	w.read(w.reader)
	w.Exec("ALTER ROLE " + role + " RENAME TO " + pg.Ident(w.Name+" renamed"))
	require.True(t, w.changed())
	require.Contains(t, entryOf(t, w.read(w.reader), "acl public.TABLE item").SQL, " renamed")
}

func TestALockedRelationKeepsItsEarlierEntries(t *testing.T) {
	t.Parallel()
	w := watch(t, "CREATE TABLE busy (); CREATE TABLE calm (); CREATE TABLE idle ()")
	busy := uint32(w.Int("SELECT 'busy'::regclass::oid::bigint"))
	w.Exec("ALTER TABLE busy ADD n int; ALTER TABLE calm ADD n int; CREATE FUNCTION f() RETURNS int RETURN 1")
	dump, err := w.reader.ReadNonRelations(t.Context(), w.conn)
	require.NoError(t, err)
	require.Len(t, dump.Unread, 2)
	entryOf(t, dump, "function public.f()")

	holder := w.Connect()
	require.NoError(t, pg.Script(t.Context(), holder, "BEGIN; LOCK busy, idle"))
	dump = w.read(w.reader)
	require.Equal(t, []uint32{busy}, slices.Collect(maps.Keys(dump.Unread)))
	require.True(t, pg.Yielded(dump.Unread[busy]))
	require.NotContains(t, entryOf(t, dump, "table public.busy").SQL, "n integer")
	require.Contains(t, entryOf(t, dump, "table public.calm").SQL, "n integer")
	require.True(t, w.changed())

	require.NoError(t, pg.Script(t.Context(), holder, "COMMIT"))
	require.Contains(t, entryOf(t, w.read(w.reader), "table public.busy").SQL, "n integer")
	require.False(t, w.changed())

	// Printing this body locks its table, whatever else is dumped.
	w.Exec("CREATE FUNCTION g() RETURNS bigint RETURN (SELECT count(*) FROM idle)")
	require.NoError(t, pg.Script(t.Context(), holder, "BEGIN; LOCK idle"))
	_, err = w.reader.Read(t.Context(), w.conn)
	require.True(t, pg.Yielded(err), "%v", err)
}

func TestATableThatMayNotBeReadIsLeftUnread(t *testing.T) {
	t.Parallel()
	w := watch(t, "CREATE TABLE secret (id int GENERATED ALWAYS AS IDENTITY); CREATE TABLE open (); GRANT SELECT ON open TO PUBLIC")
	role := pg.Ident(w.Name + " guest")
	w.Exec("CREATE ROLE " + role + " LOGIN")
	var err error
	w.endpoint, err = pg.ParseEndpoint(pg.Source, fmt.Sprintf("host=127.0.0.1 port=%d dbname=%s user='%[2]s guest'", w.Server.Port(), w.Name))
	require.NoError(t, err)
	conn, err := w.endpoint.Connect(t.Context())
	require.NoError(t, err)
	defer pg.Close(conn)
	guest := &watched{Database: w.Database, t: t, conn: conn, reader: w.newReader()}

	dump := guest.read(guest.reader)
	entryOf(t, dump, "table public.open")
	require.Len(t, dump.Unread, 2)
	require.False(t, guest.changed())
	w.Exec("GRANT pg_read_all_data TO " + role)
	require.True(t, guest.changed())
	entryOf(t, guest.read(guest.reader), "sequence public.secret_id_seq")
}

func TestDefaultPrivilegesAreSetAsideAndPutBack(t *testing.T) {
	t.Parallel()
	w := watch(t, `ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC;
		ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT SELECT ON TABLES TO pg_monitor WITH GRANT OPTION`)
	const defaults = "SELECT defaclacl::text FROM pg_default_acl ORDER BY defaclobjtype"
	before := w.Texts(defaults)
	require.NoError(t, pgx.BeginFunc(t.Context(), w.conn, func(tx pgx.Tx) error {
		return WithoutDefaultPrivileges(t.Context(), tx, func() error {
			return pg.Script(t.Context(), w.conn, "CREATE TABLE public.pay (); CREATE FUNCTION public.f() RETURNS int RETURN 1")
		})
	}))
	require.True(t, w.Bool("SELECT relacl IS NULL AND proacl IS NULL FROM pg_class, pg_proc WHERE relname = 'pay' AND proname = 'f'"))
	require.Equal(t, before, w.Texts(defaults))
}

func TestOnlyABackslashOutsideQuotesIsAMetaCommand(t *testing.T) {
	require.True(t, holdsMetaCommand("CREATE TABLE a (); -- b\n\\echo"))
	require.False(t, holdsMetaCommand(`CREATE FUNCTION "\"(a text DEFAULT '\') AS $_$ \ $_$`))
}

func TestAnUnknownArchiveIsRefused(t *testing.T) {
	_, err := readArchive([]byte("PGDMP\x01\x11\x00\x04\x08\x01"))
	require.ErrorContains(t, err, "archives of version 1.17")
	_, err = readArchive([]byte("PGDMP\x01\x10\x00\x04\x08\x01"))
	require.ErrorIs(t, err, errDamagedArchive)
}
