package tests

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/subscriber"
)

// addConsumer gives the source another consumer's slot. Slot names are shared by a whole server.
func (p *pair) addConsumer(suffix, plugin string) (slot string) {
	slot = p.source.Name + suffix
	p.source.Exec("SELECT pg_create_logical_replication_slot($1, $2)", slot, plugin)
	return slot
}

// decoded returns the changes to rows that a test_decoding slot on the target holds.
func (p *pair) decoded(slot string) []string {
	return p.target.Texts("SELECT data FROM pg_logical_slot_peek_changes($1, NULL, NULL) WHERE data ~ '^table '", slot)
}

func TestRecreatedSlotsStartAtTheFirstWriteOfAClient(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(createItems + "CREATE UNLOGGED TABLE cache AS SELECT 1 AS n; CREATE PUBLICATION everything FOR ALL TABLES")
	warehouse, debezium := p.addConsumer("_warehouse", "test_decoding"), p.addConsumer("_debezium", "pgoutput")
	require.Contains(t, p.cli("check").requireExit(0).stdout.String(), warehouse)
	p.replicate()
	p.source.Exec(addItems)
	require.Contains(t, p.cutover("--dry-run").requireExit(0).stderr.String(), "--recreate-slots")

	p.cutover("--recreate-slots", "--on-switch", "false").requireExit(1)
	p.requireNoTraceOfCutover()

	cutover := p.cutover("--recreate-slots", "--json", "--on-switch", onTarget("INSERT INTO item VALUES (-1)"))
	report := decode[subscriber.CutoverReport](cutover, 0)
	require.Contains(t, cutover.stderr.String(), "pg_replication_origin_advance")
	require.Len(t, report.Slots, 2)
	for _, slot := range report.Slots {
		require.Positive(t, slot.UnreadBytes)
	}
	p.cli("drop", "--yes").requireExit(0)
	require.Equal(t, []string{"table public.item: INSERT: id[integer]:-1"}, p.decoded(warehouse))
	kinds := p.target.Text(`SELECT string_agg(chr(get_byte(data, 0)), '') FROM pg_logical_slot_peek_binary_changes($1, NULL, NULL,
		'proto_version', '1', 'publication_names', 'everything') WHERE chr(get_byte(data, 0)) NOT IN ('B', 'C')`, debezium)
	require.Equal(t, "RI", kinds, "one table's description, and one insert")
}
