package follow

import (
	"context"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/origin"
)

// survey is part of both databases and of the stored state: the objects that may need work, and their kin.
// The source's side is read once, and the rest again after each piece of work.
type survey struct {
	Config
	source, target *pgx.Conn

	// scope holds the relations in the survey, and enums says that it has every enum too.
	scope  map[uint32]bool
	enums  bool
	filter catalog.Filter
	*catalog.Inventory
	present shapes
	// schemas names the source's, by OID.
	schemas map[uint32]string
	// at is a source position past every change that present shows.
	at pg.LSN
	// restless holds the tables whose columns changed again before at.
	restless map[uint32]bool

	// allStored are all the stored shapes, and stored those in scope.
	allStored, stored shapes
	objects           map[uint32]*origin.Object
	vacated           map[pg.Name]bool
	withdrawn         map[uint32]bool
	targetEnums       map[pg.Name]*shape
	// tiedOnTarget maps a target table to the replicated sequences that it owns or draws on there.
	tiedOnTarget map[uint32][]*shape
	// oneByOne gives each family an edit of its own, to find the one that the target refuses.
	oneByOne bool
	// setbacks is the follower's, for a survey that leads to work.
	setbacks map[key]int
	// position is apply's.
	position pg.LSN

	// newTables and newSequences are selected, and not yet replicated. refused cannot be.
	newTables    map[uint32]*catalog.SentTable
	newSequences []*catalog.Sequence
	refused      map[uint32]*problem.Problem
	// occupied holds the new tables whose names the target has given to tables with rows of its own.
	occupied map[uint32]bool
	// objections say why tables cannot be filtered.
	objections map[uint32]catalog.Objection
	// throughRoot holds the partitions that are published through an ancestor. rootOf maps those that the target is to have to it.
	throughRoot map[uint32]bool
	rootOf      map[uint32]uint32
	// askedFor holds the roots whose partitions a user who keeps the schema has to create.
	askedFor map[uint32]bool
}

// newSurvey reads some relations and, if asked, the enums. The source's connection should be under one snapshot.
func newSurvey(ctx context.Context, config Config, source, target *pgx.Conn, stored shapes, oids []uint32, enums bool) (*survey, error) {
	s := &survey{Config: config, source: source, target: target, scope: map[uint32]bool{}, enums: enums, filter: stored.filter(config.Definition.Choice)}
	for _, oid := range oids {
		for _, kin := range stored.lineage(oid) {
			s.scope[kin] = true
		}
	}
	request := InventoryRequest(config.Definition)
	request.Within = slices.AppendSeq([]uint32{}, maps.Keys(s.scope))
	request.ByPartition, request.Filter = stored.byPartition(), s.filter
	var err error
	if s.Inventory, err = catalog.TakeInventory(ctx, source, target, request); err != nil {
		return nil, err
	}
	for oid := range s.SourceTables {
		s.scope[oid] = true
	}
	for _, found := range s.SourceSequences {
		s.scope[found.OID] = true
	}
	if err := s.readState(ctx, stored); err != nil {
		return nil, err
	}
	if err := s.findObjections(ctx); err != nil {
		return nil, err
	}
	if err := s.findOccupied(ctx); err != nil {
		return nil, err
	}
	s.findThroughRoot()
	if err := s.readPresent(ctx); err != nil {
		return nil, err
	}
	s.selectStored()
	return s, s.readTarget(ctx)
}

// refresh reads again all but the source's side.
func (s *survey) refresh(ctx context.Context, stored shapes) error {
	if err := s.readState(ctx, stored); err != nil {
		return err
	}
	return s.readTarget(ctx)
}

func (s *survey) readState(ctx context.Context, stored shapes) error {
	objects, err := s.Store.Objects().Some(ctx, s.target, slices.Collect(maps.Keys(s.scope)))
	if err != nil {
		return err
	}
	s.objects = make(map[uint32]*origin.Object, len(objects))
	for i := range objects {
		s.objects[objects[i].OID] = &objects[i]
	}
	vacated, err := s.Store.Objects().Vacated(ctx, s.target)
	if err != nil {
		return err
	}
	withdrawn, err := s.Store.Objects().Withdrawn(ctx, s.target)
	s.allStored, s.vacated, s.withdrawn = stored, setOf(vacated), setOf(withdrawn)
	s.selectStored()
	s.findNew()
	return err
}

