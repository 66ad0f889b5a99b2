package follow

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/origin"
)

// foreignKey is one on the target.
type foreignKey struct {
	Table, Name, Definition string
	Comment                 *string
	// ScanLater says that it is valid, and can be added without its scan.
	ScanLater bool
}

const foreignKeysSQL = `SELECT conrelid::regclass::text, conname, pg_get_constraintdef(k.oid), obj_description(k.oid, 'pg_constraint'),
		convalidated AND NOT EXISTS (SELECT FROM pg_class c WHERE c.oid IN (conrelid, confrelid) AND c.relkind = 'p')
	FROM pg_constraint k WHERE contype = 'f' AND conparentid = 0 AND k.oid IN (
		SELECT objid FROM unnest($1::oid[], $2::int[]) AS c(oid, number)
		JOIN pg_depend ON refclassid = 'pg_class'::regclass AND refobjid = c.oid AND refobjsubid = c.number AND classid = 'pg_constraint'::regclass)
	ORDER BY k.oid`

// reshapeTables is the pass over the tables that both sides already have.
func (l *look) reshapeTables(ctx context.Context) (bool, error) {
	actions := l.followTables()
	worked, err := l.liftForeignKeys(ctx, actions)
	if worked || err != nil {
		return worked, err
	}
	return l.offer(ctx, actions)
}

// liftForeignKeys takes down those on columns that change type, until every table is ready again. The change
// would check them against a table that may be set aside, and keep the other end locked while it rewrites.
func (l *look) liftForeignKeys(ctx context.Context, actions []action) (bool, error) {
	var (
		tables  []uint32
		numbers []int16
		saved   []*shape
	)
	for _, a := range actions {
		was := *l.stored[a.shape.key()]
		for _, number := range a.retyped {
			tables, numbers = append(tables, l.TargetTables[was.Name].OID), append(numbers, number)
		}
		if len(a.retyped) > 0 {
			// The source's own definitions then make up for any that a rename outdates.
			was.StepsOutdated = true
			saved = append(saved, &was)
		}
	}
	if len(tables) == 0 {
		return false, nil
	}
	keys, err := pg.Collect(ctx, l.target, pgx.RowToStructByPos[foreignKey], foreignKeysSQL, tables, numbers)
	if err != nil || len(keys) == 0 {
		return false, err
	}
	return true, l.registry.Edit(ctx, l.target, withLockTimeout(ctx, origin.Edit{
		Objects: oidsOf(saved), AddsSteps: true, Reshapes: true, Committed: func() { l.follower.showShapes(saved, nil) },
		Work: func(tx pgx.Tx) error {
			for _, lifted := range keys {
				if err := l.execute(ctx, tx, statement{sql: "ALTER TABLE " + lifted.Table + " DROP CONSTRAINT " + pg.Ident(lifted.Name)}); err != nil {
					return err
				}
				if err := l.Store.Steps().Save(ctx, tx, lifted.steps()); err != nil {
					return err
				}
			}
			return saveShapes(ctx, tx, l.Store, saved, nil)
		},
	}))
}

// steps put it back.
func (k foreignKey) steps() []origin.Step {
	alter, name := "ALTER TABLE "+k.Table, pg.Ident(k.Name)
	add := origin.Step{Stage: origin.StageLinks, Title: "fk constraint " + k.Name, SQL: alter + " ADD CONSTRAINT " + name + " " + k.Definition, Optional: true}
	var scan []origin.Step
	if k.ScanLater {
		add.SQL += " NOT VALID"
		scan = []origin.Step{{Stage: origin.StageScans, Title: add.Title, SQL: alter + " VALIDATE CONSTRAINT " + name, Optional: true}}
	}
	if k.Comment != nil {
		add.SQL += "; COMMENT ON CONSTRAINT " + name + " ON " + k.Table + " IS " + pg.Literal(*k.Comment)
	}
	return append([]origin.Step{add}, scan...)
}
