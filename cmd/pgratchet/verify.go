package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pgratchet/pgratchet/compare"
	"github.com/pgratchet/pgratchet/subscriber"
)

func (a *app) newVerify() *cobra.Command {
	var options subscriber.VerifyOptions
	command := &cobra.Command{
		Use:   "verify",
		Short: "Compare every row and sequence, while the source is being written",
		Long: `Compare every row of every replicated table, every sequence, and the schema.
While a run is streaming, both sides are compared as of the same transaction.
Without a subscription, it compares two quiet databases. Exits with 0 if they
are equal, 3 if not, and 1 if it could not tell.`,
		Example: "  pgratchet verify --jobs 8\n  pgratchet verify --repair\n  pgratchet verify --exclude-column '*.updated_at' --where 'orders: id > 1000'",
		Args:    noArguments,
		RunE: func(command *cobra.Command, _ []string) error {
			stop := a.showProgress(describeProgress, a.awaited())
			result, err := subscriber.Verify(command.Context(), a.config, options)
			stop()
			if err != nil {
				return err
			}
			if err := report(a, result, func() { a.printVerify(result) }); err != nil || result.Equal {
				return err
			}
			return errNo
		},
	}
	flags := command.Flags()
	flags.BoolVar(&options.Repair, "repair", false, "replace the rows that differ, while streaming goes on")
	flags.IntVar(&options.Jobs, "jobs", compare.DefaultJobs, "how many queries to run at once on each side")
	flags.IntVar(&options.RowsPerSecond, "rows-per-second", 0, "read no more rows than this a second on each side (default: no limit)")
	flags.IntVar(&options.MaxRows, "max-rows", compare.DefaultMaxRows, "list at most this many differing rows per table")
	flags.BoolVar(&options.AllowDrift, "allow-drift", false, "list differences in the schema without failing on them")
	flags.BoolVar(&options.Strict, "strict", false, "also fail on a sequence that is ahead, and on whatever only the target has")
	flags.StringVar(&options.SourceSchema, "source-schema", "", "compare only this schema, with --target-schema (`name`)")
	flags.StringVar(&options.TargetSchema, "target-schema", "", "the schema that stands for it on the target, which may be the same database (`name`)")
	a.addScopeFlags(flags)
	a.addToolsFlag(flags)
	a.addOverwriteFlag(flags)
	return command
}

func (a *app) printVerify(result *subscriber.VerifyReport) {
	if len(result.Repaired) > 0 {
		fmt.Fprintf(a.stdout, "%s\nAfter repairing %s:\n",
			strings.TrimSpace((&compare.Report{Tables: result.Repaired}).String()), plural(len(result.Repaired), "table"))
	}
	fmt.Fprintln(a.stdout, strings.TrimSpace(result.String()))
}
