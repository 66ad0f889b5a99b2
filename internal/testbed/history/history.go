package history

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// Roles must have run on each server that a history's objects are to reach. It may run again, also concurrently.
// The owner is a superuser, so that its materialized views can be refreshed whatever has been revoked.
const Roles = `DO $$ BEGIN
	CREATE ROLE history_owner SUPERUSER; CREATE ROLE history_reader; CREATE ROLE "history ""writer""";
EXCEPTION WHEN duplicate_object OR unique_violation THEN END $$`

// A wait for a lock ends in an error, and random() repeats.
const sessionSettings = "SET lock_timeout = '20s'; SET client_min_messages = error; SELECT setseed(0)"

const everyTableHasIdentitySQL = `SELECT NOT EXISTS (SELECT FROM pg_class c WHERE relkind = 'r' AND oid >= 16384 AND relreplident <> 'f'
	AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisvalid AND indimmediate
		AND CASE relreplident WHEN 'd' THEN indisprimary WHEN 'i' THEN indisreplident END))`

// restorableSQL rules out a partition with an identity of its own, which PostgreSQL has refused since 17.
const restorableSQL = `SELECT current_setting('server_version_num')::int >= 170000
	OR NOT EXISTS (SELECT FROM pg_class c JOIN pg_attribute ON attrelid = c.oid WHERE relispartition AND attidentity <> '')`

// attempts is how often a step is filled in anew before it is passed over.
const attempts = 3

// errRejected says that a step does not suit the database as it is.
var errRejected = errors.New("rejected")

// History is one seed's course of changes to one database.
type History struct {
	conn   *pgx.Conn
	random *rand.Rand
	// Half of the changes come from all steps, and half from the focus, so that changes of a kind meet on one object.
	steps, focus []step
	freshNames   int
	script       strings.Builder
	// taken counts the steps that succeeded, and rejections has the last reason of each that did not.
	taken      map[string]int
	rejections map[string]error
}

// New makes the opening schema and rows of a history in an empty database. It uses nothing newer than the major version.
func New(ctx context.Context, conn *pgx.Conn, seed uint64, major int) (*History, error) {
	h := &History{conn: conn, random: rand.New(rand.NewPCG(seed, 0)), taken: map[string]int{}, rejections: map[string]error{}}
	h.steps = stepsOf(major, topics...)
	h.focus = stepsOf(major, oneOf(h.random, topics), oneOf(h.random, [][]step{tableSteps, partitionSteps, columnSteps, constraintSteps}))
	if err := h.record(ctx, Roles+";\n"+sessionSettings); err != nil {
		return nil, err
	}
	opening := []step{createTable, insertRows, createTable, insertRows}
	for _, s := range h.steps {
		if s.creates && h.random.IntN(4) > 0 {
			opening = append(opening, s)
		}
	}
	return h, h.transact(ctx, append(opening, insertRows, insertRows, insertRows))
}

// Next commits a few changes to the schema, mostly in one transaction, with writes between them.
func (h *History) Next(ctx context.Context) error {
	var steps []step
	for range 1 + h.random.IntN(3) {
		change := oneOf(h.random, oneOf(h.random, [][]step{h.steps, h.focus}))
		if change.alone {
			if err := h.take(ctx, change); err != nil {
				return err
			}
			continue
		}
		steps = append(steps, change)
		for range h.random.IntN(3) {
			steps = append(steps, oneOf(h.random, writes))
		}
	}
	if err := h.transact(ctx, steps); err != nil {
		return err
	}
	return h.transact(ctx, []step{insertRows, oneOf(h.random, writes)})
}

// Note adds a comment to the script.
func (h *History) Note(text string) { fmt.Fprintln(&h.script, "--", text) }

// Script returns the accepted statements, for psql.
func (h *History) Script() string { return h.script.String() }

func (h *History) transact(ctx context.Context, steps []step) error {
	// A deferred constraint would fail the commit instead of the step that broke it.
	if err := h.record(ctx, "BEGIN; SET CONSTRAINTS ALL IMMEDIATE"); err != nil {
		return err
	}
	for _, s := range steps {
		if err := h.take(ctx, s); err != nil {
			return err
		}
	}
	return h.record(ctx, "COMMIT")
}

func (h *History) record(ctx context.Context, sql string) error {
	fmt.Fprintf(&h.script, "%s;\n", sql)
	_, err := h.conn.Exec(ctx, sql)
	return err
}

// take tries a step until it is accepted, or has been rejected often enough.
func (h *History) take(ctx context.Context, s step) error {
	for range attempts {
		sql, err := h.try(ctx, s)
		if errors.Is(err, errRejected) {
			h.rejections[s.name] = err
			continue
		}
		if err != nil {
			return fmt.Errorf("%s: %w\n%s", s.name, err, sql)
		}
		h.taken[s.name]++
		fmt.Fprintf(&h.script, "%s;\n", sql)
		break
	}
	return nil
}

func (h *History) try(ctx context.Context, s step) (sql string, err error) {
	sql, err = h.newFilling().expand(ctx, s.template)
	if err != nil {
		return "", err
	}
	if s.alone {
		return sql, h.execute(ctx, sql)
	}
	err = h.execute(ctx, "SAVEPOINT step", sql)
	if err == nil && !s.onlyWrites {
		err = h.requireInvariants(ctx)
	}
	ending := "RELEASE step"
	if err != nil {
		ending = "ROLLBACK TO step; RELEASE step"
	}
	if _, err := h.conn.Exec(ctx, ending); err != nil {
		return sql, err
	}
	return sql, err
}

// execute tells a statement that does not suit the database from one that was kept from running.
func (h *History) execute(ctx context.Context, statements ...string) error {
	for _, sql := range statements {
		_, err := h.conn.Exec(ctx, sql)
		var refusal *pgconn.PgError
		if errors.As(err, &refusal) && !isInterference(refusal) {
			return fmt.Errorf("%w: %w\n%s", errRejected, err, sql)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// isInterference is true of a deadlock, a lock timeout and an ended session, which are another session's doing.
func isInterference(refusal *pgconn.PgError) bool {
	return refusal.Code == "40P01" || refusal.Code == "55P03" || strings.HasPrefix(refusal.Code, "57")
}

func (h *History) requireInvariants(ctx context.Context) error {
	var hold bool
	if err := h.conn.QueryRow(ctx, "SELECT ("+everyTableHasIdentitySQL+") AND ("+restorableSQL+")").Scan(&hold); err != nil {
		return err
	}
	if !hold {
		return fmt.Errorf("%w: it leaves a table without a replica identity, or one that no newer version could have", errRejected)
	}
	return nil
}

func oneOf[T any](random *rand.Rand, choices []T) T { return choices[random.IntN(len(choices))] }
