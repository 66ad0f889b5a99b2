package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	err := perform(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func perform(ctx context.Context) (err error) {
	if _, err := os.Stat(binary); err != nil {
		return fmt.Errorf("%w; run `make demo` at the top of the repository", err)
	}
	d := &demo{}
	defer func() {
		fmt.Println("\n== Clean up: stop the servers and delete their data")
		err = errors.Join(err, d.close())
	}()
	for _, step := range steps {
		fmt.Println("\n==", step.narration)
		if err := step.do(d, ctx); ctx.Err() != nil {
			return errors.New("interrupted")
		} else if err != nil {
			return err
		}
	}
	return nil
}
