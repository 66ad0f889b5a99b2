package compare_test

import (
	"context"
	"fmt"

	"github.com/pgratchet/pgratchet/compare"
	"github.com/pgratchet/pgratchet/internal/testbed/pgtest"
)

func ExampleDatabases() {
	// Replace from here: set source and target to your own connection strings.
	const table = "CREATE TABLE customer (id int PRIMARY KEY, name text);"
	source, target, stop := pgtest.ForExample(
		table+"INSERT INTO customer VALUES (1, 'Ada'), (2, 'Grace'); CREATE INDEX by_name ON customer (name)",
		table+"INSERT INTO customer VALUES (1, 'Ida')")
	defer stop()
	// Replace up to here.

	report, err := compare.Databases(context.Background(), source, target, compare.Options{})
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
	//   CREATE INDEX by_name ON public.customer USING btree (name);
	// different: 1 of 1 table, 0 of 0 sequences, 1 schema object
}
