package subscriber

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/origin"
)

// ListReport is what [List] found.
type ListReport struct {
	// Subscriptions are in order of their names, each as [Status] reports it without the source.
	Subscriptions []*StatusReport `json:"subscriptions"`
}

// List reports on every subscription that the target holds. It needs only the target, and passes over [Config.Name].
func List(ctx context.Context, config Config) (*ListReport, error) {
	config.Source = ""
	c, err := newClient(config, sourceOptional)
	if err != nil {
		return nil, err
	}
	var names []string
	err = c.link.OnTarget(ctx, func(target *pgx.Conn) (err error) {
		names, err = origin.Names(ctx, target)
		return err
	})
	if err != nil {
		return nil, c.public(err)
	}
	report := &ListReport{Subscriptions: []*StatusReport{}}
	for _, config.Name = range names {
		status, err := Status(ctx, config)
		if errors.Is(err, ErrNotFound) {
			// It has just been dropped.
			continue
		}
		if err != nil {
			return nil, err
		}
		report.Subscriptions = append(report.Subscriptions, status)
	}
	return report, nil
}
