package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/pgratchet/pgratchet/subscriber"
)

const watchInterval = time.Second

func (a *app) newStatus() *cobra.Command {
	var watch, all bool
	command := &cobra.Command{
		Use:   "status",
		Short: "Show phase, lag, and each table's and sequence's state",
		Long: `Show where a subscription stands. The target is enough; with the source too,
the lag is current and the slot is shown.`,
		Example: "  pgratchet status --watch\n  pgratchet status --json | jq .lag_bytes",
		Args:    noArguments,
		RunE: func(command *cobra.Command, _ []string) error {
			ctx := command.Context()
			if !watch {
				return a.showStatus(ctx, all, false)
			}
			err := a.watchStatus(ctx, all)
			if ctx.Err() != nil {
				return nil //nolint:nilerr // An interrupt is how a watch is meant to end.
			}
			return err
		},
	}
	command.Flags().BoolVar(&watch, "watch", false, "repeat every second until interrupted")
	command.Flags().BoolVar(&all, "all", false, "list every object, however many there are")
	a.addToolsFlag(command.Flags())
	return command
}

func (a *app) watchStatus(ctx context.Context, all bool) error {
	for {
		if err := a.showStatus(ctx, all, isTerminal(a.stdout)); err != nil {
			return err
		}
		select {
		case <-time.After(watchInterval):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (a *app) showStatus(ctx context.Context, all, clearScreen bool) error {
	status, err := subscriber.Status(ctx, a.config)
	if err != nil {
		return err
	}
	return report(a, status, func() {
		size := screenOf(a.stdout)
		if !clearScreen {
			fmt.Fprint(a.stdout, statusText(status, all, screen{width: size.width}))
			return
		}
		fmt.Fprint(a.stdout, "\x1b[H\x1b[2J"+size.fit(statusText(status, all, size)))
	})
}
