package cargo

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/rowcopy"
	"github.com/pgratchet/pgratchet/internal/schema"
)

// extensions is the data of the source's extensions.
type extensions struct {
	// configuration are the tables that an extension has marked as holding the user's rows, and sequences go with them.
	configuration []*table
	sequences     []member
	// unmarked are its other tables. Its script may have filled them, or it may have adopted them from the user.
	unmarked []*table
	// leftOut names the configuration that is not selected, or whose extension the target lacks.
	leftOut []string
}

// member is a table or a sequence of an extension.
type member struct {
	OID                     uint32
	Schema, Name, Extension string
	Sequence, Readable      bool
	// Clause is nil unless it is marked. It is "" or starts with WHERE.
	Clause *string
}

func (m member) name() pg.Name { return pg.Name{Schema: m.Schema, Name: m.Name} }

const membersSQL = `SELECT c.oid, n.nspname::text, c.relname::text, e.extname::text, c.relkind = 'S', has_table_privilege(c.oid, 'SELECT'),
		e.extcondition[array_position(e.extconfig, c.oid)]
	FROM pg_extension e JOIN pg_depend d ON d.refclassid = e.tableoid AND d.refobjid = e.oid AND d.deptype = 'e' AND d.classid = 'pg_class'::regclass
	JOIN pg_class c ON c.oid = d.objid JOIN pg_namespace n ON n.oid = c.relnamespace
	WHERE c.relkind = 'r' OR (c.relkind = 'S' AND c.oid = ANY (e.extconfig)) ORDER BY 2, 3`

