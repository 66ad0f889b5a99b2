package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pgratchet/pgratchet/subscriber"
)

func (a *app) newDrop() *cobra.Command {
	var (
		yes     bool
		options subscriber.DropOptions
	)
	command := &cobra.Command{
		Use:   "drop",
		Short: "Remove the slot, publication and state that pgratchet created",
		Long: `Remove what pgratchet created for a subscription. User data stays, and so does
a slot or publication that it was handed.`,
		Example: "  pgratchet drop --yes",
		Args:    noArguments,
		RunE: func(command *cobra.Command, _ []string) error {
			if !yes {
				if err := a.confirmDrop(command.Context(), options); err != nil {
					return err
				}
			}
			result, err := subscriber.Drop(command.Context(), a.config, options)
			if err != nil {
				return err
			}
			return report(a, result, func() { printDrop(a.stdout, result, "removed", "kept") })
		},
	}
	command.Flags().BoolVar(&yes, "yes", false, "do not ask")
	command.Flags().BoolVar(&options.TargetOnly, "target-only", false, "leave the source alone, for when it is gone")
	return command
}

func (a *app) confirmDrop(ctx context.Context, options subscriber.DropOptions) error {
	options.DryRun = true
	plan, err := subscriber.Drop(ctx, a.config, options)
	if err != nil || len(plan.Removed) == 0 {
		return err
	}
	printDrop(a.stderr, plan, "will remove", "will keep")
	if stdin, _ := a.stdin.(*os.File); !isTerminal(stdin) {
		return usageError{errors.New("nothing was removed: confirm with --yes")}
	}
	fmt.Fprint(a.stderr, "Replication cannot be resumed afterwards. Go ahead? [y/N] ")
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(a.stdin).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-ctx.Done():
	}
	return errors.New("nothing was removed")
}

func printDrop(out io.Writer, result *subscriber.DropReport, removed, kept string) {
	if len(result.Removed) == 0 {
		fmt.Fprintln(out, "There is no such subscription, so nothing was removed.")
	}
	for _, item := range result.Removed {
		fmt.Fprintln(out, removed, item)
	}
	for _, item := range result.Kept {
		fmt.Fprintln(out, kept, item)
	}
}
