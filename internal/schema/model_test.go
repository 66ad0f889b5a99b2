package schema

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func tableModel(sql string) *Model {
	return NewModel(&Dump{Major: 18, Entries: []*Entry{{Kind: KindTable, Schema: "s", Tag: "t", SQL: sql}}})
}

// pieces returns the SQL of each object of a table, by what its key adds to the table's.
func pieces(m *Model) map[string]string {
	found := map[string]string{}
	for _, o := range m.Objects[1:] {
		name := strings.Join(strings.Fields(o.Key.Column+" "+o.Key.Part+" "+o.Key.Facet), " ")
		found[name] = strings.Join(strings.Fields(o.SQL), " ")
	}
	return found
}

func TestTableIsCutIntoWhatCanChangeByItself(t *testing.T) {
	require.Equal(t, map[string]string{
		"":                       "CREATE TABLE s.t;",
		"id":                     "integer",
		"id NOT NULL":            "ALTER TABLE s.t ALTER COLUMN id SET NOT NULL;",
		"a, b":                   `character varying(5) COLLATE pg_catalog."C"`,
		"a, b DEFAULT":           `ALTER TABLE ONLY s.t ALTER COLUMN "a, b" SET DEFAULT 'x NOT NULL; )'::text;`,
		"a, b OPTION statistics": `ALTER TABLE ONLY s.t ALTER COLUMN "a, b" SET STATISTICS 5;`,
		"CONSTRAINT positive":    "ALTER TABLE s.t ADD CONSTRAINT positive CHECK ((id > 0));",
		"OPTION fillfactor":      "ALTER TABLE s.t SET (fillfactor='70');",
		"OPTION unlogged":        `ALTER TABLE "s"."t" SET UNLOGGED;`,
	}, pieces(tableModel(`CREATE UNLOGGED TABLE s.t (
			id integer NOT NULL,
			"a, b" character varying(5) DEFAULT 'x NOT NULL; )'::text COLLATE pg_catalog."C",
			CONSTRAINT positive CHECK ((id > 0))
		) WITH (fillfactor='70');
		ALTER TABLE ONLY s.t ALTER COLUMN "a, b" SET STATISTICS 5;`)))
}

func TestUnknownTextIsStillCompared(t *testing.T) {
	plain := pieces(tableModel("CREATE TABLE s.t (id integer);"))
	for _, sql := range []string{
		"CREATE TABLE s.t (id integer) WITH SYSTEM VERSIONING;",
		"CREATE TABLE s.t (id integer INVISIBLE);",
		"CREATE TABLE s.t (id integer, PERIOD FOR p (a, b));",
		"CREATE TABLE s.t (id integer); ALTER TABLE s.t SET SHINY;",
		"CREATE GLOBAL TEMPORARY TABLE s.t (id integer);",
	} {
		require.NotEqual(t, plain, pieces(tableModel(sql)), sql)
	}
}

func TestEachGrantHasItsOpposite(t *testing.T) {
	table := &Entry{Kind: KindTable, Schema: "s", Tag: "t", SQL: "CREATE TABLE s.t (id integer);"}
	for sql, opposite := range map[string]string{
		`GRANT SELECT,INSERT ON TABLE s.t TO "TO";`:                                                 `REVOKE SELECT,INSERT ON TABLE s.t FROM "TO";`,
		"GRANT SELECT(id) ON TABLE s.t TO a WITH GRANT OPTION;":                                     "REVOKE SELECT(id) ON TABLE s.t FROM a;",
		"REVOKE ALL ON TABLE s.t FROM a;":                                                           "GRANT ALL ON TABLE s.t TO a;",
		"SET SESSION AUTHORIZATION a; GRANT SELECT ON TABLE s.t TO b; RESET SESSION AUTHORIZATION;": "SET ROLE a; REVOKE SELECT ON TABLE s.t FROM b; RESET ROLE;",
	} {
		grants := &Entry{Kind: KindGrant, Schema: "s", Tag: "TABLE t", SQL: sql, Needs: []*Entry{table}}
		objects := NewModel(&Dump{Entries: []*Entry{table, grants}}).Of(grants)
		require.Len(t, objects, 1, sql)
		require.Equal(t, opposite, objects[0].Drop)
	}
}
