package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"
	"go.opentelemetry.io/otel/sdk/metric"

	"github.com/pgratchet/pgratchet/subscriber"
)

func (a *app) newRun() *cobra.Command {
	command := &cobra.Command{
		Use:   "run",
		Short: "Set up, copy, and stream until stopped; the same command resumes",
		Long: `Check both databases, create the schema, copy the data while the source is
being written, and stream changes and sequences until stopped. Killed at any
moment, the same command carries on.

Traces and metrics are sent by OTLP if OTEL_EXPORTER_OTLP_ENDPOINT is set.`,
		Example: `  pgratchet run --source postgresql://app@old.example/shop \
    --target postgresql://app@new.example/shop
  pgratchet run --name sales --include 'sales.*' --exclude '*_log'
  pgratchet run --metrics localhost:9477`,
		Args: noArguments,
		RunE: func(command *cobra.Command, _ []string) error { return a.run(command.Context()) },
	}
	a.addRunFlags(command.Flags())
	return command
}

func (a *app) run(ctx context.Context) error {
	defer a.showProgress(describeProgress, ownsJob())()
	var (
		readers []metric.Reader
		served  *endpoints
		err     error
	)
	if a.metricsAddress != "" {
		if served, err = serveEndpoints(a.metricsAddress, a.config.Logger); err != nil {
			return err
		}
		defer served.close()
		readers = append(readers, served.reader)
		a.onProgress(func(p subscriber.Progress) { served.progress.Store(&p) })
	}
	flush, err := a.startTelemetry(ctx, readers)
	if err != nil {
		return err
	}
	defer flush()
	err = subscriber.Run(ctx, a.config)
	if !errors.Is(err, subscriber.ErrLost) {
		return err
	}
	a.measureLoss()
	if served != nil {
		served.awaitScrapeOfLoss(ctx, a.config.Logger)
	}
	return err
}
