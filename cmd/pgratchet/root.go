package main

import (
	"errors"
	"io"
	"log/slog"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pgratchet/pgratchet/subscriber"
)

// app is one invocation.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	getenv         func(string) string

	config              subscriber.Config
	configFile          string
	json                bool
	logFormat, logLevel string
	level               slog.Level
	metricsAddress      string
	// started is set once the command line has been understood.
	started bool
}

func (a *app) newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "pgratchet",
		Short: "Replicate a live PostgreSQL database into another, tables and sequences",
		Long: `Replicate a live PostgreSQL database into another, tables and sequences.

A flag can also be set as a variable (--table-jobs is PGRATCHET_TABLE_JOBS) or
in a YAML file given with --config, except --yes, --lsn, --abort and
--target-only. Flags beat variables, and variables beat the file.

Exit codes: 0 yes or done; 1 failed or could not tell; 2 bad usage; 3 a
definite no.`,
		Example: `  export PGRATCHET_SOURCE=postgresql://app@old.example/shop
  export PGRATCHET_TARGET=postgresql://app@new.example/shop
  pgratchet check
  pgratchet run &
  pgratchet wait && pgratchet status`,
		Version:           buildVersion(),
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: a.configure,
	}
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	a.addCommonFlags(root.PersistentFlags())
	root.SetUsageTemplate(strings.ReplaceAll(root.UsageTemplate(), ".FlagUsages ", ".FlagUsagesWrapped 80 "))
	cobra.EnableCommandSorting = false
	root.AddCommand(a.newCheck(), a.newRun(), a.newWait(), a.newStatus(), a.newList(), a.newVerify(), a.newResync(), a.newSkip(), a.newCutover(), a.newDrop(),
		a.newClone(), a.newVersion())
	addCompletions(root)
	return root
}

func (a *app) configure(command *cobra.Command, _ []string) error {
	if needsNoSettings(command) {
		return nil
	}
	if err := a.applySettings(command); err != nil {
		return err
	}
	a.config.Include, a.config.Exclude = splitPatterns(a.config.Include), splitPatterns(a.config.Exclude)
	a.config.ExcludeObjects, a.config.ExcludeColumns = splitPatterns(a.config.ExcludeObjects), splitPatterns(a.config.ExcludeColumns)
	if err := a.parseLogFlags(); err != nil {
		return err
	}
	a.config.Logger = a.newLogger(a.stderr)
	a.started = true
	return nil
}

// noArguments does not repeat the argument, which is most likely a connection string.
func noArguments(command *cobra.Command, arguments []string) error {
	if len(arguments) > 0 {
		return errors.New(command.CommandPath() + " takes no arguments: give the databases with --source and --target, and quote values that have spaces")
	}
	return nil
}
