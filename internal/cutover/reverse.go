package cutover

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/setup"
	"github.com/pgratchet/pgratchet/origin"
)

// prepareReverse sets up a subscription of the same name the other way, with no copy. It stays
// reserved until the cutover has finished and knows where its stream starts.
func (s *switchover) prepareReverse(ctx context.Context) error {
	if err := s.dropReverse(ctx); err != nil {
		return err
	}
	if left, err := s.leftOnSource(ctx); err != nil {
		return err
	} else if left {
		if err := s.Store.Delete(ctx, s.sourceConn); err != nil {
			return err
		}
	}
	return s.withReverse(ctx, func(back *setup.Setup, source, target *pgx.Conn) error {
		point, err := back.Run(ctx, source, target, nil)
		if point != nil {
			point.Close()
		}
		return err
	})
}

// checkReverse makes the checks of prepareReverse, and changes nothing.
func (s *switchover) checkReverse(ctx context.Context) error {
	if _, err := s.leftOnSource(ctx); err != nil {
		return err
	}
	return s.withReverse(ctx, func(back *setup.Setup, source, target *pgx.Conn) error {
		return back.RequirePossible(ctx, source, target)
	})
}

// leftOnSource reports whether the source has the remains of a subscription of this name, and refuses one that is in use.
func (s *switchover) leftOnSource(ctx context.Context) (bool, error) {
	existing, err := s.LoadIfAny(ctx, s.sourceConn)
	if existing != nil && existing.Phase != origin.PhaseCutOver && !existing.Reserved {
		err = problem.Blocked(&problem.Problem{Object: "the source", Cause: "is itself the target of a subscription named " + s.Name, Fix: "cut that one over, or drop it"})
	}
	return existing != nil, err
}

func (s *switchover) withReverse(ctx context.Context, work func(back *setup.Setup, source, target *pgx.Conn) error) error {
	if err := s.warnOfPublishedState(ctx); err != nil {
		return err
	}
	options, err := s.reverseOptions(ctx)
	if err != nil {
		return err
	}
	back, err := s.Reversed()
	if err != nil {
		return err
	}
	err = back.Connected(ctx, func(source, target *pgx.Conn) error {
		return work(&setup.Setup{Link: back, Options: options}, source, target)
	})
	if errors.Is(err, problem.ErrBlocked) {
		return fmt.Errorf("the way back cannot be prepared; below, \"the source\" is the new database and \"the target\" the old one:\n%w", err)
	}
	return err
}

// warnOfPublishedState names the source's publications that would take in the way back's own tables.
func (s *switchover) warnOfPublishedState(ctx context.Context) error {
	names, err := pg.Collect(ctx, s.sourceConn, pgx.RowTo[string], "SELECT quote_ident(pubname) FROM pg_publication WHERE puballtables")
	if len(names) > 0 {
		s.warn(&problem.Problem{
			Object: "the source's publication " + pg.Some(names), Cause: "is for all tables, so it will also send the state of the way back, in schema pgratchet",
			Fix: "have its consumers leave that schema out; a built-in subscription stops at a table that it lacks, so first publish its tables by name or by schema",
		})
	}
	return err
}

// reverseName names the slot and the publications of the way back. The two slots may be on one server.
func reverseName(subscription, forwardSlot string) string {
	const suffix, longest = "_back", 63
	name := subscription + suffix
	if over := len(catalog.InsertsPublication(name)) - longest; over > 0 {
		sum := fmt.Sprintf("_%08x", crc32.ChecksumIEEE([]byte(subscription)))
		name = subscription[:len(subscription)-over-len(sum)] + sum + suffix
	}
	if name == forwardSlot {
		return subscription
	}
	return name
}

func (s *switchover) reverseOptions(ctx context.Context) (setup.Options, error) {
	name := reverseName(s.Name, s.sub.Slot)
	options := setup.Options{
		Slot: name, Publication: name, Choice: origin.Choice{Include: s.sub.Include, ExcludeObjects: s.sub.ExcludeObjects},
		NoOwner: s.sub.NoOwner, NoACL: s.sub.NoACL, NoCopy: true, Reserved: true,
	}
	var err error
	if options.Roles, _, err = s.Store.MadeRoles(ctx, s.targetConn); err != nil {
		return options, err
	}
	replicated := map[pg.Name]bool{}
	for _, object := range s.objects {
		replicated[object.Name] = true
		if object.InsertsOnly {
			options.AllowKeyless = true
		}
	}
	for _, table := range s.inventory.Unlogged {
		replicated[table.Name] = true
	}
	// Whatever else the target has does not go back.
	tables, err := catalog.Tables(ctx, s.targetConn)
	if err != nil {
		return options, err
	}
	byOID := catalog.ByOID(tables)
	for _, table := range tables {
		throughRoot := slices.ContainsFunc(table.Ancestors, func(oid uint32) bool { return byOID[oid] != nil && replicated[byOID[oid].Name] })
		if !replicated[table.Name] && !throughRoot && !table.Partitioned {
			options.Exclude = append(options.Exclude, table.Name.Quoted())
		}
	}
	sequences, err := catalog.Sequences(ctx, s.targetConn)
	for _, sequence := range sequences {
		if !replicated[sequence.Name] {
			options.Exclude = append(options.Exclude, sequence.Name.Quoted())
		}
	}
	return options, err
}

// dropReverse removes a way back that was never released.
func (s *switchover) dropReverse(ctx context.Context) error {
	if !s.progress.Reverse {
		return nil
	}
	back, err := s.LoadIfAny(ctx, s.sourceConn)
	if err != nil || back == nil || !back.Reserved {
		return err
	}
	if err := setup.ReleaseSource(ctx, s.targetConn, back, s.Observer); err != nil {
		return err
	}
	return s.Store.Delete(ctx, s.sourceConn)
}
