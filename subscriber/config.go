package subscriber

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/schema"
	"github.com/pgratchet/pgratchet/origin"
)

// Config describes a subscription. Only Source and Target are required.
type Config struct {
	// Source and Target are connection strings, as URLs or key=value pairs. What they leave out
	// comes from the PG* variables, ~/.pgpass and service files, as in libpq.
	Source, Target string
	// Name tells subscriptions in one target apart. It also names the slot and the publication,
	// unless those are given. The default is DefaultName.
	Name string
	// Slot and Publication are used, and never dropped, if they exist; otherwise they are created.
	Slot, Publication string
	// Include and Exclude are patterns such as "sales.*" or "audit_log".
	Include, Exclude []string
	// ExcludeObjects leaves other objects out of the copy and the proof, with whatever needs them. Each is a
	// kind and a pattern, such as "index *" or "event trigger audit".
	ExcludeObjects []string
	// Where keeps from the target the rows that do not meet a condition. Each is a pattern, a colon and SQL, such as "orders: tenant = 7".
	Where []string
	// ExcludeColumns keeps the values of some columns from the target. Each is a pattern such as "customer.email" or "*.secret".
	ExcludeColumns []string
	// Reselect has those five replace what the subscription was set up with. Otherwise they must be as then, or left out.
	Reselect bool
	// Cutover is stored by Run. If it is "", the subscription keeps what it has, and a new one allows a cutover.
	Cutover CutoverPolicy

	// Schema defaults to SchemaAuto.
	Schema SchemaMode
	// NoOwner and NoACL leave owners and grants out of the copied schema.
	NoOwner, NoACL bool
	// Roles makes the roles that the source's database uses and the target lacks, with their attributes, memberships,
	// settings and, where the source shows their hashes, passwords. Once set, it stays so for the subscription.
	Roles bool
	// OverwriteTarget goes on although the sides look swapped: the source is empty beside a full target, or a cutover has left it behind.
	OverwriteTarget bool
	// PGBin is the directory of the pg_dump that copies, follows and compares the schema. By default the best installed is found.
	PGBin string
	// Keyless defaults to KeylessRefuse, or to KeylessInserts with SchemaNone.
	Keyless KeylessPolicy
	// OnDrop defaults to DropKeep.
	OnDrop DropPolicy
	// Copy defaults to CopyAll.
	Copy CopyMode
	// Snapshot is the one exported with Slot, to copy under. StartLSN is where the stream
	// starts with CopyNone; the default is where Slot stands.
	Snapshot string
	StartLSN LSN
	// OnSlotLost defaults to SlotLostStop.
	OnSlotLost SlotLostPolicy
	// WALWindow is how many bytes of applied WAL the source keeps, so that a target which
	// is restored to an earlier state can catch up. It takes a second slot.
	WALWindow int64
	// OnConflict defaults to ConflictStop.
	OnConflict ConflictPolicy

	// TableJobs and IndexJobs are how many copies and index builds run at once. Each defaults to DefaultJobs.
	TableJobs, IndexJobs int
	// CopyRate is the most bytes of rows that all copies together send in a second. Zero is no limit.
	CopyRate int64
	// MaxSnapshotAge is how long a copy begins new ranges under one snapshot before it takes another.
	// The default is DefaultMaxSnapshotAge.
	MaxSnapshotAge time.Duration
	// MaxMemory is about how many bytes streamed changes may take. Larger transactions flow through in pieces.
	// The default is DefaultMaxMemory.
	MaxMemory int64
	// BulkAbove is the backlog, in bytes of WAL, from which it is fetched in chunks rather than streamed.
	// That is faster, and borrows slots and temporary disk space on the source. See also BulkNever.
	// The default is DefaultBulkAbove.
	BulkAbove int64
	// ReadAhead defaults to ReadAheadAuto.
	ReadAhead ReadAheadMode

	// OnEvent, if set, is told what Run, Verify and Cutover do. See [Event] for what is promised.
	OnEvent func(Event)
	// MessagePrefixes are the exact prefixes of the application's messages that OnEvent wants.
	// Those that a run without their prefix passes are not kept.
	MessagePrefixes []string

	// Logger, TracerProvider and MeterProvider default to none, not to the global ones.
	Logger         *slog.Logger
	TracerProvider trace.TracerProvider
	MeterProvider  metric.MeterProvider
}

// Defaults of [Config].
const (
	DefaultName           = "pgratchet"
	DefaultJobs           = 4
	DefaultMaxSnapshotAge = time.Hour
	DefaultMaxMemory      = 256 << 20
	DefaultBulkAbove      = 2 << 20
)

const (
	maxJobs      = 256
	minMaxMemory = 16 << 10
	minCopyRate  = 16 << 10
	// maxNameLength leaves room for a suffix within PostgreSQL's 63 bytes.
	maxNameLength = 55
)

