package tests

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
)

// asOwnerAndWithGrants runs a test once for each way in which the target's sequences can be advanced.
func asOwnerAndWithGrants(t *testing.T, schema string, test func(t *testing.T, p *pair)) {
	for _, way := range []string{"owner", "grants"} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			p := newPair(t)
			if p.onBoth(schema); way == "grants" {
				p.target.Exec("GRANT SELECT, UPDATE ON ALL SEQUENCES IN SCHEMA public TO " + p.useTargetRole())
			}
			test(t, p)
		})
	}
}

func TestSequencesReachTheirLimits(t *testing.T) {
	t.Parallel()
	asOwnerAndWithGrants(t, `CREATE SEQUENCE small MAXVALUE 3; CREATE SEQUENCE down INCREMENT -7; CREATE SEQUENCE cached CACHE 20;
		CREATE SEQUENCE highest MINVALUE -9223372036854775808; CREATE SEQUENCE lowest INCREMENT -1; CREATE SEQUENCE round MAXVALUE 5 CYCLE`,
		func(_ *testing.T, p *pair) {
			p.source.Exec("SELECT nextval('round') FROM generate_series(1, 4)")
			p.replicate("--schema", "none")
			p.source.Exec(`SELECT nextval('small'), nextval('down'), nextval('cached'), nextval('round') FROM generate_series(1, 3);
				SELECT setval('highest', 9223372036854775807), setval('lowest', -9223372036854775808)`)
			p.requireEqual()
		})
}

func TestSharedSequenceIsAheadOfEveryTablesRows(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(`CREATE SEQUENCE ticket INCREMENT -1;
		CREATE TABLE a (id bigint PRIMARY KEY DEFAULT nextval('ticket')); CREATE TABLE b (LIKE a INCLUDING ALL)`)
	p.replicate()
	for round := 1; round <= 10; round++ {
		table := []string{"a", "b"}[round%2]
		id := p.source.Int("INSERT INTO " + table + " DEFAULT VALUES RETURNING id")
		p.target.Await("SELECT EXISTS (SELECT FROM "+table+" WHERE id = $1)", id)
		require.Equal(t, fmt.Sprint(id, "|t"), p.target.Text("SELECT last_value, is_called FROM ticket"))
	}
}

func TestSequenceOutsideTheTargetsBoundsStopsWithTheFix(t *testing.T) {
	t.Parallel()
	asOwnerAndWithGrants(t, "CREATE SEQUENCE ticket", func(t *testing.T, p *pair) {
		p.target.Exec("ALTER SEQUENCE ticket MAXVALUE 100")
		run := p.replicate("--schema", "none")
		p.source.Exec("SELECT setval('ticket', 101)")
		log := run.requireExit(1).stderr.String()
		require.Contains(t, log, "sequence public.ticket is at 101 on the source, which is outside its bounds")
		require.Contains(t, log, `ALTER SEQUENCE "public"."ticket"`)
		require.False(t, p.target.Bool("SELECT is_called FROM ticket"), "the attempt must not use the sequence up")

		p.target.Exec("ALTER SEQUENCE ticket NO MAXVALUE")
		p.replicate("--schema", "none")
		p.requireEqual()
	})
}

func TestSequenceInUseOnTheTargetGivesNoDuplicate(t *testing.T) {
	t.Parallel()
	asOwnerAndWithGrants(t, "CREATE SEQUENCE ticket", func(t *testing.T, p *pair) {
		run := p.replicate("--schema", "none")
		var (
			users errgroup.Group
			done  atomic.Bool
			drawn [2][]int64
		)
		defer done.Store(true)
		for i := range drawn {
			conn := p.target.Connect()
			users.Go(func() error {
				for !done.Load() {
					var value int64
					if err := conn.QueryRow(context.Background(), "SELECT nextval('ticket')").Scan(&value); err != nil {
						return err
					}
					drawn[i] = append(drawn[i], value)
				}
				return nil
			})
		}
		// The source keeps landing near the target, so that its users pass it at about the time it is set.
		for round := range 12 {
			wanted := p.source.Int("SELECT setval('ticket', greatest(last_value, $1)) FROM ticket",
				p.target.Int("SELECT last_value FROM ticket")+1<<(round+4))
			p.waitFor(run)
			require.GreaterOrEqual(t, p.target.Int("SELECT last_value FROM ticket"), wanted)
		}
		done.Store(true)
		require.NoError(t, users.Wait())
		all := slices.Sorted(slices.Values(slices.Concat(drawn[:]...)))
		require.NotEmpty(t, all)
		require.Equal(t, len(all), len(slices.Compact(all)), "a value was handed out twice")
	})
}

// Past a thousand sequences, a batch waits only for those that its tables may have drawn on.
func TestManySequences(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.onBoth(`CREATE TABLE busy (id serial PRIMARY KEY, ticket bigint); CREATE TABLE quiet (id int PRIMARY KEY);
		DO $$ BEGIN FOR i IN 1..550 LOOP
			EXECUTE format('CREATE SEQUENCE owned_%s OWNED BY quiet.id; CREATE SEQUENCE free_%1$s', i);
		END LOOP; END $$`)
	p.replicate("--schema", "none")
	p.source.Exec("INSERT INTO busy (ticket) VALUES (nextval('free_550'))")
	p.target.Await("SELECT EXISTS (TABLE busy)")
	require.True(t, p.target.Bool("SELECT a.is_called AND b.is_called FROM busy_id_seq a, free_550 b"))

	p.source.Exec("SELECT setval('owned_' || i, i), setval('free_' || i, i + 5, i % 2 = 0) FROM generate_series(1, 550) i")
	p.requireEqual()
}

// The lock stands for another writer whose commit is slow.
func TestSequencePollWaitsForItsRow(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(createItems)
	run := p.replicate()
	release := hold(t, p.target, "SELECT FROM pgratchet.sequence_report FOR UPDATE")
	p.source.Exec("CREATE TEMP TABLE moves_the_position ()")
	p.target.Await(`SELECT EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database()
		AND wait_event_type = 'Lock' AND query LIKE '%SET sequences_lsn%' AND query_start < now() - interval '200ms')`)
	release()
	p.wait()
	require.NotContains(t, run.stderr.String(), "will try again")
}
