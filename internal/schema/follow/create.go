package follow

import (
	"context"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/schema/dump"
	"github.com/pgratchet/pgratchet/origin"
)

// unseen returns the tables and sequences that are to be followed and are not yet.
func (s *survey) unseen() []*shape {
	return slices.DeleteFunc(s.present.sorted(""), func(is *shape) bool {
		if is.Kind == enum {
			return true
		}
		return s.stored[is.key()] != nil && !s.isNewTable(is.OID)
	})
}

// lacking returns those of the shapes that the target must be given. A parent that only the
// source has, or an unlogged table, is not asked of a user who keeps the schema.
func (s *survey) lacking(unseen []*shape) (wanted []dump.Address) {
	for _, is := range unseen {
		replicated := is.Kind == sequence || s.isNewTable(is.OID)
		if !s.onTarget(is.Kind, is.Name) && (s.AlterTarget || replicated) {
			wanted = append(wanted, dump.Relation(is.OID))
		}
	}
	return wanted
}

// lackingTypes returns the types of new and changed columns that the target does not know.
func (s *survey) lackingTypes(ctx context.Context) (wanted []dump.Address, err error) {
	var oids []uint32
	for _, was := range s.stored.sorted(table) {
		if is := s.present[was.key()]; is != nil && !was.Dropped {
			for _, now := range is.Columns {
				if old := was.column(now.Number); old == nil || old.TypeOID != now.TypeOID {
					oids = append(oids, now.TypeOID)
				}
			}
		}
	}
	if len(oids) == 0 || !s.AlterTarget {
		return nil, nil
	}
	type sourceType struct {
		Name       string
		Class, OID uint32
	}
	// An array comes with its element, and an extension's type with its extension.
	types, err := pg.Collect(ctx, s.source, pgx.RowToStructByPos[sourceType], `SELECT format_type(t.oid, NULL),
			coalesce(d.refclassid, t.tableoid), coalesce(d.refobjid, t.oid)
		FROM pg_type t LEFT JOIN pg_depend d ON d.classid = t.tableoid AND d.objid = t.oid AND d.deptype = 'e'
		WHERE t.oid >= 16384 AND (t.typarray = ANY ($1) OR (t.oid = ANY ($1) AND t.typarray <> 0))`, oids)
	for _, found := range types {
		var known bool
		if err := s.target.QueryRow(ctx, "SELECT to_regtype($1) IS NOT NULL", found.Name).Scan(&known); err != nil {
			return nil, err
		}
		if !known {
			wanted = append(wanted, dump.Address{Class: found.Class, OID: found.OID})
		}
	}
	return wanted, err
}

// planCreation returns the steps that create the wanted objects, with all that they need.
func (s *survey) planCreation(ctx context.Context, wanted []dump.Address) ([]origin.Step, error) {
	steps, err := s.planLimited(ctx, wanted)
	partitions := map[string]*shape{}
	for _, is := range s.present {
		if is.Bound != "" {
			partitions["table attach "+is.Name.Schema+"."+is.Name.Name] = is
		}
	}
	for i, step := range steps {
		if partition := partitions[step.Title]; partition != nil {
			steps[i].SQL = s.beforeAttach(partition) + step.SQL
		}
		// An unlogged table has no copy for its indexes to follow.
		if step.Table != 0 && !s.isNewTable(step.Table) {
			steps[i].Stage, steps[i].Table = origin.StageLinks, 0
		}
	}
	return steps, err
}

func (s *survey) planLimited(ctx context.Context, wanted []dump.Address) ([]origin.Step, error) {
	if len(wanted) == 0 {
		return nil, nil
	}
	tools, err := dump.FindTools(ctx, s.PGBin, pg.Major(s.source), pg.Major(s.target))
	if err != nil {
		return nil, err
	}
	replicated := map[uint32]uint32{}
	for oid, found := range s.SourceTables {
		for _, head := range append([]uint32{oid}, found.Ancestors...) {
			if s.objects[head] != nil || s.isNewTable(head) {
				replicated[oid] = head
			}
		}
	}
	return dump.PlanAdditions(ctx, s.Source, s.source, dump.Options{Tools: tools, NoOwner: s.sub.NoOwner, NoACL: s.sub.NoACL}, dump.Additions{
		Wanted: wanted, Replicated: replicated,
		OnTarget: func(name pg.Name) bool { return s.TargetTables[name] != nil || s.TargetSequences[name] != nil },
		Selected: func(oid uint32) bool { return slices.Contains(s.Unlogged, s.SourceTables[oid]) },
	})
}

