package follow

import (
	"fmt"
	"maps"
	"slices"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
)

// followParents detaches a partition at once, and leaves attaching it to tighten.
func (s *survey) followParents(a *action, was *shape) {
	is := a.shape
	if sameParents(was, is) {
		return
	}
	a.add(s.detach(was)...)
	is.OwedAttach, is.Changed = is.Bound != "", s.at
	for _, oid := range was.Parents {
		// The source may have dropped the parent since.
		if parent := s.stored.relation(oid); parent != nil && was.Bound == "" && !slices.Contains(is.Parents, oid) {
			a.add(inherit(is, " NO INHERIT ", parent, stageDetach))
		}
	}
	for _, oid := range is.Parents {
		if parent := s.present.relation(oid); parent != nil && is.Bound == "" && !slices.Contains(was.Parents, oid) {
			a.add(inherit(is, " INHERIT ", parent, stageInherit))
		}
	}
}

func sameParents(was, is *shape) bool {
	return slices.Equal(was.Parents, is.Parents) && was.Bound == is.Bound
}

// leaveParents takes a table that is only kept out of the parents that go on without it, which would still show its rows.
func (s *survey) leaveParents(was *shape) (statements []statement) {
	is := s.present[was.key()]
	for _, oid := range was.Parents {
		parent := s.stored.relation(oid)
		switch {
		case parent == nil || s.present.relation(oid) == nil || (is != nil && sameParents(was, is)):
		case was.Bound != "":
			statements = append(statements, s.detach(was)...)
		case is == nil || !slices.Contains(is.Parents, oid):
			statements = append(statements, inherit(was, " NO INHERIT ", parent, stageDetach))
		}
	}
	return statements
}

func inherit(child *shape, verb string, parent *shape, stage int) statement {
	return statement{sql: "ALTER TABLE " + child.Name.Quoted() + verb + parent.Name.Quoted(), optional: true, stage: stage}
}

// detach takes a partition out of its parent on the target, if it is in one there.
func (s *survey) detach(was *shape) []statement {
	target := s.TargetTables[was.Name]
	if was.Bound == "" || target == nil || len(target.Ancestors) == 0 {
		return nil
	}
	for _, parent := range s.TargetTables {
		if parent.OID == target.Ancestors[0] {
			sql := "ALTER TABLE " + parent.Name.Quoted() + " DETACH PARTITION " + was.Name.Quoted()
			return []statement{{sql: sql, fallbacks: []string{withoutRows(target, sql)}, stage: stageDetach}}
		}
	}
	return nil
}

// withoutRows puts a partition's rows aside while it is detached. Rows that the stream has yet to delete may refer to them.
func withoutRows(partition *catalog.Table, detach string) string {
	stored := slices.DeleteFunc(slices.Clone(partition.Columns), func(c catalog.Column) bool { return c.Generated })
	columns := pg.List(stored, func(c catalog.Column) string { return pg.Ident(c.Name) })
	return fmt.Sprintf(`CREATE TEMP TABLE pgratchet_detaching AS SELECT %[2]s FROM %[1]s; DELETE FROM %[1]s; %[3]s;
		INSERT INTO %[1]s (%[2]s) OVERRIDING SYSTEM VALUE TABLE pg_temp.pgratchet_detaching; DROP TABLE pg_temp.pgratchet_detaching`,
		partition.Name.Quoted(), columns, detach)
}

// followsParent reports whether, on the target, a change to its parent's columns will reach a table.
func (s *survey) followsParent(was, is *shape) bool {
	if was.Bound != is.Bound || (was.Bound != "" && len(s.TargetTables[was.Name].Ancestors) == 0) {
		return false
	}
	return slices.ContainsFunc(was.Parents, func(oid uint32) bool {
		parent := s.stored.relation(oid)
		return parent != nil && s.TargetTables[parent.Name] != nil && slices.Contains(is.Parents, oid)
	})
}

// beforeAttach returns the SQL that makes a partition fit its parent on the target, where either may
// have a column, and the parent a check, that the source has dropped.
func (s *survey) beforeAttach(partition *shape) string {
	parent := s.stored.relation(partition.Parents[0])
	if parent == nil || (!s.AlterTarget && len(parent.Retired)+len(partition.Retired) == 0) {
		return ""
	}
	body := fmt.Sprintf(`DECLARE parent regclass := %s; child regclass := %s; sql text; BEGIN FOR sql IN
		SELECT format('ALTER TABLE %%s ADD COLUMN %%I %%s %%s', CASE attrelid WHEN parent THEN child ELSE parent END, attname,
			format_type(atttypid, atttypmod), 'COLLATE ' || nullif(attcollation, 0)::regcollation)
		FROM (SELECT *, count(*) OVER (PARTITION BY attname) AS holders FROM pg_attribute
			WHERE attrelid IN (parent, child) AND attnum > 0 AND NOT attisdropped) a WHERE holders = 1
		UNION ALL SELECT format('ALTER TABLE %%s DROP CONSTRAINT %%I', parent, conname) FROM pg_constraint
		WHERE conrelid = parent AND contype = 'c' AND coninhcount = 0 AND conname = ANY (ARRAY[%s]::name[])
			AND conname NOT IN (SELECT conname FROM pg_constraint WHERE conrelid = child)
		LOOP EXECUTE sql; END LOOP; END`, pg.Literal(parent.Name.Quoted()), pg.Literal(partition.Name.Quoted()), pg.List(s.droppedConstraints(parent), pg.Literal))
	return "DO " + pg.Literal(body) + ";\n"
}

// droppedConstraints names those that a table once had on the source.
func (s *survey) droppedConstraints(was *shape) []string {
	is := s.present[was.key()]
	return slices.DeleteFunc(slices.Sorted(maps.Keys(was.Constraints)), func(name string) bool { return is == nil || is.Constraints[name] != 0 })
}
