package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pgratchet/pgratchet/subscriber"
)

func (a *app) newCheck() *cobra.Command {
	var scriptFor string
	command := &cobra.Command{
		Use:   "check",
		Short: "List every blocker and warning with its fix; changes nothing",
		Long: `Try what run and cutover would do, in transactions that are rolled back, and
list all that fails or would surprise you. Give it the flags that you will give
run. Exits with 3 if there is a blocker.`,
		Example: "  pgratchet check --no-owner --no-acl\n  pgratchet check --fix-sql target > target.sql",
		Args:    noArguments,
		RunE: func(command *cobra.Command, _ []string) error {
			side := strings.ToLower(strings.TrimSpace(scriptFor))
			if !slices.Contains([]string{"", "source", "target"}, side) {
				return usageError{fmt.Errorf("--fix-sql is %q, and must be source or target", scriptFor)}
			}
			result, err := subscriber.Check(command.Context(), a.config)
			if err != nil {
				return err
			}
			if side != "" {
				a.printScript(result, side)
			} else if err := report(a, result, func() { a.printCheck(result) }); err != nil {
				return err
			}
			if result.OK {
				return nil
			}
			return errNo
		},
	}
	command.Flags().StringVar(&scriptFor, "fix-sql", "", "print only a script for the administrator of one `side`, source or target")
	a.addRunFlags(command.Flags())
	return command
}

// printScript keeps all else off the standard output, which may be piped into psql.
func (a *app) printScript(result *subscriber.CheckReport, side string) {
	fmt.Fprint(a.stdout, map[string]string{"source": result.SourceScript(), "target": result.TargetScript()}[side])
	for _, blocker := range result.Blockers {
		if blocker.SourceSQL+blocker.TargetSQL == "" {
			fmt.Fprintf(a.stderr, "not for a script: %s\n", blocker)
		}
	}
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
