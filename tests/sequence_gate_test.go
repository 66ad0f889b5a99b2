package tests

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/subscriber"
)

// gateRounds makes it unlikely that the poll hides a missing gate, by getting there first every time.
const gateRounds = 4

// newTickets has a table that takes a value from each kind of sequence: its own, one tied to no table, and another table's.
// On the target, each row also notes where those sequences stood when it was written.
func newTickets(t *testing.T, moreSequences int) *pair {
	p := newPair(t)
	p.onBoth(fmt.Sprintf(`CREATE SEQUENCE untied; CREATE TABLE note (id serial PRIMARY KEY); CREATE TABLE filler (id int);
		ALTER TABLE filler REPLICA IDENTITY FULL; CREATE TABLE ticket (id serial PRIMARY KEY, from_untied bigint, from_other bigint);
		DO $$ BEGIN FOR i IN 1..%d LOOP EXECUTE format('CREATE SEQUENCE more_%%s OWNED BY note.id', i); END LOOP; END $$`, moreSequences))
	p.target.Exec(`ALTER TABLE ticket ADD own_at bigint DEFAULT coalesce(pg_sequence_last_value('ticket_id_seq'), 0),
		ADD untied_at bigint DEFAULT coalesce(pg_sequence_last_value('untied'), 0),
		ADD other_at bigint DEFAULT coalesce(pg_sequence_last_value('note_id_seq'), 0)`)
	return p
}

const (
	sellTicket      = "INSERT INTO ticket (from_untied) VALUES (nextval('untied'));"
	sellNotedTicket = "INSERT INTO ticket (from_other) VALUES (nextval('note_id_seq'));"
)

// requireSequencesCameFirst waits for every ticket, and fails if one was written before a sequence had its value.
func (p *pair) requireSequencesCameFirst() {
	p.t.Helper()
	p.target.Await("SELECT count(*) = $1 FROM ticket", p.source.Int("SELECT count(*) FROM ticket"))
	require.Empty(p.t, p.target.Texts("SELECT t FROM ticket t WHERE id > own_at OR from_untied > untied_at OR from_other > other_at"))
}

func (p *pair) awaitWaitingFor(sequence string) {
	p.t.Helper()
	locked := "sequence public." + sequence + " is locked"
	p.awaitStatus(locked, func(s *subscriber.StatusReport) bool { return strings.Contains(s.Waiting, locked) })
}

func TestStreamedRowsComeAfterTheirSequences(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		moreSequences int
		sell          string
	}{
		// A trigger can draw on any sequence. Past a thousand, those of other tables are left to the poll.
		"few sequences":   {0, sellTicket + sellNotedTicket},
		"over a thousand": {1000, sellTicket},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newTickets(t, c.moreSequences)
			p.replicate("--schema", "none", "--max-memory", "64kB")
			for range gateRounds {
				p.source.Exec(c.sell)
				p.requireSequencesCameFirst()
				// This transaction comes in pieces, and only the last has a ticket.
				p.source.Exec("INSERT INTO filler SELECT generate_series(1, 2000);" + c.sell)
				p.requireSequencesCameFirst()
			}
			for _, sequence := range []string{"ticket_id_seq", "untied"} {
				release := hold(t, p.target, "SELECT pg_sequence_last_value('"+sequence+"')")
				p.source.Exec(c.sell)
				p.awaitWaitingFor(sequence)
				release()
				p.requireSequencesCameFirst()
			}
		})
	}
}

func TestBatchIsGatedOnItsLastTransaction(t *testing.T) {
	t.Parallel()
	p := newTickets(t, 0)
	p.replicate("--schema", "none")
	for range gateRounds {
		releaseApply := hold(t, p.target, "LOCK filler IN SHARE MODE")
		p.source.Exec("INSERT INTO filler VALUES (1)")
		awaitLockWaiter(t, p.target, "filler")
		// Both sales go into the next batch, and the poll has covered only the first.
		p.source.Exec(sellTicket)
		p.target.Await("SELECT sequences_lsn >= $1::text::pg_lsn FROM pgratchet.sequence_report", flushedLSN(t, p.source).String())
		p.source.Exec(sellTicket)
		p.awaitSent()
		releaseApply()
		p.requireSequencesCameFirst()
	}
}

func TestSpooledRowsComeAfterTheirSequences(t *testing.T) {
	t.Parallel()
	p := newTickets(t, 0)
	p.source.Exec(sellTicket)
	open := p.gateCopy("ticket", "id = 1")
	p.run("--schema", "none")
	p.awaitGate()

	release := hold(t, p.target, "SELECT pg_sequence_last_value('ticket_id_seq')")
	p.source.Exec(sellTicket)
	p.awaitApplied()
	open()
	p.awaitStatus("the replay", func(s *subscriber.StatusReport) bool {
		state := object(s, "ticket").State
		return state == subscriber.StateReplaying || state == subscriber.StateReady
	})
	p.awaitWaitingFor("ticket_id_seq")
	release()
	p.requireSequencesCameFirst()
}

func TestReconciledRowsComeAfterTheirSequences(t *testing.T) {
	t.Parallel()
	p := newTickets(t, 0)
	p.source.Exec(sellTicket)
	release := hold(t, p.target, "SELECT pg_sequence_last_value('ticket_id_seq')")
	p.run("--schema", "none", "--copy", "reconcile")
	p.awaitReady("filler")
	p.awaitWaitingFor("ticket_id_seq")
	release()
	p.requireSequencesCameFirst()
}

func TestSequenceThatIsFurtherOnTheTargetStaysThere(t *testing.T) {
	t.Parallel()
	asOwnerAndWithGrants(t, "CREATE SEQUENCE ticket", func(t *testing.T, p *pair) {
		p.replicate("--schema", "none")
		p.target.Exec("SELECT setval('ticket', 100)")
		// Unlike `wait`, the poll goes by what it last saw on the target.
		p.source.Exec("SELECT setval('ticket', 50)")
		p.awaitStatus("the poll", func(s *subscriber.StatusReport) bool { return object(s, "ticket").Ahead })
		require.EqualValues(t, 100, p.target.Int("SELECT last_value FROM ticket"))
	})
}

func TestSequenceThatItsUsersPassMeanwhileIsNotSetBack(t *testing.T) {
	t.Parallel()
	asOwnerAndWithGrants(t, "CREATE SEQUENCE ticket", func(t *testing.T, p *pair) {
		p.replicate("--schema", "none")
		// This lock lets the run read the sequence, but not move it.
		user := begin(t, p.target, "ALTER SEQUENCE ticket INCREMENT 1; SET statement_timeout = '1min'")
		p.source.Exec("SELECT setval('ticket', 50)")
		// The run waits only for a moment, so the server does the watching.
		require.NoError(t, pg.Script(t.Context(), user, `DO $$ BEGIN
			WHILE NOT EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database()
				AND wait_event_type = 'Lock' AND query ~ 'nextval|setval|OWNER TO') LOOP
				PERFORM pg_sleep(0.002), pg_stat_clear_snapshot();
			END LOOP; END $$;
			SELECT setval('ticket', 100); COMMIT`))
		p.wait()
		require.GreaterOrEqual(t, p.target.Int("SELECT last_value FROM ticket"), int64(100))
	})
}
