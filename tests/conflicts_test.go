package tests

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// stoppedAccounts is a subscription that has copied three rows and is not running.
func stoppedAccounts(t *testing.T) *pair {
	p := newPair(t)
	p.onBoth("CREATE TABLE account (id int PRIMARY KEY, name text)")
	p.source.Exec("INSERT INTO account SELECT g, 'source' FROM generate_series(1, 3) g")
	p.replicate("--schema", "none").stop()
	return p
}

func TestConflictStopsRightBeforeItsTransactionAndCanBeSkipped(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ onTarget, onSource, says string }{
		"duplicate key": {"INSERT INTO account VALUES (9, 'target')", "INSERT INTO account VALUES (9, 'source')", "INSERT of key (id)=(9)"},
		"missing row":   {"DELETE FROM account WHERE id = 2", "UPDATE account SET name = 'new' WHERE id = 2", "UPDATE of key (id)=(2)"},
		"deleted twice": {"DELETE FROM account WHERE id = 3", "DELETE FROM account WHERE id = 3", "DELETE of key (id)=(3)"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const marks = "SELECT string_agg(name, ' ' ORDER BY id) FROM account WHERE id >= 100"
			p := stoppedAccounts(t)
			p.target.Exec(c.onTarget)
			p.source.Exec("INSERT INTO account VALUES (100, 'before')")
			p.source.Exec("INSERT INTO account VALUES (101, 'together');" + c.onSource)
			p.source.Exec("INSERT INTO account VALUES (102, 'after')")

			log := p.run().requireExit(1).stderr.String()
			failed := p.status().FailedLSN
			require.NotNil(t, failed)
			for _, text := range []string{"table public.account", c.says, "--on-conflict source-wins", "skip --lsn " + failed.String()} {
				require.Contains(t, log, text)
			}
			require.Equal(t, "before", p.target.Text(marks))

			p.cli("skip", "--lsn", (*failed + 1).String()).requireExit(1)
			p.cli("skip", "--lsn", failed.String()).requireExit(0)
			p.replicate()
			require.Equal(t, "before after", p.target.Text(marks))
			status := p.status()
			require.EqualValues(t, 2, status.Skipped)
			require.Zero(t, status.Conflicts)
			require.Nil(t, status.FailedLSN)
		})
	}
}

func TestSourceWinsMakesTheTargetEqualAndKeepsWhatItOverwrote(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.onBoth(`CREATE TABLE account (id int PRIMARY KEY, code text UNIQUE, email text, active bool, notes text);
		CREATE UNIQUE INDEX ON account (lower(email)) WHERE active;
		CREATE TABLE page (address text PRIMARY KEY, hits int, body text, UNIQUE (hits, body));
		CREATE TABLE box (id int PRIMARY KEY, side int, area int GENERATED ALWAYS AS (side * side) STORED UNIQUE);
		ALTER TABLE account ALTER notes SET STORAGE EXTERNAL;
		ALTER TABLE page ALTER address SET STORAGE EXTERNAL, ALTER body SET STORAGE EXTERNAL`)
	p.source.Exec(`INSERT INTO account SELECT g, g, g || '@a', g > 1, repeat('n', 3000) FROM generate_series(1, 4) g;
		INSERT INTO page VALUES (repeat('a', 2300), 1, ''), ('b', 2, repeat('b', 2300))`)
	run := p.replicate("--on-conflict", "source-wins")
	p.target.Exec(`INSERT INTO account VALUES (10, 'by id', NULL, true), (20, 'taken', NULL, true), (21, NULL, 'ANN@A', true), (22, 'new', NULL, true);
		DELETE FROM account WHERE id IN (2, 3); INSERT INTO box VALUES (7, -2);
		DELETE FROM page WHERE hits = 1; INSERT INTO page VALUES ('c', 12, repeat('b', 2300))`)
	p.source.Exec(`UPDATE account SET email = 'ann@a' WHERE id = 1; INSERT INTO account VALUES (10, 'taken', 'Ann@a', true);
		UPDATE account SET code = 'two' WHERE id = 2; DELETE FROM account WHERE id = 3; UPDATE account SET code = 'new' WHERE id = 4;
		UPDATE page SET hits = hits + 10; INSERT INTO box VALUES (1, 2)`)
	p.waitFor(run)

	require.Equal(t, contents(p.source), contents(p.target))
	require.Equal(t, []string{"account|already_gone|1", "account|inserted|1", "account|overwritten|4", "box|overwritten|1", "page|inserted|1", "page|overwritten|1"},
		p.target.Texts("SELECT name, resolution, count(*) FROM pgratchet.conflict GROUP BY 1, 2 ORDER BY 1, 2"))
	require.True(t, p.target.Bool("SELECT EXISTS (SELECT FROM pgratchet.conflict WHERE target_row = '(21,,ANN@A,t,)')"))
	require.EqualValues(t, 9, p.status().Conflicts)
}

func TestSkipPassesOverAConflictInTheSpool(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.onBoth("CREATE TABLE account (id int PRIMARY KEY, name text)")
	p.source.Exec("INSERT INTO account VALUES (1, 'copied')")
	p.target.Exec("CREATE UNIQUE INDEX ON account (name)")
	release := p.gateCopy("account", "true")
	run := p.run("--schema", "none")
	p.awaitGate()
	for _, row := range []string{"2, 'before'", "3, 'copied'", "4, 'after'"} {
		p.source.Exec("INSERT INTO account VALUES (" + row + ")")
	}
	p.awaitApplied()
	release()

	require.Contains(t, run.requireExit(1).stderr.String(), "INSERT of key (id)=(3)")
	p.cli("skip", "--lsn", p.status().FailedLSN.String()).requireExit(0)
	p.replicate("--schema", "none")
	require.Equal(t, []string{"1", "2", "4"}, p.target.Texts("SELECT id FROM account ORDER BY id"))
	require.EqualValues(t, 1, p.status().Skipped)
}
