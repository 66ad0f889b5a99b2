package tests

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/testbed/pgtest"
	"github.com/pgratchet/pgratchet/subscriber"
)

// embedded is a Run in this process, and the events that it has sent.
type embedded struct {
	stop   func() error
	mutex  sync.Mutex
	events []subscriber.Event
}

// embed starts Run. Each event goes to handle, if there is one, before it is recorded.
func (p *pair) embed(handle func(subscriber.Event)) *embedded {
	e, config := &embedded{}, p.config
	config.PGBin, config.MessagePrefixes = p.source.Server.Install().BinDir, []string{"app"}
	config.OnEvent = func(event subscriber.Event) {
		if handle != nil {
			handle(event)
		}
		e.mutex.Lock()
		defer e.mutex.Unlock()
		e.events = append(e.events, event)
	}
	ctx, cancel := context.WithCancel(context.Background())
	result := make(chan error)
	go func() { result <- subscriber.Run(ctx, config) }()
	e.stop = sync.OnceValue(func() error { cancel(); return <-result })
	p.t.Cleanup(func() { require.NoError(p.t, e.stop()) })
	return e
}

func eventsOf[Kind subscriber.Event](e *embedded) (events []Kind) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	for _, event := range e.events {
		if event, ok := event.(Kind); ok {
			events = append(events, event)
		}
	}
	return events
}

func awaitEvents[Kind subscriber.Event](t *testing.T, e *embedded, count int) []Kind {
	t.Helper()
	pgtest.Eventually(t, fmt.Sprintf("%d events of type %T", count, *new(Kind)), func() bool { return len(eventsOf[Kind](e)) >= count })
	return eventsOf[Kind](e)
}

func TestEventsComeInOrderAfterTheirCommit(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(createItems + addItems)
	// The large transaction below then travels in pieces.
	p.config.MaxMemory = 64 << 10
	reader := p.target.Connect()
	var early []subscriber.Event
	run := p.embed(func(event subscriber.Event) {
		var err error
		committed := true
		switch event := event.(type) {
		case subscriber.ObjectReady:
			err = reader.QueryRow(t.Context(), "SELECT state = 'ready' FROM pgratchet.object WHERE name = $1", event.Object.Name).Scan(&committed)
		case subscriber.Message:
			err = reader.QueryRow(t.Context(), "SELECT EXISTS (SELECT FROM item WHERE id::text = $1)", string(event.Content)).Scan(&committed)
		case subscriber.BatchApplied:
			err = reader.QueryRow(t.Context(), "SELECT lsn = $1 FROM pgratchet.position", event.LSN).Scan(&committed)
		}
		if !assert.NoError(t, err) || !committed {
			early = append(early, event)
		}
	})
	rows := map[string]int64{}
	for _, ready := range awaitEvents[subscriber.ObjectReady](t, run, 2) {
		rows[ready.Object.Name] = ready.Object.RowsCopied
	}
	require.Equal(t, map[string]int64{"item": 10, "item_id_seq": 0}, rows)

	const announce = `WITH added AS (INSERT INTO item SELECT FROM generate_series(1, %d) RETURNING id)
		SELECT pg_logical_emit_message(true, 'app', id::text) FROM added ORDER BY id`
	p.source.Exec(`SELECT pg_logical_emit_message(true, 'other', '0'), pg_logical_emit_message(false, 'app', '0')`)
	p.source.Exec(`BEGIN; SELECT pg_logical_emit_message(true, 'app', '0'); ROLLBACK`)
	for _, count := range []int{1, 2, 200, 1} {
		p.source.Exec(fmt.Sprintf(announce, count))
	}
	p.wait()
	messages := awaitEvents[subscriber.Message](t, run, 204)
	p.target.Await("SELECT NOT EXISTS (TABLE pgratchet.message)")
	require.NoError(t, run.stop())
	require.Empty(t, early)
	require.Len(t, messages, 204)
	for i, message := range messages {
		require.Equal(t, strconv.Itoa(11+i), string(message.Content))
	}
	var (
		positions []subscriber.LSN
		changes   int
	)
	for _, event := range run.events {
		switch event := event.(type) {
		case subscriber.Message:
			positions = append(positions, event.Commit)
		case subscriber.BatchApplied:
			positions, changes = append(positions, event.LSN), changes+event.Changes
		}
	}
	require.True(t, slices.IsSorted(positions), "%v", positions)
	require.Equal(t, 204, changes)
}

func TestMessageCutOffFromItsHandlerComesAgain(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(createItems)
	killer, killed := p.target.Connect(), false
	run := p.embed(func(event subscriber.Event) {
		if _, ok := event.(subscriber.Message); ok && !killed {
			killed = true
			_, _ = killer.Exec(t.Context(), `SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity
				WHERE datname = current_database() AND query LIKE '%FROM pgratchet.message%' AND pid <> pg_backend_pid()`)
		}
	})
	p.wait()
	p.source.Exec("SELECT pg_logical_emit_message(true, 'app', 'once')")
	messages := awaitEvents[subscriber.Message](t, run, 2)
	require.Equal(t, "once", string(messages[0].Content))
	require.Equal(t, messages[0], messages[1])
}

func TestHealthEventsFollowALostSlot(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(createItems)
	p.stopAndRelease(p.replicate())
	p.source.Exec("SELECT pg_drop_replication_slot($1)", p.config.Name)
	p.config.OnSlotLost = subscriber.SlotLostRecover
	require.Equal(t, []subscriber.HealthChanged{{Health: "healthy"}, {Health: "lost"}, {Health: "recovering"}, {Health: "healthy"}},
		awaitEvents[subscriber.HealthChanged](t, p.embed(nil), 4))
}

func TestProgressOfCopyAndVerifyIsInBytes(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(createItems + "INSERT INTO item SELECT FROM generate_series(1, 5000); ANALYZE item")
	size := p.source.Int("SELECT pg_relation_size('item')")
	p.replicate()
	copied := object(p.status(), "item")
	require.Equal(t, [2]int64{size, size}, [2]int64{copied.BytesCopied, copied.BytesTotal})

	var done []int64
	p.config.OnEvent = func(event subscriber.Event) { done = append(done, event.(subscriber.Progress).BytesDone) }
	_, err := subscriber.Verify(t.Context(), p.config, subscriber.VerifyOptions{})
	require.NoError(t, err)
	require.Len(t, done, 2)
	require.GreaterOrEqual(t, done[1], size)

	// As a crash would leave it: the first two blocks, and the endless last range from the tenth.
	p.target.Exec(`UPDATE pgratchet.object SET state = 'copying' WHERE kind = 'table';
		INSERT INTO pgratchet.copied_range SELECT subscription, source_oid, first, last
		FROM pgratchet.object, (VALUES (0, 2), (10, 4294967295)) AS r(first, last) WHERE kind = 'table'`)
	require.Equal(t, size-8*8192, object(p.status(), "item").BytesCopied)
}
