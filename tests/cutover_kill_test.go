package tests

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// killPoint starts a cutover with the flags, and returns once it has been killed.
type killPoint func(p *pair, pool *pool, flags []string)

func killedAtWrite(condition string) killPoint {
	return func(p *pair, _ *pool, flags []string) {
		cutover, proceed := p.stallCutoverAt(condition, flags...)
		cutover.kill()
		proceed()
	}
}

func killedBySwitch(after func(*pool) string) killPoint {
	return func(p *pair, pool *pool, flags []string) {
		require.Equal(p.t, -1, p.cutover(append(flags, "--on-switch", after(pool)+"; kill -9 $PPID")...).exit())
	}
}

// Each step is stored as begun when the one before is done, so a kill at that write falls between the two.
func TestCutoverKilledAtEveryStep(t *testing.T) {
	t.Parallel()
	type killing struct {
		kill     killPoint
		undoable bool
	}
	killings := map[string]killing{
		"in the switch": {killedBySwitch(func(*pool) string { return "true" }), true},
		"after the first write": {killedBySwitch(func(pool *pool) string {
			return pool.repoint() + "; " + onTarget("INSERT INTO ledger (token) VALUES (gen_random_uuid())")
		}), false},
		"taking over": {killedAtWrite("NEW.phase = 'cut_over' AND OLD.phase <> 'cut_over'"), false},
		"tidying up":  {killedAtWrite("NEW.cutover IS NULL AND NEW.phase = 'cut_over'"), false},
	}
	for _, step := range []string{"reverse", "slots", "triggers", "pause-pools", "pause", "fence", "complete", "switch"} {
		killings["before "+step] = killing{killedAtWrite(stepIs(step)), true}
	}
	for name, k := range killings {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPair(t)
			p.source.Exec(ledgerSchema)
			consumer := p.addConsumer("_consumer", "test_decoding")
			run := p.replicate()
			pool := newPool(p)
			app := startPooledApplication(t, pool)
			// Waiting for another test's slot or lock must not count as a failure.
			flags := pool.flags("--no-verify", "--reverse", "--recreate-slots", "--timeout", "2m")

			k.kill(p, pool, flags)
			if k.undoable {
				p.cutover("--abort").requireExit(0)
				p.requireNoTraceOfCutover()
				app.requireSwitches(0)
				k.kill(p, pool, flags)
			}
			p.cutover(flags...).requireExit(0)
			run.requireExit(0)
			app.requireSwitches(0)
			app.requireAllIn(p.target)
			requireBound(t, p.source, "DELETE FROM ledger")

			// Both the other consumer and the way back get what the target has taken since, and nothing older.
			const entries = "SELECT count(*) FROM ledger"
			taken := p.target.Int(entries) - p.source.Int(entries)
			require.Equal(t, taken, p.target.Int(`SELECT count(*) FROM pg_logical_slot_peek_changes($1, NULL, NULL)
				WHERE data ~ '^table public.ledger'`, consumer))
			back := p.swapped()
			back.replicate()
			require.Equal(t, p.target.Int(entries), p.source.Int(entries))
		})
	}
}
