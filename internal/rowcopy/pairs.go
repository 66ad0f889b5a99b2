package rowcopy

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
)

// PairsNamed pairs the tables of the given names, as the publications send them or else whole, less what the filter leaves behind.
func PairsNamed(ctx context.Context, source, target *pgx.Conn, publications []string, filter catalog.Filter, names []pg.Name) (map[pg.Name]*Pair, error) {
	sources, err := catalog.TablesNamed(ctx, source, names)
	if err != nil {
		return nil, err
	}
	targets, err := catalog.TablesNamed(ctx, target, names)
	if err != nil {
		return nil, err
	}
	oids := make([]uint32, len(sources))
	for i, table := range sources {
		oids[i] = table.OID
	}
	published, err := catalog.Published(ctx, source, publications, oids)
	if err != nil {
		return nil, err
	}
	onSource, onTarget := catalog.ByName(sources), catalog.ByName(targets)
	pairs := map[pg.Name]*Pair{}
	for _, name := range names {
		if onSource[name] == nil {
			return nil, &problem.Problem{Object: "table " + name.String(), Cause: "no longer exists on the source", Fix: "try again"}
		}
		if onTarget[name] == nil {
			return nil, catalog.MissingTable(name)
		}
		sent := published[onSource[name].OID]
		if sent == nil {
			sent = catalog.Whole(onSource[name], pg.Major(source))
		}
		if err := filter.Narrow(ctx, source, []*catalog.SentTable{sent}); err != nil {
			return nil, err
		}
		if pairs[name], err = NewPair(sent, onTarget[name]); err != nil {
			return nil, err
		}
	}
	return pairs, nil
}
