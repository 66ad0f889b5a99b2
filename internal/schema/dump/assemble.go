package dump

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/schema"
)

// assembly is the entries of all units, linked to each other, in the order to create them.
type assembly struct {
	*survey
	noOwner   bool
	entries   []*schema.Entry
	byAddress map[Address]*schema.Entry
	// shells holds the statements that name a type ahead of its functions.
	shells map[pg.Name]*schema.Entry
	// attachments holds the entry that attaches a partition's index, by the entry that makes the index.
	attachments map[*schema.Entry]*schema.Entry
}

// assemble makes new entries of the items, so that those of an earlier result stay as they are.
func (r *Reader) assemble() *assembly {
	a := &assembly{
		survey: r.survey, noOwner: r.options.NoOwner,
		byAddress: map[Address]*schema.Entry{}, shells: map[pg.Name]*schema.Entry{}, attachments: map[*schema.Entry]*schema.Entry{},
	}
	var items []*item
	entryOf := map[*item]*schema.Entry{}
	for _, unit := range slices.Sorted(maps.Keys(r.items)) {
		for _, it := range r.items[unit] {
			// pg_dump misprints what is dropped under it. Only a plan and the non-relations keep such a dump.
			dropped := !a.exists(it.Address) && (r.forPlan || unit == nonRelations)
			orphaned := it.Address.Class == 0 && len(it.dependsOn) > 0 && entryOf[it.dependsOn[0]] == nil
			// The parent of a partition whose concurrent detach has begun no longer shows its rows.
			detached := isAttachment(it.Kind) && a.relations[unit] != nil && a.relations[unit].detaching
			if !dropped && !orphaned && !detached {
				items, entryOf[it] = append(items, it), a.add(it)
			}
		}
	}
	for _, it := range items {
		a.link(it, entryOf)
	}
	for _, e := range a.entries {
		a.linkToAttachments(e)
	}
	a.sort()
	return a
}

func (a *assembly) add(it *item) *schema.Entry {
	e := it.Entry
	switch e.Kind {
	case "EXTENSION":
		found := a.extensions[e.Address.OID]
		e.Version, e.DefaultVersion, e.Members = found.Version, found.DefaultVersion, a.members[e.Address.OID]
		if !a.noOwner {
			e.Owner = found.Owner
		}
	case "ACL":
		a.signatures.dropArgumentNames(&e)
	case "MATERIALIZED VIEW":
		e.Populated = a.relations[it.unit].populated
	}
	switch {
	case e.Kind == "SHELL TYPE":
		a.shells[nameOf(&e)] = &e
	case e.Address.Class != 0 && !a.has(e.Address):
		a.byAddress[e.Address] = &e
	}
	a.entries = append(a.entries, &e)
	return &e
}

func (a *assembly) has(address Address) bool { return a.byAddress[address] != nil }

// needed returns the objects that an object's statement needs, each as the address of the entry that would make it.
func (a *assembly) needed(address Address) []Address {
	needs := a.needsWithParts(address, a.has)
	for i := range needs {
		needs[i] = a.outermost(needs[i], a.has)
	}
	slices.SortFunc(needs, func(x, y Address) int { return cmp.Or(cmp.Compare(x.Class, y.Class), cmp.Compare(x.OID, y.OID)) })
	return slices.Compact(needs)
}

func addNeed(e, needed *schema.Entry) {
	if needed != nil && needed != e && !slices.Contains(e.Needs, needed) {
		e.Needs = append(e.Needs, needed)
	}
}

// link sets an entry's Needs and Relation.
func (a *assembly) link(it *item, entryOf map[*item]*schema.Entry) {
	e := entryOf[it]
	if a.byAddress[e.Address] == e {
		a.linkByGraph(e)
	} else {
		for _, other := range it.dependsOn {
			addNeed(e, entryOf[other])
		}
	}
	if it.unit == nonRelations || e.Address == Relation(it.unit) {
		return
	}
	e.Relation = a.byAddress[Relation(it.unit)]
	r := a.relations[it.unit]
	switch {
	case e.Kind == "SEQUENCE OWNED BY":
		addNeed(e, a.byAddress[Relation(r.owner)])
	case isAttachment(e.Kind) && len(r.ancestors) > 0:
		addNeed(e, a.byAddress[Relation(r.ancestors[0])])
	}
	if !isRemark(e.Kind) {
		addNeed(e, e.Relation)
	}
	if e.Kind == "INDEX ATTACH" {
		a.linkIndexAttachment(e)
	}
}

func (a *assembly) linkByGraph(e *schema.Entry) {
	for _, address := range a.needed(e.Address) {
		needed := a.byAddress[address]
		if needed != nil && needed.Kind == "TYPE" && a.shells[nameOf(needed)] != nil && slices.Contains(a.needed(address), e.Address) {
			needed = a.shells[nameOf(needed)]
		}
		addNeed(e, needed)
	}
}

func isIndex(e *schema.Entry) bool { return e.Kind == "INDEX" || e.Kind == "CONSTRAINT" }

