package follow

import (
	"context"
	"errors"
	"slices"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/slot"
	"github.com/pgratchet/pgratchet/origin"
)

// survey is both databases and the stored state, as of one look.
type survey struct {
	*Follower
	sub     *origin.Subscription
	objects map[uint32]*origin.Object
	*catalog.Inventory
	targetEnums map[pg.Name]*shape

	stored, present shapes
	// The source had the present shapes from before at to after it.
	at          pg.LSN
	fingerprint string

	// newTables and newSequences are selected, and not yet replicated. refused cannot be.
	newTables    []*catalog.SentTable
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
		if s.at, err = slot.SendQuietMarker(ctx, f.source); err != nil {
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
	objects, err := s.Store.Objects().All(ctx, s.target)
	if err != nil {
		return err
	}
	s.objects = make(map[uint32]*origin.Object, len(objects))
	for i := range objects {
		s.objects[objects[i].OID] = &objects[i]
	}
	if s.stored, err = loadShapes(ctx, s.target, s.Store); err != nil {
		return err
	}
	if s.Inventory, err = catalog.TakeInventory(ctx, s.source, s.target, InventoryRequest(s.sub)); err != nil {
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
func InventoryRequest(sub *origin.Subscription) catalog.InventoryRequest {
	request := catalog.InventoryRequest{Include: sub.Include, Exclude: sub.Exclude, CreateSchema: true}
	if !sub.OwnsPublications {
		request.Publication = sub.Publications[0]
	}
	return request
}
