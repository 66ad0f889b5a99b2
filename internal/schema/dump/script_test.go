package dump

import (
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	sampleList = `;
; Selected TOC Entries:
;
6; 2615 16385 SCHEMA - app owner
230; 1255 16390 FUNCTION app f() owner
217; 1259 16386 TABLE app item owner
3401; 0 0 ACL app TABLE item owner
`
	sampleFunction = `CREATE FUNCTION app.f() RETURNS text AS $$ SELECT '
--
-- TOC entry 217 (class 1259 OID 1)
-- Name: fake; Type: TABLE; Schema: app; Owner: owner
--
-- Completed on Monday
' $$;`
	sampleScript = `\restrict key
SET statement_timeout = 0;

--
-- TOC entry 6 (class 2615 OID 16385)
-- Name: app; Type: SCHEMA; Schema: -; Owner: owner
--

CREATE SCHEMA app;

--
-- TOC entry 230 (class 1255 OID 16390)
-- Dependencies: 6
-- Name: f(); Type: FUNCTION; Schema: app; Owner: owner
--

` + sampleFunction + `

SET default_table_access_method = heap;

--
-- TOC entry 217 (class 1259 OID 16386)
-- Dependencies: 6 230
-- Name: item; Type: TABLE; Schema: app; Owner: owner
--

CREATE TABLE app.item ();

--
-- TOC entry 3401 (class 0 OID 0)
-- Dependencies: 217
-- Name: TABLE item; Type: ACL; Schema: app; Owner: owner
--

GRANT SELECT ON app.item TO PUBLIC;

-- Completed on 2025-01-01 00:00:00 UTC

\unrestrict key
`
)

func TestParseScriptCutsAtListedHeadingsOnly(t *testing.T) {
	require.Equal(t, []entry{
		{id: 6, class: 2615, oid: 16385, kind: "SCHEMA", title: "schema app", sql: "CREATE SCHEMA app;"},
		{id: 230, class: 1255, oid: 16390, kind: "FUNCTION", title: "function app.f()", dependsOn: []int{6}, sql: sampleFunction},
		{
			id: 217, class: 1259, oid: 16386, kind: "TABLE", title: "table app.item", dependsOn: []int{6, 230},
			sql: "SET LOCAL default_table_access_method = heap;\nCREATE TABLE app.item ();",
		},
		{id: 3401, kind: "ACL", title: "acl app.TABLE item", dependsOn: []int{217}, sql: "GRANT SELECT ON app.item TO PUBLIC;"},
	}, parseScript(sampleScript, parseList(sampleList), false))
	require.Empty(t, parseScript("SET statement_timeout = 0;\n", parseList(sampleList), true))
}
