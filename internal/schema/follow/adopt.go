package follow

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/origin"
)

// largestGroup is the most tables that one pg_dump locks for the follower.
const largestGroup = 200

// unseen returns the tables and sequences that are to be followed or replicated, and are not yet.
func (s *survey) unseen() []*shape {
	newSequence := map[uint32]bool{}
	for _, found := range s.newSequences {
		newSequence[found.OID] = true
	}
	return slices.DeleteFunc(s.present.sorted(""), func(is *shape) bool {
		if s.throughRoot[is.OID] && s.rootOf[is.OID] == 0 && s.newTables[is.OID] == nil {
			return true
		}
		return is.Kind == enum || (s.stored[is.key()] != nil && s.newTables[is.OID] == nil && !newSequence[is.OID])
	})
}

// lacking returns those of the relations that the target must be given. A parent that only the
// source has, or an unlogged table, is not asked of a user who keeps the schema.
func (s *survey) lacking(relations []*shape) []*shape {
	return slices.DeleteFunc(slices.Clone(relations), func(is *shape) bool {
		replicated := is.Kind == sequence || s.newTables[is.OID] != nil || s.askedFor[s.rootOf[is.OID]]
		return s.onTarget(is.Kind, is.Name) || (!s.AlterTarget && !replicated)
	})
}

// nextGroup returns some unseen tables whose parents are there or among them, with the sequences that go with them.
func (l *look) nextGroup() (group []*shape) {
	unseen := l.unseen()
	isUnseen, taken := setOf(oidsOf(unseen)), map[uint32]bool{}
	absent := func(oid uint32) bool { return isUnseen[oid] && !taken[oid] }
	for _, is := range unseen {
		if is.Kind == table && l.postponed[is.OID] == nil && len(group) < l.groupSize && !slices.ContainsFunc(is.Parents, absent) {
			group, taken[is.OID] = append(group, is), true
		}
	}
	for _, found := range l.SourceSequences {
		due := slices.ContainsFunc(found.Tables, func(oid uint32) bool { return taken[oid] }) || !slices.ContainsFunc(found.Tables, absent)
		if isUnseen[found.OID] && l.postponed[found.OID] == nil && due && !l.awaitsIdentity(found) {
			group = append(group, l.present.relation(found.OID))
		}
	}
	return group
}

// awaitsIdentity holds for the sequence of a column that is yet to be made an identity. That tightens its table, and so is the converger's.
func (l *look) awaitsIdentity(found *catalog.Sequence) bool {
	return l.AlterTarget && l.TargetSequences[found.Name] == nil && l.stored.relation(found.IdentityOf) != nil
}

// narrowOrPostpone finds, by halving, the table that keeps a group from being dumped. Only that one waits.
func (l *look) narrowOrPostpone(group []*shape, reason error) {
	tables := slices.DeleteFunc(slices.Clone(group), func(s *shape) bool { return s.Kind != table })
	if len(tables) > 1 {
		l.groupSize = len(tables) / 2
		return
	}
	l.groupSize = largestGroup
	if len(tables) == 1 {
		group = tables
	}
	for _, member := range group {
		l.postpone(member, reason)
	}
}

func (l *look) postpone(relation *shape, reason error) {
	l.postponed[relation.OID] = fmt.Errorf("%s %s: %w", strings.ToLower(string(relation.Kind)), relation.Name, reason)
}

// adopt publishes, creates and registers some of what is new.
func (l *look) adopt(ctx context.Context) (bool, error) {
	lacking := l.lacking(l.unseen())
	if !l.AlterTarget && len(lacking) > 0 {
		l.askForCreation(ctx, lacking)
		return false, nil
	}
	group := l.nextGroup()
	if len(group) == 0 {
		return false, nil
	}
	before := len(l.postponed)
	if err := l.publish(ctx, group); err != nil || len(l.postponed) > before {
		return true, err
	}
	steps, err := l.plan(ctx, addressesOf(l.lacking(group)))
	if err != nil && !mayPass(err) {
		return false, err
	}
	// The dump is of the present, and is of use only for what is still as the survey has it.
	if err := l.postponeRedefined(ctx, group); err != nil || len(l.postponed) > before {
		return true, err
	}
	if err != nil {
		l.narrowOrPostpone(group, err)
		return true, nil
	}
	err = l.createAndRegister(ctx, group, steps)
	if err != nil && !mayPass(err) && !problem.Transient(err) && l.AlterTarget {
		l.narrowOrPostpone(group, fmt.Errorf("%w: %w", errRefused, err))
		return true, nil
	}
	return true, err
}

// publish adds new tables to pgratchet's own publication, one lock at a time, and postpones those that it cannot.
func (l *look) publish(ctx context.Context, group []*shape) error {
	for _, is := range group {
		found := l.newTables[is.OID]
		if found == nil || !l.Definition.OwnsPublications {
			continue
		}
		err := l.publishOne(ctx, found)
		switch {
		case mayPass(err):
			l.postpone(is, err)
		case err != nil:
			return l.retryIfRedefined(ctx, []action{{shape: is}},
				problem.Explain(err, "new table "+found.Name.String(), "cannot be published", "the source's role must own it and the publication"))
		}
	}
	return l.postponeRedefined(ctx, group)
}

