package subscriber

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/compare"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/slot"
	"github.com/pgratchet/pgratchet/origin"
)

// StatusReport is where a subscription stands.
type StatusReport struct {
	Name string `json:"name"`
	// Phase is setup, copying, finishing, streaming or cut_over.
	Phase string `json:"phase"`
	// Health is healthy, lost or recovering.
	Health string `json:"health"`
	// CuttingOver says that a cutover has begun, and has been neither finished nor undone.
	CuttingOver bool `json:"cutting_over"`
	// Running says whether a run is alive, and HeartbeatAt when one last was.
	Running     bool       `json:"running"`
	HeartbeatAt *time.Time `json:"heartbeat_at"`
	// Waiting is what the run is waiting for, if anything.
	Waiting     string     `json:"waiting"`
	LastError   string     `json:"last_error"`
	LastErrorAt *time.Time `json:"last_error_at"`
	// FailedLSN is the transaction that stopped the run, which Skip can pass over.
	FailedLSN *LSN `json:"failed_lsn"`

	AppliedLSN LSN `json:"applied_lsn"`
	// SourceLSN and LagBytes are as of the last heartbeat, unless the source was asked.
	SourceLSN LSN   `json:"source_lsn"`
	LagBytes  int64 `json:"lag_bytes"`
	// LagSeconds is the age of the oldest source position that the target has not reached, as of the
	// last heartbeat. It is zero on an idle source, and grows while the run cannot see the source.
	LagSeconds float64 `json:"lag_seconds"`
	// Slot is nil unless the source was asked.
	Slot *SlotStatus `json:"slot"`

	// Conflicts counts those resolved in the source's favour, and Skipped the changes passed over.
	Conflicts int64          `json:"conflicts"`
	Skipped   int64          `json:"skipped"`
	Objects   []ObjectStatus `json:"objects"`
	Warnings  []string       `json:"warnings"`

	// Unreplicated are new tables that cannot be replicated as they are. They block a cutover.
	Unreplicated []*Problem `json:"unreplicated"`
	// NeededSQL is what must be run on the target, with SchemaNone, for replication to go on.
	NeededSQL string `json:"needed_sql"`
	// Drift is how the rest of the target's schema differs. It is nil unless the source was asked.
	Drift []compare.Drift `json:"drift"`
	// CanCutOver says that nothing which status can see would make Cutover refuse.
	CanCutOver bool `json:"can_cut_over"`
}

// SlotStatus is the replication slot as the source shows it.
type SlotStatus struct {
	Name   string `json:"name"`
	Exists bool   `json:"exists"`
	Active bool   `json:"active"`
	// Invalidated is the source's reason for giving the slot up, or "".
	Invalidated string `json:"invalidated"`
	// RetainedBytes is the WAL that the slot keeps on the source. SafeBytes is how much more
	// it may keep before it is given up, or nil if there is no limit.
	RetainedBytes int64  `json:"retained_bytes"`
	SafeBytes     *int64 `json:"safe_bytes"`
	// WindowBytes is how much applied WAL can be streamed again.
	WindowBytes int64 `json:"window_bytes"`
}

// ObjectStatus is where one table or sequence stands.
type ObjectStatus struct {
	// Kind is table or sequence.
	Kind   string `json:"kind"`
	Schema string `json:"schema"`
	Name   string `json:"name"`
	// State is registered, copying, indexing, replaying or ready.
	State string `json:"state"`
	// From LSN1 its changes are kept, as of LSN2 it was copied, and at LSN3 its sync finished.
	// Each is nil until it is reached.
	LSN1       *LSN  `json:"lsn1"`
	LSN2       *LSN  `json:"lsn2"`
	LSN3       *LSN  `json:"lsn3"`
	RowsCopied int64 `json:"rows_copied"`
	// BytesCopied is how much of BytesTotal, about the source table's size, has been copied.
	BytesCopied int64 `json:"bytes_copied"`
	BytesTotal  int64 `json:"bytes_total"`
	// InsertsOnly marks a table without a replica identity.
	InsertsOnly bool `json:"inserts_only"`
	// Ahead marks a sequence that is further on the target than on the source.
	Ahead bool `json:"ahead"`
}

// String returns the object's qualified name.
func (o ObjectStatus) String() string { return pg.Name{Schema: o.Schema, Name: o.Name}.String() }

