package dump

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/jackc/pgerrcode"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
)

// entry is one item of a dump.
type entry struct {
	id          int
	class, oid  uint32
	kind, title string
	dependsOn   []int
	afterRows   bool
	sql         string
	piece       int
	tables      []uint32
}

// merged is the entries of one or more dumps, in the order to create them.
type merged struct {
	*graph
	entries   []*entry
	byID      map[int]*entry
	byAddress map[Address]*entry
}

// merge makes one schema of some dumps. It leaves out what has been dropped since, which pg_dump may have misprinted.
func merge(ctx context.Context, source pg.Querier, dumps [][]entry) (*merged, error) {
	s := &merged{byID: map[int]*entry{}, byAddress: map[Address]*entry{}}
	for piece, entries := range dumps {
		s.add(piece, entries)
	}
	var addresses []Address
	for _, e := range s.entries {
		if e.class != 0 {
			addresses = append(addresses, e.address())
		}
	}
	var err error
	if s.graph, err = readGraph(ctx, source, addresses); err != nil {
		return nil, err
	}
	// After the graph, so that whatever is kept is in it.
	dropped, err := droppedAmong(ctx, source, addresses)
	if problem.Code(err) == pgerrcode.InternalError {
		return nil, problem.Retry(pg.ErrSchemaChanged)
	}
	if err != nil {
		return nil, err
	}
	for _, e := range s.entries {
		s.link(e)
	}
	if len(dumps) > 1 {
		s.sort()
	}
	// A role can only be given a table in a schema where it may create one, so those grants go first.
	slices.SortStableFunc(s.entries, func(a, b *entry) int { return compareBools(b.ofSchema(), a.ofSchema()) })
	s.remove(func(e *entry) bool { return dropped[e.address()] })
	for _, e := range s.entries {
		tables := s.tablesOf(e)
		slices.Sort(tables)
		e.tables = slices.Compact(tables)
	}
	return s, nil
}

// add gives a dump's entries new ids, since each dump counts for itself.
func (s *merged) add(piece int, entries []entry) {
	ids := make(map[int]int, len(entries))
	for i, e := range entries {
		ids[e.id] = len(s.entries) + i + 1
	}
	for _, e := range entries {
		dependsOn := e.dependsOn
		e.id, e.piece, e.dependsOn = ids[e.id], piece, nil
		for _, id := range dependsOn {
			if ids[id] != 0 {
				e.dependsOn = append(e.dependsOn, ids[id])
			}
		}
		s.entries = append(s.entries, &e)
		s.byID[e.id] = &e
		if e.class != 0 && !s.has(e.address()) {
			s.byAddress[e.address()] = &e
		}
	}
}

func (s *merged) has(address Address) bool { return s.byAddress[address] != nil }

// needed returns the objects that an entry needs, each as the address of the entry that would make it.
func (s *merged) needed(e *entry) []Address {
	needs := s.needsWithParts(e.address(), s.has)
	if partition := s.attached(e); partition != nil {
		needs = append(needs, Relation(partition.ancestors[0]))
	}
	for i := range needs {
		needs[i] = s.outermost(needs[i], s.has)
	}
	return needs
}

// link adds an entry's dependencies on other dumps. Within a dump pg_dump knows better, since it has broken the cycles.
func (s *merged) link(e *entry) {
	for _, address := range s.needed(e) {
		other := s.byAddress[address]
		if other != nil && other.piece != e.piece && !slices.Contains(e.dependsOn, other.id) {
			e.dependsOn = append(e.dependsOn, other.id)
		}
	}
}

// attached returns the partition of a TABLE ATTACH or an INDEX ATTACH, which have no address, or else nil.
func (s *merged) attached(e *entry) (partition *relation) {
	if e.kind != "TABLE ATTACH" && e.kind != "INDEX ATTACH" {
		return nil
	}
	depth := 0
	for _, id := range e.dependsOn {
		r := s.relationAt(s.byID[id].address())
		if r != nil && len(r.ancestors) > depth {
			partition, depth = r, len(r.ancestors)
		}
	}
	return partition
}

// kindOrder is pg_dump's own order, where it matters and pg_depend does not say so. Other kinds are at zero.
var kindOrder = map[string]int{
	"EXTENSION": -5, "CONSTRAINT": -2, "INDEX": -2, "INDEX ATTACH": -1, "ACL": 1, "DEFAULT ACL": 2, "EVENT TRIGGER": 3,
}

// sort puts each entry after all that it depends on.
func (s *merged) sort() {
	slices.SortStableFunc(s.entries, func(a, b *entry) int {
		return cmp.Or(compareBools(a.afterRows, b.afterRows), cmp.Compare(kindOrder[a.kind], kindOrder[b.kind]))
	})
	var (
		sorted  []*entry
		visited = map[int]bool{}
		visit   func(*entry)
	)
	visit = func(e *entry) {
		if visited[e.id] {
			return
		}
		visited[e.id] = true
		for _, id := range e.dependsOn {
			visit(s.byID[id])
			// A view can rely on a primary key in another dump.
			e.afterRows = e.afterRows || (s.byID[id].afterRows && e.kind != "TABLE")
		}
		sorted = append(sorted, e)
	}
	for _, e := range s.entries {
		visit(e)
	}
	s.entries = sorted
}

// remove takes out some entries and all that depends on them. A table stays for as long as it exists itself.
func (s *merged) remove(unwanted func(*entry) bool) {
	removed := map[int]bool{}
	s.entries = slices.DeleteFunc(s.entries, func(e *entry) bool {
		orphaned := e.kind != "TABLE" && slices.ContainsFunc(e.dependsOn, func(id int) bool { return removed[id] })
		removed[e.id] = orphaned || unwanted(e)
		return removed[e.id]
	})
}

// tablesOf returns the tables that an entry's SQL names. Those of its dependencies must be known.
func (s *merged) tablesOf(e *entry) (tables []uint32) {
	if partition := s.attached(e); partition != nil {
		return []uint32{partition.oid, partition.ancestors[0]}
	}
	if e.class == 0 {
		for _, id := range e.dependsOn {
			other := s.byID[id]
			r := s.relationAt(other.address())
			switch {
			case r == nil:
				tables = append(tables, other.tables...)
			case r.isTable():
				tables = append(tables, r.oid)
			case e.kind == "SEQUENCE OWNED BY" && r.owner != 0:
				tables = append(tables, r.owner)
			}
		}
		return tables
	}
	r := s.relationAt(e.address())
	switch {
	case r == nil:
		return s.tablesAmong(s.needs[e.address()])
	case r.isSequence() && !r.identity:
		return nil
	}
	// A partition is created on its own, and attached by another entry.
	tables = s.tablesAmong(append(s.needsWithParts(e.address(), s.has), e.address()))
	return slices.DeleteFunc(tables, func(oid uint32) bool { return slices.Contains(r.ancestors, oid) })
}

func (e *entry) address() Address { return Address{Class: e.class, OID: e.oid} }

// name is the title without the kind.
func (e *entry) name() string { return e.title[len(e.kind)+1:] }

func (e *entry) ofSchema() bool {
	return e.kind == "SCHEMA" || strings.HasPrefix(e.title, "acl SCHEMA ")
}

// compareBools puts false first.
func compareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}