func (l *look) postponeRedefined(ctx context.Context, group []*shape) error {
	changed, err := l.redefined(ctx, oidsOf(group))
	for _, is := range group {
		if changed[is.OID] {
			l.postpone(is, errOvertaken)
		}
	}
	return err
}

func (l *look) createAndRegister(ctx context.Context, group []*shape, steps []origin.Step) error {
	made, isLacking := make([]*shape, len(group)), setOf(l.lacking(group))
	for i, is := range group {
		next := *is
		if was := l.stored[is.key()]; was != nil {
			next = *was
		}
		if is.Bound != "" && (isLacking[is] || (l.rootOf[is.OID] != 0 && !l.attachedOnTarget(is.Name))) {
			// Until the stream has passed, rows that it has yet to move out of a default partition would be in the way.
			next.OwedAttach, next.Changed = true, l.at
		}
		// A table that comes back has a new key, and may have lost the steps that it was waiting for.
		next.StepsOutdated = next.StepsOutdated || (l.withdrawn[is.OID] && l.AlterTarget)
		next.Awaited = l.awaited(is.OID)
		made[i] = &next
	}
	steps = slices.DeleteFunc(steps, func(step origin.Step) bool { return step.Attach })
	for i, step := range steps {
		switch {
		case l.indexedAtOnce(step):
			steps[i].Stage, steps[i].Table = origin.StageTables, 0
		case step.Table != 0 && l.newTables[step.Table] == nil:
			// An unlogged table has no copy for its indexes to follow.
			steps[i].Stage, steps[i].Table = origin.StageLinks, 0
		}
	}
	l.follower.updateView(func(v *view) { v.linksWait = true })
	if err := l.create(ctx, steps, made); err != nil {
		return err
	}
	return l.follower.publishing.Do(ctx, func() error { return l.register(ctx, made, len(steps) > 0) })
}

// register keeps the changes of new tables from the stream's present position. Their copy is taken
// later still, and after they were published, so nothing falls between.
func (l *look) register(ctx context.Context, made []*shape, addsSteps bool) error {
	published, err := readShapes(ctx, l.source, l.Definition.Publications, catalog.Filter{}, oidsOf(made), nil)
	if err != nil {
		return l.follower.retryIfChanged(ctx, l.version, err)
	}
	claims, err := l.Store.Claims(ctx, l.target)
	if err != nil {
		return err
	}
	var (
		objects []origin.Object
		saved   []*shape
	)
	for _, was := range made {
		now := published[was.key()]
		switch {
		case was.Kind == sequence:
			objects = append(objects, origin.Object{Kind: origin.Sequence, OID: was.OID, Name: was.Name})
		case l.newTables[was.OID] == nil:
		case now == nil || now.Membership == "":
			l.postpone(was, errOvertaken)
		default:
			l.Observer.Log.Info("replicating a new table", "table", was.Name)
			filled := was.Filled || l.hasFilledPartition(was.OID) || l.vacated[was.Name] || l.withdrawn[was.OID] || l.holdsCargo(was, claims)
			insertsOnly := l.newTables[was.OID].Keyless && l.takesKeyless()
			if insertsOnly {
				l.Observer.Log.Warn("table " + was.Name.String() + " has no replica identity, so only its inserts and truncates are streamed")
			}
			objects = append(objects, origin.Object{Kind: origin.Table, OID: was.OID, Name: was.Name, Reconcile: filled, InsertsOnly: insertsOnly})
			saved = append(saved, publishedAs(was, now))
			l.present[was.key()] = publishedAs(l.present[was.key()], now)
			l.noteSentThrough(was.OID)
		}
	}
	oids := origin.OIDs(objects)
	return l.registry.Edit(ctx, l.target, origin.Edit{
		Objects: oids, AddsSteps: addsSteps, Committed: func() { l.follower.showShapes(saved, nil) },
		Work: func(tx pgx.Tx) error {
			if err := l.Store.Objects().Register(ctx, tx, objects, l.registry.Position()); err != nil {
				return err
			}
			if err := l.Store.Objects().Occupy(ctx, tx, oids); err != nil {
				return err
			}
			return saveShapes(ctx, tx, l.Store, saved, nil)
		},
	})
}

// holdsCargo holds for a table that was unlogged when a cutover copied it, or left it as the old database's.
func (l *look) holdsCargo(was *shape, claims origin.Claims) bool {
	target := l.TargetTables[was.Name]
	return target != nil && l.stored[was.key()] != nil && (l.WayBack || slices.Contains(claims.Tables, target.OID))
}

// publishedAs returns a shape with the place in the publications that a later one has.
func publishedAs(earlier, later *shape) *shape {
	next := *earlier
	next.Membership, next.Filled, next.Columns = later.Membership, false, slices.Clone(earlier.Columns)
	for i, c := range next.Columns {
		now := later.column(c.Number)
		next.Columns[i].Sent = now != nil && now.Sent
	}
	return &next
}