// Status reports on a subscription. It needs only the target; given the source too, it adds
// the present lag and the slot.
func Status(ctx context.Context, config Config) (*StatusReport, error) {
	c, err := newClient(config, sourceOptional)
	if err != nil {
		return nil, err
	}
	var (
		report  *StatusReport
		sub     *origin.Subscription
		objects []origin.Object
	)
	if err := c.onTarget(ctx, func(target *pgx.Conn) error {
		return pgx.BeginTxFunc(ctx, target, pgx.TxOptions{IsoLevel: pgx.RepeatableRead}, func(tx pgx.Tx) error {
			if sub, err = c.load(ctx, tx); err != nil {
				return err
			}
			if objects, err = c.store.Objects(ctx, tx); err != nil {
				return err
			}
			report = c.newStatusReport(sub, objects)
			if report.Conflicts, report.Skipped, err = c.store.CountConflicts(ctx, tx); err != nil {
				return err
			}
			report.Running, err = c.store.Running(ctx, tx)
			return err
		})
	}); err != nil {
		return nil, err
	}
	if c.source != nil && sub.Phase != origin.PhaseCutOver {
		// An outage of the source is just when status is wanted.
		if err := c.addSourceStatus(ctx, report, sub); err != nil {
			report.Warnings = append(report.Warnings, err.Error())
		} else if sub.Phase == origin.PhaseStreaming {
			if report.Drift, err = c.statusDrift(ctx); err != nil {
				report.Warnings = append(report.Warnings, "the schemas could not be compared: "+err.Error())
			}
		}
	}
	if sub.Position != 0 && sub.Phase != origin.PhaseCutOver {
		report.LagBytes, report.LagSeconds = report.SourceLSN.BytesAfter(sub.Position), sub.Lag.Seconds()
		if asked := report.Slot != nil; asked && report.LagBytes == 0 {
			report.LagSeconds = 0
		} else if asked && !report.Running {
			report.LagSeconds = sub.SinceCurrent.Seconds()
		}
	}
	if !report.Running {
		report.Waiting = ""
	}
	report.CanCutOver = report.Running && sub.Health == origin.Healthy && sub.Phase == origin.PhaseStreaming &&
		report.LagBytes <= DefaultMaxLag && len(report.Unreplicated)+len(report.Drift) == 0 && report.NeededSQL == "" &&
		!slices.ContainsFunc(objects, func(o origin.Object) bool { return o.State != origin.Ready || o.Resync })
	return report, nil
}

func (c *client) newStatusReport(sub *origin.Subscription, objects []origin.Object) *StatusReport {
	report := &StatusReport{
		Name: c.Name, Phase: string(sub.Phase), Health: string(sub.Health), CuttingOver: sub.Cutover != nil,
		HeartbeatAt: sub.HeartbeatAt, Waiting: sub.Waiting,
		LastError: sub.LastError, LastErrorAt: sub.LastErrorAt, FailedLSN: reached(sub.FailedLSN),
		AppliedLSN: sub.Position, SourceLSN: max(sub.SourceLSN, sub.Position), Objects: []ObjectStatus{}, Warnings: append([]string{}, sub.Kept...),
		Unreplicated: append([]*Problem{}, sub.Unreplicated...), NeededSQL: sub.NeededSQL,
	}
	if slices.Contains(sub.SkipLSNs, sub.FailedLSN) {
		report.Warnings = append(report.Warnings, "the transaction at "+sub.FailedLSN.String()+" will be passed over by the next run")
	}
	for _, o := range objects {
		report.Objects = append(report.Objects, objectStatus(o))
	}
	return report
}

func objectStatus(o origin.Object) ObjectStatus {
	return ObjectStatus{
		Kind: string(o.Kind), Schema: o.Name.Schema, Name: o.Name.Name, State: string(o.State),
		LSN1: reached(o.LSN1), LSN2: reached(o.LSN2), LSN3: reached(o.LSN3),
		RowsCopied: o.RowsCopied, BytesCopied: o.BytesCopied, BytesTotal: o.Bytes, InsertsOnly: o.InsertsOnly, Ahead: o.Ahead,
	}
}

// driftTimeout keeps status quick when a lock or a vast schema makes the comparison slow.
const driftTimeout = 10 * time.Second

func (c *client) statusDrift(ctx context.Context) ([]compare.Drift, error) {
	ctx, cancel := context.WithTimeout(ctx, driftTimeout)
	defer cancel()
	v, err := c.newVerifier(ctx, false)
	if err != nil {
		return nil, err
	}
	return v.drift(ctx)
}

func reached(position LSN) *LSN {
	if position == 0 {
		return nil
	}
	return &position
}

func (c *client) addSourceStatus(ctx context.Context, report *StatusReport, sub *origin.Subscription) error {
	source, err := c.source.Connect(ctx)
	if err != nil {
		return err
	}
	defer pg.Close(source)
	if err := c.requireSameSource(ctx, source, sub); err != nil {
		return err
	}
	if report.SourceLSN, err = pg.Flushed(ctx, source); err != nil {
		return err
	}
	report.Slot, err = slotStatus(ctx, source, sub, report.SourceLSN, sub.Position)
	return err
}

func slotStatus(ctx context.Context, source pg.Querier, sub *origin.Subscription, flushed, applied LSN) (*SlotStatus, error) {
	current, err := slot.Inspect(ctx, source, sub.Slot)
	if err != nil {
		return nil, err
	}
	if current == nil {
		return &SlotStatus{Name: sub.Slot}, nil
	}
	status := &SlotStatus{Name: sub.Slot, Exists: true, Active: current.ActivePID != 0, Invalidated: current.Invalidated}
	window, err := slot.Inspect(ctx, source, sub.WindowSlot)
	if err != nil {
		return nil, err
	}
	if window != nil && window.Invalidated == "" {
		// It is the older of the two that keeps WAL, and is given up first.
		status.WindowBytes, current = applied.BytesAfter(window.Confirmed), window
	}
	if status.SafeBytes = current.SafeBytes; current.Restart != 0 {
		status.RetainedBytes = flushed.BytesAfter(current.Restart)
	}
	return status, nil
}
