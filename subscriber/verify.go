package subscriber

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/compare"
	"github.com/pgratchet/pgratchet/internal/align"
	"github.com/pgratchet/pgratchet/internal/slot"
	"github.com/pgratchet/pgratchet/internal/stream"
	"github.com/pgratchet/pgratchet/origin"
)

// staleAttempts is how often a table that is truncated or rewritten under the comparison is tried.
const staleAttempts = 5

// VerifyOptions modify Verify.
type VerifyOptions struct {
	// Jobs, RowsPerSecond and MaxRows are as in compare.Options.
	Jobs, RowsPerSecond, MaxRows int
	// Repair replaces the rows that differ, and compares their tables again.
	Repair bool
	// AllowDrift lists differences in the schema without counting them against equality.
	AllowDrift bool
}

// VerifyReport is what Verify found. After a repair it describes the repaired target.
type VerifyReport struct {
	compare.Report
	// Repaired holds the tables that were repaired, as they were before.
	Repaired []compare.Table `json:"repaired"`
	// Unreplicated are new tables that cannot be replicated as they are. While there is one, Equal is false.
	Unreplicated []*Problem `json:"unreplicated"`
}

// String lists the differences for people.
func (r *VerifyReport) String() string {
	if len(r.Unreplicated) == 0 {
		return r.Report.String()
	}
	return fmt.Sprintf("%s\ndifferent, since not everything is replicated; the rest compares as follows\n%s", blocked(r.Unreplicated), r.Report.String())
}

// verifier compares one pair of databases, with or without a subscription between them.
type verifier struct {
	*client
	// sub is nil without one. live says that its run is streaming.
	sub     *origin.Subscription
	objects []origin.Object
	live    bool
	options compare.Options
}

// Verify compares every row of every replicated table, every sequence, and the schema. While a
// run is streaming, it compares the two sides as of one and the same transaction, so writes raise
// no false alarm. Without a subscription it compares two quiet databases.
//
// A difference is no error: see the report's Equal. An error means that it could not tell.
func Verify(ctx context.Context, config Config, options VerifyOptions) (*VerifyReport, error) {
	c, err := newClient(config, sourceRequired)
	if err != nil {
		return nil, err
	}
	if options.Jobs < 0 || options.Jobs > maxJobs || options.RowsPerSecond < 0 || options.MaxRows < 0 {
		return nil, classify(errors.New("--jobs must be from 1 to 256, and --rows-per-second and --max-rows must not be negative"), ErrInvalidConfig)
	}
	defer c.logWaits()()
	return c.verify(ctx, options)
}

func (c *client) verify(ctx context.Context, options VerifyOptions) (*VerifyReport, error) {
	v, err := c.newVerifier(ctx, true)
	if err != nil {
		return nil, err
	}
	v.options.Jobs, v.options.RowsPerSecond, v.options.MaxRows = options.Jobs, options.RowsPerSecond, options.MaxRows
	v.options.Progress = func(done, total int64) { c.emit(Progress{Phase: "comparing", BytesDone: done, BytesTotal: total}) }
	if options.Repair {
		if err := c.requireSourceLeads(v.sub); err != nil {
			return nil, err
		}
		v.options.MaxRows = maxRepairRows
	}
	found, err := v.compare(ctx, v.options)
	if err != nil {
		return nil, err
	}
	report := &VerifyReport{Report: *found, Repaired: []compare.Table{}, Unreplicated: []*Problem{}}
	if options.Repair {
		if err := v.repair(ctx, report); err != nil {
			return nil, err
		}
	}
	drift := report.Schema
	if options.AllowDrift {
		report.Schema = nil
	}
	report.Judge()
	if report.Schema = drift; v.sub != nil && len(v.sub.Unreplicated) > 0 {
		report.Equal, report.Unreplicated = false, v.sub.Unreplicated
	}
	return report, nil
}

// newVerifier finds out what there is to compare. With catchUp it lets a running stream catch up first.
func (c *client) newVerifier(ctx context.Context, catchUp bool) (*verifier, error) {
	v := &verifier{client: c, options: compare.Options{Include: c.Include, Exclude: c.Exclude, NoOwner: c.NoOwner, NoACL: c.NoACL}}
	err := c.connected(ctx, func(source, target *pgx.Conn) (err error) {
		if v.sub, err = c.loadIfAny(ctx, target); err != nil {
			return err
		}
		if v.live, err = c.store.Running(ctx, target); err != nil {
			return err
		}
		if v.sub != nil && v.sub.Phase == origin.PhaseCutOver {
			v.live = false
		}
		if v.live && catchUp {
			if err := c.catchUp(ctx); err != nil {
				return err
			}
			if v.sub, err = c.load(ctx, target); err != nil {
				return err
			}
		}
		if v.sub == nil {
			return c.requireNoOtherName(ctx, source, target)
		}
		if err := c.requireSameSource(ctx, source, v.sub); err != nil {
			return err
		}
		v.objects, err = c.store.Objects(ctx, target)
		return err
	})
	if err != nil || v.sub == nil {
		return v, err
	}
	v.options = compare.Options{Only: namesOf(v.objects), NoOwner: c.NoOwner || v.sub.NoOwner, NoACL: c.NoACL || v.sub.NoACL}
	if !v.sub.OwnsPublications || v.sub.Phase != origin.PhaseCutOver {
		v.options.Publications = v.sub.Publications
	}
	return v, nil
}

