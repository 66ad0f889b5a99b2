package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/pgratchet/pgratchet/subscriber"
)

func (a *app) newCutover() *cobra.Command {
	var abort bool
	options := subscriber.CutoverOptions{MaxLag: subscriber.DefaultMaxLag}
	command := &cobra.Command{
		Use:   "cutover",
		Short: "Stop writes to the source, drain, prove, and hand over to the target",
		Long: `Refuse unless all is ready; verify and do the other slow work; then stop writes to the source, let
the target catch up, and prove that nothing came after. The run then exits with 0. On any failure
the source takes writes again and streaming goes on.`,
		Example: "  pgratchet cutover --dry-run\n  pgratchet cutover --reverse --timeout 10s\n  pgratchet cutover --abort",
		Args:    noArguments,
		RunE: func(command *cobra.Command, _ []string) error {
			if abort && options.DryRun {
				return usageError{errors.New("--abort and --dry-run cannot go together")}
			} else if abort {
				return a.abortCutover(command.Context())
			}
			result, err := subscriber.Cutover(command.Context(), a.config, options)
			if err != nil {
				return err
			}
			return report(a, result, func() { a.printCutover(result) })
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.BoolVar(&options.Reverse, "reverse", false, "prepare replication back to the source, so that a second cutover is the rollback")
	flags.DurationVar(&options.Timeout, "timeout", subscriber.DefaultCutoverTimeout, "undo the cutover if writes are paused for this long")
	flags.StringVar((*string)(&options.Fence), "fence", string(subscriber.FenceReadOnly), "read-only, or none if you have stopped the application yourself (`mode`)")
	flags.Var((*size)(&options.MaxLag), "max-lag", "refuse if the target is further behind than this")
	flags.BoolVar(&options.NoVerify, "no-verify", false, "do not compare the rows first")
	flags.BoolVar(&options.AllowDrift, "allow-drift", false, "accept differences in the schema")
	flags.BoolVar(&options.DryRun, "dry-run", false, "make the quick checks, and print the steps")
	flags.BoolVar(&abort, "abort", false, "undo a cutover that was killed half-way")
	a.addToolsFlag(flags)
	return command
}

func (a *app) abortCutover(ctx context.Context) error {
	result, err := subscriber.AbortCutover(ctx, a.config)
	if err != nil {
		return err
	}
	return report(a, result, func() {
		if result.Aborted {
			fmt.Fprintln(a.stdout, "The cutover was undone: the source takes writes, and streaming goes on.")
		} else {
			fmt.Fprintln(a.stdout, "No cutover is under way.")
		}
	})
}

func (a *app) printCutover(result *subscriber.CutoverReport) {
	switch {
	case len(result.Steps) == 0:
		fmt.Fprintln(a.stdout, "The subscription has already been cut over.")
		return
	case !result.Done:
		fmt.Fprintln(a.stdout, "A cutover would:")
		for i, step := range result.Steps {
			fmt.Fprintf(a.stdout, "  %d. %s\n", i+1, step)
		}
		return
	}
	for _, item := range result.Carried {
		fmt.Fprintln(a.stdout, "Carried over:", item)
	}
	fmt.Fprintf(a.stdout, "Cut over at %s. Writes were paused for %.3f s. Point the application at the target.\n", result.LSN, result.PausedSeconds)
	if result.Reverse {
		fmt.Fprintln(a.stdout, "Now start `pgratchet run` with --source and --target swapped: until then the new database keeps WAL for the way back.")
	}
}
