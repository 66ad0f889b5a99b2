package dump

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
)

const (
	// mostFailures is how many dumps of one pass may fail.
	mostFailures = 3
	// mostChases is how many may bring nothing that was stale when it began.
	mostChases = 2
)

var (
	errChanging = problem.Retry(pg.ErrSchemaChanged)
	errNotAsked = errors.New("it was not asked for")
)

// wish says which relations are wanted. It is asked under each new snapshot, once the survey is of that.
type wish func(context.Context, pgx.Tx) (wanted func(uint32) bool, err error)

func always(wanted func(uint32) bool) wish {
	return func(context.Context, pgx.Tx) (func(uint32) bool, error) { return wanted, nil }
}

// pass is one bounded effort to dump the stale units.
type pass struct {
	*Reader
	wanted func(uint32) bool
	// owed holds the units that were stale at the start, and have not been dumped since.
	owed map[uint32]bool
	// locked holds the relations whose dump would wait for another session, with the reason.
	locked           map[uint32]error
	failures, chases int
	lastFailure      error
}

// attempt is one run of pg_dump. Only the next survey tells what it is worth, since pg_dump
// prints names and expressions from the present catalog, and not from its snapshot.
type attempt struct {
	piece map[uint32]bool
	// partial says that the piece lacks companions of the non-relations.
	partial bool
	items   map[uint32][]*item
	err     error
}

