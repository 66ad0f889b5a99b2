package tests

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSpareTakesOverFromAFrozenAndFromAKilledRun(t *testing.T) {
	t.Parallel()
	const standingBy = "waiting to take over"
	p := newPair(t)
	p.source.Exec(bankSchema)
	p.config.Source += "?wal_sender_timeout=10s"
	stopTransfers, stopAudit := startTransfers(t, p.source), startAudit(t, p.target)
	first := p.replicate()
	second := p.run()
	second.awaitLog(standingBy)
	require.NotContains(t, second.stderr.String(), "replicating")

	// Frozen in the middle of a batch, with rows locked.
	release := hold(t, p.target, "LOCK receipt IN SHARE MODE")
	awaitLockWaiter(t, p.target, "receipt")
	require.NoError(t, first.command.Process.Signal(syscall.SIGSTOP))
	release()
	second.awaitLog("replicating")
	awaitTransfers(p.source, p.target)

	undisturbed := second.stderr.String()
	require.NoError(t, first.command.Process.Signal(syscall.SIGCONT))
	first.awaitLog(standingBy)
	awaitTransfers(p.source, p.target)
	require.NotContains(t, second.stderr.String()[len(undisturbed):], "will try again")

	second.kill()
	awaitTransfers(p.source, p.target)
	stopTransfers()
	p.requireEqual()
	stopAudit()
}
