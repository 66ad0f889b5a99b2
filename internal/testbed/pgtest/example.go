package pgtest

import (
	"context"
	"os"

	"github.com/pgratchet/pgratchet/internal/testbed/pgserver"
)

// ForExample serves an Example, which has no test to fail and so panics. It starts a throwaway
// server, puts its programs on the PATH, and returns the URLs of two databases filled by the SQL.
func ForExample(sourceSQL, targetSQL string) (source, target string, stop func()) {
	must := func(err error) {
		if err != nil {
			panic(err)
		}
	}
	ctx := context.Background()
	install, err := pgserver.LocateNearest(ctx, 18)
	must(err)
	must(os.Setenv("PATH", install.BinDir+string(os.PathListSeparator)+os.Getenv("PATH")))
	server, err := pgserver.Start(ctx, install, pgserver.Options{})
	must(err)
	for name, sql := range map[string]string{"source": sourceSQL, "target": targetSQL} {
		must(server.Command(ctx, "createdb", name).Run())
		must(server.Command(ctx, "psql", "--no-psqlrc", "--command", sql, server.URL(name)).Run())
	}
	return server.URL("source"), server.URL("target"), func() { must(server.Close()) }
}
