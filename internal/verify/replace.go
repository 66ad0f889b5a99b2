package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/compare"
	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/rowcopy"
	"github.com/pgratchet/pgratchet/internal/slot"
)

const (
	// tablesPerRepair bounds the locks of one target transaction, and the time that apply waits for it.
	tablesPerRepair = 50
	// A table whose repair has given way this often is left to the run, whose copy keeps its finished ranges.
	giveWayAttempts = 3
)

// replacer writes the source's rows over the target's differing ones.
type replacer struct {
	*pass
	source  *pg.Pool
	lookout *pg.Lookout
}

// beginFunc opens a read-only transaction on the source.
type beginFunc func(ctx context.Context, source *pgx.Conn) error

// replaceRows repairs tables in place. One that is locked or stale, or gives way, is tried again after the others.
func (p *pass) replaceRows(ctx context.Context, pending []compare.Table) error {
	r := &replacer{pass: p, source: pg.NewPool(p.Source.WithSetup(pg.YieldingSQL), 1), lookout: pg.NewLookout(p.Source)}
	defer r.source.Close()
	defer r.lookout.Close()
	var (
		stale, gaveWay   = map[compare.Name]int{}, map[compare.Name]int{}
		afresh, hopeless []compare.Name
	)
	err := p.OnTarget(ctx, func(target *pgx.Conn) error {
		readers, err := catalog.FindReaders(ctx, target)
		pending = catalog.ReadersLast(pending, readers, func(table compare.Table) pg.Name { return pg.Name(table.Name) })
		return err
	})
	if err != nil {
		return err
	}
	for len(pending) > 0 {
		setbacks, err := r.tryEach(ctx, pending)
		if err != nil {
			return err
		}
		var again []compare.Table
		for _, table := range pending {
			setback := setbacks[table.Name]
			if errors.Is(setback, rowcopy.ErrStale) {
				stale[table.Name]++
			} else if _, ended := errors.AsType[*pg.GaveWay](setback); ended {
				gaveWay[table.Name]++
			}
			switch {
			case setback == nil:
			case stale[table.Name] == staleAttempts:
				hopeless = append(hopeless, table.Name)
			case gaveWay[table.Name] == giveWayAttempts && p.live:
				afresh = append(afresh, table.Name)
			default:
				p.Observer.Log.Info("repairing a table later", "table", table.Name, "because", setback)
				again = append(again, table)
			}
		}
		pending = again
		if err := r.awaitUnlocked(ctx, pending); err != nil {
			return err
		}
	}
	if err := p.copyAgain(ctx, afresh); err != nil {
		return err
	}
	if len(hopeless) > 0 {
		return alwaysStale(hopeless[0])
	}
	return nil
}

// awaitUnlocked waits out the source's locks while apply runs, so that it is not held for one futile attempt after another.
func (r *replacer) awaitUnlocked(ctx context.Context, tables []compare.Table) error {
	if len(tables) == 0 {
		return nil
	}
	defer r.Observer.WaitIfSlow("a table to repair is locked on the source")()
	locks := make([]string, len(tables))
	for i, table := range tables {
		locks[i] = "LOCK TABLE " + pg.Name(table.Name).Quoted() + " IN ACCESS SHARE MODE"
	}
	return r.source.Use(ctx, func(source *pgx.Conn) error {
		// Any other failure is for the next attempt to explain.
		return pg.ReadEach(ctx, source, "", locks, func(int, [][][]byte, error) error { return nil })
	})
}

// tryEach tries each table once, and returns the reasons of those that are to be tried again.
func (r *replacer) tryEach(ctx context.Context, tables []compare.Table) (map[compare.Name]error, error) {
	setbacks := map[compare.Name]error{}
	for batch := range slices.Chunk(tables, tablesPerRepair) {
		pairs, err := r.pair(ctx, batch)
		if err != nil {
			return nil, err
		}
		err = r.write(ctx, slices.Collect(maps.Keys(pairs)), func(ctx context.Context, begin beginFunc, target *pgx.Conn) error {
			for _, table := range batch {
				pair := pairs[pg.Name(table.Name)]
				if pair == nil {
					continue
				}
				err := r.replace(ctx, begin, target, pair, table)
				if pg.Yielded(err) || errors.Is(err, rowcopy.ErrStale) {
					setbacks[table.Name] = err
				} else if err != nil {
					return &problem.Problem{Object: "table " + pair.Target.Name.String(), Cause: "cannot be repaired", Err: rowcopy.Locate(ctx, r.Source, r.Target, err)}
				}
			}
			return nil
		})
		if err != nil && !pg.Yielded(err) {
			return nil, err
		}
		for _, table := range batch {
			setbacks[table.Name] = cmp.Or(setbacks[table.Name], err)
		}
	}
	return setbacks, nil
}

