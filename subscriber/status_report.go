package subscriber

import (
	"time"

	"github.com/pgratchet/pgratchet/compare"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/origin"
)

// StatusReport is where a subscription stands.
type StatusReport struct {
	Name   string `json:"name"`
	Phase  Phase  `json:"phase"`
	Health Health `json:"health"`
	// CuttingOver says that a cutover has begun, and has been neither finished nor undone.
	CuttingOver bool `json:"cutting_over"`
	// Running says whether a run is alive, and HeartbeatAt when one last was.
	Running     bool       `json:"running"`
	HeartbeatAt *time.Time `json:"heartbeat_at"`
	// Waiting is what the run is waiting for, if anything.
	Waiting string `json:"waiting"`
	// LastError is why the run stopped or is retrying, or "".
	LastError   string     `json:"last_error"`
	LastErrorAt *time.Time `json:"last_error_at"`
	// FailedLSN is the transaction that stopped the run, which Skip can pass over.
	FailedLSN *LSN `json:"failed_lsn"`

	// AppliedLSN is how far the target is, or zero during set-up.
	AppliedLSN LSN `json:"applied_lsn"`
	// SourceLSN and LagBytes are as of the last heartbeat, unless the source was asked.
	SourceLSN LSN   `json:"source_lsn"`
	LagBytes  int64 `json:"lag_bytes"`
	// LagSeconds is the age of the oldest source position that the target has not reached, as of the
	// last heartbeat. It is zero on an idle source, and grows while the run cannot see the source.
	LagSeconds float64 `json:"lag_seconds"`
	// SecondsLeft is how long, at the recent pace, until the rows are copied or, without a copy, until the target has caught up.
	// It is nil while that cannot be told, or there is nothing to wait for. Indexes come on top.
	SecondsLeft *float64 `json:"seconds_left"`
	// Slot is nil unless the source was asked.
	Slot *SlotStatus `json:"slot"`

	// Conflicts counts those resolved in the source's favour, and Skipped the changes passed over.
	Conflicts int64 `json:"conflicts"`
	Skipped   int64 `json:"skipped"`
	// Objects lists the tables and then the sequences, each by name.
	Objects []ObjectStatus `json:"objects"`
	// Warnings are for people.
	Warnings []string `json:"warnings"`

	// Unreplicated are new tables that cannot be replicated as they are. They block a cutover.
	Unreplicated []*Problem `json:"unreplicated"`
	// NeededSQL is what must be run on the target, with SchemaNone, for replication to go on.
	NeededSQL string `json:"needed_sql"`
	// Drift is how the rest of the target's schema differs. It is nil unless the source was asked.
	Drift []compare.Drift `json:"drift"`
	// Uncompared is as in [compare.Report], and nil when Drift is.
	Uncompared []string `json:"uncompared"`
	// Where and ExcludeColumns are the filter in use.
	Where          []string `json:"where"`
	ExcludeColumns []string `json:"exclude_columns"`
	// CutoverForbidden says that the subscription has [CutoverForbid].
	CutoverForbidden bool `json:"cutover_forbidden"`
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
	Kind   ObjectKind  `json:"kind"`
	Schema string      `json:"schema"`
	Name   string      `json:"name"`
	State  ObjectState `json:"state"`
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

func objectStatus(o origin.Object) ObjectStatus {
	return ObjectStatus{
		Kind: ObjectKind(o.Kind), Schema: o.Name.Schema, Name: o.Name.Name, State: ObjectState(o.State),
		LSN1: reached(o.LSN1), LSN2: reached(o.LSN2), LSN3: reached(o.LSN3),
		RowsCopied: o.RowsCopied, BytesCopied: o.BytesCopied, BytesTotal: o.Bytes, InsertsOnly: o.InsertsOnly, Ahead: o.Ahead,
	}
}

func reached(position pg.LSN) *LSN {
	if position == 0 {
		return nil
	}
	return new(LSN(position))
}
