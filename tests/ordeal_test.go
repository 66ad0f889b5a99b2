package tests

import (
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/testbed/pgserver"
	"github.com/pgratchet/pgratchet/internal/testbed/pgtest"
)

// senderTimeout is short, so that a fault can outlast it cheaply.
const senderTimeout = "3s"

func TestSurvivesEveryKindOfFault(t *testing.T) {
	t.Parallel()
	survive(t, len(faults))
}

// ordeal is a bank replicated through proxies, between two servers that may be harmed.
type ordeal struct {
	*pair
	random             *rand.Rand
	toSource, toTarget *proxy
	process            *process
}

// survive inflicts each kind of fault once, and then random ones up to count.
// The seed fixes their order and their choices, though not the servers' timing.
func survive(t *testing.T, count int) {
	seed := rand.Uint64()
	if text := os.Getenv("PGRATCHET_TEST_SEED"); text != "" {
		var err error
		seed, err = strconv.ParseUint(text, 10, 64)
		require.NoError(t, err)
	}
	t.Logf("PGRATCHET_TEST_SEED=%d", seed)
	p := newPairOn(t, pgtest.Private(t, pgtest.Source(t), pgserver.Options{}), pgtest.Private(t, pgtest.Target(t), pgserver.Options{}))
	o := &ordeal{pair: p, random: rand.New(rand.NewPCG(seed, 0)), toSource: newProxy(t, p.source), toTarget: newProxy(t, p.target)}
	p.source.Exec(bankSchema)
	stopTransfers, stopAudit := startTransfers(t, p.source), startAudit(t, p.target)
	p.replicate().stop()
	p.target.Exec(commitGate)
	o.start()
	o.awaitRecovery()

	var last string
	defer func() {
		if t.Failed() {
			t.Logf("the last fault was %s", last)
		}
	}()
	times, took := map[string]int{}, map[string]time.Duration{}
	for i, f := range o.draw(count) {
		last = "number " + strconv.Itoa(i+1) + ", " + f.name
		started := time.Now()
		f.inflict(o)
		o.awaitRecovery()
		times[f.name]++
		took[f.name] += time.Since(started)
	}

	// A crash of the source can take its sequence back behind the target's.
	p.source.Await("SELECT last_value >= $1 FROM transfer_id_seq", p.target.Int("SELECT last_value FROM transfer_id_seq"))
	stopTransfers()
	p.requireEqual()
	require.EqualValues(t, "healthy", p.status().Health)
	for _, f := range faults {
		t.Logf("%4d × %-42s %s", times[f.name], f.name, took[f.name].Round(100*time.Millisecond))
	}
	t.Logf("%d faults, %d transfers, %d audits", count, p.target.Int("SELECT count(*) FROM transfer"), stopAudit())
}

func (o *ordeal) draw(count int) []fault {
	var urn []fault
	for _, f := range faults {
		urn = append(urn, slices.Repeat([]fault{f}, f.weight)...)
	}
	drawn := slices.Clone(faults)
	for len(drawn) < count {
		drawn = append(drawn, urn[o.random.IntN(len(urn))])
	}
	o.random.Shuffle(len(drawn), func(i, j int) { drawn[i], drawn[j] = drawn[j], drawn[i] })
	return drawn
}

// start has half of the runs fetch even the smallest backlog in bulk. Under steady writes, they never stream.
func (o *ordeal) start() { o.startWith([]string{"1", "never"}[o.random.IntN(2)]) }

// startWith has little memory, so that a blocked target soon fills the queue and a backlog takes many batches.
func (o *ordeal) startWith(bulkAbove string) {
	o.process = spawn(o.t, pgratchet(o.t, "run", "--name", o.config.Name, "--max-memory", "256kB", "--bulk-above", bulkAbove,
		"--source", o.toSource.url+"?wal_sender_timeout="+senderTimeout, "--target", o.toTarget.url))
}

func (o *ordeal) kill() {
	o.requireAlive()
	o.process.kill()
	// Only the last run's log is worth showing.
	o.process.stderr.Reset()
}

func (o *ordeal) restart() {
	o.kill()
	o.start()
}

func (o *ordeal) requireAlive() {
	require.True(o.t, o.process.alive(), "the run gave up")
}

// linger lets a random time pass, so that a fault strikes anywhere.
func (o *ordeal) linger(longest time.Duration) {
	time.Sleep(time.Duration(o.random.Int64N(int64(longest))))
}

// await fails at once if the run ends or an audit fails.
func (o *ordeal) await(what string, condition func() bool) {
	pgtest.Eventually(o.t, what, func() bool {
		o.requireAlive()
		require.False(o.t, o.t.Failed())
		return condition()
	})
}

// awaitRecovery waits until a transfer made from now on has been streamed.
func (o *ordeal) awaitRecovery() {
	last := o.source.Int("SELECT max(id) FROM transfer")
	o.await("new transfers to arrive", func() bool {
		return o.target.Bool("SELECT coalesce(max(id), 0) > $1 AND (SELECT phase = 'streaming' FROM pgratchet.subscription) FROM transfer", last)
	})
}
