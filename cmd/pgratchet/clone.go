package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pgratchet/pgratchet/compare"
	"github.com/pgratchet/pgratchet/subscriber"
)

func (a *app) newClone() *cobra.Command {
	command := &cobra.Command{
		Use:   "clone",
		Short: "Copy the database once, as of one moment; needs only SELECT",
		Long: `Copy the schema, the rows, the sequences and the large objects under one
snapshot. The source may be a standby, and needs no wal_level and no keys.
Nothing is left behind but the copy. Exits with 3 if there is a blocker, or if
the target has refused part of the schema.`,
		Example: `  pgratchet clone --no-owner --no-acl
  pgratchet clone --where 'orders: id > 1000' --exclude-column '*.email'
  pgratchet clone --copy reconcile   # after an interruption, or to renew it`,
		Args: noArguments,
		RunE: func(command *cobra.Command, _ []string) error {
			stop := a.showProgress(describeClone, a.awaited())
			result, err := subscriber.Clone(command.Context(), a.config)
			stop()
			if err != nil {
				return err
			}
			if err := report(a, result, func() { a.printClone(result) }); err != nil || result.Complete {
				return err
			}
			return errNo
		},
	}
	a.addCopyFlags(command.Flags())
	command.Flags().StringVar((*string)(&a.config.Copy), "copy", string(subscriber.CopyAll), "all: into empty tables; reconcile: replace the rows that are there (`mode`)")
	return command
}

func (a *app) printClone(result *subscriber.CloneReport) {
	copied := append([]string{plural(result.Tables, "table"), plural(result.Rows, "row"), plural(result.Sequences, "sequence")}, result.Carried...)
	fmt.Fprintf(a.stdout, "Copied %s.\n", strings.Join(copied, ", "))
	if !result.Complete {
		fmt.Fprintf(a.stdout, "The schema is not complete:\n%s\n", &compare.Report{Schema: result.Drift, Uncompared: result.Uncompared})
	} else if len(result.Uncompared) > 0 {
		fmt.Fprintf(a.stdout, "Not compared: %s\n", strings.Join(result.Uncompared, ", "))
	}
}
