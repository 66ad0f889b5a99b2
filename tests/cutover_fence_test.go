package tests

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/subscriber"
)

func TestFenceBindsEveryClientUntilItIsReset(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(createItems + addItems + `CREATE TABLE "Left Out" (n int PRIMARY KEY); CREATE VIEW shown AS TABLE item;
		CREATE TABLE event (id int PRIMARY KEY) PARTITION BY RANGE (id); CREATE TABLE event_rest PARTITION OF event DEFAULT;
		CREATE TABLE audit (id serial PRIMARY KEY);
		CREATE FUNCTION audit() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO public.audit DEFAULT VALUES; END';
		CREATE EVENT TRIGGER audit ON sql_drop WHEN TAG IN ('DROP PUBLICATION') EXECUTE FUNCTION audit()`)
	p.replicate("--exclude", `"Left Out"`)
	oldSnapshot := begin(t, p.source, "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ WRITE; SELECT 1")
	require.False(t, decode[subscriber.CutoverReport](p.cutover("--json"), 0).SoftFence)

	_, err := oldSnapshot.Exec(t.Context(), addItems+"COMMIT")
	require.Error(t, err)
	requireBound(t, p.source, addItems, "UPDATE shown SET id = -id", "DELETE FROM item", "TRUNCATE item", "INSERT INTO event VALUES (1)",
		"INSERT INTO event_rest VALUES (1)", `INSERT INTO "Left Out" VALUES (1)`, "COPY item FROM '/dev/null'")
	require.EqualValues(t, 10, p.source.Int("SELECT count(*) FROM item"))
	require.Empty(t, p.target.Texts(fenceTriggers))
	p.cli("drop", "--yes").requireExit(0)
	requireBound(t, p.source, addItems)

	p.source.Exec("BEGIN READ WRITE; ALTER DATABASE " + p.source.Name + " RESET default_transaction_read_only; COMMIT")
	p.source.Exec(addItems)

	// What is left of the fence is neither copied nor drift.
	again := newPair(t)
	again.source, again.config.Source = p.source, p.config.Source
	again.replicate()
	again.verify(0)
	require.Empty(t, again.target.Texts(fenceTriggers))
	p.source.Exec("DROP FUNCTION pgratchet.fence() CASCADE; DROP SCHEMA pgratchet")
	again.requireEqual()
}

func TestFenceSaysWhenItIsSoft(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	role := p.useSourceRole()
	p.source.Exec("ALTER DATABASE " + p.source.Name + " OWNER TO " + role + ";" + createItems + addItems +
		"CREATE PUBLICATION own FOR TABLE item; GRANT SELECT ON item, item_id_seq TO " + role)
	p.replicate("--publication", "own", "--no-acl", "--no-owner")

	superuser := p.source.Connect()
	require.Contains(t, p.cutover().requireExit(3).stderr.String(), "may not end the source's sessions")
	require.NoError(t, superuser.Close(t.Context()))
	p.source.Await("SELECT count(*) = 1 FROM pg_stat_activity WHERE datname = current_database() AND usename = 'postgres'")

	cutover := p.cutover().requireExit(0)
	require.Contains(t, cutover.stderr.String(), "cannot place its trigger on public.item")
	require.Contains(t, cutover.stdout.String(), "The fence is soft")
	requireFenced(t, p.source)
}
