package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/pgratchet/pgratchet/subscriber"
)

func (a *app) newCheck() *cobra.Command {
	command := &cobra.Command{
		Use:     "check",
		Short:   "List every blocker and warning with its fix; changes nothing",
		Long:    "Make the checks that run makes before it changes anything. Exits with 3 if there is a blocker.",
		Example: "  pgratchet check --no-owner --no-acl",
		Args:    noArguments,
		RunE: func(command *cobra.Command, _ []string) error {
			result, err := subscriber.Check(command.Context(), a.config)
			if err != nil {
				return err
			}
			if err := report(a, result, func() { a.printCheck(result) }); err != nil || result.OK {
				return err
			}
			return errNo
		},
	}
	a.addRunFlags(command.Flags())
	return command
}

func (a *app) printCheck(result *subscriber.CheckReport) {
	for _, blocker := range result.Blockers {
		fmt.Fprintf(a.stdout, "blocker: %s\n", blocker)
	}
	for _, warning := range result.Warnings {
		fmt.Fprintf(a.stdout, "warning: %s\n", warning)
	}
	verdict := "Ready"
	if !result.OK {
		verdict = "Not ready"
	}
	fmt.Fprintf(a.stdout, "%s to replicate %s and %s: %s, %s.\n", verdict, plural(result.Tables, "table"), plural(result.Sequences, "sequence"),
		plural(len(result.Blockers), "blocker"), plural(len(result.Warnings), "warning"))
}
