package pgratchettest

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/testbed/pgserver"
)

const newestMajor = 18

// ServerOptions modify [NewServer].
type ServerOptions struct {
	// Major is the exact version, from 14 to 18. The default is the newest that can be had.
	Major int
	// Settings go into postgresql.conf. By default wal_level is logical, and fsync is off.
	Settings map[string]string
}

// Server is a throwaway PostgreSQL server on a loopback port. It is safe for concurrent use.
type Server struct {
	server    *pgserver.Server
	databases atomic.Int64
}

// newestInstall is the newest that a server has been started from. Its pg_dump can read them all, and may not be on the PATH.
var newestInstall atomic.Pointer[pgserver.Install]

// NewServer starts a server, which is stopped and deleted when the test ends. It takes at most one set of options.
//
// It uses an installed PostgreSQL. Without one it puts one into the user's cache directory, or $PGRATCHET_POSTGRES_DIR:
// from conda-forge if micromamba, mamba or conda is on the PATH, and otherwise from Debian's packages.
func NewServer(t testing.TB, options ...ServerOptions) *Server {
	t.Helper()
	chosen := only(t, options)
	locate := pgserver.Locate
	if chosen.Major == 0 {
		locate = pgserver.LocateNearest
	}
	ctx := context.Background()
	install, err := locate(ctx, cmp.Or(chosen.Major, newestMajor))
	if err != nil {
		t.Fatalf("no PostgreSQL for the test: %v", err)
	}
	for known := newestInstall.Load(); known == nil || known.Major < install.Major; known = newestInstall.Load() {
		newestInstall.CompareAndSwap(known, &install)
	}
	server, err := pgserver.Start(ctx, install, pgserver.Options{Settings: chosen.Settings})
	if err != nil {
		t.Fatalf("%v", err)
	}
	t.Cleanup(func() {
		if err := server.Close(); err != nil {
			t.Errorf("remove the test's PostgreSQL: %v", err)
		}
	})
	return &Server{server: server}
}

// only returns the one set of options that was given, or the zero value.
func only[Options ServerOptions | SameOptions](t T, given []Options) (chosen Options) {
	t.Helper()
	if len(given) > 1 {
		t.Fatalf("give at most one set of options, not %d", len(given))
	}
	if len(given) > 0 {
		chosen = given[0]
	}
	return chosen
}

// toolsOr returns the directory of pg_dump that was given, or else that of the servers, or "".
func toolsOr(given string) string {
	if install := newestInstall.Load(); install != nil && given == "" {
		return install.BinDir
	}
	return given
}

// BinDir is the directory of the server's psql and pg_dump, as [subscriber.Config.PGBin] takes it.
func (s *Server) BinDir() string { return s.server.Install().BinDir }

// NewDatabase makes a database, runs the scripts in it, and returns a superuser's URL for it. It goes with the server.
func (s *Server) NewDatabase(t testing.TB, scripts ...string) (url string) {
	t.Helper()
	name := fmt.Sprintf("test_%d", s.databases.Add(1))
	Exec(t, s.server.URL("postgres"), "CREATE DATABASE "+name+" TEMPLATE template0")
	url = s.server.URL(name)
	Exec(t, url, scripts...)
	return url
}

// Exec runs scripts of one or more statements, in turn and on one connection. It fails the test on any error.
func Exec(t testing.TB, connString string, scripts ...string) {
	t.Helper()
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, connString)
	if err != nil {
		t.Fatalf("%v", err)
	}
	defer pg.Close(conn)
	for _, script := range scripts {
		if err := conn.PgConn().Exec(ctx, script).Close(); err != nil {
			t.Fatalf("%v\nin: %s", err, script)
		}
	}
}
