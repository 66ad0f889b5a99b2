package tests

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// logDDL relies on the database's search_path.
const logDDL = `CREATE TABLE ddl_log (id serial PRIMARY KEY, tag text, who name);
	GRANT ALL ON ddl_log, ddl_log_id_seq TO PUBLIC;
	CREATE FUNCTION note() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO ddl_log (tag, who) VALUES (tg_tag, session_user); END';
	CREATE EVENT TRIGGER note ON ddl_command_end EXECUTE FUNCTION note();`

func TestEventTriggersStayQuietOrFindTheirOwnPath(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	role := p.useSourceRole()
	p.onBoth(createItems)
	p.source.Exec("GRANT CREATE ON DATABASE " + p.source.Name + " TO " + role + "; ALTER TABLE item OWNER TO " + role)
	p.onBoth(logDDL)

	run := p.replicate("--schema", "none", "--exclude", "public.ddl_log")
	run.stop()
	p.cli("drop", "--yes").requireExit(0)

	require.Subset(t, p.source.Texts("SELECT tag FROM ddl_log WHERE who = $1", role), []string{"CREATE PUBLICATION", "ALTER PUBLICATION", "DROP PUBLICATION"})
	require.Empty(t, p.target.Texts("SELECT tag FROM ddl_log"), "the target's role may set replica mode")
}
