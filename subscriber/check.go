package subscriber

import (
	"cmp"
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/preflight"
	"github.com/pgratchet/pgratchet/internal/slot"
	"github.com/pgratchet/pgratchet/origin"
)

// CheckReport is what Check found.
type CheckReport struct {
	// OK says that there is no blocker.
	OK       bool       `json:"ok"`
	Blockers []*Problem `json:"blockers"`
	Warnings []*Problem `json:"warnings"`
	// Tables and Sequences count what would be replicated.
	Tables    int `json:"tables"`
	Sequences int `json:"sequences"`
}

// Check lists everything that would stop Run, or surprise its user, each with its fix. It changes nothing.
func Check(ctx context.Context, config Config) (*CheckReport, error) {
	c, err := newClient(config, sourceRequired)
	if err != nil {
		return nil, err
	}
	var result *preflight.Result
	if err := c.connected(ctx, func(source, target *pgx.Conn) error {
		sub, err := c.loadIfAny(ctx, target)
		if err != nil {
			return err
		}
		if sub != nil {
			if err := c.requireSameSource(ctx, source, sub); err != nil {
				return err
			}
		}
		result, err = c.preflight(ctx, source, target, sub)
		return err
	}); err != nil {
		return nil, err
	}
	report := &CheckReport{
		OK: len(result.Blockers) == 0, Blockers: append([]*Problem{}, result.Blockers...), Warnings: append([]*Problem{}, result.Warnings...),
	}
	if result.Inventory != nil {
		report.Tables, report.Sequences = len(result.Inventory.Tables), len(result.Inventory.Sequences)
	}
	return report, nil
}

// preflight checks a new subscription as configured, or a stored one as it was defined.
func (c *client) preflight(ctx context.Context, source, target *pgx.Conn, sub *origin.Subscription) (*preflight.Result, error) {
	request := preflight.Request{
		Source: source, Target: target, Store: c.store, Stored: sub,
		Slot: cmp.Or(c.Slot, c.Name), NamedSlot: c.Slot != "",
		Publication: cmp.Or(c.Publication, c.Name), NamedPublication: c.Publication != "",
		Include: c.Include, Exclude: c.Exclude,
		CreateSchema: c.Schema == SchemaAuto, PGBin: c.PGBin, NoOwner: c.NoOwner, NoACL: c.NoACL,
		AllowKeyless: c.Keyless == KeylessInserts, KeepRows: c.Copy != CopyAll, NoCopy: c.Copy == CopyNone,
		StartLSN: c.StartLSN, Snapshot: c.Snapshot,
	}
	if sub != nil {
		if err := c.requireSameDefinition(sub); err != nil {
			return nil, err
		}
		request.Slot, request.Publication, request.Include, request.Exclude = sub.Slot, sub.Publications[0], sub.Include, sub.Exclude
		request.CreateSchema = false
	}
	result, err := preflight.Run(ctx, request)
	if err == nil && len(result.Blockers) == 0 {
		// Only trying shows whether the server admits a replication connection.
		_, err = slot.ReadHistory(ctx, c.source)
	}
	return result, err
}

// requireSameDefinition refuses options that contradict what was fixed at set-up. Leaving them out is fine.
func (c *client) requireSameDefinition(sub *origin.Subscription) error {
	differs := func(given, stored []string) bool {
		return !slices.Equal(slices.Sorted(slices.Values(given)), slices.Sorted(slices.Values(stored)))
	}
	var flag string
	switch {
	case c.Slot != "" && c.Slot != sub.Slot && sub.Slot != c.spareSlot():
		flag = "--slot"
	case c.Publication != "" && c.Publication != sub.Publications[0]:
		flag = "--publication"
	case len(c.Include)+len(c.Exclude) > 0 && (differs(c.Include, sub.Include) || differs(c.Exclude, sub.Exclude)):
		flag = "--include or --exclude"
	default:
		return nil
	}
	return classify(&Problem{
		Object: "subscription " + c.Name, Cause: "was set up with another " + flag,
		Fix: "leave the option out to carry on as before; for other tables, start a second subscription with its own --name",
	}, ErrInvalidConfig)
}
