package drift

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/schema"
	"github.com/pgratchet/pgratchet/internal/schema/diff"
	"github.com/pgratchet/pgratchet/internal/schema/dump"
	"github.com/pgratchet/pgratchet/internal/schema/standin"
)

// Side is one of the two databases. Its connection must not be in a transaction.
type Side struct {
	Endpoint *pg.Endpoint
	Conn     *pgx.Conn
}

// Request says what to compare.
type Request struct {
	Source, Target Side
	// Inventory lists the tables and sequences that count. With AllSelected, so does any other table that its patterns select.
	Inventory   *catalog.Inventory
	AllSelected bool
	// Publications are those that the rows come through, and no part of the schema.
	Publications []string
	Exclusions   schema.Exclusions
	// Dumped, if set, is the source's schema as Options.Tools read it earlier, and is not read again.
	Dumped *schema.Dump
	// Schemas, if set, are the only two that are compared.
	Schemas catalog.SchemaPair
	// WillFollow and Strict are as in diff.Scope.
	WillFollow, Strict bool
	// Options has as its Tools what [FindTools] returned.
	dump.Options
}

// Result is what [Find] found.
type Result struct {
	// Drift is in an order in which its SQL can be run.
	Drift []Drift
	// Uncompared names what the databases have and the comparison says nothing of.
	Uncompared []string
}

const (
	// subscriptionPrefix starts the item of Uncompared that names one of the source's own subscriptions.
	subscriptionPrefix = "subscription "
	// chosenPrefix starts one that names what the user has given the target in a way of its own, such as a wider column.
	chosenPrefix = "the target's own "
	// looselyCompared is the item for definitions that no stand-in could be made for.
	looselyCompared = "casts and parentheses in definitions that print differently"
)

// Gaps returns those items of [Result.Uncompared] that the right pg_dump and privileges would have compared.
func Gaps(uncompared []string) []string {
	return slices.DeleteFunc(slices.Clone(uncompared), func(item string) bool {
		return strings.HasPrefix(item, subscriptionPrefix) || strings.HasPrefix(item, chosenPrefix)
	})
}

// finder holds the state of one call of Find.
type finder struct {
	Request
	Result
	sub   *Subscription
	sides diff.Sides
}

// Find compares the schemas. It waits for as long as a relation is locked, but makes no other session wait.
func Find(ctx context.Context, request Request) (Result, error) {
	f := &finder{Request: request, sub: subscriptionOf(ctx)}
	// The ledger comes before the schemas: a record must not vouch for a text that is older than itself.
	for _, step := range []func(context.Context) error{f.readLedger, f.readScope, f.readSchemas, f.compare, f.nameSubscriptions} {
		if err := step(ctx); err != nil {
			return Result{}, err
		}
	}
	slices.Sort(f.Uncompared)
	f.Uncompared = slices.Compact(f.Uncompared)
	return f.Result, nil
}

func (f *finder) readLedger(ctx context.Context) (err error) {
	if f.sub == nil {
		return nil
	}
	if f.sides.Ledger, err = f.sub.Ledger.All(ctx, f.Target.Conn); err != nil {
		return fmt.Errorf("read the ledger: %w", err)
	}
	return nil
}

func (f *finder) compare(ctx context.Context) error {
	f.sides.Alike = func(o, twin *schema.Object) (bool, error) { return f.alike(ctx, o, twin) }
	result, err := diff.Compare(f.sides)
	if err != nil {
		return fmt.Errorf("compare two definitions on the target: %w", err)
	}
	invalid, err := invalidIndexes(ctx, f.Target.Conn)
	if err != nil {
		return fmt.Errorf("read the target's indexes: %w", err)
	}
	for _, twin := range result.Chosen {
		f.Uncompared = append(f.Uncompared, chosenPrefix+chosenWords[twin.Kind]+" "+keyName(twin.Key))
	}
	differences := append(folded(f.sides, result.Differences), missingEmptyTables(f.sides)...)
	slices.SortStableFunc(differences, func(a, b *diff.Difference) int { return stage(a) - stage(b) })
	for _, difference := range differences {
		found, refusal := describe(difference, invalid), f.sub.refusal(difference.Key)
		found.Reason, found.Fix = refusal.Reason, refusal.Fix
		f.Drift = append(f.Drift, found)
	}
	return nil
}

// stage puts new grants after the revokes that would take them away again, and new
// default privileges last, or they would apply to what the other scripts make.
func stage(d *diff.Difference) int {
	switch {
	case d.Source == nil || d.Source.Grant == nil:
		return 0
	case d.Source.Kind == schema.KindDefaultGrant:
		return 2
	case d.Outcome == diff.Missing && !d.Source.Grant.Revokes:
		return 1
	}
	return 0
}

func (f *finder) alike(ctx context.Context, o, twin *schema.Object) (alike bool, err error) {
	err = pg.RetryYielded(ctx, func() (err error) {
		alike, err = standin.Alike(ctx, f.Target.Conn, o, twin)
		return err
	})
	if !errors.Is(err, standin.ErrCannot) {
		return alike, err
	}
	alike = looselyAlike(o.SQL, twin.SQL, f.sides.Source.Major != f.sides.Target.Major)
	if alike {
		f.Uncompared = append(f.Uncompared, looselyCompared)
	}
	return alike, nil
}

// invalidIndexes finds what a concurrent build has left behind. A dump leaves those out, but they hold their names.
func invalidIndexes(ctx context.Context, target pg.Querier) ([]pg.Name, error) {
	return pg.Collect(ctx, target, pgx.RowToStructByPos[pg.Name], `SELECT nspname, relname FROM pg_catalog.pg_index
		JOIN pg_catalog.pg_class c ON c.oid = indexrelid JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace WHERE NOT indisvalid AND relkind = 'i'`)
}

// nameSubscriptions lists the source's own, which are never made on the target: both would then read one slot.
func (f *finder) nameSubscriptions(ctx context.Context) error {
	names, err := pg.Collect(ctx, f.Source.Conn, pgx.RowTo[string], `SELECT subname FROM pg_catalog.pg_subscription
		WHERE subdbid = (SELECT oid FROM pg_catalog.pg_database WHERE datname = pg_catalog.current_database())`)
	if err != nil {
		return fmt.Errorf("read the source's subscriptions: %w", err)
	}
	for _, name := range names {
		f.Uncompared = append(f.Uncompared, subscriptionPrefix+pg.Display(name))
	}
	return nil
}
