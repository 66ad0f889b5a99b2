package apply

import (
	"context"
	"slices"

	"github.com/pgratchet/pgratchet/internal/change"
)

// writeSets writes each table's net effect, as far as no trigger can tell.
func (w *writer) writeSets(ctx context.Context, changes []change.Change) error {
	write := w.writeAroundTriggers
	switch {
	case !slices.ContainsFunc(changes, w.fires):
		write = w.writeTables
	case slices.ContainsFunc(changes, func(c change.Change) bool { return c.Op == change.Truncate }):
		// A trigger could truncate the table again in place, which nothing would show.
		write = w.writeInPlace
	}
	return w.aroundTruncates(ctx, changes, func(rows []change.Change) error { return write(ctx, rows) })
}

func (w *writer) writeTables(ctx context.Context, changes []change.Change) error {
	// A table that was altered has one group for each of its definitions, oldest first.
	var order []*change.Relation
	groups := map[*change.Relation][]*change.Change{}
	for i := range changes {
		relation := changes[i].Relation
		group := groups[relation]
		if group == nil {
			order = append(order, relation)
		}
		groups[relation] = append(group, &changes[i])
	}
	for _, relation := range order {
		if err := w.writeTable(ctx, w.plans[relation], groups[relation]); err != nil {
			return err
		}
	}
	return nil
}

// writeTable folds around each change that is too large to be copied into a set.
func (w *writer) writeTable(ctx context.Context, p *plan, changes []*change.Change) error {
	for run := range runs(changes, (*change.Change).Large) {
		if err := w.writeRun(ctx, p, run); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) writeRun(ctx context.Context, p *plan, changes []*change.Change) error {
	net, folded := netEffectOf(p, changes, w.contestedIn(p))
	if !folded || len(net.rounds) > longestChain {
		if err := w.requireShortChains(ctx, changes); err != nil {
			return err
		}
	}
	if folded {
		return w.writeNetEffect(ctx, p, net)
	}
	for _, c := range changes {
		if err := w.queueChange(ctx, c); err != nil {
			return err
		}
	}
	return nil
}

// netEffectOf reports false if the changes are to be written one by one.
func netEffectOf(p *plan, changes []*change.Change, contested []int) (net netEffect, ok bool) {
	switch {
	case len(changes) == 1 || len(p.written) == 0 || p.byRow || changes[0].Large():
		return net, false
	case !slices.ContainsFunc(changes, func(c *change.Change) bool { return c.Op != change.Insert }):
		net.inserts = make([]netRow, len(changes))
		for i, c := range changes {
			net.inserts[i].after = c.New
		}
		return net, true
	case p.foldable:
		return fold(changes, p.key, contested)
	case p.wholeRow && len(p.key) > 0 && len(contested) == 0:
		return foldKeyless(changes)
	}
	return net, false
}

func (w *writer) writeNetEffect(ctx context.Context, p *plan, net netEffect) error {
	type part struct {
		rows  []netRow
		write setWriter
	}
	parts := []part{{net.deletes, w.queueAlike}, {net.updates, w.queueAlike}, {net.partialUpdates, w.queueByPattern}}
	if p.wholeRow {
		parts = []part{{net.deletes, w.queueKeyless}, {net.updates, w.queueKeyless}}
	}
	for _, round := range net.rounds {
		parts = append(parts, part{round, w.queueInOrder})
	}
	for _, next := range append(parts, part{net.inserts, w.insert}) {
		if len(next.rows) == 0 {
			continue
		}
		if err := w.writeReadingAhead(ctx, p, next.rows, next.write); err != nil {
			return err
		}
	}
	return nil
}
