package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/pgratchet/pgratchet/subscriber"
)

func (a *app) newWait() *cobra.Command {
	var timeout time.Duration
	command := &cobra.Command{
		Use:   "wait",
		Short: "Return once all that the source has committed is on the target",
		Long: `Wait until every table and sequence is ready, and all that the source committed
before this call is on the target.`,
		Example: "  pgratchet wait --timeout 10m",
		Args:    noArguments,
		RunE: func(command *cobra.Command, _ []string) error {
			ctx := command.Context()
			if timeout < 0 {
				return usageError{errors.New("--timeout must not be negative")}
			} else if timeout > 0 {
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeout(ctx, timeout)
				defer cancel()
			}
			if err := subscriber.Wait(ctx, a.config); err != nil {
				return err
			}
			return report(a, map[string]bool{"caught_up": true}, func() { fmt.Fprintln(a.stdout, "The target has caught up.") })
		},
	}
	command.Flags().DurationVar(&timeout, "timeout", 0, "give up after this long, such as 30s or 10m (default: never)")
	return command
}
