package tests

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/testbed/pgtest"
)

// bareRole creates a role with no privilege, and returns its name and its connection string.
// Roles are shared by a whole server, so it is named after the database.
func bareRole(database *pgtest.Database) (role, url string) {
	database.Exec("CREATE ROLE " + database.Name + " LOGIN")
	return database.Name, strings.Replace(database.URL, "//postgres@", "//"+database.Name+"@", 1)
}

// useSourceRole has pgratchet connect to the source as a role that may only replicate.
func (p *pair) useSourceRole() (role string) {
	role, p.config.Source = bareRole(p.source)
	p.source.Exec("ALTER ROLE " + role + " REPLICATION")
	return role
}

// useTargetRole has pgratchet connect to the target as a role that may keep its state and write as a replica.
func (p *pair) useTargetRole() (role string) {
	role, p.config.Target = bareRole(p.target)
	p.target.Exec("GRANT CREATE ON DATABASE " + p.target.Name + " TO " + role)
	if p.target.Server.Install().Major < 15 {
		p.target.Exec("ALTER ROLE " + role + " SET session_replication_role = replica")
	} else {
		p.target.Exec("GRANT SET ON PARAMETER session_replication_role TO " + role)
	}
	return role
}

func TestPlainGrantsAndAHandedPublicationSuffice(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.onBoth(`CREATE TABLE customer (id serial PRIMARY KEY, name text);
		CREATE TABLE orders (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, customer int REFERENCES customer)`)
	const rows = "INSERT INTO customer (name) SELECT generate_series(1, 70); INSERT INTO orders (customer) SELECT id FROM customer;"
	reader, writer := p.useSourceRole(), p.useTargetRole()
	p.source.Exec(rows + `CREATE PUBLICATION "Handed Over" FOR ALL TABLES;
		GRANT SELECT ON ALL TABLES IN SCHEMA public TO ` + reader + "; GRANT SELECT ON ALL SEQUENCES IN SCHEMA public TO " + reader)
	p.target.Exec("GRANT SELECT, INSERT, UPDATE, DELETE, TRUNCATE ON ALL TABLES IN SCHEMA public TO " + writer +
		"; GRANT SELECT, UPDATE ON ALL SEQUENCES IN SCHEMA public TO " + writer)

	run := p.replicate("--schema", "none", "--publication", "Handed Over")
	p.source.Exec("TRUNCATE orders;" + rows + "UPDATE customer SET name = 'new'; DELETE FROM orders WHERE id % 2 = 0")
	p.waitFor(run)
	require.Equal(t, contents(p.source), contents(p.target))

	run.stop()
	p.cli("drop", "--yes").requireExit(0)
	require.Equal(t, "Handed Over", p.source.Text("SELECT pubname FROM pg_publication"))
}

func TestNoOwnerAndNoACLNeedNoRolesOnTheTarget(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	owner, writer := p.useSourceRole(), p.useTargetRole()
	visitor := owner + "_visitor"
	p.source.Exec("CREATE ROLE " + visitor + "; GRANT CREATE ON DATABASE " + p.source.Name + " TO " + owner + "; SET ROLE " + owner + `;
		CREATE SCHEMA app; CREATE TABLE app.item (id serial PRIMARY KEY); INSERT INTO app.item DEFAULT VALUES; GRANT SELECT ON app.item TO ` + visitor)

	require.Contains(t, p.run("--no-acl").requireExit(3).stderr.String(), `CREATE ROLE "`+owner+`"`)
	require.Contains(t, p.run("--no-owner").requireExit(3).stderr.String(), `CREATE ROLE "`+visitor+`"`)
	p.replicate("--no-owner", "--no-acl")
	p.source.Exec("INSERT INTO app.item DEFAULT VALUES")
	p.requireEqual()
	require.Equal(t, writer+"|", p.target.Text("SELECT relowner::regrole, relacl FROM pg_class WHERE oid = 'app.item'::regclass"))
}

func TestRowSecurityGivesAllRowsOrAnError(t *testing.T) {
	t.Parallel()
	const secure = "ALTER TABLE secret ENABLE ROW LEVEL SECURITY; CREATE POLICY few ON secret USING (id = 1);"
	p := newPair(t)
	reader, writer := p.useSourceRole(), p.useTargetRole()
	p.onBoth("CREATE TABLE secret (id int PRIMARY KEY)")
	p.source.Exec(secure + "INSERT INTO secret VALUES (1), (2), (3); CREATE PUBLICATION handed FOR TABLE secret; GRANT SELECT ON secret TO " + reader)
	p.target.Exec("GRANT ALL ON secret TO " + writer)
	flags := []string{"--schema", "none", "--publication", "handed"}

	require.Contains(t, p.run(flags...).requireExit(3).stderr.String(), "row-level security")
	p.source.Exec("ALTER ROLE " + reader + " BYPASSRLS")
	run := p.replicate(append(flags, "--on-conflict", "source-wins")...)
	require.Equal(t, contents(p.source), contents(p.target))

	// A row that a new policy hides must not pass for one that is already gone.
	p.target.Exec(secure)
	p.source.Exec("DELETE FROM secret WHERE id = 2")
	require.Contains(t, run.requireExit(1).stderr.String(), "row-level security")
	p.target.Exec("ALTER ROLE " + writer + " BYPASSRLS")
	p.replicate(flags...)
	require.Equal(t, contents(p.source), contents(p.target))
}
