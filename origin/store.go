package origin

// Store reads and writes one subscription's rows, over whichever connection or transaction it is given.
// It has the definition and the lifecycle itself, and a part for each other concern.
type Store struct{ Name string }

// The parts of a Store.
type (
	// ObjectStore keeps each table and sequence, and how far its sync has come.
	ObjectStore Store
	// PositionStore keeps how far the stream has been applied.
	PositionStore Store
	// SpoolStore keeps the changes of tables that are not ready for them.
	SpoolStore Store
	// StepStore keeps statements from the source's schema that have yet to run.
	StepStore Store
	// ShapeStore keeps the source's definitions, as far as the target has followed them.
	ShapeStore Store
	// LedgerStore keeps which objects of the target's schema came from the source.
	LedgerStore Store
	// HealthStore keeps whether the stream can be trusted, and its slots.
	HealthStore Store
	// ReportStore keeps what a run tells other commands of itself.
	ReportStore Store
	// HoldStore keeps requests that apply stand still.
	HoldStore Store
	// MessageStore keeps the application's messages until they are delivered.
	MessageStore Store
	// ConflictStore keeps what was overwritten or passed over.
	ConflictStore Store
	// LockStore keeps the advisory locks that say who runs and who writes.
	LockStore Store
)

// Objects returns the [ObjectStore].
func (s Store) Objects() ObjectStore { return ObjectStore(s) }

// Position returns the [PositionStore].
func (s Store) Position() PositionStore { return PositionStore(s) }

// Spool returns the [SpoolStore].
func (s Store) Spool() SpoolStore { return SpoolStore(s) }

// Steps returns the [StepStore].
func (s Store) Steps() StepStore { return StepStore(s) }

// Shapes returns the [ShapeStore].
func (s Store) Shapes() ShapeStore { return ShapeStore(s) }

// Ledger returns the [LedgerStore].
func (s Store) Ledger() LedgerStore { return LedgerStore(s) }

// Health returns the [HealthStore].
func (s Store) Health() HealthStore { return HealthStore(s) }

// Reports returns the [ReportStore].
func (s Store) Reports() ReportStore { return ReportStore(s) }

// Holds returns the [HoldStore].
func (s Store) Holds() HoldStore { return HoldStore(s) }

// Messages returns the [MessageStore].
func (s Store) Messages() MessageStore { return MessageStore(s) }

// Conflicts returns the [ConflictStore].
func (s Store) Conflicts() ConflictStore { return ConflictStore(s) }

// Locks returns the [LockStore].
func (s Store) Locks() LockStore { return LockStore(s) }
