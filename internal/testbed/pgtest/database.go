package pgtest

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/testbed/pgserver"
)

// Database belongs to one test, which its methods fail on any error.
//
// Every call has a connection of its own, so calls may run concurrently and outlast a restart
// of the server. For session state or an open transaction, use [Database.Connect].
type Database struct {
	Name   string
	URL    string
	Server *pgserver.Server

	t testing.TB
}

var (
	databaseCount  atomic.Int64
	notInPlainName = regexp.MustCompile(`[^a-z0-9]+`)
)

// NewDatabase creates an empty database whose name needs no quoting.
// When the test ends it is dropped, with its sessions and replication slots.
func NewDatabase(t testing.TB, server *pgserver.Server) *Database {
	t.Helper()
	testName := notInPlainName.ReplaceAllString(strings.ToLower(strings.TrimPrefix(t.Name(), "Test")), "_")
	db := existingDatabase(t, server, fmt.Sprintf("t%d_%.24s", databaseCount.Add(1), testName))
	create := "CREATE DATABASE " + db.Name + " TEMPLATE template0"
	if server.Install().Major >= 15 {
		// Otherwise the copy goes through the WAL, which every other test's slot has to read.
		create += " STRATEGY file_copy"
	}
	db.maintenance().Exec(create)
	t.Cleanup(db.drop)
	return db
}

// On returns the same database as a standby or clone of its server has it.
func (d *Database) On(server *pgserver.Server) *Database {
	return existingDatabase(d.t, server, d.Name)
}

// Connect opens a connection that is closed when the test ends.
func (d *Database) Connect() *pgx.Conn {
	d.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	conn, err := pgx.Connect(ctx, d.URL)
	if err != nil {
		d.t.Fatal(err)
	}
	d.t.Cleanup(func() { conn.Close(context.Background()) })
	return conn
}

func existingDatabase(t testing.TB, server *pgserver.Server, name string) *Database {
	return &Database{Name: name, URL: server.URL(name), Server: server, t: t}
}

func (d *Database) maintenance() *Database {
	return existingDatabase(d.t, d.Server, "postgres")
}

// drop retries because FORCE gives up on an active slot. Inactive ones go with the database.
func (d *Database) drop() {
	if d.Server.PID() == 0 {
		return
	}
	err := retry(func(ctx context.Context) error {
		return d.maintenance().withConn(ctx, func(conn *pgx.Conn) error {
			const releaseSlots = "SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots WHERE database = $1 AND active"
			if _, err := conn.Exec(ctx, releaseSlots, d.Name); err != nil {
				return err
			}
			_, err := conn.Exec(ctx, "DROP DATABASE IF EXISTS "+d.Name+" WITH (FORCE)")
			return err
		})
	})
	if err != nil {
		d.t.Errorf("drop database %s: %v", d.Name, err)
	}
}

func (d *Database) withConn(ctx context.Context, use func(*pgx.Conn) error) error {
	conn, err := pgx.Connect(ctx, d.URL)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	return use(conn)
}
