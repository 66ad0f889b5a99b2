//go:build bench

package tests

import (
	"context"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/await"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/testbed/pgserver"
	"github.com/pgratchet/pgratchet/internal/testbed/pgtest"
)

// rounds is how often each engine runs, taking turns. The median is reported.
const rounds = 3

// rig is a source and a target server with durable commits, tuned as well for the built-in subscription as for pgratchet.
type rig struct {
	b              *testing.B
	source, target *pgserver.Server
}

func newRig(b *testing.B) *rig { return newRigWith(b, nil, nil) }

func newRigWith(b *testing.B, sourceSettings, targetSettings map[string]string) *rig {
	return &rig{b: b, source: tunedServer(b, sourceSettings), target: tunedServer(b, targetSettings)}
}

func tunedServer(b *testing.B, moreSettings map[string]string) *pgserver.Server {
	options := pgserver.Options{Settings: map[string]string{
		"fsync": "on", "shared_buffers": "1GB", "max_wal_size": "20GB", "checkpoint_timeout": "1h", "autovacuum": "off",
		"maintenance_work_mem": "256MB", "logical_decoding_work_mem": "256MB", "wal_retrieve_retry_interval": "10ms",
		"max_sync_workers_per_subscription": "4", "max_logical_replication_workers": "8", "max_worker_processes": "16",
		"max_locks_per_transaction": "256",
	}}
	maps.Copy(options.Settings, moreSettings)
	return pgtest.Private(b, pgtest.Target(b), options)
}

// pairFor makes another, empty target for the source.
func (r *rig) pairFor(source *pgtest.Database) *pair {
	p := &pair{t: r.b, source: source, target: pgtest.NewDatabase(r.b, r.target)}
	p.config.Source, p.config.Target, p.config.Name = source.URL, p.target.URL, p.target.Name
	return p
}

// cost is what one run took. CPU and memory are read from /proc, so the benchmarks need Linux.
type cost struct {
	wall, source, target, client time.Duration
	peakBytes                    int64
}

// measure times work, which returns the client process if there is one, still running or just ended.
func (r *rig) measure(work func() *process) cost {
	for _, server := range []*pgserver.Server{r.source, r.target} {
		spawn(r.b, server.Command(context.Background(), "psql", "-c", "CHECKPOINT", "postgres")).requireExit(0)
	}
	source, target, started := treeCPU(r.source.PID()), treeCPU(r.target.PID()), time.Now()
	client := work()
	c := cost{wall: time.Since(started), source: treeCPU(r.source.PID()) - source, target: treeCPU(r.target.PID()) - target}
	switch {
	case client == nil:
	case client.alive():
		c.client, c.peakBytes = treeCPU(client.command.Process.Pid), peakMemory(r.b, client)
	default:
		c.client = client.command.ProcessState.UserTime() + client.command.ProcessState.SystemTime()
	}
	return c
}

// treeCPU returns the CPU time of a process and of its children, living and dead.
func treeCPU(pid int) time.Duration {
	for {
		before, ticks := statOf(pid), 0
		if before == nil {
			return 0
		}
		for _, field := range before[12:16] {
			count, _ := strconv.Atoi(field)
			ticks += count
		}
		total := time.Duration(ticks) * 10 * time.Millisecond
		entries, _ := os.ReadDir("/proc")
		for _, entry := range entries {
			child, _ := strconv.Atoi(entry.Name())
			if stat := statOf(child); stat != nil && stat[2] == strconv.Itoa(pid) {
				total += treeCPU(child)
			}
		}
		// A child that ended meanwhile has taken its time to the parent, which was read too early.
		if after := statOf(pid); after == nil || slices.Equal(after[14:16], before[14:16]) {
			return total
		}
	}
}

// statOf returns the fields of a process's stat file from the end of its name on, or nil if it is gone.
func statOf(pid int) []string {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return nil
	}
	return strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')'):]))
}

func peakMemory(b *testing.B, p *process) int64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.command.Process.Pid))
	require.NoError(b, err)
	kilobytes, err := strconv.ParseInt(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]), 10, 64)
	require.NoError(b, err)
	return kilobytes << 10
}

func median[Item any, Value time.Duration | int64](items []Item, of func(Item) Value) Value {
	values := make([]Value, len(items))
	for i, item := range items {
		values[i] = of(item)
	}
	slices.Sort(values)
	return values[len(values)/2]
}

// summarize prints an engine's median costs, and returns them.
func summarize(engine string, costs []cost) cost {
	m := cost{
		wall:      median(costs, func(c cost) time.Duration { return c.wall }),
		source:    median(costs, func(c cost) time.Duration { return c.source }),
		target:    median(costs, func(c cost) time.Duration { return c.target }),
		client:    median(costs, func(c cost) time.Duration { return c.client }),
		peakBytes: median(costs, func(c cost) int64 { return c.peakBytes }),
	}
	line := fmt.Sprintf("  %-15s %6.2f s   CPU: source %5.2f s, target %5.2f s", engine, m.wall.Seconds(), m.source.Seconds(), m.target.Seconds())
	if m.client > 0 {
		line += fmt.Sprintf(", itself %5.2f s", m.client.Seconds())
	}
	if m.peakBytes > 0 {
		line += fmt.Sprintf("   peak %d MB", m.peakBytes>>20)
	}
	fmt.Println(line)
	return m
}

// awaitTrue polls closely, over one connection, and for as long as a slow engine needs.
func awaitTrue(b *testing.B, conn *pgx.Conn, sql string) {
	ctx, cancel := context.WithTimeout(context.Background(), 15*time.Minute)
	defer cancel()
	require.NoError(b, await.Poll(ctx, 20*time.Millisecond, func() (done bool, err error) {
		err = conn.QueryRow(ctx, sql).Scan(&done)
		return done, err
	}))
}

// runSQL runs statements one by one, without waiting for the disk and with no time limit.
func runSQL(b *testing.B, database *pgtest.Database, statements ...string) {
	conn := database.Connect()
	defer pg.Close(conn)
	for _, sql := range append([]string{"SET synchronous_commit = off"}, statements...) {
		require.NoError(b, pg.Script(context.Background(), conn, sql))
	}
}

// builtIn is CREATE SUBSCRIPTION at its best: binary, parallel, and not waiting for the disk.
type builtIn struct {
	b      *testing.B
	target *pgtest.Database
}

func subscribe(b *testing.B, sourceURL string, target *pgtest.Database, options string) builtIn {
	runSQL(b, target, fmt.Sprintf("CREATE SUBSCRIPTION %s CONNECTION %s PUBLICATION built_in WITH (binary, streaming = parallel%s)",
		target.Name, pg.Literal(sourceURL), options))
	return builtIn{b, target}
}

func (s builtIn) awaitCopied() {
	awaitTrue(s.b, s.target.Connect(), "SELECT bool_and(srsubstate IN ('s', 'r')) FROM pg_subscription_rel")
}

func (s builtIn) alter(change string) {
	runSQL(s.b, s.target, "ALTER SUBSCRIPTION "+s.target.Name+" "+change)
}
func (s builtIn) drop() { runSQL(s.b, s.target, "DROP SUBSCRIPTION "+s.target.Name) }
