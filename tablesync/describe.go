package tablesync

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/rowcopy"
)

// describe reads both sides' definitions of the tables. It gives back those that do not match.
func (r *round) describe(ctx context.Context, tables []*table) ([]*job, error) {
	if len(tables) == 0 {
		return nil, nil
	}
	oids, names := make([]uint32, len(tables)), make([]pg.Name, len(tables))
	for i, t := range tables {
		oids[i], names[i] = t.OID, t.Name
	}
	sources, err := r.describeSources(ctx, oids)
	if err != nil {
		return nil, err
	}
	var (
		targets map[pg.Name]*catalog.Table
		readers catalog.Readers
	)
	unvalidated := map[pg.Name]bool{}
	err = r.state.Use(ctx, func(conn *pgx.Conn) (err error) {
		if readers, err = catalog.FindReaders(ctx, conn); err != nil {
			return err
		}
		found, err := catalog.TablesNamed(ctx, conn, names)
		targets = catalog.ByName(found)
		for i := 0; err == nil && i < len(found); i++ {
			unvalidated[found[i].Name], err = rowcopy.HasUnvalidated(ctx, conn, found[i])
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	var jobs []*job
	for _, t := range tables {
		pair, err := match(t, sources[t.OID], targets[t.Name])
		if err == nil && r.comesLater(t, readers) {
			err = errReadsOthers
		}
		if err != nil {
			r.tasks.Go(func() error { return r.giveBack(ctx, t, err) })
			continue
		}
		pair.LocksTarget, pair.Limit = unvalidated[t.Name], r.limit
		jobs = append(jobs, &job{table: t, Pair: pair, unpatchable: len(pair.Key) == 0 || !pair.Source.Everything})
	}
	// Those half done come first, since each round they wait adds to their patch.
	slices.SortFunc(jobs, func(a, b *job) int {
		return cmp.Or(cmp.Compare(b.LSN2, a.LSN2), cmp.Compare(b.Source.Bytes, a.Source.Bytes), a.Name.Compare(b.Name))
	})
	return jobs, nil
}

// describeSources tries until it has every row filter, which cannot be read while its table is locked.
func (r *round) describeSources(ctx context.Context, oids []uint32) (sources map[uint32]*catalog.SentTable, err error) {
	defer r.Observer.WaitIfSlow("the source's tables are being described")()
	err = pg.RetryYielded(ctx, func() error {
		return r.readers.Use(ctx, func(conn *pgx.Conn) (err error) {
			if sources, err = catalog.Published(ctx, conn, r.Publications, oids); err != nil {
				return err
			}
			return r.Schema.Filter().Narrow(ctx, conn, slices.Collect(maps.Values(sources)))
		})
	})
	return sources, err
}

func match(t *table, source *catalog.SentTable, target *catalog.Table) (*rowcopy.Pair, error) {
	switch {
	case source == nil:
		return nil, &problem.Problem{
			Object: "table " + t.Name.String(), Cause: "was dropped on the source, or taken out of the publication, before it was copied",
			Fix: "run `pgratchet drop`, empty the target, and start again",
		}
	case target == nil:
		return nil, catalog.MissingTable(t.Name)
	}
	return rowcopy.NewPair(source, target)
}
