package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/pgratchet/pgratchet/subscriber"
)

const watchInterval = time.Second

func (a *app) newStatus() *cobra.Command {
	var watch, all bool
	command := &cobra.Command{
		Use:     "status",
		Short:   "Show phase, lag, and each table's and sequence's state",
		Long:    "Show where a subscription stands. The target is enough; with the source too, the lag is current and the slot is shown.",
		Example: "  pgratchet status --watch\n  pgratchet status --json | jq .lag_bytes",
		Args:    noArguments,
		RunE: func(command *cobra.Command, _ []string) error {
			for ctx := command.Context(); ; {
				status, err := subscriber.Status(ctx, a.config)
				if watch && ctx.Err() != nil {
					return nil
				} else if err != nil {
					return err
				}
				if err := report(a, status, func() {
					if watch && isTerminal(a.stdout) {
						fmt.Fprint(a.stdout, "\x1b[H\x1b[2J")
					}
					printStatus(a.stdout, status, all)
				}); err != nil || !watch {
					return err
				}
				select {
				case <-time.After(watchInterval):
				case <-ctx.Done():
					return nil
				}
			}
		},
	}
	command.Flags().BoolVar(&watch, "watch", false, "repeat every second until interrupted")
	command.Flags().BoolVar(&all, "all", false, "list every object, however many there are")
	return command
}
