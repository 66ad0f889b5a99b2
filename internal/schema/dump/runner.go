package dump

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/schema"
	"github.com/pgratchet/pgratchet/internal/schema/diff"
	"github.com/pgratchet/pgratchet/internal/sqltext"
	"github.com/pgratchet/pgratchet/origin"
)

// Runner runs steps, and stores nothing.
type Runner struct {
	Log *slog.Logger
	// NoACL lets default privileges apply, since they are then all that an object gets.
	NoACL bool
}

// Run runs steps inside tx, and returns what they made.
func (r Runner) Run(ctx context.Context, tx pgx.Tx, steps []origin.Step) (made []schema.Record, err error) {
	shielded := !r.NoACL && slices.ContainsFunc(steps, createsGrantable)
	for left := steps; len(left) > 0; {
		// A step that sets default privileges must find them as they are.
		count := slices.IndexFunc(left, func(step origin.Step) bool { return setsDefaults(step) != setsDefaults(left[0]) })
		if count < 0 {
			count = len(left)
		}
		some := left[:count]
		work := func() error {
			more, err := r.runEach(ctx, tx, some, shielded)
			made = append(made, more...)
			return err
		}
		if err := shield(ctx, tx, shielded && slices.ContainsFunc(some, createsGrantable), work); err != nil {
			return nil, err
		}
		left = left[count:]
	}
	return made, nil
}

// BuildInParallel runs one table's constraints and then its indexes.
func BuildInParallel(ctx context.Context, steps []origin.Step, build func(context.Context, origin.Step) error) error {
	builds, ctx := errgroup.WithContext(ctx)
	for _, step := range steps {
		if step.Stage == origin.StageIndexes {
			builds.Go(func() error { return build(ctx, step) })
			continue
		}
		// Constraints come first, and one at a time: each locks the whole table.
		if err := build(ctx, step); err != nil {
			return err
		}
	}
	return builds.Wait()
}

// alreadyThere are the errors that mean the target does not lack the object.
var alreadyThere = []string{
	pgerrcode.DuplicateObject, pgerrcode.DuplicateSchema, pgerrcode.DuplicateTable, pgerrcode.DuplicateFunction,
}

func isAlreadyThere(step origin.Step, err error) bool {
	code := problem.Code(err)
	secondPrimaryKey := code == pgerrcode.InvalidTableDefinition && step.Stage != origin.StageTables
	return slices.Contains(alreadyThere, code) || secondPrimaryKey
}

func shield(ctx context.Context, tx pgx.Tx, shielded bool, work func() error) error {
	if shielded {
		return WithoutDefaultPrivileges(ctx, tx, work)
	}
	return work()
}

func setsDefaults(step origin.Step) bool { return strings.HasPrefix(step.Title, "default acl ") }

// lateGrantables begin the titles of what has privileges, and can come after the rows since it needs a key.
var lateGrantables = []string{"function ", "procedure ", "aggregate ", "view ", "materialized view ", "type ", "domain "}

func createsGrantable(step origin.Step) bool {
	late := slices.ContainsFunc(lateGrantables, func(kind string) bool { return strings.HasPrefix(step.Title, kind) })
	return step.Stage == origin.StageTables || (step.Stage == origin.StageLinks && late)
}

func (r Runner) runEach(ctx context.Context, tx pgx.Tx, steps []origin.Step, shielded bool) (made []schema.Record, _ error) {
	for _, step := range steps {
		err := attemptStep(ctx, tx, step, shielded)
		switch {
		case err == nil:
			made = append(made, step.Makes...)
		case isAlreadyThere(step, err):
		// What comes after the rows, the converger makes from the source's present schema if this fails.
		case (step.Optional || step.Stage != origin.StageTables) && !problem.Transient(err):
			r.Log.Warn("not carried over to the target", "object", step.Title, "error", err)
		default:
			return nil, problem.Explain(err, step.Title, "cannot be created on the target", fixFor(problem.Code(err)))
		}
	}
	return made, nil
}

// attemptStep leaves tx usable if the step fails.
func attemptStep(ctx context.Context, tx pgx.Tx, step origin.Step, shielded bool) error {
	if strings.HasPrefix(step.Title, "extension ") {
		return createExtension(ctx, tx, step.SQL, shielded)
	}
	if step.Stage == origin.StageTables && pg.Major(tx.Conn()) < 18 {
		step.SQL = before18(step.SQL)
	}
	if step.Stage == origin.StageTables && pg.Major(tx.Conn()) < 15 {
		step.SQL = before15(step.SQL)
	}
	if strings.HasPrefix(step.Title, "acl ") || setsDefaults(step) {
		step.SQL = diff.Fitted(schema.KindGrant, step.SQL, pg.Major(tx.Conn()))
	}
	err := attemptScript(ctx, tx, step.SQL)
	switch code := problem.Code(err); {
	case code == pgerrcode.DuplicateObject && strings.HasPrefix(step.Title, "sequence "):
		return attemptScript(ctx, tx, besideTypeSQL(step.SQL))
	case code == pgerrcode.InsufficientPrivilege && attemptLending(ctx, tx, step):
		return nil
	}
	return err
}

// attemptLending reports whether a step succeeds that ends by giving its object to a role which may not create in its schema.
func attemptLending(ctx context.Context, tx pgx.Tx, step origin.Step) bool {
	at := slices.IndexFunc(step.Makes, func(r schema.Record) bool { return r.Key.Facet == schema.KindOwner && r.Key.Schema != "" })
	_, owner, gives := sqltext.Lex(step.SQL).CutLast("OWNER TO")
	return at >= 0 && gives && attemptScript(ctx, tx, diff.LendingCreate(step.Makes[at].Key.Schema, owner.Token(0), step.SQL)) == nil
}

// besideTypeSQL makes a sequence that has the name of a type. The server allows the two only if the sequence comes first.
func besideTypeSQL(create string) string {
	_, after, _ := sqltext.Lex(create).Cut("CREATE SEQUENCE")
	name, _ := after.CutName()
	own := schema.KeyOf(schema.KindSequence, name).Holder()
	aside := pg.Name{Schema: own.Schema, Name: "pgratchet_type_aside"}
	return fmt.Sprintf("ALTER TYPE %s RENAME TO %s;\n%s\n; ALTER TYPE %s RENAME TO %s",
		own.Quoted(), pg.Ident(aside.Name), create, aside.Quoted(), pg.Ident(own.Name))
}

func attemptScript(ctx context.Context, tx pgx.Tx, sql string) error {
	// By itself, since nothing runs of a script with a syntax error. A function's body may name what comes later in the dump.
	if err := pg.Script(ctx, tx.Conn(), "SAVEPOINT step; SET LOCAL check_function_bodies = off"); err != nil {
		return err
	}
	failure := pg.Script(ctx, tx.Conn(), sql+"\n; RELEASE step")
	if problem.Code(failure) == "" || tx.Conn().IsClosed() {
		return failure
	}
	return cmp.Or(pg.Script(ctx, tx.Conn(), "ROLLBACK TO step; RELEASE step"), failure)
}

func fixFor(code string) string {
	const leaveIt = "; or run again with --schema none, which leaves what remains of the schema to you"
	if code == pgerrcode.InsufficientPrivilege || code == pgerrcode.UndefinedObject {
		return "give the target the role, extension or privilege that the error names, as `pgratchet check` shows, or set up with --no-owner and --no-acl" + leaveIt
	}
	return "remove the cause on the target and run again" + leaveIt
}