// refresh makes a pass. It fails unless the non-relations, at least, are as new as the call.
func (r *Reader) refresh(ctx context.Context, conn *pgx.Conn, wish wish) (*pass, error) {
	var (
		p    = &pass{Reader: r}
		last *attempt
	)
	for first := true; first || last != nil; first = false {
		err := underSnapshot(ctx, conn, func(tx pgx.Tx) error {
			changed, err := r.resurvey(ctx, tx)
			if err != nil {
				return err
			}
			if first {
				p.owed = setOf(slices.Collect(maps.Keys(r.stale.turns)))
			} else if err := p.judge(last, changed); err != nil {
				return err
			}
			if p.wanted, err = wish(ctx, tx); err != nil {
				return err
			}
			last, err = p.try(ctx, tx)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	if p.owed[nonRelations] {
		return nil, p.reason(nonRelations)
	}
	return p, nil
}

// try dumps the next piece, or returns nil if the pass is over.
func (p *pass) try(ctx context.Context, tx pgx.Tx) (*attempt, error) {
	if len(p.stale.turns) == 0 && !p.partial {
		return nil, nil
	}
	if err := p.readLocks(ctx, tx); err != nil {
		return nil, err
	}
	if p.failures >= mostFailures || p.chases >= mostChases {
		return nil, nil
	}
	locks, err := pg.ReadLockTable(ctx, tx)
	if err != nil {
		return nil, err
	}
	a := p.choose(locks.Share())
	if len(a.piece) == 0 {
		return nil, nil
	}
	var items []*item
	items, a.err = p.dump(ctx, tx, a.piece)
	a.items = p.survey.sortOut(items)
	return a, ctx.Err()
}

// lockedSQL finds the locks that pg_dump would wait for, whether they are held or awaited.
const lockedSQL = `SELECT coalesce(pid, 0), relation FROM pg_locks WHERE locktype = 'relation' AND mode = 'AccessExclusiveLock'
	AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`

func (p *pass) readLocks(ctx context.Context, tx pgx.Tx) error {
	var (
		pid int32
		oid uint32
	)
	p.locked = map[uint32]error{}
	rows, _ := tx.Query(ctx, lockedSQL)
	_, err := pgx.ForEachRow(rows, []any{&pid, &oid}, func() error {
		r := p.survey.relations[oid]
		if r == nil || r.isSequence() {
			return nil
		}
		for _, unit := range p.survey.lockers(oid) {
			p.locked[unit] = problem.Retry(&pg.GaveWay{PID: pid, Relation: oid, Name: r.name.String(), Held: true})
		}
		return nil
	})
	return err
}

func (p *pass) allowed(unit uint32) bool { return p.wanted(unit) && !p.denied(unit) }

// obstacle returns the lock that is in the way of a unit or of one that must be dumped with it, or nil.
func (p *pass) obstacle(unit uint32) error {
	for _, other := range p.survey.group(unit, p.allowed) {
		if err := p.locked[other]; err != nil {
			return err
		}
	}
	return nil
}

// choose returns the next piece, which locks no more than so many relations.
func (p *pass) choose(lockShare int) *attempt {
	a := &attempt{piece: map[uint32]bool{}}
	locking := func(unit uint32) bool { return unit != nonRelations && !p.survey.relations[unit].isSequence() }
	room := lockShare
	if len(slices.DeleteFunc(p.survey.units(), func(unit uint32) bool { return !locking(unit) || !p.allowed(unit) })) > lockShare {
		// Printing a view locks its tables too.
		room /= 2
	}
	add := func(group []uint32) {
		for _, unit := range group {
			if locking(unit) && !a.piece[unit] {
				room--
			}
			a.piece[unit] = true
		}
	}
	group := []uint32{nonRelations}
	if p.obstacle(nonRelations) == nil {
		group = p.survey.group(nonRelations, p.allowed)
	}
	a.partial = len(group) < len(p.survey.group(nonRelations, func(unit uint32) bool { return !p.denied(unit) && (p.wanted(unit) || !p.forPlan) }))
	if p.stale.has(nonRelations) || (p.partial && !a.partial) {
		add(group)
	}
	for _, unit := range p.stale.next(func(unit uint32) bool { return p.allowed(unit) && p.obstacle(unit) == nil }) {
		add(p.survey.group(unit, p.allowed))
		if room <= 0 {
			break
		}
	}
	return a
}

// judge keeps what an attempt has brought, given the units that have changed since its snapshot.
func (p *pass) judge(a *attempt, changed map[uint32]bool) error {
	p.stale.wary = a.err != nil
	if a.err != nil {
		return p.judgeFailure(a, changed)
	}
	owed := len(p.owed)
	for unit := range a.piece {
		if !p.survey.hasUnit(unit) {
			continue
		}
		if !changed[unit] {
			p.stale.remove(unit)
		}
		// The non-relations cannot be left unread.
		if !changed[unit] || unit == nonRelations || p.forPlan {
			p.items[unit] = a.items[unit]
			delete(p.owed, unit)
		}
	}
	if a.piece[nonRelations] {
		p.partial = a.partial
	}
	if len(p.owed) == owed {
		p.chases++
	}
	return nil
}

// judgeFailure arranges for the next piece to lack what made this one fail. It returns a failure that will last.
func (p *pass) judgeFailure(a *attempt, changed map[uint32]bool) error {
	p.failures++
	p.lastFailure = a.err
	piece := slices.DeleteFunc(slices.Sorted(maps.Keys(a.piece)), func(unit uint32) bool { return unit == nonRelations })
	disturbed := changed[nonRelations] || slices.ContainsFunc(piece, func(unit uint32) bool { return changed[unit] })
	gaveWay, contended := errors.AsType[*pg.GaveWay](a.err)
	if !pg.Yielded(a.err) && !disturbed {
		return a.err
	}
	if !pg.Yielded(a.err) {
		p.lastFailure = errChanging
	}
	if !contended {
		// What has changed is at the end of the queue already.
		return nil
	}
	piece = slices.DeleteFunc(piece, func(unit uint32) bool { return !p.stale.has(unit) })
	lockers := setOf(p.survey.lockers(gaveWay.Relation))
	apart := slices.DeleteFunc(slices.Clone(piece), func(unit uint32) bool { return !lockers[unit] })
	// A smaller dump holds its locks for less time, but would wait for another's lock just as long.
	if !gaveWay.Held && (len(apart) == 0 || len(apart) == len(piece)) {
		apart = piece[len(piece)/2:]
	}
	p.stale.putLast(apart)
	if gaveWay.Held && len(apart) == 0 {
		// Every dump takes that lock, as for a table that the body of a function names.
		p.failures = mostFailures
	}
	return nil
}

// reason says why a unit is still stale.
func (p *pass) reason(unit uint32) error {
	switch {
	case unit == nonRelations:
		return cmp.Or(p.lastFailure, errChanging)
	case p.denied(unit):
		return errDenied(p.survey.relations[unit])
	case !p.wanted(unit):
		return errNotAsked
	}
	return cmp.Or(p.obstacle(unit), p.lastFailure, errChanging)
}
