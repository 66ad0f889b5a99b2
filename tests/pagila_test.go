//go:build pagila

package tests

import (
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/testbed/pgtest"
)

// pagilaTraffic is a pgbench script. One update moves a payment to another partition, and one fires triggers.
const pagilaTraffic = `
\set customer random(1, 599)
\set film random(1, 1000)
\set day random(0, 100)
BEGIN;
INSERT INTO rental (rental_date, inventory_id, customer_id, staff_id) VALUES (clock_timestamp(), :film, :customer, 1) RETURNING rental_id \gset
INSERT INTO payment (customer_id, staff_id, rental_id, amount, payment_date)
	VALUES (:customer, 1, :rental_id, 2.99, timestamptz '2022-02-02' + :day * interval '1 day') RETURNING payment_id \gset
UPDATE payment SET payment_date = payment_date + interval '40 days' WHERE payment_id = :payment_id - 1 AND payment_date < '2022-06-01';
DELETE FROM payment WHERE payment_id = :payment_id - 10000;
UPDATE film SET description = description || ' again', special_features = '{Trailers}' WHERE film_id = :film;
INSERT INTO actor (first_name, last_name) VALUES ('NEW', 'ACTOR') RETURNING actor_id \gset
DELETE FROM film_actor WHERE film_id = :film;
INSERT INTO film_actor (actor_id, film_id) VALUES (:actor_id, :film);
COMMIT;
`

func TestPagilaUnderWrites(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	loadPagila(t, p.source, "postgres")
	replicatePagila(t, p)
	const publicSchema = `SELECT nspowner::regrole, has_schema_privilege('public', oid, 'CREATE') FROM pg_namespace WHERE nspname = 'public'`
	require.Equal(t, p.source.Text(publicSchema), p.target.Text(publicSchema))
}

func TestPagilaWithTheDocumentedGrantsOnly(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	// Roles are shared by a whole server.
	owner, role := p.config.Name+"_owner", p.config.Name+"_replicator"
	p.onBoth(fmt.Sprintf("CREATE ROLE %s; CREATE ROLE %s LOGIN", owner, role))
	loadPagila(t, p.source, owner)
	p.config.Source = strings.Replace(p.source.URL, "postgres@", role+"@", 1)
	p.config.Target = strings.Replace(p.target.URL, "postgres@", role+"@", 1)
	// The default from 15 on.
	p.target.Exec("REVOKE CREATE ON SCHEMA public FROM PUBLIC")

	type privilege struct {
		database      *pgtest.Database
		grant, revoke string
	}
	granted := func(database *pgtest.Database, what, to string) privilege {
		return privilege{database, "GRANT " + what + " TO " + to, "REVOKE " + what + " FROM " + to}
	}
	asReplica := granted(p.target, "SET ON PARAMETER session_replication_role", role)
	if p.target.Server.Install().Major == 14 {
		asReplica = privilege{p.target, "ALTER ROLE " + role + " SET session_replication_role = replica", "ALTER ROLE " + role + " RESET ALL"}
	}
	privileges := []privilege{
		{p.source, "ALTER ROLE " + role + " REPLICATION", "ALTER ROLE " + role + " NOREPLICATION"},
		granted(p.source, "CREATE ON DATABASE "+p.source.Name, role),
		granted(p.source, owner, role),
		granted(p.target, "CREATE ON DATABASE "+p.target.Name, role),
		granted(p.target, owner, role),
		granted(p.target, "CREATE ON SCHEMA public", owner),
		asReplica,
	}
	for _, each := range privileges {
		each.database.Exec(each.grant)
	}
	for _, each := range privileges {
		each.database.Exec(each.revoke)
		require.Equal(t, 3, p.cli("check").exit(), "check must miss: %s", each.grant)
		each.database.Exec(each.grant)
	}
	p.cli("check").requireExit(0)

	replicatePagila(t, p)
	p.cli("drop", "--yes").requireExit(0)
	require.Empty(t, p.footprint())
}

