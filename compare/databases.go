package compare

import (
	"cmp"
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/charset"
	"github.com/pgratchet/pgratchet/internal/direction"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/schema"
)

// side is one of the two databases, with a connection for its catalog and sequences.
type side struct {
	endpoint *pg.Endpoint
	conn     *pgx.Conn
}

// comparison is one call of Databases or Between.
type comparison struct {
	Options
	source, target side
	// distinct refuses one database for both sides.
	distinct   bool
	lookout    *pg.Lookout
	exclusions schema.Exclusions
	// tools is the directory of pg_dump, or "".
	tools string
}

// Databases compares the target with the source, each given as a URL or a key=value connection
// string. Differences are in the report; an error means that it could not tell.
func Databases(ctx context.Context, source, target string, options Options) (*Report, error) {
	from, sourceErr := pg.ParseEndpoint(pg.Source, source)
	to, targetErr := pg.ParseEndpoint(pg.Target, target)
	if err := cmp.Or(sourceErr, targetErr); err != nil {
		return nil, typed(err)
	}
	return newComparison(from, to, options, false).connectAndRun(ctx)
}

func newComparison(source, target *pg.Endpoint, options Options, distinct bool) *comparison {
	c := &comparison{Options: options, source: side{endpoint: source}, target: side{endpoint: target}, distinct: distinct}
	if c.Jobs <= 0 {
		c.Jobs = DefaultJobs
	}
	if c.MaxRows <= 0 {
		c.MaxRows = DefaultMaxRows
	}
	return c
}

func (c *comparison) connectAndRun(ctx context.Context) (_ *Report, err error) {
	if err := c.validate(); err != nil {
		return nil, typed(err)
	}
	const settings = "SET search_path = pg_catalog; SET default_transaction_read_only = on"
	c.source.conn, c.target.conn, err = pg.ConnectBoth(ctx, c.source.endpoint.WithSetup(settings+";"+pg.YieldingSQL), c.target.endpoint.WithSetup(settings))
	if err != nil {
		return nil, typed(err)
	}
	defer pg.Close(c.source.conn)
	defer pg.Close(c.target.conn)
	c.lookout = pg.NewLookout(c.source.endpoint)
	defer c.lookout.Close()
	if charset.IsInside(ctx) {
		return c.run(ctx)
	}
	encoding, given := c.source.endpoint.Charset(), c.Options
	c.Options = charset.Map(given, encoding.Encode)
	// A path is no text of the databases'.
	if c.PGBin = given.PGBin; given.Compared != nil {
		c.Compared = func(table Table) { given.Compared(charset.Map(table, encoding.Decode)) }
	}
	report, err := c.run(ctx)
	return charset.Map(report, encoding.Decode), typed(charset.Map(err, encoding.Decode))
}

// requireTwoSides refuses a comparison that could only come out equal, or that names a schema which is not there.
func (c *comparison) requireTwoSides(ctx context.Context) error {
	if c.distinct || (c.SourceSchema != "" && c.SourceSchema == c.TargetSchema) {
		same, err := direction.Sides{Source: c.source.conn, Target: c.target.conn}.Same(ctx)
		if err != nil {
			return err
		}
		if same != nil {
			same.Fix = "name two databases, or two schemas of this one"
			return invalid(same)
		}
	}
	if c.SourceSchema == "" {
		return nil
	}
	if err := c.source.requireSchema(ctx, c.SourceSchema); err != nil {
		return err
	}
	return c.target.requireSchema(ctx, c.TargetSchema)
}

func (s side) requireSchema(ctx context.Context, name string) error {
	var exists bool
	if err := s.conn.QueryRow(ctx, "SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = $1)", name).Scan(&exists); err != nil || exists {
		return err
	}
	return invalid(&problem.Problem{Object: "schema " + pg.Display(name), Cause: "does not exist on " + s.endpoint.String(), Fix: "give its exact name, without quotes"})
}

func (c *comparison) run(ctx context.Context) (_ *Report, err error) {
	if c.exclusions, err = schema.ParseExclusions(c.ExcludeObjects); err != nil {
		return nil, err
	}
	if err := c.requireTwoSides(ctx); err != nil {
		return nil, err
	}
	if err := c.findTools(ctx); err != nil {
		return nil, err
	}
	chosen, err := c.choose(ctx, c.SourceSnapshot, c.TargetSnapshot)
	if err != nil {
		return nil, err
	}
	report := &Report{Strict: c.Strict}
	// Sequences go first, so that snapshots taken here see what Settle waited for.
	if report.Sequences, err = c.compareSequences(ctx, chosen.Sequences); err != nil {
		return nil, err
	}
	if c.NoRows {
		report.Tables = misfits(chosen)
	} else {
		report.Tables, err = c.compareTables(ctx, chosen)
	}
	if err != nil {
		return nil, err
	}
	if !c.NoSchema {
		if err := c.compareSchema(ctx, chosen, report); err != nil {
			return nil, err
		}
	}
	if c.Strict && (c.Only == nil || (charset.IsInside(ctx) && !c.NoSchema)) {
		chosen.addSurplus(report)
	}
	slices.SortFunc(report.Tables, func(a, b Table) int { return pg.Name(a.Name).Compare(pg.Name(b.Name)) })
	report.Judge()
	return report, nil
}

func convert[From, To any](items []From, one func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = one(item)
	}
	return converted
}
