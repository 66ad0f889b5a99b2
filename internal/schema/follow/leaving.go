package follow

import (
	"fmt"
	"slices"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
)

// A table can leave the user's publication, and come back, with no change to the publication:
// by way of its schema, its parents or its persistence.

// hasLeft reports whether a table was replicated, is still on the source, and is no longer any part of the subscription.
func (s *survey) hasLeft(was, is *shape) bool {
	if was.Kind != table || is.Membership != "" {
		return false
	}
	if s.objects[was.OID] != nil {
		return true
	}
	return was.Filled && s.rootOf[was.OID] == 0 && s.newTables[was.OID] == nil && s.refused[was.OID] == nil &&
		!holds(s.Unlogged, was.OID) && !holds(s.Partitioned, was.OID)
}

func holds(tables []*catalog.Table, oid uint32) bool {
	return slices.ContainsFunc(tables, func(found *catalog.Table) bool { return found.OID == oid })
}

// comesAnotherWay reports whether a registered table's rows now come through its root, or with the cutover.
func (s *survey) comesAnotherWay(is *shape) bool {
	return s.objects[is.OID] != nil && is.Membership == "" && (s.rootOf[is.OID] != 0 || holds(s.Unlogged, is.OID))
}

// release ends a table's registration, and goes on following its shape.
func (s *survey) release(was *shape) action {
	next := *was
	next.Filled = true
	a := action{shape: &next, unregister: true}
	if target := s.TargetTables[was.Name]; target != nil && s.rootOf[was.OID] == 0 {
		// A cutover copies an unlogged table only into an empty one.
		a.add(statement{sql: "DELETE FROM " + target.Only(), optional: true})
	}
	return a
}

// isBack reports whether a table that had left is part of the subscription again. One that the user took out stays in their publication.
func (s *survey) isBack(was, is *shape) bool {
	if was.Deselected {
		return s.newTables[was.OID] != nil
	}
	return is.Membership != "" || s.rootOf[was.OID] != 0
}

// revive follows a table again from the shape with which it left. It is then registered as a new one is, and repaired.
func (s *survey) revive(was *shape) action {
	return action{shape: revived(was, s.attachedOnTarget(was.Name)), unregister: true}
}

func revived(was *shape, attached bool) *shape {
	next := *was
	next.Dropped, next.Gone, next.Deselected, next.Filled = false, false, false, true
	// Its schema may have been renamed without it.
	next.Namespace = 0
	if was.Bound != "" && !attached {
		next.Parents, next.Bound, next.OwedAttach = nil, "", false
	}
	return &next
}

// relocated reports whether a table, or one of its ancestors, has moved in a way that decides whether it is published.
func (s *survey) relocated(was, is *shape) bool {
	return !s.Definition.OwnsPublications && was.Placement != "" && was.Placement != is.Placement
}

// mayHaveBeenUnlogged reports whether a table was rewritten as SET UNLOGGED and SET LOGGED do. Unlike TRUNCATE and VACUUM FULL
// they replace the TOAST table. Without one, only a last TRUNCATE rules them out: it was streamed, and made up for all before.
func (s *survey) mayHaveBeenUnlogged(was, is *shape) bool {
	if s.Definition.OwnsPublications || !was.Unlisted || was.Files[was.OID] == is.Files[is.OID] {
		return false
	}
	if was.Toast != 0 {
		return was.Toast != is.Toast
	}
	return !is.Truncated
}

// mayHaveBeenAttached reports whether every column has a new version, as after ATTACH and DETACH.
func (s *survey) mayHaveBeenAttached(was, is *shape) bool {
	untouched := func(old column) bool {
		now := is.column(old.Number)
		return now != nil && now.Version == old.Version
	}
	standsAlone := len(was.Parents)+len(is.Parents) == 0
	return !s.Definition.OwnsPublications && standsAlone && len(was.Columns) > 0 && !slices.ContainsFunc(was.Columns, untouched)
}

// followPersistence follows SET LOGGED and SET UNLOGGED.
func (s *survey) followPersistence() (actions []action) {
	var changes []string
	for _, was := range s.stored.sorted(table) {
		is, target := s.present[was.key()], s.TargetTables[was.Name]
		if is == nil || was.Dropped || is.Unlogged == was.Unlogged {
			continue
		}
		next := *was
		next.Unlogged = is.Unlogged
		actions = append(actions, action{shape: &next, remaps: true})
		switch {
		case target == nil || target.Unlogged == is.Unlogged:
		case is.Unlogged:
			changes = append(changes, "ALTER TABLE "+was.Name.Quoted()+" SET UNLOGGED")
		default:
			changes = append(changes, "ALTER TABLE "+was.Name.Quoted()+" SET LOGGED")
		}
	}
	if len(changes) > 0 {
		actions[0].add(statement{sql: inAnyOrderSQL(changes), optional: true})
	}
	return actions
}

// inAnyOrderSQL finds by trying the order that foreign keys allow: no logged table may point at an unlogged one.
func inAnyOrderSQL(changes []string) string {
	body := fmt.Sprintf(`DECLARE due text[] := ARRAY[%s]; before int; change text; BEGIN
		WHILE cardinality(due) > 0 LOOP
			before := cardinality(due);
			FOREACH change IN ARRAY due LOOP
				BEGIN EXECUTE change; due := array_remove(due, change);
				EXCEPTION WHEN invalid_table_definition THEN NULL; END;
			END LOOP;
			IF cardinality(due) = before THEN EXECUTE due[1]; END IF;
		END LOOP; END`, pg.List(changes, pg.Literal))
	return "DO " + pg.Literal(body)
}
