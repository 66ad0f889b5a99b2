package main

import (
	"fmt"
	"io"

	"github.com/jedib0t/go-pretty/v6/table"
	"github.com/spf13/cobra"

	"github.com/pgratchet/pgratchet/subscriber"
)

func (a *app) newList() *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List the target's subscriptions",
		Example: "  pgratchet list --json | jq -r '.subscriptions[].name'",
		Args:    noArguments,
		RunE: func(command *cobra.Command, _ []string) error {
			result, err := subscriber.List(command.Context(), a.config)
			if err != nil {
				return err
			}
			return report(a, result, func() { printList(a.stdout, result) })
		},
	}
}

func printList(out io.Writer, list *subscriber.ListReport) {
	if len(list.Subscriptions) == 0 {
		fmt.Fprintln(out, "The target has no subscription.")
		return
	}
	writer := newTable(table.Row{"name", "run", "phase", "health", "ready", "lag"})
	for _, status := range list.Subscriptions {
		run, lag, ready := "stopped", "-", 0
		if status.Running {
			run, lag = "running", formatBytes(status.LagBytes)+", "+formatSeconds(status.LagSeconds)
		}
		for _, object := range status.Objects {
			if object.State == subscriber.StateReady {
				ready++
			}
		}
		writer.AppendRow(table.Row{status.Name, run, status.Phase, status.Health, fmt.Sprintf("%d/%d", ready, len(status.Objects)), lag})
	}
	fmt.Fprintln(out, writer.Render())
}
