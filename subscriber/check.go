package subscriber

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/setup"
)

// CheckReport is what [Check] found.
type CheckReport struct {
	// OK says that there is no blocker.
	OK       bool       `json:"ok"`
	Blockers []*Problem `json:"blockers"`
	Warnings []*Problem `json:"warnings"`
	// Tables and Sequences count what would be replicated.
	Tables    int `json:"tables"`
	Sequences int `json:"sequences"`
}

// Check lists everything that would stop [Run], or surprise its user, each with its fix. It changes nothing.
// A blocker is no error: see the report's OK.
func Check(ctx context.Context, config Config) (*CheckReport, error) {
	c, err := newClient(config, sourceRequired)
	if err != nil {
		return nil, err
	}
	var result *setup.Findings
	if err := c.link.Connected(ctx, func(source, target *pgx.Conn) (err error) {
		result, err = c.setup().Check(ctx, source, target)
		return err
	}); err != nil {
		return nil, public(err)
	}
	report := &CheckReport{OK: len(result.Blockers) == 0, Blockers: publicProblems(result.Blockers), Warnings: publicProblems(result.Warnings)}
	if result.Inventory != nil {
		report.Tables, report.Sequences = len(result.Inventory.Tables), len(result.Inventory.Sequences)
	}
	return report, nil
}
