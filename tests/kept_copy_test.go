package tests

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/subscriber"
)

func TestLimitedCopyTellsTheTimeLeft(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(bigTable)
	// Its 1.2 MB take over half a minute, and a range eight seconds at most.
	run := p.run("--copy-rate", "32kB", "--table-jobs", "1")
	status := p.awaitStatus("the time left", func(s *subscriber.StatusReport) bool { return s.SecondsLeft != nil })
	require.Positive(t, *status.SecondsLeft)
	require.Less(t, object(status, "big").RowsCopied, int64(10000))
	run.stop()
	p.replicate()
	p.requireEqual()
	p.awaitStatus("no time left", func(s *subscriber.StatusReport) bool { return s.SecondsLeft == nil })
}

func TestForbiddenCutoverIsRememberedAndListed(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	require.Empty(t, decode[subscriber.ListReport](p.cli("list", "--json"), 0).Subscriptions)
	p.source.Exec(createItems + "CREATE TABLE other (id int PRIMARY KEY)")
	second := *p
	second.config.Name += "_2"
	second.replicate("--include", "other").stop()
	p.replicate("--include", "item", "--cutover", "forbid").stop()
	run := p.replicate()
	require.Contains(t, p.cli("cutover").requireExit(3).stderr.String(), "forbids a cutover")
	require.False(t, p.status().CanCutOver)
	require.Regexp(t, p.config.Name+` +running +streaming +healthy +2/2 .*\n +`+second.config.Name+` +stopped`, p.cli("list").requireExit(0).stdout.String())
	run.stop()
	p.replicate("--cutover", "allow")
	p.cli("cutover", "--dry-run").requireExit(0)
}

// SIGQUIT takes the way of a panic, from whichever goroutine.
func TestACrashIsNotTakenForBadUsage(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(createItems)
	run := p.replicate()
	run.shownLines = -1
	require.NoError(t, run.command.Process.Signal(syscall.SIGQUIT))
	run.exit()
	ended, _ := run.command.ProcessState.Sys().(syscall.WaitStatus)
	require.Equal(t, syscall.SIGABRT, ended.Signal())
}

func TestLostSlotIsScrapedBeforeTheRunEnds(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.replicateItems()
	p.source.Exec("SELECT pg_drop_replication_slot($1)", p.config.Name)
	run := p.runWatched(nil, "--schema", "none")
	run.awaitLog("exiting once /metrics has been read")
	_, page := run.get("/metrics")
	require.Contains(t, page, `pgratchet_slot_healthy{subscription="`+p.config.Name+`"} 0`)
	run.requireExit(1)
}

func TestTemplatedUnitIsThePlainOneWithAName(t *testing.T) {
	t.Parallel()
	plain, err := os.ReadFile("../packaging/deb/pgratchet.service")
	require.NoError(t, err)
	templated, err := os.ReadFile("../packaging/deb/pgratchet@.service")
	require.NoError(t, err)
	unnamed := strings.NewReplacer(", subscription %i", "", " --name %i", "", "EnvironmentFile=-/etc/pgratchet/%i.environment\n", "", "%i.yaml", "pgratchet.yaml")
	require.Equal(t, string(plain), unnamed.Replace(string(templated)))
}

func TestVerifyTakesTheOptionsOfCompare(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(createItems + addItems)
	p.replicate()
	p.cli("verify", "--strict").requireExit(0)
	p.target.Exec("CREATE SCHEMA saved; CREATE TABLE saved.item (LIKE item INCLUDING INDEXES); INSERT INTO saved.item TABLE item; DELETE FROM item WHERE id = 1")
	p.cli("verify", "--where", "item: id > 1").requireExit(0)
	p.cli("verify", "--where", "item: id > 1", "--repair").requireExit(2)
	require.Contains(t, p.cli("verify", "--where", "item: id > 1", "--strict").requireExit(3).stdout.String(), "saved.item: exists only on the target")
	p.config.Source = p.config.Target
	require.Contains(t, p.cli("verify", "--source-schema", "saved", "--target-schema", "public").requireExit(3).stdout.String(), "missing id=1")
}
