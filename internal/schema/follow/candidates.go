package follow

import (
	"context"
	"maps"
	"slices"

	"github.com/pgratchet/pgratchet/internal/advice"
	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/rowcopy"
)

// findNew sorts what is selected and not yet replicated into the new and the refused.
func (s *survey) findNew() {
	s.newTables, s.newSequences, s.refused = map[uint32]*catalog.SentTable{}, nil, map[uint32]*problem.Problem{}
	for _, found := range s.Tables {
		if s.objects[found.OID] != nil || slices.ContainsFunc(found.Ancestors, func(oid uint32) bool { return s.objects[oid] != nil }) {
			continue
		}
		refusal := s.refusal(found)
		if refusal != nil {
			s.refused[found.OID] = refusal
		} else {
			s.newTables[found.OID] = found
		}
	}
	for _, found := range s.Sequences {
		untied := len(found.Tables) == 0
		switch {
		case s.objects[found.OID] != nil:
		case !untied && !slices.ContainsFunc(found.Tables, func(oid uint32) bool { return s.refused[oid] == nil }):
		case untied && !s.Definition.OwnsPublications && !s.AlterTarget && s.TargetSequences[found.Name] == nil:
			// With the user's publication and the user's schema, the target decides, as at set-up.
		case !found.Readable:
			s.refused[found.OID] = &problem.Problem{
				Object: "new sequence " + found.Name.String(), Cause: "is not replicated: it cannot be read on the source", Fix: "grant the source's role SELECT on it",
			}
		default:
			s.newSequences = append(s.newSequences, found)
		}
	}
}

// findOccupied refuses the new tables whose copy would meet rows that are not pgratchet's.
func (s *survey) findOccupied(ctx context.Context) error {
	if len(s.newTables) == 0 {
		return nil
	}
	ours := maps.Clone(s.vacated)
	for _, was := range s.allStored {
		ours[was.Name] = true
	}
	s.occupied = map[uint32]bool{}
	for oid, found := range s.newTables {
		target := s.TargetTables[found.Name]
		if target == nil || target.Partitioned || ours[found.Name] || s.allStored.relation(oid) != nil {
			continue
		}
		holds, err := rowcopy.HoldsRows(ctx, s.target, target)
		if problem.Transient(err) {
			return err
		}
		s.occupied[oid] = holds
	}
	s.findNew()
	return nil
}

// refuseIdentities reports the sequences of the identity columns that the converger could not make. They would be waited for in vain.
func (l *look) refuseIdentities() {
	for _, found := range l.newSequences {
		if !l.awaitsIdentity(found) || !l.follower.converger.RefusesIdentity(l.stored.relation(found.IdentityOf).Name) {
			continue
		}
		l.refused[found.OID] = &problem.Problem{
			Object: "new sequence " + found.Name.String(), Cause: "is not replicated: the target refuses to make its column an identity",
			Fix: "see the run's log for the cause, and `pgratchet verify` for the SQL",
		}
	}
}

// publishesNewRoot reports whether a new partitioned table is to be published as one, because the target has it unpartitioned or hashes differently.
func (s *survey) publishesNewRoot() bool {
	for _, found := range s.newTables {
		if found.Partitioned && s.Definition.OwnsPublications {
			return true
		}
	}
	return false
}

// refusal says why a new table cannot be replicated. That holds up a cutover, never the application.
func (s *survey) refusal(found *catalog.SentTable) *problem.Problem {
	var cause, fix string
	switch {
	case found.Keyless && s.Definition.OwnsPublications && !s.takesKeyless():
		cause = "it has no replica identity, so publishing it would make UPDATE and DELETE fail"
		fix = catalog.NeedsKey
		if sql := catalog.IdentitySQL(found.Table, pg.Major(s.source)); sql != "" {
			fix = advice.On(pg.Source, sql) + " or add a primary key"
		}
	case !found.Owned && s.Definition.OwnsPublications:
		cause, fix = "the source's role does not own it, and so cannot publish it", "on the source, grant that role membership of "+pg.Ident(found.Owner)
	case !found.Readable || found.HidesRows:
		cause, fix = "the source's role cannot read all its rows", "grant that role SELECT on it and, for row-level security, BYPASSRLS"
	case s.objections[found.OID].Cause != "":
		cause, fix = s.objections[found.OID].Cause, s.objections[found.OID].Fix
	case s.occupied[found.OID]:
		cause, fix = "the target's table of that name already holds rows", "on the target, rename that table or, if its rows can go, empty it"
	default:
		return nil
	}
	if s.withdrawn[found.OID] {
		return &problem.Problem{Object: "table " + found.Name.String(), Cause: "is no longer replicated: " + cause, Fix: fix}
	}
	return &problem.Problem{Object: "new table " + found.Name.String(), Cause: "is not replicated: " + cause, Fix: fix}
}
