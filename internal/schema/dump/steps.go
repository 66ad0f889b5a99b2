package dump

import (
	"context"
	"log/slog"
	"slices"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
)

// Stage says when a step runs.
type Stage string

// The stages, in order.
const (
	// Tables, and all they need, come before any row.
	Tables Stage = "tables"
	// Constraints, Indexes and Attachments belong to one table, and follow its copy.
	Constraints Stage = "constraints"
	Indexes     Stage = "indexes"
	Attachments Stage = "attachments"
	// Links, such as foreign keys and triggers, need every table ready, and lock out apply for a moment.
	Links Stage = "links"
	// Scans read whole tables beside apply: validating foreign keys, filling materialized views.
	Scans Stage = "scans"
)

// PerTransaction keeps the locks of one transaction within a server's default lock table.
const PerTransaction = 400

// Step is one object's statements.
type Step struct {
	Place int32
	Stage Stage
	// Table is the source OID of the table whose copy it follows, or zero.
	Table      uint32
	Title, SQL string
	// Optional steps are reported when they fail, and stop nothing.
	Optional bool
	// Prerequisite marks, in a limited plan, what the target probably has already. It is not stored.
	Prerequisite bool `db:"-"`
}

// Steps are the stored steps of one subscription.
type Steps struct {
	Subscription string
	Log          *slog.Logger
}

// Save stores a plan's steps, after any that are waiting.
func (s Steps) Save(ctx context.Context, tx pgx.Tx, steps []Step) error {
	var first int
	err := tx.QueryRow(ctx, "SELECT coalesce(max(place) + 1, 0) FROM pgratchet.schema_step WHERE subscription = $1", s.Subscription).Scan(&first)
	if err != nil {
		return err
	}
	var batch pgx.Batch
	for place, step := range steps {
		batch.Queue("INSERT INTO pgratchet.schema_step VALUES ($1, $2, $3, $4, $5, $6, $7)",
			s.Subscription, first+place, step.Stage, step.Table, step.Title, step.SQL, step.Optional)
	}
	return tx.SendBatch(ctx, &batch).Close()
}

// Pending returns the steps yet to run in the given stages, for one table or, with zero, for none.
func (s Steps) Pending(ctx context.Context, db pg.Querier, table uint32, stages ...Stage) ([]Step, error) {
	return pg.Collect(ctx, db, pgx.RowToStructByPos[Step], `SELECT place, stage, source_oid, title, statement, optional
		FROM pgratchet.schema_step WHERE subscription = $1 AND source_oid = $2 AND stage = ANY ($3)
		ORDER BY array_position($3, stage), place`, s.Subscription, table, stages)
}

// Count returns how many steps have yet to run.
func (s Steps) Count(ctx context.Context, db pg.Querier) (count int, err error) {
	err = db.QueryRow(ctx, "SELECT count(*) FROM pgratchet.schema_step WHERE subscription = $1", s.Subscription).Scan(&count)
	return count, err
}

// Discard forgets the steps that have yet to run, and reports each.
func (s Steps) Discard(ctx context.Context, db pg.Querier) error {
	titles, err := pg.Collect(ctx, db, pgx.RowTo[string], "DELETE FROM pgratchet.schema_step WHERE subscription = $1 RETURNING title", s.Subscription)
	for _, title := range titles {
		s.Log.Warn("not created on the target, since the schema is now left to you", "object", title)
	}
	return err
}

// MakeOptional lets every step that has yet to run fail, and reports whether there is one.
func (s Steps) MakeOptional(ctx context.Context, db pg.Querier) (bool, error) {
	tag, err := db.Exec(ctx, "UPDATE pgratchet.schema_step SET optional = true WHERE subscription = $1", s.Subscription)
	return tag.RowsAffected() > 0, err
}

// Renew puts steps in the place of the waiting indexes, constraints and triggers.
func (s Steps) Renew(ctx context.Context, tx pgx.Tx, steps []Step) error {
	_, err := tx.Exec(ctx, `DELETE FROM pgratchet.schema_step WHERE subscription = $1
		AND (source_oid <> 0 OR title ~ '^(fk constraint|constraint|index|trigger) ')`, s.Subscription)
	if err != nil {
		return err
	}
	return s.Save(ctx, tx, steps)
}

// alreadyThere are the errors that mean the target does not lack the object.
var alreadyThere = []string{
	pgerrcode.DuplicateObject, pgerrcode.DuplicateSchema, pgerrcode.DuplicateTable, pgerrcode.DuplicateFunction,
}

// Run runs steps inside tx and deletes them.
func (s Steps) Run(ctx context.Context, tx pgx.Tx, steps []Step) error {
	if len(steps) == 0 {
		return nil
	}
	places := make([]int32, len(steps))
	for i, step := range steps {
		places[i] = step.Place
		if step.Stage == Tables && pg.Major(tx.Conn()) < 18 {
			step.SQL = before18(step.SQL)
		}
		if step.Stage == Tables && pg.Major(tx.Conn()) < 15 {
			step.SQL = before15(step.SQL)
		}
		// A function's body may name what comes later in the dump.
		err := pg.Script(ctx, tx.Conn(), "SAVEPOINT step; SET LOCAL check_function_bodies = off;\n"+step.SQL+"\n; RELEASE step")
		code := problem.Code(err)
		secondPrimaryKey := code == pgerrcode.InvalidTableDefinition && step.Stage != Tables
		switch {
		case err == nil:
			continue
		case slices.Contains(alreadyThere, code) || secondPrimaryKey:
		case step.Optional && !problem.Transient(err):
			s.Log.Warn("not carried over to the target", "object", step.Title, "error", err)
		default:
			return problem.Explain(err, step.Title, "cannot be created on the target", fixFor(code))
		}
		if err := pg.Script(ctx, tx.Conn(), "ROLLBACK TO step; RELEASE step"); err != nil {
			return err
		}
	}
	_, err := tx.Exec(ctx, "DELETE FROM pgratchet.schema_step WHERE subscription = $1 AND place = ANY ($2)", s.Subscription, places)
	return err
}

// Commit runs steps in a transaction of their own.
func (s Steps) Commit(ctx context.Context, conn *pgx.Conn, steps []Step) error {
	return pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error { return s.Run(ctx, tx, steps) })
}

func fixFor(code string) string {
	const leaveIt = "; or run again with --schema none, which leaves what remains of the schema to you"
	if code == pgerrcode.InsufficientPrivilege || code == pgerrcode.UndefinedObject {
		return "give the target the role, extension or privilege that the error names, or set up with --no-owner and --no-acl" + leaveIt
	}
	return "remove the cause on the target and run again" + leaveIt
}
