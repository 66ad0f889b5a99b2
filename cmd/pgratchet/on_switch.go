package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/pgratchet/pgratchet/subscriber"
)

// outputDelay is how long clients wait for the output of a program that the command has left running.
const outputDelay = 50 * time.Millisecond

// shellSwitch runs the user's own command. Facts reach it as variables, so that none is read as shell.
func (a *app) shellSwitch(text string) func(context.Context, subscriber.Switch) error {
	return func(ctx context.Context, facts subscriber.Switch) error {
		group, err := newProcessGroup()
		if err != nil {
			return fmt.Errorf("--on-switch: %w", err)
		}
		command := exec.CommandContext(ctx, "/bin/sh", "-c", text)
		command.Env = append(os.Environ(), "PGRATCHET_SWITCH_NAME="+facts.Name, "PGRATCHET_SWITCH_LSN="+facts.LSN.String())
		command.Env = append(command.Env, addressVariables("PGRATCHET_SWITCH_SOURCE", facts.Source)...)
		command.Env = append(command.Env, addressVariables("PGRATCHET_SWITCH_TARGET", facts.Target)...)
		// Standard output is the report's.
		command.Stdout, command.Stderr, command.WaitDelay = a.stderr, a.stderr, outputDelay
		command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: group.leader.Process.Pid}
		if err := command.Run(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
			group.kill()
			return fmt.Errorf("--on-switch: %w", err)
		}
		group.release()
		return nil
	}
}

// processGroup dies with this process, unless it has been released.
// A command that lived on, or its child, could switch clients after the cutover was undone.
type processGroup struct {
	leader   *exec.Cmd
	lifeline io.WriteCloser
}

func newProcessGroup() (*processGroup, error) {
	leader := exec.CommandContext(context.Background(), "/bin/sh", "-c", "read -r line || kill -s KILL 0")
	leader.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := leader.StdinPipe()
	if err != nil {
		return nil, err
	}
	return &processGroup{leader, lifeline}, leader.Start()
}

func (g *processGroup) kill() {
	_ = g.lifeline.Close()
	_ = g.leader.Wait()
}

func (g *processGroup) release() {
	_, _ = io.WriteString(g.lifeline, "\n")
	_ = g.leader.Wait()
}

func addressVariables(prefix string, address subscriber.Address) []string {
	return []string{prefix + "_HOST=" + address.Host, fmt.Sprint(prefix, "_PORT=", address.Port), prefix + "_DATABASE=" + address.Database}
}