// loadPagila loads the sample with all but the public schema given to the owner, and adds grants, which it lacks.
func loadPagila(t *testing.T, database *pgtest.Database, owner string) {
	t.Helper()
	directory := os.Getenv("PGRATCHET_PAGILA")
	require.NotEmpty(t, directory, "set PGRATCHET_PAGILA to the directory of schema.sql and data.sql.gz, or use make test-pagila")
	schema, err := os.ReadFile(filepath.Join(directory, "schema.sql"))
	require.NoError(t, err)
	compressed, err := os.Open(filepath.Join(directory, "data.sql.gz"))
	require.NoError(t, err)
	defer compressed.Close()
	data, err := gzip.NewReader(compressed)
	require.NoError(t, err)

	psql := database.Server.Command(t.Context(), "psql", "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", database.Name)
	psql.Stdin = io.MultiReader(strings.NewReader(strings.ReplaceAll(string(schema), "OWNER TO postgres", "OWNER TO "+owner)), data)
	spawn(t, psql).requireExit(0)
	database.Exec(`ALTER SCHEMA public OWNER TO postgres; GRANT SELECT ON film, film_list TO PUBLIC;
		GRANT USAGE ON actor_actor_id_seq TO pg_monitor; REVOKE EXECUTE ON FUNCTION rewards_report FROM PUBLIC`)
}

// replicatePagila replicates under writes, and requires a target that can take the source's place.
func replicatePagila(t *testing.T, p *pair) {
	t.Helper()
	stopTraffic := p.startWriting(50, pagilaTraffic)
	run := p.replicate()
	p.target.Await("SELECT max(actor_id) > $1 FROM actor", p.source.Int("SELECT max(actor_id) + 50 FROM actor"))
	stopTraffic()
	p.requireEqual()
	run.stop()

	definitions := pagilaDefinitions(p.source)
	require.Greater(t, len(definitions), 200)
	require.Equal(t, definitions, pagilaDefinitions(p.target))
	const throughViews = "SELECT (SELECT count(*) FROM film_list), (SELECT sum(total_sales) FROM sales_by_store)"
	require.Equal(t, p.source.Text(throughViews), p.target.Text(throughViews))
	for _, insert := range []string{
		"INSERT INTO actor (first_name, last_name) VALUES ('FIRST', 'HERE') RETURNING actor_id",
		"INSERT INTO film (title, language_id) VALUES ('TRIGGERS FIRE', 1) RETURNING film_id, fulltext",
		"INSERT INTO payment (customer_id, staff_id, rental_id, amount, payment_date) VALUES (1, 1, 1, 1, '2022-03-15') RETURNING payment_id",
	} {
		require.Equal(t, p.source.Text(insert), p.target.Text(insert))
	}
}

// pagilaDefinitions describes the public schema in words that are the same on every version:
// NOT NULL is a constraint only from 18, and MAINTAIN a privilege only from 17.
func pagilaDefinitions(database *pgtest.Database) []string {
	return database.Texts(`WITH class AS (SELECT * FROM pg_class WHERE relnamespace = 'public'::regnamespace)
		SELECT concat_ws(' ', 'relation', relname, relkind, relowner::regrole, relispopulated, relispartition) FROM class
		UNION ALL SELECT concat_ws(' ', pg_get_indexdef(indexrelid), indisvalid) FROM pg_index JOIN class c ON c.oid = indrelid
		UNION ALL SELECT concat_ws(' ', 'constraint', conrelid::regclass, conname, pg_get_constraintdef(oid), convalidated)
			FROM pg_constraint WHERE connamespace = 'public'::regnamespace AND contype <> 'n'
		UNION ALL SELECT concat_ws(' ', pg_get_triggerdef(t.oid), tgenabled) FROM pg_trigger t JOIN class c ON c.oid = tgrelid
			WHERE NOT tgisinternal AND tgname <> 'pgratchet_fence'
		UNION ALL SELECT concat_ws(' ', 'function', oid::regprocedure, proowner::regrole, proacl) FROM pg_proc WHERE pronamespace = 'public'::regnamespace
		UNION ALL SELECT concat_ws(' ', 'type', typname, typowner::regrole) FROM pg_type WHERE typnamespace = 'public'::regnamespace AND typtype IN ('d', 'e')
		UNION ALL SELECT concat_ws(' ', 'grant', relname, grantee::regrole, privilege_type) FROM class, aclexplode(relacl) WHERE privilege_type <> 'MAINTAIN'
		ORDER BY 1`)
}
