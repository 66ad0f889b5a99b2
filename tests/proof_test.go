package tests

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/subscriber"
)

func TestCutoverRefusesWhatItCouldNotCompare(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(`CREATE TABLE item (id int PRIMARY KEY); GRANT SELECT ON item TO PUBLIC;
		CREATE TABLE event (id int) PARTITION BY RANGE (id);
		CREATE RULE keep AS ON DELETE TO item DO INSTEAD NOTHING; CREATE STATISTICS both_ways ON (id + 1), (id - 1) FROM item`)
	run := p.replicate("--exclude-object", "statistics *")
	require.Zero(t, p.target.Int("SELECT count(*) FROM pg_statistic_ext"))
	require.Empty(t, p.verifyReport(0).Uncompared)
	require.Contains(t, p.cli("status", "--pg-bin", t.TempDir()).requireExit(2).stderr.String(), "holds no pg_dump")

	// For this role pg_dump cannot lock the partitioned table.
	p.useSourceRole()
	status := decode[subscriber.StatusReport](p.cli("status", "--json"), 0)
	require.Equal(t, []string{"rule"}, status.Uncompared)
	require.False(t, status.CanCutOver)
	require.Contains(t, p.verify(0), "not compared: rule\n")
	require.Contains(t, p.cutover("--fence", "none").requireExit(3).stderr.String(), "left out: rule\n  fix: name the directory of pg_dump")

	run.stop()
	require.Contains(t, p.run("--exclude-object", "index *").requireExit(2).stderr.String(), "another --exclude-object")
}

func TestVerifyRaisesNoFalseAlarmUnderDeployments(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec("CREATE TABLE item (id int PRIMARY KEY)")
	p.replicate()
	views := 0
	keepDoing(t, p.source.URL, 100*time.Millisecond, func(conn *pgx.Conn) error {
		views++
		return pg.Script(t.Context(), conn, fmt.Sprintf("CREATE VIEW v%d AS TABLE item", views))
	})
	p.target.Await("SELECT to_regclass('v1') IS NOT NULL")
	p.verify(0)
}

func TestStatusPrintsSQLThatRunsAsPrinted(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.onBoth("CREATE TABLE item (id int PRIMARY KEY)")
	run := p.replicate("--schema", "none")
	p.source.Exec("CREATE FUNCTION \"two\nlines\"() RETURNS text LANGUAGE sql AS $$SELECT 'a\nb'$$; ALTER TABLE item ADD \"re\rturn\" int")
	run.awaitLog("run this on the target")

	printed := p.cli("status").requireExit(0).stdout.String()
	require.NotContains(t, printed, "\r")
	_, printed, _ = strings.Cut(printed, "Run on target")
	needed, drift, _ := strings.Cut(printed, "Drift         function public.U&\"two\\000Alines\"() is missing\n")
	drift, _, _ = strings.Cut(drift, "\n\n")
	p.target.Exec(needed + drift)
	p.verify(0)
}