// create stores steps and runs those that come before any row.
func (s *survey) create(ctx context.Context, tx pgx.Tx, steps []origin.Step) error {
	stored := s.steps()
	if err := origin.LockSchema(ctx, tx); err != nil {
		return err
	}
	if err := stored.Save(ctx, tx, steps); err != nil {
		return err
	}
	first, err := stored.Pending(ctx, tx, 0, origin.StageTables)
	if err != nil {
		return err
	}
	return stored.Run(ctx, tx, first)
}

// adopt creates, publishes and registers what is new. From the stream's present position its changes
// are kept, and its copy is taken later still, so nothing falls between.
func (s *survey) adopt(ctx context.Context, unseen []*shape) error {
	steps, err := s.planCreation(ctx, s.lacking(unseen))
	if err != nil {
		return err
	}
	var (
		objects     []origin.Object
		unpublished []*catalog.Table
		oids        []uint32
	)
	for _, found := range s.newTables {
		objects = append(objects, origin.Object{Kind: origin.Table, OID: found.OID, Name: found.Name, Reconcile: s.vacated[found.Name]})
		if s.present.relation(found.OID).Membership == "" {
			unpublished = append(unpublished, found.Table)
		}
		s.Observer.Log.Info("replicating a new table", "table", found.Name)
	}
	for _, found := range s.newSequences {
		objects = append(objects, origin.Object{Kind: origin.Sequence, OID: found.OID, Name: found.Name})
	}
	if err := s.publish(ctx, unpublished); err != nil {
		return err
	}
	for _, is := range unseen {
		oids = append(oids, is.OID)
	}
	published, err := readShapes(ctx, s.source, s.sub.Publications, oids, nil)
	if err != nil {
		return err
	}
	for _, is := range unseen {
		if now := published[is.key()]; now != nil {
			is.Membership = now.Membership
			for i := range is.Columns {
				is.Columns[i].Sent = now.column(is.Columns[i].Number) != nil && now.column(is.Columns[i].Number).Sent
			}
		}
	}
	return pgx.BeginFunc(ctx, s.target, func(tx pgx.Tx) error {
		if err := s.create(ctx, tx, steps); err != nil {
			return err
		}
		if err := s.Store.Objects().Register(ctx, tx, objects, s.sub.Position); err != nil {
			return err
		}
		if err := s.Store.Transition(ctx, tx, origin.SyncBegan); err != nil {
			return err
		}
		return saveShapes(ctx, tx, s.Store, unseen, nil)
	})
}

func (s *survey) createTypes(ctx context.Context, types []dump.Address) error {
	steps, err := s.planCreation(ctx, types)
	if err != nil {
		return err
	}
	if err := pgx.BeginFunc(ctx, s.target, func(tx pgx.Tx) error { return s.create(ctx, tx, steps) }); err != nil {
		return err
	}
	if left, err := s.lackingTypes(ctx); err != nil || len(left) == 0 {
		return err
	}
	return &problem.Problem{Object: "the type of a new column", Cause: "could not be created on the target", Fix: "create it there, and run again"}
}

// creationSQL is what a user who keeps the schema is asked to run for new relations.
func (s *survey) creationSQL(ctx context.Context, unseen []*shape, wanted []dump.Address) []string {
	if s.askedFor.fingerprint == s.fingerprint {
		return s.askedFor.sql
	}
	steps, err := s.planCreation(ctx, wanted)
	var sql []string
	for _, step := range steps {
		if !step.Prerequisite {
			sql = append(sql, step.SQL)
		}
	}
	if err != nil {
		for _, is := range unseen {
			sql = append(sql, "-- create "+strings.ToLower(string(is.Kind))+" "+strings.ReplaceAll(is.Name.String(), "\n", " ")+" as it is on the source")
		}
	}
	s.askedFor.fingerprint, s.askedFor.sql = s.fingerprint, sql
	return sql
}