// pair leaves out the tables that the source no longer has.
func (r *replacer) pair(ctx context.Context, tables []compare.Table) (pairs map[pg.Name]*rowcopy.Pair, err error) {
	names := make([]pg.Name, len(tables))
	for i, table := range tables {
		names[i] = pg.Name(table.Name)
	}
	filter, err := r.filter(ctx)
	if err != nil {
		return nil, err
	}
	err = r.OnTarget(ctx, func(target *pgx.Conn) error {
		return pg.RetryYielded(ctx, func() error {
			return r.source.Use(ctx, func(source *pgx.Conn) error {
				// One snapshot for both reads, so that a table cannot vanish between them.
				if err := beginNow(ctx, source); err != nil {
					return err
				}
				existing, err := catalog.TablesNamed(ctx, source, names)
				if err != nil {
					return err
				}
				pairs, err = rowcopy.PairsNamed(ctx, source, target, r.options.Publications, filter, slices.Collect(maps.Keys(catalog.ByName(existing))))
				if err != nil {
					return err
				}
				return pg.Script(ctx, source, "COMMIT")
			})
		})
	})
	return pairs, err
}

func beginNow(ctx context.Context, source *pgx.Conn) error {
	return pg.Script(ctx, source, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
}

// write calls work in a target transaction, with the means to read the source as the target should then be.
func (r *replacer) write(ctx context.Context, tables []pg.Name, work func(context.Context, beginFunc, *pgx.Conn) error) error {
	if r.live {
		return r.aligner(tables).Write(ctx, func(ctx context.Context, source *slot.CopyPoint, target *pgx.Conn) error {
			return work(ctx, source.Begin, target)
		})
	}
	return r.OnTarget(ctx, func(target *pgx.Conn) error {
		if err := pg.Script(ctx, target, pg.AsReplica); err != nil {
			return err
		}
		return pgx.BeginFunc(ctx, target, func(pgx.Tx) error { return work(ctx, beginNow, target) })
	})
}

// replace repairs one table, or leaves the target's transaction as it was. The table has a source
// transaction of its own, so that its lock is gone before the next is taken.
func (r *replacer) replace(ctx context.Context, begin beginFunc, target *pgx.Conn, pair *rowcopy.Pair, table compare.Table) error {
	if err := pg.Script(ctx, target, "SAVEPOINT repair"); err != nil {
		return err
	}
	failure := r.source.Use(ctx, func(source *pgx.Conn) error {
		// Giving way ends the source's session, and so the copy. Its context would close the target's too.
		return r.lookout.GiveWay(ctx, pg.HolderOf(source), func(context.Context) error {
			if err := begin(ctx, source); err != nil {
				return err
			}
			if err := copyRows(ctx, source, target, pair, table); err != nil {
				return err
			}
			if err := rowcopy.RequireUnchanged(ctx, source, pair.Source.Table); err != nil {
				return err
			}
			return pg.Script(ctx, source, "COMMIT")
		})
	})
	if failure == nil {
		return pg.Script(ctx, target, "RELEASE repair")
	}
	if err := pg.Script(ctx, target, "ROLLBACK TO repair; RELEASE repair"); err != nil {
		return cmp.Or(ctx.Err(), fmt.Errorf("%w, after: %s", err, failure.Error()))
	}
	return failure
}

func copyRows(ctx context.Context, source, target *pgx.Conn, pair *rowcopy.Pair, table compare.Table) (err error) {
	keys, complete := differingKeys(table)
	if complete {
		err = pair.Replace(ctx, source, target, keys, "")
	} else {
		err = pair.ReplaceAll(ctx, source, target)
	}
	if code := problem.Code(err); code == pgerrcode.UndefinedTable || code == pgerrcode.UndefinedColumn {
		return problem.Tag(err, rowcopy.ErrStale)
	}
	return err
}
