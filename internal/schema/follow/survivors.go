package follow

import (
	"fmt"
	"slices"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
)

// releaseChildren takes tables out from under one that the source has dropped. An heir would keep it from
// being dropped, and a partition that the source still has would go with it. released holds those that another action has dealt with.
func (s *survey) releaseChildren(dropped *shape, released map[uint32]bool) (statements []statement) {
	for _, child := range s.stored.sorted(table) {
		goesAlong := child.Bound != "" && s.present[child.key()] == nil
		if released[child.OID] || goesAlong || child == dropped || !slices.Contains(s.stored.lineage(child.OID), dropped.OID) {
			continue
		}
		for _, oid := range child.Parents {
			parent := s.stored.relation(oid)
			if parent == nil || s.present.relation(oid) != nil {
				continue
			}
			released[child.OID] = true
			if child.Bound == "" {
				statements = append(statements, inherit(child, " NO INHERIT ", parent, stageDetach))
			} else {
				statements = append(statements, s.detach(child)...)
			}
		}
	}
	return statements
}

// releaseOwnPartitions keeps the partitions that were made on the target, rows and all, from going with their parent.
func (s *survey) releaseOwnPartitions(parent *catalog.Table) []statement {
	if !parent.Partitioned {
		return nil
	}
	ours := pg.List(s.stored.sorted(table), func(was *shape) string { return pg.Literal(was.Name.Quoted()) })
	body := fmt.Sprintf(`DECLARE sql text; BEGIN FOR sql IN
		SELECT format('ALTER TABLE %%s DETACH PARTITION %%s', inhparent::regclass, inhrelid::regclass) FROM pg_inherits JOIN pg_class c ON c.oid = inhrelid
		WHERE inhparent = %d AND relkind <> 'f' AND NOT EXISTS (SELECT FROM unnest(ARRAY[%s]) AS name WHERE to_regclass(name) = inhrelid)
		LOOP EXECUTE sql; END LOOP; END`, parent.OID, ours)
	return []statement{{sql: "DO " + pg.Literal(body), stage: stageDetach}}
}

// releaseSequences keeps the sequences that the source still has from going with a target table
// that owns them or, if one is named, with its column.
func (s *survey) releaseSequences(owner *catalog.Table, column string) []statement {
	var surviving []string
	for _, was := range s.tiedOnTarget[owner.OID] {
		if !s.scope[was.OID] || s.present[was.key()] != nil {
			surviving = append(surviving, was.Name.Quoted())
		}
	}
	if len(surviving) == 0 || !s.AlterTarget {
		return nil
	}
	body := fmt.Sprintf(`DECLARE owned regclass; BEGIN FOR owned IN
		SELECT objid FROM pg_depend JOIN pg_attribute ON attrelid = refobjid AND attnum = refobjsubid
		WHERE classid = 'pg_class'::regclass AND refclassid = classid AND deptype = 'a' AND refobjid = %d AND %s IN (attname, '')
			AND objid IN (SELECT to_regclass(name) FROM unnest(ARRAY[%s]) AS name)
		LOOP EXECUTE format('ALTER SEQUENCE %%s OWNED BY NONE', owned); END LOOP; END`, owner.OID, pg.Literal(column), pg.List(surviving, pg.Literal))
	return []statement{{sql: "DO " + pg.Literal(body), stage: stageDetach}}
}
