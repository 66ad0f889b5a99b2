package pgserver

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/await"
)

func testInstall(t *testing.T) Install {
	t.Helper()
	install, err := LocateNearest(t.Context(), 18)
	require.NoError(t, err)
	return install
}

func startServer(t *testing.T, options Options) *Server {
	t.Helper()
	server, err := Start(t.Context(), testInstall(t), options)
	require.NoError(t, err)
	closeAtCleanup(t, server)
	return server
}

func closeAtCleanup(t *testing.T, server *Server) {
	t.Cleanup(func() { require.NoError(t, server.Close()) })
}

func psql(t *testing.T, server *Server, sql string) string {
	t.Helper()
	output, err := outputOf(server.Command(t.Context(), "psql", "-XqAt", "-c", sql))
	require.NoError(t, err)
	return output
}

func TestRestartsKeepDataAndPort(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	server := startServer(t, Options{Settings: map[string]string{"max_connections": "17", "test.text": `it's a \`}})
	require.Equal(t, `logical|17|it's a \`, psql(t, server,
		"SELECT current_setting('wal_level'), current_setting('max_connections'), current_setting('test.text')"))
	url := server.URL("postgres")

	require.NoError(t, server.Stop(ctx))
	require.Zero(t, server.PID())
	require.NoError(t, server.Resume(ctx))
	require.NotContains(t, server.Log(), "automatic recovery")

	psql(t, server, "CREATE TABLE kept AS SELECT 1 AS id")
	require.NoError(t, server.Crash(ctx))
	require.NoError(t, server.Resume(ctx))
	require.Contains(t, server.Log(), "automatic recovery")
	require.Equal(t, "1", psql(t, server, "TABLE kept"))
	require.Equal(t, url, server.URL("postgres"))

	require.NoError(t, server.Close())
	require.NoDirExists(t, server.DataDir())
	require.ErrorContains(t, server.Resume(ctx), "closed")
}

func TestStandbyAndCloneOfServerWithPassword(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	primary := startServer(t, Options{Password: `p@ss/w:rd '%?#`})
	_, err := outputOf(primary.Command(ctx, "psql", "-Xw", "password=wrong", "-c", "SELECT"))
	require.ErrorContains(t, err, "password authentication failed")
	psql(t, primary, "CREATE TABLE item AS SELECT 1 AS id")

	standby, err := primary.Standby(ctx, Options{})
	require.NoError(t, err)
	closeAtCleanup(t, standby)
	clone, err := standby.Clone(ctx, Options{})
	require.NoError(t, err)
	closeAtCleanup(t, clone)

	psql(t, primary, "INSERT INTO item VALUES (2)")
	require.NoError(t, await.Poll(ctx, pollInterval, func() (bool, error) { return standby.holds(ctx, "SELECT count(*) = 2 FROM item") }))
	require.NoError(t, standby.Promote(ctx))
	const insert = "INSERT INTO item SELECT max(id) + 1 FROM item RETURNING id"
	require.Equal(t, "3", psql(t, standby, insert))
	require.Equal(t, "2", psql(t, clone, insert))
}

func TestFailedStartSaysWhy(t *testing.T) {
	t.Parallel()
	_, err := Start(t.Context(), testInstall(t), Options{Settings: map[string]string{"no_such_setting": "1"}})
	require.ErrorContains(t, err, `unrecognized configuration parameter "no_such_setting"`)

	listener, err := net.Listen("tcp", loopbackAddress(0))
	require.NoError(t, err)
	defer listener.Close()
	port := strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	_, err = Start(t.Context(), testInstall(t), Options{Settings: map[string]string{"port": port}})
	require.ErrorIs(t, err, errPortTaken)
}

func TestServerDiesWithKilledParent(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has a parent-death signal")
	}
	const parentVariable = "PGSERVER_TEST_PARENT"
	if os.Getenv(parentVariable) != "" {
		server := startServer(t, Options{})
		fmt.Println(server.PID(), server.DataDir())
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	t.Parallel()
	parent := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	parent.Env = append(os.Environ(), parentVariable+"=1")
	_, err := parent.StdinPipe()
	require.NoError(t, err)
	stdout, err := parent.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, parent.Start())
	line, err := bufio.NewReader(stdout).ReadString('\n')
	require.NoError(t, err)
	pid, dataDir, _ := strings.Cut(strings.TrimSpace(line), " ")
	// Unlike /proc/PID itself, this link is gone even if nobody reaps the orphan.
	serverRuns := func() bool {
		_, err := os.Readlink(filepath.Join("/proc", pid, "cwd"))
		return !errors.Is(err, os.ErrNotExist)
	}

	removeAbandonedWorkspaces(os.TempDir())
	require.DirExists(t, dataDir)
	require.True(t, serverRuns())

	require.NoError(t, parent.Process.Kill())
	require.Error(t, parent.Wait())
	require.Eventually(t, func() bool { return !serverRuns() }, time.Minute, pollInterval)
	require.Eventually(t, func() bool {
		removeAbandonedWorkspaces(os.TempDir())
		return !exists(dataDir)
	}, time.Minute, pollInterval)
}