var slotName = regexp.MustCompile(`^[a-z0-9_]*$`)

// withDefaults fills in what is unset, and checks the result.
func (c Config) withDefaults() (Config, error) {
	c.Name = cmp.Or(c.Name, DefaultName)
	c.TableJobs, c.IndexJobs = cmp.Or(c.TableJobs, DefaultJobs), cmp.Or(c.IndexJobs, DefaultJobs)
	c.MaxSnapshotAge, c.MaxMemory = cmp.Or(c.MaxSnapshotAge, DefaultMaxSnapshotAge), cmp.Or(c.MaxMemory, DefaultMaxMemory)
	c.BulkAbove = cmp.Or(c.BulkAbove, DefaultBulkAbove)
	errs := []error{
		choose("--schema", &c.Schema, SchemaAuto, SchemaNone),
		choose("--on-conflict", &c.OnConflict, ConflictStop, ConflictSourceWins),
		choose("--on-drop", &c.OnDrop, DropKeep, DropFollow),
		choose("--copy", &c.Copy, CopyAll, CopyNone, CopyReconcile),
		choose("--on-slot-lost", &c.OnSlotLost, SlotLostStop, SlotLostRecover),
		choose("--read-ahead", &c.ReadAhead, ReadAheadAuto, ReadAheadAlways, ReadAheadNever),
	}
	if c.Cutover != "" {
		errs = append(errs, choose("--cutover", &c.Cutover, CutoverAllow, CutoverForbid))
	}
	if c.Schema == SchemaNone {
		c.Keyless = cmp.Or(c.Keyless, KeylessInserts)
	}
	errs = append(errs, choose("--keyless", &c.Keyless, KeylessRefuse, KeylessInserts))
	require := func(ok bool, message string) {
		if !ok {
			errs = append(errs, errors.New(message))
		}
	}
	const nameRule = " may only have lower-case letters, digits and underscores, as a replication slot's name may, and at most %d of them"
	require(slotName.MatchString(c.Name) && len(c.Name) <= maxNameLength, fmt.Sprintf("--name"+nameRule, maxNameLength))
	require(slotName.MatchString(c.Slot) && len(c.Slot) <= 63, fmt.Sprintf("--slot"+nameRule, 63))
	require(len(c.Publication) <= 63 && !strings.ContainsRune(c.Publication, 0), "--publication must be a name of at most 63 bytes")
	require(c.TableJobs >= 1 && c.TableJobs <= maxJobs, fmt.Sprintf("--table-jobs must be from 1 to %d", maxJobs))
	require(c.IndexJobs >= 1 && c.IndexJobs <= maxJobs, fmt.Sprintf("--index-jobs must be from 1 to %d", maxJobs))
	require(c.StartLSN == 0 || c.Copy == CopyNone, "--start-lsn needs --copy none: a copy has a starting point of its own")
	require(c.Snapshot == "" || (c.Slot != "" && c.Copy != CopyNone), "--snapshot needs the --slot that it was exported with, and a copy to use it for")
	require(len(c.MessagePrefixes) == 0 || c.OnEvent != nil, "MessagePrefixes needs an OnEvent to deliver the messages to")
	require(c.WALWindow >= 0, "--wal-window must not be negative")
	require(c.CopyRate == 0 || c.CopyRate >= minCopyRate, fmt.Sprintf("--copy-rate must be at least %dkB, or 0 for no limit", minCopyRate>>10))
	require(c.BulkAbove > 0, "--bulk-above must be positive")
	require(c.MaxSnapshotAge > 0, "--max-snapshot-age must be positive")
	require(c.MaxMemory >= minMaxMemory, fmt.Sprintf("--max-memory must be at least %dkB", minMaxMemory>>10))
	for _, pattern := range slices.Concat(c.Include, c.Exclude) {
		_, err := catalog.ParsePattern(pattern)
		errs = append(errs, err)
	}
	_, exclusionsErr := schema.ParseExclusions(c.ExcludeObjects)
	_, filterErr := c.choice().Filter().Parse()
	return c, errors.Join(append(errs, exclusionsErr, filterErr)...)
}

func (c Config) choice() origin.Choice {
	return origin.Choice{Include: c.Include, Exclude: c.Exclude, ExcludeObjects: c.ExcludeObjects, Where: c.Where, ExcludeColumns: c.ExcludeColumns}
}

// choose accepts one of the allowed values in any letter case. The first is the default.
func choose[T ~string](flag string, value *T, allowed ...T) error {
	chosen := cmp.Or(T(strings.ToLower(strings.TrimSpace(string(*value)))), allowed[0])
	if !slices.Contains(allowed, chosen) {
		return fmt.Errorf("%s is %q, and must be one of %q", flag, *value, allowed)
	}
	*value = chosen
	return nil
}
