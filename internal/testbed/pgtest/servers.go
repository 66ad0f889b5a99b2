package pgtest

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"sync"
	"testing"

	"github.com/pgratchet/pgratchet/internal/testbed/pgserver"
)

var (
	source = sharedServer{majorVariable: "PGRATCHET_TEST_SOURCE", defaultMajor: 16}
	target = sharedServer{majorVariable: "PGRATCHET_TEST_TARGET", defaultMajor: 18}
)

// Main runs the tests and then the cleanups, closes the shared servers and exits. Call it from TestMain.
// A cleanup's error fails the package.
func Main(m *testing.M, cleanups ...func() error) {
	code := m.Run()
	for _, cleanup := range append(cleanups, source.close, target.close) {
		if err := cleanup(); err != nil {
			fmt.Fprintln(os.Stderr, "FAIL: after the tests:", err)
			code = max(code, 1)
		}
	}
	os.Exit(code)
}

// Source returns the server that the test binary shares as the side to replicate from.
func Source(t testing.TB) *pgserver.Server {
	t.Helper()
	return source.get(t)
}

// Target returns the server that the test binary shares as the side to replicate to.
func Target(t testing.TB) *pgserver.Server {
	t.Helper()
	return target.get(t)
}

// Private starts a server of the same version as like, which the test may stop or reconfigure.
func Private(t testing.TB, like *pgserver.Server, options pgserver.Options) *pgserver.Server {
	t.Helper()
	server, err := pgserver.Start(context.Background(), like.Install(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := server.Close(); err != nil {
			t.Error(err)
		}
	})
	return server
}

type sharedServer struct {
	majorVariable string
	defaultMajor  int

	once   sync.Once
	server *pgserver.Server
	err    error
}

func (s *sharedServer) get(t testing.TB) *pgserver.Server {
	t.Helper()
	s.once.Do(func() {
		var install pgserver.Install
		install, s.err = s.locate(context.Background())
		if s.err == nil {
			s.server, s.err = pgserver.Start(context.Background(), install, pgserver.Options{})
		}
	})
	if s.err != nil {
		t.Fatal(s.err)
	}
	return s.server
}

func (s *sharedServer) locate(ctx context.Context) (pgserver.Install, error) {
	value := os.Getenv(s.majorVariable)
	if value == "" {
		return pgserver.LocateNearest(ctx, s.defaultMajor)
	}
	major, err := strconv.Atoi(value)
	if err != nil {
		return pgserver.Install{}, fmt.Errorf("%s is %q; set it to a major version such as %d", s.majorVariable, value, s.defaultMajor)
	}
	return pgserver.Locate(ctx, major)
}

func (s *sharedServer) close() error {
	if s.server == nil {
		return nil
	}
	return s.server.Close()
}
