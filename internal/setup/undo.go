package setup

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/schema"
	"github.com/pgratchet/pgratchet/internal/schema/dump"
	"github.com/pgratchet/pgratchet/origin"
)

// undoOutdated drops the tables, sequences and types that set-up has created and the source has changed since.
// They are still empty, and the run adds them again as it does any new table. It reports whether it dropped any.
func (s *Setup) undoOutdated(ctx context.Context, source, target *pgx.Conn, sub *origin.Subscription) (bool, error) {
	if !s.CreateSchema {
		return false, nil
	}
	if s.reader != nil {
		changed, err := s.reader.Changed(ctx, source)
		if err != nil || !changed {
			return false, err
		}
	}
	made, err := s.Store.Ledger().All(ctx, target)
	if err != nil || !slices.ContainsFunc(made, dump.ShapesRows) {
		return false, err
	}
	planned, err := s.steps().Planned(ctx, target)
	if err != nil {
		return false, err
	}
	if s.reader == nil {
		tools, err := dump.FindTools(ctx, s.PGBin, pg.Major(source), pg.Major(target))
		if err != nil {
			return false, err
		}
		s.openReader(dump.Options{Tools: tools, NoOwner: sub.NoOwner, NoACL: sub.NoACL})
	}
	outdated, err := s.reader.Outdated(ctx, source, slices.Concat(made, planned))
	if err != nil {
		return false, err
	}
	dropped, err := s.undo(ctx, target, made, outdated)
	return len(dropped) > 0, err
}

// undoDropped is for after the baseline, when the run can follow every change, but would keep a dropped table.
// It returns the objects that are left.
func (s *Setup) undoDropped(ctx context.Context, source, target *pgx.Conn, objects []origin.Object) ([]origin.Object, error) {
	if !s.CreateSchema {
		return objects, nil
	}
	var oids []uint32
	for _, object := range objects {
		oids = append(oids, object.OID)
	}
	present, err := presentNames(ctx, source, oids)
	if err != nil || len(present) == len(oids) {
		return objects, err
	}
	made, err := s.Store.Ledger().All(ctx, target)
	if err != nil {
		return nil, err
	}
	gone := slices.DeleteFunc(oids, func(oid uint32) bool { return present[oid] != pg.Name{} })
	var outdated []schema.Key
	for _, record := range made {
		if dump.ShapesRows(record) && record.Catalog == schema.PGClass && slices.Contains(gone, record.SourceOID) {
			outdated = append(outdated, record.Key)
		}
	}
	dropped, err := s.undo(ctx, target, made, outdated)
	return slices.DeleteFunc(objects, func(object origin.Object) bool { return dropped[schema.Relation(object.OID)] }), err
}

// undo drops some of what set-up has made, with all that stands on it, and returns the source's addresses of what shaped rows.
// An object stays if it has rows, or if anything of the target's own stands on it.
func (s *Setup) undo(ctx context.Context, target *pgx.Conn, made []schema.Record, outdated []schema.Key) (map[schema.Address]bool, error) {
	if len(outdated) == 0 {
		return nil, nil
	}
	u := &undoing{Setup: s, target: target, made: made, doomed: map[*schema.Object]bool{}, dropped: map[schema.Address]bool{}}
	err := u.run(ctx, outdated)
	if _, refused := errors.AsType[*problem.Problem](err); (refused || problem.Code(err) != "") && !problem.Transient(err) {
		s.Observer.Log.Warn("the source has changed since it was dumped, and what was created for it stays as it is", "error", err)
		return u.dropped, nil
	}
	return u.dropped, err
}

// undoing is one call of undo.
type undoing struct {
	*Setup
	target  *pgx.Conn
	made    []schema.Record
	model   *schema.Model
	doomed  map[*schema.Object]bool
	dropped map[schema.Address]bool
	// drawing holds the defaults that draw on each of the target's sequences.
	drawing map[uint32][]*schema.Object
}

func (u *undoing) run(ctx context.Context, outdated []schema.Key) error {
	if err := u.readTarget(ctx); err != nil {
		return err
	}
	if err := u.findDrawing(ctx); err != nil {
		return err
	}
	ours := map[schema.Key]bool{}
	for _, record := range u.made {
		ours[record.Key] = true
	}
	for _, key := range outdated {
		o := u.model.Find(key)
		if o == nil || u.doomed[o] {
			continue
		}
		standing := map[*schema.Object]bool{}
		u.collect(o, standing)
		free, err := u.mayDrop(ctx, standing, ours)
		if err != nil {
			return err
		}
		if free {
			maps.Copy(u.doomed, standing)
		}
	}
	fit, err := dump.StepsThatFit(ctx, u.target)
	if err != nil {
		return err
	}
	doomed := slices.DeleteFunc(slices.Clone(u.model.Objects), func(o *schema.Object) bool { return !u.doomed[o] || !u.needsDrop(o) })
	slices.Reverse(doomed)
	for some := range slices.Chunk(doomed, fit) {
		if err := u.drop(ctx, some); err != nil {
			return err
		}
	}
	return nil
}

func (u *undoing) readTarget(ctx context.Context) error {
	tools, err := dump.FindTools(ctx, u.PGBin, pg.Major(u.target), pg.Major(u.target))
	if err != nil {
		return err
	}
	reader := dump.NewReader(u.Target, dump.Options{Tools: tools, NoOwner: true, NoACL: true})
	defer reader.Close()
	return pg.RetryYielded(ctx, func() error {
		read, err := reader.Read(ctx, u.target)
		if err == nil {
			u.model = schema.NewModel(read)
		}
		return err
	})
}

