package history

import (
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/testbed/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func play(t *testing.T, seed uint64, rounds int) *History {
	server := pgtest.Target(t)
	h, err := New(t.Context(), pgtest.NewDatabase(t, server).Connect(), seed, server.Install().Major)
	require.NoError(t, err)
	for range rounds {
		require.NoError(t, h.Next(t.Context()))
	}
	return h
}

// Rejections are passed over in silence, so a mistake in a template would otherwise go unseen.
func TestEveryStepSucceeds(t *testing.T) {
	h := play(t, 1, 0)
	missing := slices.Concat(h.steps, writes)
	for seed := uint64(1); seed <= 20 && len(missing) > 0; seed++ {
		h = play(t, seed, 0)
		h.random.Shuffle(len(missing), reflect.Swapper(missing))
		for _, s := range missing {
			if s.alone {
				require.NoError(t, h.take(t.Context(), s))
			} else {
				require.NoError(t, h.transact(t.Context(), []step{s}))
			}
		}
		missing = slices.DeleteFunc(missing, func(s step) bool { return h.taken[s.name] > 0 })
	}
	for _, s := range missing {
		assert.Fail(t, "never succeeded: "+s.name, "%v", h.rejections[s.name])
	}
}

func TestSeedRepeatsAndScriptReplays(t *testing.T) {
	script := play(t, 1, 10).Script()
	require.Equal(t, script, play(t, 1, 10).Script())
	require.NotEqual(t, script, play(t, 2, 10).Script())
	psql := exec.Command(filepath.Join(pgtest.Target(t).Install().BinDir, "psql"), "-X", "-v", "ON_ERROR_STOP=1", pgtest.NewDatabase(t, pgtest.Target(t)).URL)
	psql.Stdin = strings.NewReader(script)
	output, err := psql.CombinedOutput()
	require.NoError(t, err, "%s", output)
}
