package main

import (
	"context"
	"errors"
	"fmt"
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
		command := exec.CommandContext(ctx, "/bin/sh", "-c", text)
		command.Env = append(os.Environ(), "PGRATCHET_SWITCH_NAME="+facts.Name, "PGRATCHET_SWITCH_LSN="+facts.LSN.String())
		command.Env = append(command.Env, addressVariables("PGRATCHET_SWITCH_SOURCE", facts.Source)...)
		command.Env = append(command.Env, addressVariables("PGRATCHET_SWITCH_TARGET", facts.Target)...)
		// Standard output is the report's.
		command.Stdout, command.Stderr, command.WaitDelay = a.stderr, a.stderr, outputDelay
		// A child that lived on could switch clients after the cutover was undone.
		command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
		if err := command.Run(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
			return fmt.Errorf("--on-switch: %w", err)
		}
		return nil
	}
}

func addressVariables(prefix string, address subscriber.Address) []string {
	return []string{prefix + "_HOST=" + address.Host, fmt.Sprint(prefix, "_PORT=", address.Port), prefix + "_DATABASE=" + address.Database}
}
