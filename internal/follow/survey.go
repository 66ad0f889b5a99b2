package follow

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/inventory"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/stream"
	"github.com/pgratchet/pgratchet/origin"
)

// survey is both databases and the stored state, as of one look.
type survey struct {
	*Follower
	sub     *origin.Subscription
	objects map[uint32]*origin.Object
	*inventory.Inventory
	targetEnums map[pg.Name]*shape

	stored, present shapes
	// The source had the present shapes from before at to after it.
	at          pg.LSN
	fingerprint string

	// newTables and newSequences are selected, and not yet replicated. refused cannot be.
	newTables    []*inventory.Table
	newSequences []*catalog.Sequence
	refused      []*problem.Problem
}

// look reads until the source's schema has held still from before the read to after a marker.
// Every transaction before that marker then has its DDL in the survey, and no later one does.
func (f *Follower) look(ctx context.Context) (*survey, error) {
	before, err := fingerprint(ctx, f.source)
	for attempt := 0; err == nil; attempt++ {
		s := &survey{Follower: f}
		readErr := s.read(ctx)
		if problem.Transient(readErr) {
			return nil, readErr
		}
		if s.at, err = stream.MarkQuietly(ctx, f.source); err != nil {
			break
		}
		if s.fingerprint, err = fingerprint(ctx, f.source); s.fingerprint == before {
			return s, readErr
		}
		if before = s.fingerprint; attempt == restlessLooks {
			return nil, problem.Retry(errRestless)
		}
	}
	return nil, err
}

const restlessLooks = 50

var errRestless = errors.New("the source's schema is changing too fast to be read")

func (s *survey) read(ctx context.Context) (err error) {
	if s.sub, err = s.Store.Load(ctx, s.target); err != nil {
		return err
	}
	objects, err := s.Store.Objects(ctx, s.target)
	if err != nil {
		return err
	}
	s.objects = make(map[uint32]*origin.Object, len(objects))
	for i := range objects {
		s.objects[objects[i].OID] = &objects[i]
	}
	if s.stored, err = loadShapes(ctx, s.target, s.Store.Name); err != nil {
		return err
	}
	if s.Inventory, err = inventory.Take(ctx, s.source, s.target, InventoryRequest(s.sub)); err != nil {
		return err
	}
	enums, err := collectShapes(ctx, s.target, enumsSQL)
	if err != nil {
		return err
	}
	s.targetEnums = map[pg.Name]*shape{}
	for _, found := range enums {
		s.targetEnums[found.Name] = found
	}
	s.findNew()
	var tables []uint32
	for _, known := range s.stored.sorted(table) {
		tables = append(tables, known.OID)
	}
	for _, found := range s.newTables {
		tables = append(tables, found.OID)
	}
	for _, found := range s.Unlogged {
		tables = append(tables, found.OID)
	}
	sequences := slices.DeleteFunc(slices.Clone(s.SourceSequences), func(q *catalog.Sequence) bool { return s.objects[q.OID] == nil })
	s.present, err = readShapes(ctx, s.source, s.sub.Publications, tables, append(sequences, s.newSequences...))
	return err
}

// InventoryRequest asks for what a subscription that exists would select now.
func InventoryRequest(sub *origin.Subscription) inventory.Request {
	request := inventory.Request{Include: sub.Include, Exclude: sub.Exclude, CreateSchema: true}
	if !sub.OwnsPublications {
		request.Publication = sub.Publications[0]
	}
	return request
}

func (s *survey) findNew() {
	refusedTables := map[uint32]bool{}
	for _, found := range s.Tables {
		if s.objects[found.OID] != nil || slices.ContainsFunc(found.Ancestors, func(oid uint32) bool { return s.objects[oid] != nil }) {
			continue
		}
		if refusal := s.refusal(found); refusal != nil {
			s.refused, refusedTables[found.OID] = append(s.refused, refusal), true
		} else {
			s.newTables = append(s.newTables, found)
		}
	}
	for _, found := range s.Sequences {
		untied := len(found.Tables) == 0
		switch {
		case s.objects[found.OID] != nil:
		case !untied && !slices.ContainsFunc(found.Tables, func(oid uint32) bool { return !refusedTables[oid] }):
		case untied && !s.sub.OwnsPublications && !s.AlterTarget && s.TargetSequences[found.Name] == nil:
			// With the user's publication and the user's schema, the target decides, as at set-up.
		case !found.Readable:
			s.refused = append(s.refused, &problem.Problem{
				Object: "new sequence " + found.Name.String(), Cause: "is not replicated: it cannot be read on the source", Fix: "grant the source's role SELECT on it",
			})
		default:
			s.newSequences = append(s.newSequences, found)
		}
	}
}

// refusal says why a new table cannot be replicated. That holds up a cutover, never the application.
func (s *survey) refusal(found *inventory.Table) *problem.Problem {
	var cause, fix string
	switch {
	case found.Keyless && s.sub.OwnsPublications:
		cause = "it has no replica identity, so publishing it would make UPDATE and DELETE fail"
		fix = fmt.Sprintf("add a primary key, or on the source: ALTER TABLE %s REPLICA IDENTITY FULL;", found.Name.Quoted())
	case !found.Owned && s.sub.OwnsPublications:
		cause, fix = "the source's role does not own it, and so cannot publish it", "on the source, grant that role membership of "+pg.Ident(found.Owner)
	case !found.Readable || found.HidesRows:
		cause, fix = "the source's role cannot read all its rows", "grant that role SELECT on it and, for row-level security, BYPASSRLS"
	default:
		return nil
	}
	return &problem.Problem{Object: "new table " + found.Name.String(), Cause: "is not replicated: " + cause, Fix: fix}
}

// tampering says how someone has changed the publications, or "".
func (s *survey) tampering() string {
	for _, was := range s.stored.sorted(table) {
		is := s.present[was.key()]
		// A partition can enter or leave the user's publication by way of its parent.
		if s.objects[was.OID] == nil || was.Dropped || is == nil || is.Membership == was.Membership || !slices.Equal(is.Parents, was.Parents) {
			continue
		}
		what := "was altered"
		if is.Membership == "" {
			what = "was dropped, or lost a table"
		}
		return fmt.Sprintf("publication %s %s, so changes to %s may have gone unsent since %s or later",
			pg.Display(s.sub.Publications[0]), what, was.Name, s.sub.Schema)
	}
	return ""
}

// Baseline stores the shapes that a subscription starts from: those of its tables, sequences and the enums.
func Baseline(ctx context.Context, source, target *pgx.Conn, store origin.Store, publications []string, inv *inventory.Inventory) error {
	var tables []uint32
	for _, found := range inv.Tables {
		tables = append(tables, found.OID)
	}
	for _, found := range inv.Unlogged {
		tables = append(tables, found.OID)
	}
	present, err := readShapes(ctx, source, publications, tables, inv.Sequences)
	if err != nil {
		return err
	}
	return pgx.BeginFunc(ctx, target, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, "DELETE FROM pgratchet.shape WHERE subscription = $1", store.Name); err != nil {
			return err
		}
		return saveShapes(ctx, tx, store.Name, present.sorted(""), nil)
	})
}
