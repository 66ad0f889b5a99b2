package tests

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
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
	build := exec.Command("go", "build", fmt.Sprint("-race=", detectsRaces()), "-o", binary, "../cmd/pgratchet")
	if output, err := build.CombinedOutput(); err != nil {
		panic(fmt.Sprintf("build pgratchet: %v\n%s", err, output))
	}
	// Reports go to files, since a run that is killed has no exit code to tell of them.
	races := filepath.Join(directory, "race")
	if err := os.Setenv("GORACE", "atexit_sleep_ms=0 exitcode=0 log_path="+races); err != nil {
		panic(err)
	}
	pgtest.Main(m, func() error { return raceReports(races) }, func() error { return os.RemoveAll(directory) })
}

// detectsRaces reports whether the tests were built with -race. Then so is the binary.
func detectsRaces() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// raceReports returns what the race detector wrote in any run of the binary, or nil.
func raceReports(prefix string) error {
	paths, err := filepath.Glob(prefix + ".*")
	for _, path := range paths {
		report, readErr := os.ReadFile(path)
		err = errors.Join(err, readErr, fmt.Errorf("pgratchet has a data race:\n%s", report))
	}
	return err
}

// process is a running or finished child.
type process struct {
	t              testing.TB
	command        *exec.Cmd
	stdout, stderr pgtest.Output
	exited         chan struct{}
	// shownLines, if set, is how much of the log's end a failed test shows. A negative number hides the log.
	shownLines int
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
		p.kill()
		if t.Failed() && p.stderr.String() != "" && p.shownLines >= 0 {
			t.Logf("%s %s:\n%s", filepath.Base(command.Path), command.Args[1:min(2, len(command.Args))], p.shownLog())
		}
	})
	return p
}

func (p *process) shownLog() string {
	if p.shownLines == 0 {
		return p.stderr.String()
	}
	return lastLines(p.stderr.String(), p.shownLines)
}

func lastLines(text string, count int) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-count):], "\n")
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