func (c *Cargo) surveyExtensions(ctx context.Context) error {
	members, err := pg.Collect(ctx, c.SourceConn, pgx.RowToStructByPos[member], membersSQL)
	if err != nil || len(members) == 0 {
		return err
	}
	onTarget, err := pg.Collect(ctx, c.TargetConn, pgx.RowTo[string], "SELECT extname::text FROM pg_catalog.pg_extension")
	if err != nil {
		return err
	}
	for _, m := range members {
		wanted := c.Inventory.Selection.Selects(m.name()) && !c.exclusions.Names(schema.KindExtension, pg.Name{Name: m.Extension})
		switch {
		case wanted && slices.Contains(onTarget, m.Extension):
			err = c.addMember(ctx, m)
		case m.Clause != nil && !m.Sequence:
			c.leftOut = append(c.leftOut, m.name().String())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *Cargo) addMember(ctx context.Context, m member) error {
	if m.Sequence {
		c.sequences = append(c.sequences, m)
		return nil
	}
	found, err := catalog.TablesNamed(ctx, c.SourceConn, []pg.Name{m.name()})
	if err != nil || len(found) == 0 {
		return err
	}
	t := &table{Table: found[0], extension: m.Extension}
	if m.Clause == nil {
		c.unmarked = append(c.unmarked, t)
		return nil
	}
	if *m.Clause != "" {
		t.condition = fmt.Sprintf("ctid IN (SELECT ctid FROM %s %s\n)", t.Only(), *m.Clause)
	}
	c.configuration = append(c.configuration, t)
	return nil
}

// referencedSQL finds the tables that a foreign key from outside any extension refers to.
const referencedSQL = `SELECT confrelid FROM pg_constraint WHERE contype = 'f' AND NOT EXISTS (
	SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = conrelid AND deptype = 'e')`

// PreloadReferenced copies the configuration without which a foreign key of the user's cannot be made on the target.
func (c *Cargo) PreloadReferenced(ctx context.Context) error {
	if len(c.configuration) == 0 {
		return nil
	}
	referenced, err := pg.Collect(ctx, c.SourceConn, pgx.RowTo[uint32], referencedSQL)
	if err != nil {
		return err
	}
	tables := slices.DeleteFunc(slices.Clone(c.configuration), func(t *table) bool { return t.settled || !slices.Contains(referenced, t.OID) })
	if err := c.preloadTables(ctx, tables); err != nil || len(tables) == 0 {
		return err
	}
	return c.Store.Reports().AskRetry(ctx, c.TargetConn)
}

// LeftOut names the extensions' tables whose rows of the user's are not carried.
func (c *Cargo) LeftOut() []string { return c.leftOut }

// checkConfiguration allows for rows that the extension's script has put on both sides.
func (c *Cargo) checkConfiguration(ctx context.Context, t *table) (*problem.Problem, error) {
	if !t.pair.Target.Readable || t.pair.Target.HidesRows {
		return unwritable(t), nil
	}
	overlap, err := c.overlap(ctx, t)
	switch {
	case err != nil:
		return nil, err
	case !isWritable(t.pair.Target) && !overlap.Equal:
		return unwritable(t), nil
	case overlap.TargetHasOthers && !c.isOurs(t):
		return t.refusal("holds rows on the target that the source does not have", "delete them there, or add them on the source"), nil
	}
	t.settled = !isWritable(t.pair.Target)
	return nil, nil
}

func (c *Cargo) overlap(ctx context.Context, t *table) (overlap rowcopy.Overlap, err error) {
	err = pgx.BeginFunc(ctx, c.TargetConn, func(pgx.Tx) (err error) {
		overlap, err = t.pair.Overlap(ctx, c.SourceConn, c.TargetConn, t.condition)
		return err
	})
	return overlap, err
}

// Unproven returns the extensions' other tables whose rows the target does not have, or may not.
// Nothing says whether those are the user's, so they are not carried.
func (c *Cargo) Unproven(ctx context.Context) (unproven []*problem.Problem, err error) {
	for _, t := range c.unmarked {
		cause, err := c.compareUnmarked(ctx, t)
		if err != nil {
			return nil, err
		}
		if cause != "" {
			unproven = append(unproven, t.refusal(cause+", and is not marked as the extension's configuration, so it is not carried",
				"if its rows are yours, run on the source: "+releaseSQL(t)+" to leave them behind, use --allow-drift"))
		}
	}
	return unproven, nil
}

func (c *Cargo) compareUnmarked(ctx context.Context, t *table) (cause string, err error) {
	pairs, err := rowcopy.PairsNamed(ctx, c.SourceConn, c.TargetConn, nil, c.Filter, []pg.Name{t.Name})
	if _, refused := errors.AsType[*problem.Problem](err); refused && !problem.Transient(err) {
		return "is not the same table on the target", nil
	} else if err != nil {
		return "", err
	}
	t.pair = pairs[t.Name]
	// What the role may not read is the extension's own business.
	if !t.Readable || t.HidesRows || !t.pair.Target.Readable || t.pair.Target.HidesRows {
		return "", nil
	}
	overlap, err := c.overlap(ctx, t)
	if err != nil || overlap.Equal {
		return "", err
	}
	return "has other rows on the target", nil
}

// CheckAdopted refuses those of the replicated tables that have since become an extension's, since their schema is no longer followed.
func (c *Cargo) CheckAdopted(replicated []uint32) (blockers []*problem.Problem) {
	for _, t := range slices.Concat(c.configuration, c.unmarked) {
		if slices.Contains(replicated, t.OID) {
			blockers = append(blockers, t.refusal("was adopted by it while it was being replicated", "until the cutover is done, run on the source: "+releaseSQL(t)))
		}
	}
	return blockers
}

func releaseSQL(t *table) string {
	return fmt.Sprintf("ALTER EXTENSION %s DROP TABLE %s;", pg.Ident(t.extension), t.Name.Quoted())
}

// announce fires the statement triggers that copying in replica mode did not. With those, an extension learns of new rows.
func announce(ctx context.Context, target pgx.Tx, t *table) error {
	if err := pg.TryReplicationRole(ctx, target.Conn(), "origin"); err != nil {
		return err
	}
	return pg.Script(ctx, target.Conn(), "DELETE FROM "+t.Only()+" WHERE false;"+pg.AsReplica)
}

func (c *Cargo) checkSequences() (blockers []*problem.Problem) {
	for _, m := range c.sequences {
		if !m.Readable {
			blockers = append(blockers, &problem.Problem{
				Object: fmt.Sprintf("sequence %s of extension %s", m.name(), pg.Display(m.Extension)), Cause: "cannot be read on the source", Fix: "grant SELECT on it",
			})
		}
	}
	return blockers
}

// carrySequences moves none backwards.
func (c *Cargo) carrySequences(ctx context.Context, target pgx.Tx) error {
	for _, m := range c.sequences {
		var last *int64
		if err := c.SourceConn.QueryRow(ctx, "SELECT pg_sequence_last_value($1::oid)", m.OID).Scan(&last); err != nil {
			return err
		}
		_, err := target.Exec(ctx, `SELECT pg_catalog.setval(seqrelid, $2) FROM pg_catalog.pg_sequence WHERE seqrelid = pg_catalog.to_regclass($1)
			AND $2::bigint IS NOT NULL AND (($2::bigint - pg_catalog.pg_sequence_last_value(seqrelid)::numeric) * seqincrement > 0) IS NOT FALSE`, m.name().Quoted(), last)
		if err != nil {
			return fmt.Errorf("carry over sequence %s: %w", m.name(), err)
		}
	}
	return nil
}