// linkIndexAttachment makes an attachment need the parent's index, as the partition's index does.
func (a *assembly) linkIndexAttachment(e *schema.Entry) {
	at := slices.IndexFunc(e.Needs, isIndex)
	if at < 0 {
		return
	}
	index := e.Needs[at]
	a.attachments[index] = e
	for _, address := range a.needed(index.Address) {
		if parent := a.byAddress[address]; parent != nil && isIndex(parent) {
			addNeed(e, parent)
		}
	}
}

// linkToAttachments makes a foreign key to a partitioned table need all that makes that table's key valid.
func (a *assembly) linkToAttachments(e *schema.Entry) {
	if e.Kind != "FK CONSTRAINT" {
		return
	}
	for _, needed := range slices.Clone(e.Needs) {
		addNeed(e, a.attachments[needed])
	}
}

// kindOrder is pg_restore's own order, where it matters and pg_depend does not say so. Other kinds are at zero.
var kindOrder = map[string]int{
	"SCHEMA": -7, "EXTENSION": -5, "CONSTRAINT": -2, "INDEX": -2, "INDEX ATTACH": -1, "ACL": 1, "DEFAULT ACL": 2, "EVENT TRIGGER": 3,
}

func rank(e *schema.Entry) int {
	order := kindOrder[e.Kind]
	switch {
	case e.Kind == "ACL" && strings.HasPrefix(e.Tag, "SCHEMA "):
		// A role can only be given a table in a schema where it may create one.
		order = kindOrder["SCHEMA"] + 1
	case isRemark(e.Kind) && strings.HasPrefix(e.Tag, "EVENT TRIGGER "):
		order = kindOrder["EVENT TRIGGER"]
	}
	if e.AfterRows {
		order += 100
	}
	return order
}

// sort puts each entry after all that it needs. Where entries of different ages form a loop, it drops the need that closes it.
func (a *assembly) sort() {
	slices.SortStableFunc(a.entries, func(x, y *schema.Entry) int { return cmp.Compare(rank(x), rank(y)) })
	var (
		sorted          []*schema.Entry
		visited, placed = map[*schema.Entry]bool{}, map[*schema.Entry]bool{}
		visit           func(*schema.Entry)
	)
	visit = func(e *schema.Entry) {
		if visited[e] {
			return
		}
		visited[e] = true
		for _, needed := range e.Needs {
			visit(needed)
			// A view can rely on a primary key that its own dump lacked.
			e.AfterRows = e.AfterRows || (needed.AfterRows && e.Kind != "TABLE")
		}
		e.Needs = slices.DeleteFunc(e.Needs, func(needed *schema.Entry) bool { return !placed[needed] })
		sorted, placed[e] = append(sorted, e), true
	}
	for _, e := range a.entries {
		visit(e)
	}
	a.entries = sorted
}

// remove takes out some entries and all that needs them. A table stays unless it is unwanted itself.
func (a *assembly) remove(unwanted func(*schema.Entry) bool) {
	removed := map[*schema.Entry]bool{}
	a.entries = slices.DeleteFunc(a.entries, func(e *schema.Entry) bool {
		orphaned := e.Kind != "TABLE" && slices.ContainsFunc(e.Needs, func(needed *schema.Entry) bool { return removed[needed] })
		removed[e] = orphaned || unwanted(e)
		return removed[e]
	})
}

// tablesOf returns the tables that an entry's SQL names.
func (a *assembly) tablesOf(e *schema.Entry) (tables []uint32) {
	r := a.relationAt(e.Address)
	switch {
	case e.Address.Class == 0:
		tables = a.tablesOfSubject(e)
	case r == nil:
		tables = a.tablesAmong(a.needs[e.Address])
	case !r.isSequence() || r.identity:
		// A partition is created on its own, and attached by another entry.
		tables = a.tablesAmong(append(a.needsWithParts(e.Address, a.has), e.Address))
		tables = slices.DeleteFunc(tables, func(oid uint32) bool { return slices.Contains(r.ancestors, oid) })
	}
	slices.Sort(tables)
	return slices.Compact(tables)
}

func (a *assembly) tablesOfSubject(e *schema.Entry) (tables []uint32) {
	if e.Relation != nil {
		r := a.relationAt(e.Relation.Address)
		switch {
		case isAttachment(e.Kind) && len(r.ancestors) > 0:
			return []uint32{r.oid, r.ancestors[0]}
		case e.Kind == "SEQUENCE OWNED BY" && r.owner != 0:
			return []uint32{r.owner}
		}
	}
	for _, needed := range e.Needs {
		r := a.relationAt(needed.Address)
		switch {
		case r == nil:
			tables = append(tables, a.tablesOf(needed)...)
		case r.isTable():
			tables = append(tables, r.oid)
		}
	}
	return tables
}

// titleOf names an entry for people.
func titleOf(e *schema.Entry) string {
	if e.Schema == "" {
		return strings.ToLower(e.Kind) + " " + e.Tag
	}
	return strings.ToLower(e.Kind) + " " + e.Schema + "." + e.Tag
}
