//go:build histories

package tests

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/testbed/pgserver"
	"github.com/pgratchet/pgratchet/internal/testbed/pgtest"
)

// TestReplayCommand streams from a source while a shell command, such as a framework's migrations, changes it.
func TestReplayCommand(t *testing.T) {
	command := os.Getenv("PGRATCHET_REPLAY_COMMAND")
	require.NotEmpty(t, command, "set PGRATCHET_REPLAY_COMMAND")
	r := newReplay(t, "30m")
	r.shell(command)
	r.cutOver()
}

// replay is an outside history on the source, and the run that follows it.
type replay struct {
	*pair
	ctx     context.Context
	running *process
	// place says how far the history has come.
	place string
	// reported keeps a difference that lasts from being reported at every point.
	reported map[string]bool
}

// newReplay has servers of its own, since a history may make roles.
func newReplay(t *testing.T, defaultLimit string) *replay {
	source, target := pgtest.Private(t, pgtest.Source(t), pgserver.Options{}), pgtest.Private(t, pgtest.Target(t), pgserver.Options{})
	limit, err := time.ParseDuration(cmp.Or(os.Getenv("PGRATCHET_REPLAY_LIMIT"), defaultLimit))
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	t.Cleanup(cancel)
	r := &replay{pair: newPairOn(t, source, target), ctx: ctx, place: "at the start", reported: map[string]bool{}}
	if setup := os.Getenv("PGRATCHET_REPLAY_SETUP"); setup != "" {
		r.shell(setup)
	}
	r.running = r.run(append([]string{"--on-drop", "follow"}, strings.Fields(os.Getenv("PGRATCHET_REPLAY_FLAGS"))...)...)
	r.running.shownLines = 8
	r.catchUp()
	return r
}

// shell runs a command whose clients find the source, and whose `pgratchet` finds the subscription, by the environment.
func (r *replay) shell(script string) {
	command := exec.CommandContext(r.ctx, "sh", "-ec", script)
	path := strings.Join([]string{filepath.Dir(binary), filepath.Dir(r.newerProgram("psql")), os.Getenv("PATH")}, string(os.PathListSeparator))
	command.Env = pgratchet(r.t).Env
	command.Env = append(command.Env, "PATH="+path, "DATABASE_URL="+r.source.URL,
		"PGHOST=127.0.0.1", fmt.Sprint("PGPORT=", r.source.Server.Port()), "PGUSER=postgres", "PGDATABASE="+r.source.Name,
		"PGRATCHET_SOURCE="+r.config.Source, "PGRATCHET_TARGET="+r.config.Target, "PGRATCHET_NAME="+r.config.Name)
	command.WaitDelay = time.Second
	output, err := command.CombinedOutput()
	r.place = "in the command"
	r.requireRunning()
	if err != nil {
		r.t.Fatalf("COMMAND FAILED: %v\n%s", cmp.Or(r.ctx.Err(), err), lastLines(string(output), 12))
	}
}

func (r *replay) requireRunning() {
	if r.running != nil && !r.running.alive() {
		r.t.Fatalf("STOP %s: %s", r.place, firstCause(r.running))
	}
}

// firstCause returns the start of a process's closing error, or else its last words.
func firstCause(p *process) string {
	_, cause, found := strings.Cut("\n"+p.stderr.String(), "\npgratchet: ")
	if !found {
		cause = lastLines(p.stderr.String(), 1)
	}
	return fmt.Sprintf("%.400s", strings.Join(strings.Fields(cause), " "))
}

// command runs a pgratchet command, and reports whether it succeeded.
func (r *replay) command(arguments ...string) bool {
	command := r.cli(arguments...)
	command.shownLines = -1
	select {
	case <-command.exited:
	case <-r.ctx.Done():
		r.requireRunning()
		r.t.Fatalf("TIMEOUT %s: %s: %s", r.place, arguments[0], firstCause(command))
	}
	if command.exit() == 0 {
		return true
	}
	r.requireRunning()
	verdict := "STUCK"
	if command.exit() == 3 {
		verdict = "DRIFT"
	}
	r.t.Errorf("%s %s: %s: %s", verdict, r.place, arguments[0], firstCause(command))
	return false
}

func (r *replay) catchUp() bool { return r.command("wait", "--timeout", "1m") }

func (r *replay) judge(expected judgement) {
	var fresh []string
	for _, difference := range r.differences(expected) {
		if !r.reported[difference] {
			fresh = append(fresh, difference)
		}
		r.reported[difference] = true
	}
	if len(fresh) > 0 {
		r.t.Errorf("DIFFERENCE %s: %s", r.place, strings.Join(firstFew(fresh, 3), "\n"))
	}
}

func (r *replay) cutOver() {
	r.place = "at the end"
	if !r.catchUp() {
		return
	}
	done := r.command("cutover")
	if done {
		r.running.requireExit(0)
	}
	r.judge(judgement{afterCutover: done, sequencesMayLead: true})
}
