package tablesync

import (
	"cmp"
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/rowcopy"
	"github.com/pgratchet/pgratchet/origin"
)

// describe reads both sides' definitions of the tables.
func (r *round) describe(ctx context.Context, tables []*origin.Object) ([]*job, error) {
	oids, names := make([]uint32, len(tables)), make([]pg.Name, len(tables))
	for i, table := range tables {
		oids[i], names[i] = table.OID, table.Name
	}
	var (
		sources map[uint32]*catalog.SentTable
		targets []*catalog.Table
	)
	if err := r.readers.use(ctx, func(conn *pgx.Conn) (err error) {
		sources, err = catalog.Published(ctx, conn, r.Publications, oids)
		return err
	}); err != nil {
		return nil, err
	}
	if err := r.writers.use(ctx, func(conn *pgx.Conn) (err error) {
		targets, err = catalog.TablesNamed(ctx, conn, names)
		return err
	}); err != nil {
		return nil, err
	}
	byName := catalog.ByName(targets)
	jobs := make([]*job, len(tables))
	for i, table := range tables {
		source, target := sources[table.OID], byName[table.Name]
		if source == nil {
			return nil, &problem.Problem{
				Object: "table " + table.Name.String(), Cause: "was dropped on the source, or taken out of the publication, before it was copied",
				Fix: "run `pgratchet drop`, empty the target, and start again",
			}
		}
		if target == nil {
			return nil, catalog.MissingTable(table.Name)
		}
		pair, err := rowcopy.NewPair(source, target)
		if err != nil {
			return nil, err
		}
		jobs[i] = &job{Pair: pair, object: table, unpatchable: len(pair.Key) == 0 || !source.Everything}
	}
	// Those half done come first, since each round they wait adds to their patch.
	slices.SortStableFunc(jobs, func(a, b *job) int {
		return cmp.Or(cmp.Compare(b.object.LSN2, a.object.LSN2), cmp.Compare(b.Source.Bytes, a.Source.Bytes))
	})
	return jobs, nil
}
