package tests

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/testbed/pgtest"
)

// binary is the pgratchet under test, built once.
var binary string

func TestMain(m *testing.M) {
	directory, err := os.MkdirTemp("", "pgratchet-tests-")
	if err != nil {
		panic(err)
	}
	binary = filepath.Join(directory, "pgratchet")
	if output, err := exec.Command("go", "build", "-o", binary, "../cmd/pgratchet").CombinedOutput(); err != nil {
		panic(fmt.Sprintf("build pgratchet: %v\n%s", err, output))
	}
	pgtest.Main(m, func() { _ = os.RemoveAll(directory) })
}

// output collects what a process prints, and can be read while it runs.
type output struct {
	mutex  sync.Mutex
	buffer bytes.Buffer
}

func (o *output) Write(data []byte) (int, error) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return o.buffer.Write(data)
}

func (o *output) String() string {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return o.buffer.String()
}

// process is a running or finished child.
type process struct {
	t              testing.TB
	command        *exec.Cmd
	stdout, stderr output
	exited         chan struct{}
}

// spawn starts a command, which is killed when the test ends. If the test fails, its log is shown.
func spawn(t testing.TB, command *exec.Cmd) *process {
	t.Helper()
	p := &process{t: t, command: command, exited: make(chan struct{})}
	command.Stdout, command.Stderr, command.WaitDelay = &p.stdout, &p.stderr, time.Second
	require.NoError(t, command.Start())
	go func() {
		_ = command.Wait()
		close(p.exited)
	}()
	t.Cleanup(func() {
		if p.kill(); t.Failed() && p.stderr.String() != "" {
			t.Logf("%s %s:\n%s", filepath.Base(command.Path), command.Args[1:min(2, len(command.Args))], &p.stderr)
		}
	})
	return p
}

// pgratchet prepares the binary, with the test servers' pg_dump on its PATH and none of the
// developer's own settings.
func pgratchet(t testing.TB, arguments ...string) *exec.Cmd {
	command := exec.CommandContext(context.Background(), binary, arguments...)
	for _, variable := range os.Environ() {
		if !strings.HasPrefix(variable, "PG") && !strings.HasPrefix(variable, "OTEL_") {
			command.Env = append(command.Env, variable)
		}
	}
	path := []string{pgtest.Target(t).Install().BinDir, pgtest.Source(t).Install().BinDir, os.Getenv("PATH")}
	command.Env = append(command.Env, "PATH="+strings.Join(path, string(os.PathListSeparator)))
	return command
}

// exit waits for the process to end by itself, and returns its exit code.
func (p *process) exit() int {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(3 * time.Minute):
		require.FailNow(p.t, "the process did not end", "%s", &p.stderr)
	}
	return p.command.ProcessState.ExitCode()
}

// requireExit waits for the process to end with the given code.
func (p *process) requireExit(code int) *process {
	p.t.Helper()
	require.Equal(p.t, code, p.exit(), "stdout: %s\nstderr: %s", &p.stdout, &p.stderr)
	return p
}

func (p *process) alive() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

func (p *process) kill() {
	_ = p.command.Process.Kill()
	<-p.exited
}

// stop sends SIGTERM and requires a clean exit.
func (p *process) stop() {
	p.t.Helper()
	_ = p.command.Process.Signal(syscall.SIGTERM)
	p.requireExit(0)
}

// awaitLog waits until the process has logged the text.
func (p *process) awaitLog(text string) {
	p.t.Helper()
	pgtest.Eventually(p.t, "the log to say: "+text, func() bool { return strings.Contains(p.stderr.String(), text) })
}

// decode requires the process to end with the code, and parses what it printed as JSON.
func decode[Report any](p *process, code int) (report Report) {
	p.t.Helper()
	require.NoError(p.t, json.Unmarshal([]byte(p.requireExit(code).stdout.String()), &report))
	return report
}

// tempFile returns the path of a private file that lasts as long as the test.
func tempFile(t testing.TB, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}
