package main

import (
	"slices"

	"github.com/spf13/cobra"
)

// choices are the flags that take one of a few words.
var choices = map[string][]string{
	"log-format":   {"text", "json"},
	"log-level":    {"debug", "info", "warn", "error"},
	"schema":       {"auto", "none"},
	"keyless":      {"refuse", "inserts"},
	"on-conflict":  {"stop", "source-wins"},
	"on-drop":      {"keep", "follow"},
	"copy":         {"all", "none", "reconcile"},
	"on-slot-lost": {"stop", "recover"},
	"read-ahead":   {"auto", "always", "never"},
	"cutover":      {"allow", "forbid"},
}

// addCompletions offers each flag's words, and no file names as arguments.
func addCompletions(root *cobra.Command) {
	for _, command := range append([]*cobra.Command{root}, root.Commands()...) {
		if command != root {
			command.ValidArgsFunction = cobra.NoFileCompletions
		}
		for flag, words := range choices {
			// It fails for a command that lacks the flag, or inherits it.
			_ = command.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
		}
	}
}

// needsNoSettings picks out the commands that must work however broken the variables or the file are.
func needsNoSettings(command *cobra.Command) bool {
	for command.HasParent() && command.Parent().HasParent() {
		command = command.Parent()
	}
	return slices.Contains([]string{"help", "completion", cobra.ShellCompRequestCmd}, command.Name())
}
