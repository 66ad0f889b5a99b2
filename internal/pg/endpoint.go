package pg

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// Side is the role a database plays.
type Side string

// The two sides of a subscription, and a pooler in front of them.
const (
	Source Side = "source"
	Target Side = "target"
	Pooler Side = "pgbouncer"
)

// Endpoint knows how to reach one database. It is immutable and never prints its password.
type Endpoint struct {
	side       Side
	connString string
	config     *pgx.ConnConfig
	// service and keyPassword are kept for child programs.
	service     parameters
	keyPassword string
	// onConnect is SQL that each new connection runs after its settings are pinned.
	onConnect string
}

// addresses lists each server once, though the driver has an entry for each TLS mode.
func (e *Endpoint) addresses() []string {
	addresses := []string{net.JoinHostPort(e.config.Host, fmt.Sprint(e.config.Port))}
	for _, other := range e.config.Fallbacks {
		addresses = append(addresses, net.JoinHostPort(other.Host, fmt.Sprint(other.Port)))
	}
	return slices.Compact(addresses)
}

// String names the database without its credentials.
func (e *Endpoint) String() string {
	_, _, database := e.Place()
	return fmt.Sprintf("the %s (%s/%s)", e.side, strings.Join(e.addresses(), ","), database)
}

// Place returns the first host, its port, and the database.
func (e *Endpoint) Place() (host string, port uint16, database string) {
	return e.config.Host, e.config.Port, cmp.Or(e.config.Database, e.config.User)
}

// WithoutPasswords returns a connection string that may be stored.
func (e *Endpoint) WithoutPasswords() string {
	return filterParameters(withoutURLPassword(e.connString), func(key, _ string) bool { return key != "password" && key != "sslpassword" })
}

// ConnectConsole opens a connection to a pooler's own database, which takes no settings.
func (e *Endpoint) ConnectConsole(ctx context.Context, database string) (*pgconn.PgConn, error) {
	config := e.config.Config.Copy()
	config.Database, config.ValidateConnect = database, nil
	config.RuntimeParams = map[string]string{"application_name": config.RuntimeParams["application_name"]}
	conn, err := pgconn.ConnectConfig(ctx, config)
	return conn, e.explain(err)
}

// WithSetup returns an endpoint whose ordinary connections also run sql when they open.
func (e *Endpoint) WithSetup(sql string) *Endpoint {
	derived := *e
	derived.onConnect += ";" + sql
	return &derived
}

// Connect opens an ordinary connection with pinned settings.
func (e *Endpoint) Connect(ctx context.Context) (*pgx.Conn, error) {
	conn, err := pgx.ConnectConfig(ctx, e.ConnConfig())
	return conn, e.explain(err)
}

// ConnectBoth opens a connection to each at the same time, or to neither. The source's failure is told first.
func ConnectBoth(ctx context.Context, source, target *Endpoint) (sourceConn, targetConn *pgx.Conn, err error) {
	var (
		connecting           sync.WaitGroup
		sourceErr, targetErr error
	)
	targetCtx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	connecting.Go(func() { targetConn, targetErr = target.Connect(targetCtx) })
	if sourceConn, sourceErr = source.Connect(ctx); sourceErr != nil {
		giveUp()
	}
	connecting.Wait()
	switch {
	case sourceErr == nil && targetErr == nil:
		return sourceConn, targetConn, nil
	case sourceErr == nil:
		Close(sourceConn)
	case targetErr == nil:
		Close(targetConn)
	}
	return nil, nil, cmp.Or(sourceErr, targetErr)
}

// ConnConfig returns what Connect uses, for libraries that open their own connections.
func (e *Endpoint) ConnConfig() *pgx.ConnConfig {
	config := e.config.Copy()
	config.AfterConnect = func(ctx context.Context, conn *pgconn.PgConn) error {
		return conn.Exec(ctx, pinSQL(e.side, conn)+e.onConnect).Close()
	}
	return config
}

// ConnectReplication opens a logical replication connection. adjust may change its configuration.
func (e *Endpoint) ConnectReplication(ctx context.Context, adjust func(*pgconn.Config)) (*pgconn.PgConn, error) {
	config := e.config.Config.Copy()
	config.RuntimeParams["replication"] = "database"
	config.AfterConnect = func(ctx context.Context, conn *pgconn.PgConn) error {
		return conn.Exec(ctx, pinSQL(e.side, conn)).Close()
	}
	if adjust != nil {
		adjust(config)
	}
	conn, err := pgconn.ConnectConfig(ctx, config)
	return conn, e.explain(err)
}
