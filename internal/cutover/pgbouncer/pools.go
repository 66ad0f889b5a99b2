package pgbouncer

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
)

// thisMachine stands for every loopback address and Unix socket, as seen from here.
const thisMachine = "localhost"

// Pool is where one entry leads.
type Pool struct {
	Name string
	// BySession says that it cannot be paused until its clients have left.
	BySession bool
	Paused    bool
	database  string
	// addresses are sorted, each as host:port.
	addresses []string
	// sessions are those that it has on its server, each as pid/role.
	sessions []string
}

// Place changes when the pool is pointed elsewhere.
func (p Pool) Place() string { return strings.Join(p.addresses, ",") + "/" + p.database }

// Pools returns every entry but the console's own. Of those that a wildcard stands for, it has the ones that clients have asked for.
func (c *Console) Pools(ctx context.Context) ([]Pool, error) {
	used, err := c.command(ctx, "SHOW POOLS")
	if err != nil {
		return nil, err
	}
	var names []string
	for _, r := range used {
		names = append(names, r["database"])
	}
	return c.PoolsWith(ctx, names)
}

// entries lists the named ones too. PgBouncer hides one made by a wildcard while it is idle, paused or not, until a command names it.
func (c *Console) entries(ctx context.Context, names []string) ([]row, error) {
	entries, err := c.command(ctx, "SHOW DATABASES")
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		isNamed := func(entry row) bool { return entry["name"] == name }
		// It can be hidden again between the two commands.
		for tries := 0; tries < 3 && !slices.ContainsFunc(entries, isNamed); tries++ {
			// With no connection to close, this changes nothing.
			if _, err := c.command(ctx, "WAIT_CLOSE "+pg.Ident(name)); err != nil && !says(err, "no such database") {
				return nil, err
			}
			now, err := c.command(ctx, "SHOW DATABASES")
			if err != nil {
				return nil, err
			}
			if i := slices.IndexFunc(now, isNamed); i >= 0 {
				entries = append(entries, now[i])
			}
		}
	}
	return entries, nil
}

// PoolsWith is Pools, but of a wildcard's idle ones it has only those that are named.
func (c *Console) PoolsWith(ctx context.Context, names []string) (pools []Pool, err error) {
	entries, err := c.entries(ctx, names)
	if err != nil {
		return nil, err
	}
	servers, err := c.command(ctx, "SHOW SERVERS")
	if err != nil {
		return nil, err
	}
	settings, err := c.command(ctx, "SHOW CONFIG")
	if err != nil {
		return nil, err
	}
	var usualMode string
	for _, setting := range settings {
		if setting["key"] == "pool_mode" {
			usualMode = setting["value"]
		}
	}
	for _, entry := range entries {
		if entry["name"] == adminDatabase {
			continue
		}
		pool := Pool{
			Name: entry["name"], BySession: cmp.Or(entry["pool_mode"], usualMode) == "session", Paused: entry["paused"] == "1",
			database: entry["database"], addresses: c.addressesOf(ctx, entry),
		}
		for _, server := range servers {
			if server["database"] == pool.Name && server["remote_pid"] != "0" {
				pool.sessions = append(pool.sessions, server["remote_pid"]+"/"+server["user"])
			}
		}
		pools = append(pools, pool)
	}
	return pools, nil
}

func (c *Console) addressesOf(ctx context.Context, entry row) (addresses []string) {
	for name := range strings.SplitSeq(entry["host"], ",") {
		for _, host := range resolve(ctx, name) {
			if host == thisMachine {
				// That is PgBouncer's machine.
				host, _ = hostAndPort(c.conn.Conn().RemoteAddr())
			}
			addresses = append(addresses, net.JoinHostPort(host, entry["port"]))
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(addresses)))
}

// resolve leaves as it is a name that only PgBouncer's machine knows.
func resolve(ctx context.Context, name string) (hosts []string) {
	if name == "" || strings.HasPrefix(name, "/") || strings.HasPrefix(name, "@") {
		return []string{thisMachine}
	}
	found, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", name)
	for _, ip := range found {
		hosts = append(hosts, hostOf(ip))
	}
	if len(hosts) == 0 {
		return []string{name}
	}
	return hosts
}

func hostOf(ip netip.Addr) string {
	if ip.Unmap().IsLoopback() {
		return thisMachine
	}
	return ip.Unmap().String()
}

// hostAndPort returns no port for a Unix socket.
func hostAndPort(address net.Addr) (host, port string) {
	tcp, ok := address.(*net.TCPAddr)
	if !ok {
		return thisMachine, ""
	}
	_, port, _ = net.SplitHostPort(tcp.String())
	return hostOf(tcp.AddrPort().Addr()), port
}

// Server is a database as a pool might know it.
type Server struct {
	database            string
	addresses, sessions []string
}

// Identify describes the database that conn is connected to.
func Identify(ctx context.Context, conn *pgx.Conn) (s Server, err error) {
	var (
		ownAddress *netip.Addr
		ownPort    string
	)
	err = conn.QueryRow(ctx, `SELECT current_database(), inet_server_addr(), current_setting('port'),
		ARRAY(SELECT pid || '/' || usename FROM pg_catalog.pg_stat_activity WHERE datname = current_database() AND usename IS NOT NULL)`,
	).Scan(&s.database, &ownAddress, &ownPort, &s.sessions)
	host, port := hostAndPort(conn.PgConn().Conn().RemoteAddr())
	s.addresses = []string{net.JoinHostPort(host, cmp.Or(port, ownPort))}
	// Behind a proxy or a tunnel, the server knows itself by another address.
	if ownAddress != nil && !ownAddress.IsLoopback() {
		s.addresses = append(s.addresses, net.JoinHostPort(hostOf(*ownAddress), ownPort))
	}
	return s, err
}

// LeadsTo reports whether the pool has the server's address, or else shows by its sessions that it reaches the server.
func (p Pool) LeadsTo(s Server) bool {
	hasOtherSession := slices.ContainsFunc(p.sessions, func(session string) bool { return !slices.Contains(s.sessions, session) })
	return p.database == s.database && (p.sharesAddress(s) || (len(p.sessions) > 0 && !hasOtherSession))
}

// Misses reports whether the pool leads to another database at the server's address.
func (p Pool) Misses(s Server) bool { return p.database != s.database && p.sharesAddress(s) }

func (p Pool) sharesAddress(s Server) bool {
	return slices.ContainsFunc(p.addresses, func(address string) bool { return slices.Contains(s.addresses, address) })
}
