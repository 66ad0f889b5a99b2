package subscriber

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/compare"
	"github.com/pgratchet/pgratchet/internal/clone"
	"github.com/pgratchet/pgratchet/internal/supervise"
	"github.com/pgratchet/pgratchet/origin"
)

// CloneReport is what [Clone] copied.
type CloneReport struct {
	// Complete says that Drift is empty.
	Complete  bool  `json:"complete"`
	Tables    int   `json:"tables"`
	Rows      int64 `json:"rows"`
	Sequences int   `json:"sequences"`
	// Carried names the large objects and the extensions' tables.
	Carried []string `json:"carried"`
	// Drift is how the target's schema still differs, as where it has refused an object. Uncompared is as in [compare.Report].
	Drift      []compare.Drift `json:"drift"`
	Uncompared []string        `json:"uncompared"`
}

// Clone copies the schema, the rows, the sequences and the large objects once, as of one moment. It only reads
// the source, which may be a standby and needs no wal_level and no keys, and it leaves no state on the target.
//
// Of the Config it takes the selection, the filter, and what concerns the schema and the copy. The target's tables must be
// empty unless Copy is [CopyReconcile], which replaces their rows. That is also how to go on after an interruption.
func Clone(ctx context.Context, config Config) (*CloneReport, error) {
	c, err := newClient(config, sourceRequired)
	if err != nil {
		return nil, err
	}
	if c.Copy == CopyNone || c.Publication != "" {
		return nil, invalid(errors.New("a clone takes neither --copy none nor --publication; choose what it copies with --include and --where"))
	}
	// That settles the encoding of the patterns.
	if err := c.link.Connected(ctx, func(_, _ *pgx.Conn) error { return nil }); err != nil {
		return nil, c.public(err)
	}
	defer c.logWaits()()
	did, err := clone.Run(ctx, clone.Config{Setup: c.setup(), CopyRate: c.CopyRate, Progress: func(phase origin.Phase, objects origin.Progress) {
		c.emit(newProgress(supervise.Reading{Phase: phase, Objects: &objects}, c.link.Observer.Waiting()))
	}})
	if err != nil {
		return nil, c.public(err)
	}
	report := &CloneReport{
		Complete: len(did.Drift) == 0, Tables: did.Tables, Rows: did.Rows, Sequences: did.Sequences,
		Carried: listed(did.Carried), Drift: []compare.Drift{}, Uncompared: listed(did.Uncompared),
	}
	for _, d := range did.Drift {
		report.Drift = append(report.Drift, compare.Drift{Kind: d.Kind, Object: d.Object, Difference: compare.Outcome(d.Difference), SQL: d.SQL})
	}
	return shown(c, report), nil
}
