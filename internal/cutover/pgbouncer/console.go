package pgbouncer

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sync/errgroup"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
)

// adminDatabase is the console's, whatever the connection string names.
const adminDatabase = "pgbouncer"

// Console is one PgBouncer. It connects when it has to, and again after a command was interrupted.
type Console struct {
	endpoint *pg.Endpoint
	conn     *pgconn.PgConn
}

// New reads a connection string. The caller must Close the console.
func New(connString string) (*Console, error) {
	endpoint, err := pg.ParseEndpoint(pg.Pooler, connString)
	if err != nil {
		return nil, err
	}
	return &Console{endpoint: endpoint}, nil
}

// Close closes the connection.
func (c *Console) Close() {
	if c.conn != nil {
		pg.Close(c.conn)
	}
}

// String names it, and tells it from any other.
func (c *Console) String() string {
	host, port, _ := c.endpoint.Place()
	return fmt.Sprintf("PgBouncer at %s:%d", host, port)
}

// WithoutPassword returns a connection string that may be stored.
func (c *Console) WithoutPassword() string { return c.endpoint.WithoutPasswords() }

// row is one of a SHOW, by column. Versions differ in which they have.
type row map[string]string

func (c *Console) command(ctx context.Context, text string) (rows []row, err error) {
	if c.conn == nil || c.conn.IsClosed() {
		if c.conn, err = c.endpoint.ConnectConsole(ctx, adminDatabase); err != nil {
			return nil, err
		}
	}
	results, err := c.conn.Exec(ctx, text).ReadAll()
	if err != nil {
		return nil, fmt.Errorf("%s: %s: %w", c, text, err)
	}
	for _, result := range results {
		for _, values := range result.Rows {
			r := row{}
			for i, field := range result.FieldDescriptions {
				r[field.Name] = string(values[i])
			}
			rows = append(rows, r)
		}
	}
	return rows, nil
}

// RequireAdmin refuses a user who may only look.
func (c *Console) RequireAdmin(ctx context.Context) error {
	// The console is never paused, so an administrator gets another error.
	_, err := c.command(ctx, "RESUME "+adminDatabase)
	switch {
	case says(err, "admin access") || says(err, "not allowed"):
		return problem.Blocked(&problem.Problem{Object: c.String(), Cause: "does not let this user pause it", Fix: "connect as one of its admin_users"})
	case c.conn != nil && problem.Code(err) != "":
		return nil
	}
	return err
}

// Pause returns once the pools' transactions have ended, and their clients wait. They stay paused if it fails.
func (c *Console) Pause(ctx context.Context, pools []string) error {
	// One answer at a time would have a pool's clients wait for each other pool in turn.
	var group errgroup.Group
	for i, name := range pools {
		group.Go(func() error {
			through := c
			if i > 0 {
				through = &Console{endpoint: c.endpoint}
				defer through.Close()
			}
			_, err := through.command(ctx, "PAUSE "+pg.Ident(name))
			return err
		})
	}
	return group.Wait()
}

// Reload has it read its configuration again.
func (c *Console) Reload(ctx context.Context) error {
	_, err := c.command(ctx, "RELOAD")
	return err
}

// Resume lets go of those of the pools that are paused.
func (c *Console) Resume(ctx context.Context, pools []string) (err error) {
	for _, name := range pools {
		_, failure := c.command(ctx, "RESUME "+pg.Ident(name))
		if !says(failure, "is not paused") && !says(failure, "no such database") {
			err = errors.Join(err, failure)
		}
	}
	return err
}

// IsGone reports whether nothing answers at its address.
func (c *Console) IsGone(ctx context.Context) bool {
	_, err := c.command(ctx, "SHOW VERSION")
	return errors.Is(err, pg.ErrUnreachable) && ctx.Err() == nil
}

// says looks at the words of a refusal, since all have one code.
func says(err error, words string) bool {
	refusal, answered := errors.AsType[*pgconn.PgError](err)
	return answered && strings.Contains(refusal.Message, words)
}
