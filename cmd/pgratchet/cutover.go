package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pgratchet/pgratchet/subscriber"
)

func (a *app) newCutover() *cobra.Command {
	var (
		abort    bool
		onSwitch string
	)
	options := subscriber.CutoverOptions{MaxLag: subscriber.DefaultMaxLag, Clients: &subscriber.Clients{}}
	command := &cobra.Command{
		Use:   "cutover",
		Short: "Stop writes to the source, drain, prove, and hand over",
		Long: `Refuse unless all is ready; verify and do the other slow work; then stop writes
to the source, let the target catch up, and prove that nothing came after. The
run then exits with 0. On a failure the source takes writes again and streaming
goes on, unless clients have reached the target.`,
		Example: "  pgratchet cutover --dry-run\n  pgratchet cutover --reverse --timeout 10s\n" +
			"  pgratchet cutover --pgbouncer postgresql://admin@pool:6432 \\\n    --on-switch ./repoint.sh\n  pgratchet cutover --abort",
		Args: noArguments,
		RunE: func(command *cobra.Command, _ []string) error {
			ctx, stop := outlastSignals(command.Context())
			defer stop()
			if strings.TrimSpace(onSwitch) != "" {
				options.Clients.OnSwitch = a.shellSwitch(onSwitch)
			}
			if abort && options.DryRun {
				return usageError{errors.New("--abort and --dry-run cannot go together")}
			} else if abort {
				return a.abortCutover(ctx, options.Clients)
			}
			result, err := subscriber.Cutover(ctx, a.config, options)
			if err != nil {
				return err
			}
			return report(a, result, func() { a.printCutover(result, options.Clients.OnSwitch != nil || len(options.Clients.PgBouncers) > 0) })
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.BoolVar(&options.Reverse, "reverse", false, "prepare replication back to the source, so that a second cutover is the rollback")
	flags.StringArrayVar(&options.Clients.PgBouncers, "pgbouncer", nil, "pause, reload and resume the source's pools through this admin console; may be repeated (`URL`)")
	flags.StringVar(&onSwitch, "on-switch", "", "run this shell `command` once the target is complete, while clients are held")
	flags.BoolVar(&options.RecreateSlots, "recreate-slots", false, "make the other consumers' logical slots on the target, at the switch")
	flags.DurationVar(&options.Timeout, "timeout", subscriber.DefaultCutoverTimeout, "undo the cutover if writes are paused for this long")
	flags.StringVar((*string)(&options.Fence), "fence", string(subscriber.FenceReadOnly), "read-only, or none if you have stopped the application yourself (`mode`)")
	flags.Var((*size)(&options.MaxLag), "max-lag", "refuse if the target is further behind than this")
	flags.BoolVar(&options.NoVerify, "no-verify", false, "do not compare the rows first")
	flags.BoolVar(&options.AllowDrift, "allow-drift", false, "accept differences in the schema")
	flags.BoolVar(&options.DryRun, "dry-run", false, "make the checks that change nothing, print the steps, and estimate the pause")
	flags.BoolVar(&abort, "abort", false, "undo a cutover that was killed half-way")
	a.addToolsFlag(flags)
	return command
}

func (a *app) abortCutover(ctx context.Context, clients *subscriber.Clients) error {
	result, err := subscriber.AbortCutoverWith(ctx, a.config, clients)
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

func (a *app) printCutover(result *subscriber.CutoverReport, switched bool) {
	switch {
	case len(result.Steps) == 0:
		fmt.Fprintln(a.stdout, "The subscription has already been cut over.")
		return
	case !result.Done:
		a.printRehearsal(result)
		return
	}
	a.printEach("Carried over:", result.Carried)
	a.printEach("Left behind: table", result.LeftBehind)
	for _, slot := range result.Slots {
		fmt.Fprintf(a.stdout, "Made on the target: slot %s, whose consumer has %s left to read on the source\n", slot.Name, formatBytes(slot.UnreadBytes))
	}
	next := " Point the application at the target."
	if switched {
		next = ""
	}
	fmt.Fprintf(a.stdout, "Cut over at %s. Writes were paused for %.3f s.%s\n", result.LSN, result.PausedSeconds, next)
	if result.SoftFence {
		fmt.Fprintln(a.stdout, "The fence is soft: a client that asks for a read-write transaction can still write to the source.")
	}
	if result.Reverse {
		fmt.Fprintln(a.stdout, "Now start `pgratchet run` with --source and --target swapped: until then the new database keeps WAL for the way back.")
	}
}

func (a *app) printRehearsal(result *subscriber.CutoverReport) {
	fmt.Fprintln(a.stdout, "A cutover would:")
	for i, step := range result.Steps {
		fmt.Fprintf(a.stdout, "  %2d. %s\n", i+1, step)
	}
	a.printEach("It would carry over:", result.Carried)
	a.printEach("It would leave behind: table", result.LeftBehind)
	if result.EstimatedPauseSeconds == 0 {
		return
	}
	fmt.Fprintf(a.stdout, "Writes would be paused for about %.1f s", result.EstimatedPauseSeconds)
	if result.LongestPauseSeconds > 2*result.EstimatedPauseSeconds {
		fmt.Fprintf(a.stdout, ", or %.1f s if what it carries is written meanwhile", result.LongestPauseSeconds)
	}
	fmt.Fprintln(a.stdout, ".")
}

func (a *app) printEach(label string, items []string) {
	for _, item := range items {
		fmt.Fprintln(a.stdout, label, item)
	}
}
