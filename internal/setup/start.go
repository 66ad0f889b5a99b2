package setup

import (
	"cmp"
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/slot"
	"github.com/pgratchet/pgratchet/origin"
)

func (s *Setup) objectsOf(checked *Findings) []origin.Object {
	var objects []origin.Object
	for _, table := range checked.Inventory.Tables {
		object := origin.Object{
			Kind: origin.Table, OID: table.OID, Name: table.Name, Bytes: table.Bytes,
			InsertsOnly: table.Keyless && checked.OwnsPublication, Reconcile: s.Reconcile,
		}
		if s.NoCopy {
			object.State = origin.Indexing
		}
		objects = append(objects, object)
	}
	for _, sequence := range checked.Inventory.Sequences {
		objects = append(objects, origin.Object{Kind: origin.Sequence, OID: sequence.OID, Name: sequence.Name})
	}
	return objects
}

// start finds where the stream begins, and registers every object there.
// It returns the snapshot of that very position, if there is one.
func (s *Setup) start(ctx context.Context, source, target *pgx.Conn, sub *origin.Subscription, objects []origin.Object) (*slot.CopyPoint, error) {
	history, err := slot.ReadHistory(ctx, s.Source)
	if err != nil {
		return nil, err
	}
	var (
		point    *slot.CopyPoint
		position pg.LSN
	)
	if sub.OwnsSlot {
		point, err = s.CreateSlot(ctx, source, sub.Slot)
	} else {
		point, position, err = s.startOfHandedSlot(ctx, source, sub)
	}
	if err != nil {
		return nil, err
	}
	if point != nil {
		position = point.LSN
	}
	// Waiting for a slot can take long.
	if objects, err = s.undoDropped(ctx, source, target, objects); err != nil {
		return point, err
	}
	err = pgx.BeginFunc(ctx, target, func(tx pgx.Tx) error {
		if err := s.Store.Objects().Register(ctx, tx, objects, position); err != nil {
			return err
		}
		if err := s.Store.Position().Start(ctx, tx, position, history.Timeline); err != nil {
			return err
		}
		return s.Store.Transition(ctx, tx, origin.StreamStarted)
	})
	return point, err
}

// startOfHandedSlot starts where the slot stands only if the target's rows are as of there.
// Otherwise it starts at the present, and the source passes over the slot's backlog.
func (s *Setup) startOfHandedSlot(ctx context.Context, source *pgx.Conn, sub *origin.Subscription) (*slot.CopyPoint, pg.LSN, error) {
	handed, err := slot.Inspect(ctx, source, sub.Slot)
	if err != nil {
		return nil, 0, err
	}
	if handed == nil {
		return nil, 0, &problem.Problem{Object: "slot " + sub.Slot, Cause: "was dropped during set-up", Fix: "create it again, or run `pgratchet drop`"}
	}
	if s.NoCopy {
		return nil, cmp.Or(s.StartLSN, handed.Confirmed), nil
	}
	if s.Snapshot != "" {
		if point, err := s.adoptSnapshot(ctx, sub, handed.Confirmed); point != nil || err != nil {
			return point, 0, err
		}
	}
	if standby, err := slot.InRecovery(ctx, source); err != nil {
		return nil, 0, err
	} else if standby {
		point, err := slot.TakeCopyPoint(ctx, s.Source, s.Observer)
		return point, 0, err
	}
	// A transaction that began before the publication could not be decoded.
	if err := slot.WaitOut(ctx, source, s.Observer); err != nil {
		return nil, 0, err
	}
	position, err := slot.SendMarker(ctx, source)
	return nil, position, err
}

// adoptSnapshot returns nil if the snapshot is older than the publication, so that the stream from there cannot be read.
func (s *Setup) adoptSnapshot(ctx context.Context, sub *origin.Subscription, position pg.LSN) (*slot.CopyPoint, error) {
	holder, err := s.Source.Connect(ctx)
	if err != nil {
		return nil, err
	}
	published := false
	point, err := slot.Adopt(ctx, holder, s.Snapshot, position)
	if err == nil {
		published, err = catalog.PublicationExists(ctx, holder, sub.Publications[0])
	}
	if published {
		return point, nil
	}
	pg.Close(holder)
	if code := problem.Code(err); code != "" {
		return nil, &problem.Problem{
			Object: "snapshot " + pg.Literal(s.Snapshot), Cause: "cannot be used on the source (SQLSTATE " + code + ")",
			Fix: "it lasts only while the connection that created the slot is open and idle; leave --snapshot out, and pgratchet takes one itself",
		}
	}
	if err == nil {
		s.Observer.Log.Warn("the snapshot is older than the publication, so a new one is taken", "snapshot", s.Snapshot)
	}
	return nil, err
}
