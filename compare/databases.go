package compare

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/schema"
)

// side is one of the two databases, with a connection for its catalog and sequences.
type side struct {
	endpoint *pg.Endpoint
	conn     *pgx.Conn
}

func connect(ctx context.Context, role pg.Side, connString string) (side, error) {
	endpoint, err := pg.ParseEndpoint(role, connString)
	if err != nil {
		return side{}, err
	}
	settings := "SET search_path = pg_catalog; SET default_transaction_read_only = on"
	if role == pg.Source {
		settings += ";" + pg.YieldingSQL
	}
	conn, err := endpoint.WithSetup(settings).Connect(ctx)
	return side{endpoint: endpoint, conn: conn}, err
}

// comparison is one call of Databases.
type comparison struct {
	Options
	source, target side
	lookout        *pg.Lookout
	exclusions     schema.Exclusions
	// tools is the directory of pg_dump, or "".
	tools string
}

// Databases compares the target with the source, each given as a URL or a key=value connection
// string. Differences are in the report; an error means that it could not tell.
func Databases(ctx context.Context, source, target string, options Options) (_ *Report, err error) {
	c := &comparison{Options: options}
	if c.Jobs <= 0 {
		c.Jobs = DefaultJobs
	}
	if c.MaxRows <= 0 {
		c.MaxRows = DefaultMaxRows
	}
	if c.exclusions, err = schema.ParseExclusions(c.ExcludeObjects); err != nil {
		return nil, err
	}
	if c.source, err = connect(ctx, pg.Source, source); err != nil {
		return nil, err
	}
	defer pg.Close(c.source.conn)
	if c.target, err = connect(ctx, pg.Target, target); err != nil {
		return nil, err
	}
	defer pg.Close(c.target.conn)
	c.lookout = pg.NewLookout(c.source.endpoint)
	defer c.lookout.Close()
	return c.run(ctx)
}

func (c *comparison) run(ctx context.Context) (*Report, error) {
	if err := c.findTools(ctx); err != nil {
		return nil, err
	}
	chosen, err := c.choose(ctx, c.SourceSnapshot, c.TargetSnapshot)
	if err != nil {
		return nil, err
	}
	report := &Report{}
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
