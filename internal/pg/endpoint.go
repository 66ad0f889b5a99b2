package pg

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgratchet/pgratchet/internal/problem"
)

// Side is the role a database plays.
type Side string

// The two sides of a subscription.
const (
	Source Side = "source"
	Target Side = "target"
)

const (
	defaultConnectTimeout = 10 * time.Second
	keepAlive             = 10 * time.Second
)

// libpqTuning are libpq's keys that the driver would send as settings, which the server refuses.
// None of them decides who is reached or how safely, so they can be passed over.
var libpqTuning = []string{
	"keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count",
	"fallback_application_name", "load_balance_hosts", "sslcompression", "gsslib", "gssdelegation",
}

// Endpoint knows how to reach one database. It is immutable and never prints its password.
type Endpoint struct {
	side       Side
	connString string
	config     *pgx.ConnConfig
	// onConnect is SQL that each new connection runs after its settings are pinned.
	onConnect string
}

// ParseEndpoint reads a URL or key=value string, with libpq's environment, password and service files.
func ParseEndpoint(side Side, connString string) (*Endpoint, error) {
	connString = tidy(connString)
	config, err := pgx.ParseConfig(connString)
	if err != nil {
		return nil, &problem.Problem{
			Object: "the " + string(side) + " connection string",
			Cause:  "is not valid",
			Err:    withoutSecrets(err, connString),
			Fix: "write it as postgresql://user:password@host:5432/database (percent-encode special " +
				"characters in the password) or as 'host=... port=... user=... dbname=...'",
		}
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = defaultConnectTimeout
	}
	config.DialFunc = (&net.Dialer{KeepAliveConfig: net.KeepAliveConfig{
		Enable: true, Idle: keepAlive, Interval: keepAlive, Count: 3,
	}}).DialContext
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "pgratchet"
	}
	// A string copied from a subscription or a replica may ask for a replication connection.
	delete(config.RuntimeParams, "replication")
	for _, key := range libpqTuning {
		delete(config.RuntimeParams, key)
	}
	if config.RuntimeParams["gssencmode"] != "require" {
		delete(config.RuntimeParams, "gssencmode")
	}
	e := &Endpoint{side: side, connString: connString, config: config}
	if len(e.addresses()) > 1 && !e.choosesHost() {
		// libpq would take the first that answers, which after a failover may be a standby.
		e.connString = withParameter(connString, "target_session_attrs", "primary")
		config.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsPrimary
	}
	return e, nil
}

// addresses lists each server once, though the driver has an entry for each TLS mode.
func (e *Endpoint) addresses() []string {
	addresses := []string{net.JoinHostPort(e.config.Host, fmt.Sprint(e.config.Port))}
	for _, other := range e.config.Fallbacks {
		addresses = append(addresses, net.JoinHostPort(other.Host, fmt.Sprint(other.Port)))
	}
	return slices.Compact(addresses)
}

// choosesHost reports whether target_session_attrs is set. The driver keeps no trace of "any".
func (e *Endpoint) choosesHost() bool {
	chosen := e.config.ValidateConnect != nil || os.Getenv("PGTARGETSESSIONATTRS") != ""
	filterParameters(e.connString, func(key, _ string) bool {
		chosen = chosen || key == "target_session_attrs"
		return true
	})
	return chosen
}

// tidy undoes what editors and copying do to a connection string.
func tidy(connString string) string {
	connString = strings.TrimSpace(strings.TrimPrefix(connString, "\uFEFF"))
	if scheme, rest, ok := strings.Cut(connString, "://"); ok && isScheme(strings.ToLower(scheme)) {
		return strings.ToLower(scheme) + "://" + rest
	}
	return connString
}

func isScheme(text string) bool { return text == "postgres" || text == "postgresql" }

// mayHoldPassword also matches a URL whose host was forgotten, so that its password stands where a port would.
var mayHoldPassword = regexp.MustCompile(`(?i)@|pass|://[^/]*:\d*[^\d/?,]`)

// withoutSecrets keeps the parser's reason only when it cannot quote a password:
// in a malformed string there is no telling which part is one.
func withoutSecrets(err error, connString string) error {
	if missing, ok := errors.AsType[*fs.PathError](err); ok {
		return missing
	}
	if mayHoldPassword.MatchString(connString) {
		return nil
	}
	return err
}

// String names the database without its credentials.
func (e *Endpoint) String() string {
	database := e.config.Database
	if database == "" {
		database = e.config.User
	}
	return fmt.Sprintf("the %s (%s/%s)", e.side, strings.Join(e.addresses(), ","), database)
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