// findDrawing asks the catalog, since a dump gives a default that is printed within its table no needs of its own.
func (u *undoing) findDrawing(ctx context.Context) error {
	var (
		sequence uint32
		key      = schema.Key{Class: schema.KindTable, Facet: schema.KindDefault}
	)
	u.drawing = map[uint32][]*schema.Object{}
	rows, _ := u.target.Query(ctx, `SELECT d.refobjid, nspname, c.relname, attname FROM pg_catalog.pg_attrdef e
		JOIN pg_catalog.pg_depend d ON d.classid = e.tableoid AND d.objid = e.oid
		JOIN pg_catalog.pg_class s ON s.tableoid = d.refclassid AND s.oid = d.refobjid AND s.relkind = 'S'
		JOIN pg_catalog.pg_attribute ON attrelid = adrelid AND attnum = adnum
		JOIN pg_catalog.pg_class c ON c.oid = adrelid JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace`)
	_, err := pgx.ForEachRow(rows, []any{&sequence, &key.Schema, &key.Name, &key.Column}, func() error {
		if found := u.model.Find(key); found != nil {
			u.drawing[sequence] = append(u.drawing[sequence], found)
		}
		return nil
	})
	return err
}

// bindingKinds are the parts that cannot go without their whole going too.
var bindingKinds = []string{schema.KindColumn, schema.KindGenerated, schema.KindIdentity, schema.KindInherits, schema.KindTableAttach, schema.KindOwnedBy}

// collect adds an object and all that stands on it.
func (u *undoing) collect(o *schema.Object, found map[*schema.Object]bool) {
	if found[o] || u.doomed[o] {
		return
	}
	found[o] = true
	for _, dependent := range slices.Concat(u.model.Dependents(o), u.identityOf(o), u.drawingOn(o)) {
		u.collect(dependent, found)
	}
	if slices.Contains(bindingKinds, o.Kind) {
		u.collect(o.Top(), found)
	}
}

func (u *undoing) drawingOn(o *schema.Object) []*schema.Object {
	if o.Entry.Kind != schema.KindSequence {
		return nil
	}
	return u.drawing[o.Entry.Address.OID]
}

// identityOf returns what is made with an identity column's sequence.
func (u *undoing) identityOf(o *schema.Object) []*schema.Object {
	if o.Entry.Kind == schema.KindSequence && schema.IsIdentity(o.Entry) {
		return u.model.Of(o.Entry)
	}
	return nil
}

func (u *undoing) mayDrop(ctx context.Context, objects map[*schema.Object]bool, ours map[schema.Key]bool) (bool, error) {
	for o := range objects {
		// An inherited default, for one, is printed as if someone had made it.
		implied := o.Key.Facet != "" && ours[o.Key.Top()]
		if !ours[o.Key] && !implied {
			return false, nil
		}
		if o.Kind != schema.KindTable {
			continue
		}
		var holdsRows bool
		if err := u.target.QueryRow(ctx, "SELECT EXISTS (SELECT FROM "+o.Key.Holder().Quoted()+")").Scan(&holdsRows); err != nil || holdsRows {
			return false, err
		}
	}
	return true, nil
}

// needsDrop is false for what goes with its whole. A default or a check that has an entry of its own may close a loop, and goes first.
func (u *undoing) needsDrop(o *schema.Object) bool {
	if o.Whole == nil || !u.doomed[o.Top()] {
		return o.Key.Facet == "" || o.Whole == nil || !u.doomed[o.Whole]
	}
	return o.Entry != o.Top().Entry && slices.Contains([]string{schema.KindDefault, schema.KindCheck, schema.KindOwnedBy}, o.Kind)
}

// drop removes objects together with their records, steps and shapes.
func (u *undoing) drop(ctx context.Context, objects []*schema.Object) error {
	var (
		sql       string
		keys      = map[schema.Key]bool{}
		forgotten []schema.Key
		tables    []uint32
		shapes    []origin.Shape
		addresses []schema.Address
	)
	for _, o := range objects {
		sql += o.Drop + "\n"
		keys[o.Key] = true
	}
	for _, record := range u.made {
		if !keys[record.Key] && !keys[record.Key.Top()] {
			continue
		}
		forgotten = append(forgotten, record.Key)
		if dump.ShapesRows(record) {
			addresses = append(addresses, schema.Address{Class: record.Catalog, OID: record.SourceOID})
			shapes = append(shapes, origin.Shape{Kind: record.Key.Class, OID: record.SourceOID})
		}
		if dump.ShapesRows(record) && record.Catalog == schema.PGClass {
			tables = append(tables, record.SourceOID)
		}
	}
	err := pgx.BeginFunc(ctx, u.target, func(tx pgx.Tx) error {
		if err := pg.QuietScript(ctx, u.target, sql); err != nil {
			return err
		}
		if err := u.Store.Ledger().Save(ctx, tx, nil, forgotten); err != nil {
			return err
		}
		if err := u.steps().Forget(ctx, tx, tables); err != nil {
			return err
		}
		return u.Store.Shapes().Save(ctx, tx, nil, shapes)
	})
	if err != nil {
		return err
	}
	for _, address := range addresses {
		u.dropped[address] = true
	}
	maps.DeleteFunc(u.created, func(oid uint32, _ pg.Name) bool { return u.dropped[schema.Relation(oid)] })
	return nil
}
