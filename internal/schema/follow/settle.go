package follow

import (
	"fmt"
	"slices"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/origin"
)

// stageAttach comes after every table's columns have settled.
const stageAttach = 1

// settle does what had to wait until the stream was past a change, and every table had its rows.
func (s *survey) settle() (actions []action) {
	if s.sub.Phase != origin.PhaseStreaming {
		return nil
	}
	for _, object := range s.objects {
		if object.Resync {
			return nil
		}
	}
	for _, was := range s.stored.sorted(table) {
		if !was.unsettled() || s.sub.Position < was.Changed {
			continue
		}
		next := *was
		next.OwedDefaults, next.OwedNotNull, next.OwedAttach = nil, nil, false
		a := action{shape: &next}
		if was.Dropped {
			next.Gone, a.unregister = true, true
			if a.forget = s.FollowDrops && s.AlterTarget && s.present[was.key()] == nil; a.forget {
				a.add(statement{sql: "DROP TABLE IF EXISTS " + was.Name.Quoted() + " CASCADE"})
			} else if target := s.TargetTables[was.Name]; target != nil && s.present[was.key()] == nil {
				a.add(dropForeignKeys(target.OID))
			}
		} else if target := s.TargetTables[was.Name]; target != nil {
			a.add(settleColumns(was)...)
			if was.OwedAttach && len(target.Ancestors) == 0 {
				parent := s.present.relation(was.Parents[0])
				attach := "ALTER TABLE " + parent.Name.Quoted() + " ATTACH PARTITION " + was.Name.Quoted() + " " + was.Bound
				a.add(statement{sql: attach, fallbacks: []string{s.beforeAttach(was) + attach}, stage: stageAttach})
			}
		}
		actions = append(actions, a)
	}
	return actions
}

// dropForeignKeys keeps a table that is only kept from refusing deletes elsewhere after a cutover.
func dropForeignKeys(kept uint32) statement {
	return statement{optional: true, sql: fmt.Sprintf("DO $$ DECLARE name text; BEGIN "+
		"FOR name IN SELECT conname FROM pg_constraint WHERE conrelid = %d AND contype = 'f' AND conparentid = 0 "+
		"LOOP EXECUTE format('ALTER TABLE %%s DROP CONSTRAINT %%I', %[1]d::regclass, name); END LOOP; END $$", kept)}
}

// settleColumns is optional work: a default may call a function that the target lacks, and then drift says so.
func settleColumns(of *shape) (statements []statement) {
	for _, c := range of.Columns {
		alter := " ALTER COLUMN " + pg.Ident(c.Name)
		if slices.Contains(of.OwedDefaults, c.Number) {
			statements = append(statements, statement{sql: "ALTER TABLE ONLY " + of.Name.Quoted() + alter + " DROP DEFAULT", optional: true})
			if c.Default != "" {
				statements = append(statements, statement{sql: "ALTER TABLE ONLY " + of.Name.Quoted() + alter + " SET DEFAULT " + c.Default, optional: true})
			}
		}
		if slices.Contains(of.OwedNotNull, c.Number) && c.NotNull {
			statements = append(statements, statement{sql: "ALTER TABLE " + of.Name.Quoted() + alter + " SET NOT NULL", optional: true})
		}
	}
	return statements
}
