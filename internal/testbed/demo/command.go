package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
)

// command is a program to run, and how a person would type it.
type command struct {
	*exec.Cmd
	shown string
}

func newCommand(cmd *exec.Cmd, shown string, arguments []string) *command {
	for _, argument := range arguments {
		if strings.Contains(argument, " ") {
			argument = `"` + argument + `"`
		}
		shown += " " + argument
	}
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return &command{cmd, shown}
}

func (c *command) run() error {
	fmt.Println("$", c.shown)
	if err := c.Run(); err != nil {
		return fmt.Errorf("%s: %w", c.shown, err)
	}
	return nil
}

// job is a command in the background.
type job struct {
	process *os.Process
	// alive ends when the process does, and then err says how.
	alive context.Context
	err   error
}

func (c *command) start() (*job, error) {
	fmt.Println("$", c.shown, "&")
	if err := c.Start(); err != nil {
		return nil, fmt.Errorf("%s: %w", c.shown, err)
	}
	alive, ended := context.WithCancel(context.Background())
	j := &job{process: c.Process, alive: alive}
	go func() {
		defer ended()
		j.err = c.Wait()
	}()
	return j, nil
}

func (j *job) stop() error {
	_ = j.process.Signal(syscall.SIGTERM) // It may have ended already.
	return j.wait()
}

func (j *job) wait() error {
	<-j.alive.Done()
	return j.err
}
