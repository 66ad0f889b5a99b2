package pg

import (
	"errors"
	"io/fs"
	"net"
	"regexp"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgratchet/pgratchet/internal/problem"
)

const (
	defaultConnectTimeout = 10 * time.Second
	keepAlive             = 10 * time.Second
)

// notSettings are libpq's keys that the driver would send to the server as settings.
var notSettings = []string{
	// ParseEndpoint deals with these itself.
	"hostaddr", "sslcrl", "sslcrldir",
	// A string copied from a subscription or a replica may ask for a replication connection.
	"replication",
	// None of these decides who is reached or how safely, so they can be passed over.
	"keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count",
	"fallback_application_name", "load_balance_hosts", "sslcompression", "gsslib", "gssdelegation",
}

// ParseEndpoint reads a URL or key=value string, with libpq's environment, password and service files.
func ParseEndpoint(side Side, connString string) (*Endpoint, error) {
	e := &Endpoint{side: side, connString: tidy(connString)}
	effective, service := resolveParameters(e.connString)
	e.service, e.keyPassword = service, effective["sslpassword"]
	if effective["sslcrl"]+effective["sslcrldir"] != "" {
		return nil, e.refusal("names a certificate revocation list, which pgratchet cannot check",
			"leave out sslcrl and sslcrldir, also from the service file and as PGSSLCRL and PGSSLCRLDIR; "+
				"to shut out a revoked certificate, point sslrootcert at the server's own")
	}
	var err error
	if effective["hostaddr"] == "" {
		err = e.parse()
	} else {
		err = e.parseWithAddresses(effective["host"], effective["hostaddr"])
	}
	if err != nil {
		return nil, err
	}
	// libpq would take the first that answers, which after a failover may be a standby. And read-write would shut us out of a fenced database.
	if wanted := effective["target_session_attrs"]; wanted == "read-write" || (wanted == "" && len(e.addresses()) > 1) {
		e.connString = withParameter(e.connString, "target_session_attrs", "primary")
		e.config.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsPrimary
	}
	adjustDefaults(&e.config.Config)
	return e, nil
}

func (e *Endpoint) parse() (err error) {
	e.config, err = pgx.ParseConfig(e.connString)
	if err == nil && !spillsPassword(e.connString) {
		return nil
	}
	invalid := e.refusal("is not valid", "write it as postgresql://user:password@host:5432/database (percent-encode special "+
		"characters in the password) or as 'host=... port=... user=... dbname=...'")
	invalid.Err = withoutSecrets(err, e.connString)
	return invalid
}

func (e *Endpoint) parseWithAddresses(names, addresses string) error {
	hosts, ok := parseHostAddresses(names, addresses)
	if !ok {
		return e.refusal("has a hostaddr that is not one numeric address for each host", "correct hostaddr or PGHOSTADDR, or give only host")
	}
	e.connString = withParameter(e.connString, "host", strings.Join(hosts.names, ","))
	if err := e.parse(); err != nil {
		return err
	}
	hosts.redirect(&e.config.Config)
	return nil
}

func (e *Endpoint) refusal(cause, fix string) *problem.Problem {
	return &problem.Problem{Object: "the " + string(e.side) + " connection string", Cause: cause, Fix: fix}
}

func adjustDefaults(config *pgconn.Config) {
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = defaultConnectTimeout
	}
	config.DialFunc = (&net.Dialer{KeepAliveConfig: net.KeepAliveConfig{
		Enable: true, Idle: keepAlive, Interval: keepAlive, Count: 3,
	}}).DialContext
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "pgratchet"
	}
	for _, key := range notSettings {
		delete(config.RuntimeParams, key)
	}
	if config.RuntimeParams["gssencmode"] != "require" {
		delete(config.RuntimeParams, "gssencmode")
	}
}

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
