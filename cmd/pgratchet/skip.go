package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/pgratchet/pgratchet/subscriber"
)

func (a *app) newSkip() *cobra.Command {
	var lsn string
	command := &cobra.Command{
		Use:   "skip",
		Short: "Pass over the transaction that stopped the run, and record it",
		Long: `Have the next run pass over one failed transaction. Each of its changes is kept
in the table pgratchet.conflict on the target.`,
		Example: "  pgratchet skip --lsn 0/16B3748",
		Args:    noArguments,
		RunE: func(command *cobra.Command, _ []string) error {
			if lsn == "" {
				return usageError{errors.New("--lsn is required: `pgratchet status` shows the one that failed")}
			}
			commit, err := subscriber.ParseLSN(lsn)
			if err != nil {
				return usageError{err}
			}
			if err := subscriber.Skip(command.Context(), a.config, commit); err != nil {
				return err
			}
			return report(a, map[string]subscriber.LSN{"skipped_lsn": commit}, func() {
				fmt.Fprintf(a.stdout, "The next `pgratchet run` passes over the transaction at %s.\n", commit)
			})
		},
	}
	command.Flags().StringVar(&lsn, "lsn", "", "the source `LSN` that the conflict named")
	return command
}
