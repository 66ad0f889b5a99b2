package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/pgratchet/pgratchet/subscriber"
)

func (a *app) newResync() *cobra.Command {
	return &cobra.Command{
		Use:   "resync OBJECT...",
		Short: "Copy tables or sequences again while the rest streams",
		Long: `Have the run copy these tables and sequences again; each is a name or a
pattern. A table is emptied on the target when its new copy begins. The command
returns at once: follow it with pgratchet wait.`,
		Example: "  pgratchet resync public.orders 'sales.*' && pgratchet wait",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, patterns []string) error {
			result, err := subscriber.Resync(command.Context(), a.config, subscriber.ResyncOptions{Patterns: patterns})
			if err != nil {
				return err
			}
			return report(a, result, func() {
				for _, name := range result.Resyncing {
					fmt.Fprintln(a.stdout, "will copy", name, "again")
				}
			})
		},
	}
}