func (s *survey) selectStored() {
	s.stored = shapes{}
	for at, was := range s.allStored {
		if (at.isType && s.enums) || (!at.isType && s.scope[at.oid]) {
			s.stored[at] = was
		}
	}
}

func (s *survey) readPresent(ctx context.Context) (err error) {
	tables := slices.AppendSeq(oidsOf(s.stored.sorted(table)), maps.Keys(s.newTables))
	tables = slices.AppendSeq(tables, maps.Keys(s.throughRoot))
	for _, found := range s.Unlogged {
		tables = append(tables, found.OID)
	}
	for _, found := range s.Partitioned {
		// pg_dump cannot lock one that the role may not read.
		if found.Readable {
			tables = append(tables, found.OID)
		}
	}
	sequences := slices.DeleteFunc(slices.Clone(s.SourceSequences), func(q *catalog.Sequence) bool { return s.objects[q.OID] == nil && s.stored.relation(q.OID) == nil })
	s.present, err = readShapes(ctx, s.source, s.Definition.Publications, s.filter, tables, append(sequences, s.newSequences...))
	if err != nil {
		return err
	}
	for at := range s.present {
		s.scope[at.oid] = true
	}
	if s.enums {
		enums, err := collectShapes(ctx, s.source, enumsSQL)
		if err != nil {
			return err
		}
		maps.Copy(s.present, enums)
	}
	s.schemas, err = noteNamespaces(ctx, s.source, s.present)
	return err
}

// readTarget reads what the target has under any name that the survey knows.
func (s *survey) readTarget(ctx context.Context) error {
	names := map[kind][]pg.Name{}
	for _, known := range slices.Concat(s.stored.sorted(""), s.present.sorted("")) {
		names[known.Kind] = append(names[known.Kind], known.Name)
	}
	for _, found := range s.SourceSequences {
		names[sequence] = append(names[sequence], found.Name)
	}
	tables, err := catalog.TablesNamed(ctx, s.target, names[table])
	if err != nil {
		return err
	}
	var parents []uint32
	for _, found := range tables {
		parents = append(parents, found.Ancestors...)
	}
	if len(parents) > 0 {
		above, err := catalog.TablesWithOIDs(ctx, s.target, parents)
		if err != nil {
			return err
		}
		tables = append(tables, above...)
	}
	if err := s.readTies(ctx, tables); err != nil {
		return err
	}
	sequences, err := catalog.SequencesNamed(ctx, s.target, names[sequence])
	s.TargetTables, s.TargetSequences, s.targetEnums = catalog.ByName(tables), catalog.SequencesByName(sequences), map[pg.Name]*shape{}
	if err != nil {
		return err
	}
	if err := s.findMirrored(ctx); err != nil || !s.enums {
		return err
	}
	enums, err := collectShapes(ctx, s.target, enumsSQL)
	for _, found := range enums {
		s.targetEnums[found.Name] = found
	}
	return err
}

func (s *survey) readTies(ctx context.Context, tables []*catalog.Table) error {
	tied, err := catalog.SequencesOf(ctx, s.target, slices.Collect(maps.Keys(catalog.ByOID(tables))))
	byName := catalog.SequencesByName(tied)
	s.tiedOnTarget = map[uint32][]*shape{}
	for _, was := range s.allStored {
		if found := byName[was.Name]; found != nil && was.Kind == sequence {
			for _, oid := range found.Tables {
				s.tiedOnTarget[oid] = append(s.tiedOnTarget[oid], was)
			}
		}
	}
	return err
}

// InventoryRequest asks for what a subscription that exists would select now.
func InventoryRequest(definition origin.Definition) catalog.InventoryRequest {
	request := catalog.InventoryRequest{Include: definition.Include, Exclude: definition.Exclude, Filter: definition.Filter(), CreateSchema: true}
	if !definition.OwnsPublications {
		request.Publication = definition.Publications[0]
	}
	return request
}

func setOf[T comparable](items []T) map[T]bool {
	set := make(map[T]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}

// underSnapshot runs reads in one transaction, so that they agree with each other however the schema changes.
func underSnapshot(ctx context.Context, source *pgx.Conn, read func() error) error {
	options := pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}
	return pgx.BeginTxFunc(ctx, source, options, func(pgx.Tx) error { return read() })
}
