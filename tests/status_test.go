package tests

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/subscriber"
)

// statusFromTarget returns what `pgratchet status` prints when it is not given the source.
func (p *pair) statusFromTarget(flags ...string) string {
	p.t.Helper()
	arguments := append([]string{"status", "--target", p.config.Target, "--name", p.config.Name}, flags...)
	return spawn(p.t, pgratchet(p.t, arguments...)).requireExit(0).stdout.String()
}

func TestStatusTellsOfADeadRunAndItsLastError(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec("CREATE TABLE item (id int PRIMARY KEY)")
	requireRefusal(t, p.cli("status"), 1, "has no subscription named "+p.config.Name, "pgratchet run")
	awaitNoRun := func() {
		p.awaitStatus("the run to be gone", func(s *subscriber.StatusReport) bool { return !s.Running })
		require.Contains(t, p.statusFromTarget(), "no `pgratchet run` is alive")
	}

	run := p.replicate()
	require.Regexp(t, `(?m)^Run +running$`, p.statusFromTarget())
	run.kill()
	awaitNoRun()
	require.NotContains(t, p.statusFromTarget(), "Last error")
	require.Contains(t, p.cli("wait", "--timeout", "2s").requireExit(1).stderr.String(), "gave up waiting")

	p.onBoth("INSERT INTO item VALUES (1)")
	run = p.run().requireExit(1)
	awaitNoRun()
	require.Regexp(t, `Last error .*public\.item`, p.statusFromTarget())
	require.Contains(t, run.stderr.String(), p.status().LastError)

	p.target.Exec("DELETE FROM item")
	p.replicate()
	require.NotContains(t, p.statusFromTarget(), "Last error")
}

func TestStatusJSONKeepsItsShape(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec("CREATE TABLE item (id serial PRIMARY KEY); INSERT INTO item DEFAULT VALUES")
	run := p.replicate()

	// Not subscriber.StatusReport, which would follow a renamed field.
	var status struct {
		Phase      string `json:"phase"`
		Running    bool   `json:"running"`
		AppliedLSN string `json:"applied_lsn"`
		LagBytes   *int64 `json:"lag_bytes"`
		Objects    []struct {
			Kind, Schema, Name, State string
			LSN1, LSN2, LSN3          string
		} `json:"objects"`
	}
	require.NoError(t, json.Unmarshal([]byte(p.statusFromTarget("--json")), &status))
	require.Equal(t, "streaming", status.Phase)
	require.True(t, status.Running)
	require.NotNil(t, status.LagBytes)
	var objects []string
	positions := []string{status.AppliedLSN}
	for _, o := range status.Objects {
		objects = append(objects, o.Kind+" "+o.Schema+"."+o.Name+" "+o.State)
		positions = append(positions, o.LSN1, o.LSN2, o.LSN3)
	}
	require.ElementsMatch(t, []string{"table public.item ready", "sequence public.item_id_seq ready"}, objects)
	for _, position := range positions {
		require.Equal(t, p.source.Text("SELECT $1::text::pg_lsn", position), position)
	}

	run.stop()
	p.source.Exec("INSERT INTO item SELECT FROM generate_series(1, 1000)")
	behind := p.status()
	require.Greater(t, behind.LagBytes, int64(50_000))
	require.Greater(t, behind.Slot.RetainedBytes, int64(50_000))
}
