package compare_test

import (
	"context"
	"fmt"

	"github.com/pgratchet/pgratchet/compare"
	"github.com/pgratchet/pgratchet/internal/pgserver"
)

func ExampleDatabases() {
	ctx := context.Background()
	const table = "CREATE TABLE customer (id int PRIMARY KEY, name text);"
	source, target, stop := twoDatabases(ctx,
		table+"INSERT INTO customer VALUES (1, 'Ada'), (2, 'Grace'); CREATE INDEX by_name ON customer (name)",
		table+"INSERT INTO customer VALUES (1, 'Ida')")
	defer stop()

	report, err := compare.Databases(ctx, source, target, compare.Options{})
	if err != nil {
		fmt.Println("could not tell:", err)
		return
	}
	fmt.Println(report)
	// Output:
	// table public.customer: 1 missing, 0 extra, 1 different, of 2 rows
	//   different id=1
	//     name: source "Ada", target "Ida"
	//   missing id=2
	// index public.by_name: missing on the target
	//   CREATE INDEX "by_name" ON "public"."customer" USING "btree" ("name");
	// different: 1 of 1 table, 0 of 0 sequences, 1 schema object
}

// twoDatabases starts a throwaway server, and returns the URLs of two databases filled by the SQL.
func twoDatabases(ctx context.Context, sourceSQL, targetSQL string) (source, target string, stop func()) {
	must := func(err error) {
		if err != nil {
			panic(err)
		}
	}
	install, err := pgserver.LocateNearest(ctx, 18)
	must(err)
	server, err := pgserver.Start(ctx, install, pgserver.Options{})
	must(err)
	for name, sql := range map[string]string{"source": sourceSQL, "target": targetSQL} {
		must(server.Command(ctx, "createdb", name).Run())
		must(server.Command(ctx, "psql", "--no-psqlrc", "--command", sql, server.URL(name)).Run())
	}
	return server.URL("source"), server.URL("target"), func() { must(server.Close()) }
}
