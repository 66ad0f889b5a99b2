package subscriber

// Phase is how far a subscription as a whole has come.
type Phase string

// The phases, in order. A new table, a resync or a recovery leads back to PhaseCopying.
const (
	// PhaseSetup creates the target's tables, the publication and the slot.
	PhaseSetup Phase = "setup"
	// PhaseCopying lasts while any table is not ready.
	PhaseCopying Phase = "copying"
	// PhaseFinishing creates the part of the schema that needs every table, such as foreign keys.
	PhaseFinishing Phase = "finishing"
	// PhaseStreaming only applies changes.
	PhaseStreaming Phase = "streaming"
	// PhaseCutOver is the end: the target has taken over.
	PhaseCutOver Phase = "cut_over"

	// PhaseComparing is not a subscription's: it marks the [Progress] of a comparison.
	PhaseComparing Phase = "comparing"
)

// Health says whether the stream can be trusted.
type Health string

// The kinds of health.
const (
	// HealthHealthy says that no change has been missed.
	HealthHealthy Health = "healthy"
	// HealthLost says that the stream has a gap: see [ErrLost].
	HealthLost Health = "lost"
	// HealthRecovering says that a gap is being closed.
	HealthRecovering Health = "recovering"
)

// ObjectKind tells tables from sequences.
type ObjectKind string

// The kinds of object.
const (
	KindTable    ObjectKind = "table"
	KindSequence ObjectKind = "sequence"
)

// ObjectState is how far an object's sync has come.
type ObjectState string

// The states, in order. A sequence goes from StateRegistered straight to StateReady.
const (
	// StateRegistered keeps the table's changes until its turn comes.
	StateRegistered ObjectState = "registered"
	// StateCopying copies its rows.
	StateCopying ObjectState = "copying"
	// StateIndexing builds its indexes.
	StateIndexing ObjectState = "indexing"
	// StateReplaying applies the changes that were kept. A ready table comes back here while a slow change to its schema is followed.
	StateReplaying ObjectState = "replaying"
	// StateReady follows the stream.
	StateReady ObjectState = "ready"
)
