package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/pgratchet/pgratchet/subscriber"
)

// The exit codes.
const (
	exitYes    = 0
	exitFailed = 1
	exitUsage  = 2
	exitNo     = 3
)

// errNo ends a command whose report, already printed, is a definite no.
var errNo = errors.New("no")

// usageError is a mistake on the command line or in its configuration.
type usageError struct{ error }

// gcPercent spends part of --max-memory on collecting half as often as Go would.
const gcPercent = 200

func main() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	if os.Getenv("GOTRACEBACK") == "" {
		abortOnPanic()
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	app := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, getenv: os.Getenv}
	os.Exit(app.execute(ctx, os.Args[1:]))
}

// abortOnPanic has a fault of ours end the process by SIGABRT. Go would exit with 2, which means bad usage, and is not restarted.
func abortOnPanic() {
	// A core file would hold the passwords.
	_ = syscall.Setrlimit(syscall.RLIMIT_CORE, &syscall.Rlimit{})
	debug.SetTraceback("crash")
}

// outlastSignals is for a command that holds clients, and has to let them go first. A signal only ends the
// context, however often it comes, and so does losing the terminal. Losing the reader of its output does nothing.
func outlastSignals(ctx context.Context) (context.Context, context.CancelFunc) {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGQUIT}
	if !signal.Ignored(syscall.SIGHUP) {
		signals = append(signals, syscall.SIGHUP)
	}
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return signal.NotifyContext(ctx, signals...)
}

func (a *app) execute(ctx context.Context, arguments []string) int {
	root := a.newRoot()
	root.SetArgs(arguments)
	command, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return exitYes
	case errors.Is(err, errNo):
		return exitNo
	}
	a.printError(err)
	_, usage := errors.AsType[usageError](err)
	switch {
	case usage || !a.started || errors.Is(err, subscriber.ErrInvalidConfig):
		fmt.Fprintf(a.stderr, "See: %s --help\n", command.CommandPath())
		return exitUsage
	case errors.Is(err, subscriber.ErrBlocked):
		return exitNo
	}
	return exitFailed
}