// requireNoOtherName guards against a forgotten --name: databases with a stream between them are not quiet.
func (c *client) requireNoOtherName(ctx context.Context, source, target *pgx.Conn) error {
	names, err := origin.Names(ctx, target)
	if err != nil || len(names) == 0 {
		return err
	}
	identity, err := slot.Identify(ctx, source)
	if err != nil {
		return err
	}
	for _, name := range names {
		other, err := origin.Store{Name: name}.Load(ctx, target)
		if err != nil {
			return err
		}
		if identity == (slot.Identity{System: other.SourceSystem, Database: other.SourceDatabase}) {
			_, err = c.load(ctx, target)
			return err
		}
	}
	return nil
}

func namesOf(objects []origin.Object) []compare.Name {
	names := make([]compare.Name, len(objects))
	for i, object := range objects {
		names[i] = compare.Name(object.Name)
	}
	return names
}

func (c *client) aligner() align.Aligner {
	return align.Aligner{Source: c.source, Target: c.target, Store: c.store, Observer: c.observer}
}

func (v *verifier) compare(ctx context.Context, options compare.Options) (*compare.Report, error) {
	if !v.live {
		report, err := compare.Databases(ctx, v.Source, v.Target, options)
		if err == nil && !report.Equal {
			err = v.requireNothingInFlight(ctx)
		}
		return report, err
	}
	report, err := v.compareLive(ctx, options)
	for attempt := 1; err == nil; attempt++ {
		stale := tablesWhere(report, func(table compare.Table) bool { return table.Stale })
		if len(stale) == 0 {
			return report, nil
		}
		if attempt == staleAttempts {
			return nil, &Problem{
				Object: "table " + stale[0].String(), Cause: "was truncated or rewritten during every attempt to compare it", Fix: "try again at a calmer time",
			}
		}
		var again *compare.Report
		if again, err = v.compareLive(ctx, v.only(stale)); err == nil {
			mergeTables(report, again)
		}
	}
	return nil, err
}

func (v *verifier) compareLive(ctx context.Context, options compare.Options) (report *compare.Report, err error) {
	options.Settle = v.catchUp
	err = v.aligner().Read(ctx, func(source, target string) (err error) {
		options.SourceSnapshot, options.TargetSnapshot = source, target
		report, err = compare.Databases(ctx, v.Source, v.Target, options)
		return err
	})
	return report, err
}

// only returns the options for comparing just the rows of some tables.
func (v *verifier) only(tables []compare.Name) compare.Options {
	options := v.options
	options.Only, options.Include, options.Exclude, options.NoSchema = tables, nil, nil, true
	return options
}

// requireNothingInFlight tells a real difference from changes that a stopped run has yet to apply.
func (v *verifier) requireNothingInFlight(ctx context.Context) error {
	if v.sub == nil || v.sub.Phase == origin.PhaseCutOver || v.sub.Health == origin.Lost {
		return nil
	}
	return v.connected(ctx, func(source, _ *pgx.Conn) (err error) {
		inFlight := v.sub.Phase != origin.PhaseStreaming
		if !inFlight {
			if _, err := stream.Mark(ctx, source); err != nil {
				return err
			}
			if inFlight, err = slot.HasChanges(ctx, source, v.sub.Slot, v.sub.Publications); !inFlight {
				return err
			}
		}
		return &Problem{
			Object: "the databases", Cause: "differ, but no run is alive and it has changes left to apply, so that proves nothing",
			Fix: "start `pgratchet run` (with --on-conflict source-wins if it stopped on a conflict), and verify again",
		}
	})
}

func tablesWhere(report *compare.Report, wanted func(compare.Table) bool) (names []compare.Name) {
	for _, table := range report.Tables {
		if wanted(table) {
			names = append(names, table.Name)
		}
	}
	return names
}

// mergeTables replaces a report's tables with their newer results.
func mergeTables(report, newer *compare.Report) {
	for _, table := range newer.Tables {
		if i := slices.IndexFunc(report.Tables, func(old compare.Table) bool { return old.Name == table.Name }); i >= 0 {
			report.Tables[i] = table
		}
	}
	report.Judge()
}

// drift compares only the schemas.
func (v *verifier) drift(ctx context.Context) ([]compare.Drift, error) {
	options := v.options
	options.NoRows = true
	report, err := compare.Databases(ctx, v.Source, v.Target, options)
	if err != nil {
		return nil, err
	}
	return report.Schema, nil
}
