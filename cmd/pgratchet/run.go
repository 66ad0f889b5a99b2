package main

import (
	"github.com/spf13/cobra"

	"github.com/pgratchet/pgratchet/subscriber"
)

func (a *app) newRun() *cobra.Command {
	command := &cobra.Command{
		Use:   "run",
		Short: "Set up, copy, and stream until stopped; the same command resumes",
		Long: `Check both databases, create the schema, copy the data while the source is being written,
and stream changes and sequences until stopped. Killed at any moment, the same command carries on.`,
		Example: `  pgratchet run --source postgresql://app@old.example/shop --target postgresql://app@new.example/shop
  pgratchet run --name sales --include 'sales.*' --exclude '*_log' --table-jobs 8`,
		Args: noArguments,
		RunE: func(command *cobra.Command, _ []string) error { return subscriber.Run(command.Context(), a.config) },
	}
	a.addRunFlags(command.Flags())
	return command
}
