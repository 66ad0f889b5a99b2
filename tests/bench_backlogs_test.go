//go:build bench

package tests

import "fmt"

// backlog is a schema, the rows that are there first, and the writes that pile up.
type backlog struct {
	name                 string
	schema, seed, writes string
	// latency is the delay of each reply from either server, in milliseconds.
	latency int
	// onTarget is SQL for the target alone, and targetSettings replace those of its server.
	onTarget       string
	targetSettings map[string]string
}

const (
	entrySchema   = `CREATE TABLE entry (id bigint PRIMARY KEY, account int NOT NULL, amount numeric(12, 2) NOT NULL, note text, at timestamptz NOT NULL)`
	oneEntry      = `INSERT INTO entry VALUES (g, g % 1000, g / 100.0, 'entry ' || g, now())`
	counterSchema = `CREATE TABLE counter (id int PRIMARY KEY, value bigint NOT NULL)`
	counterSeed   = `INSERT INTO counter SELECT g, 0 FROM generate_series(0, 100) g`
	countUp       = `UPDATE counter SET value = value + 1 WHERE id = 0; IF g % 1000 = 0 THEN UPDATE counter SET id = -id WHERE id = g / 1000; END IF`
	pgbenchSchema = `CREATE TABLE accounts (aid int PRIMARY KEY, bid int, abalance int, filler char(84));
		CREATE TABLE tellers (tid int PRIMARY KEY, bid int, tbalance int, filler char(84));
		CREATE TABLE branches (bid int PRIMARY KEY, bbalance int, filler char(88));
		CREATE TABLE history (tid int, bid int, aid int, delta int, mtime timestamp, filler char(22));
		ALTER TABLE history REPLICA IDENTITY FULL`
	pgbenchSeed = `INSERT INTO accounts SELECT g, g % 10, 0, '' FROM generate_series(1, 1000000) g;
		INSERT INTO tellers SELECT g, g % 10, 0 FROM generate_series(1, 100) g; INSERT INTO branches SELECT g, 0 FROM generate_series(1, 10) g`
	// pgbenchTransaction is pgbench's, run inside the server so that a backlog is quick to make.
	pgbenchTransaction = `UPDATE accounts SET abalance = abalance + g WHERE aid = 1 + abs(hashint4(g)) % 1000000;
		UPDATE tellers SET tbalance = tbalance + 1 WHERE tid = 1 + g % 100; UPDATE branches SET bbalance = bbalance + 1 WHERE bid = 1 + g % 10;
		INSERT INTO history VALUES (1 + g % 100, 1 + g % 10, 1 + abs(hashint4(g)) % 1000000, g, now())`
)

func insertEntries(transactions, rows int) string {
	return inBatches(transactions, fmt.Sprintf(
		"INSERT INTO entry SELECT n, n %% 1000, n / 100.0, 'entry ' || n, now() FROM generate_series((g - 1) * %d + 1, g * %[1]d) n", rows))
}

// ordinaryBacklogs are summed up in one mean.
var ordinaryBacklogs = []backlog{
	{name: "pgbench", schema: pgbenchSchema, seed: pgbenchSeed, writes: inBatches(100_000, pgbenchTransaction)},
	{name: "one-row_inserts", schema: entrySchema, writes: inBatches(400_000, oneEntry)},
	{
		name: "random_updates", schema: pgbenchSchema, seed: pgbenchSeed,
		writes: inBatches(300_000, "UPDATE accounts SET abalance = abalance + 1 WHERE aid = 1 + abs(hashint4(g)) % 1000000"),
	},
	{name: "bulk_inserts", schema: entrySchema, writes: insertEntries(10, 100_000)},
	{
		name: "wide_rows", schema: "CREATE TABLE document (id int PRIMARY KEY, revision int NOT NULL, title text, body text)",
		writes: inBatches(20_000, `INSERT INTO document SELECT g, 1, 'title ' || g, string_agg(md5(g || '/' || n), ' ') FROM generate_series(1, 200) n;
			UPDATE document SET revision = revision + 1 WHERE id = 1 + abs(hashint4(g)) % g`),
	},
	{name: "pgbench_5ms_away", schema: pgbenchSchema, seed: pgbenchSeed, writes: inBatches(100_000, pgbenchTransaction), latency: 5},
}

// vetting gives a table a trigger that fires for replicas.
func vetting(table, condition string) string {
	return `CREATE FUNCTION vet() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN ASSERT ` + condition + `; RETURN NEW; END $$;
		CREATE TRIGGER vet BEFORE INSERT OR UPDATE ON ` + table + ` FOR EACH ROW EXECUTE FUNCTION vet(); ALTER TABLE ` + table + ` ENABLE REPLICA TRIGGER vet`
}

// awkwardBacklogs each have something that keeps changes from simply being folded and written as sets.
var awkwardBacklogs = []backlog{
	{name: "hot_row", schema: counterSchema, seed: counterSeed, writes: inBatches(40_000, countUp)},
	{
		name: "no_key", schema: "CREATE TABLE reading (sensor int, at timestamptz, value numeric, note text); ALTER TABLE reading REPLICA IDENTITY FULL",
		seed:   "INSERT INTO reading SELECT g % 500, timestamptz '2026-01-01' + g * interval '1 s', g / 10.0, 'reading ' || g FROM generate_series(1, 60000) g",
		writes: "UPDATE reading SET value = value + 1 WHERE sensor % 10 = 0",
	},
	{
		name: "larger_than_cache", targetSettings: map[string]string{"debug_io_direct": "data", "shared_buffers": "48MB"},
		schema: "CREATE TABLE customer (id int NOT NULL, reference text NOT NULL, score int NOT NULL, note text)",
		// The indexes come last, since filling them row by row without a cache takes minutes.
		seed: `INSERT INTO customer SELECT g, md5(g::text), hashint4(g), repeat('x', 100) FROM generate_series(1, 1500000) g;
			ALTER TABLE customer ADD PRIMARY KEY (id); CREATE INDEX ON customer (reference); CREATE INDEX ON customer (score)`,
		writes: inBatches(40_000, "UPDATE customer SET score = hashint4(-g) WHERE id = 1 + abs(hashint4(g)) % 1500000"),
	},
	{
		name: "queue", schema: "CREATE TABLE job (id int PRIMARY KEY, state text NOT NULL, payload jsonb); CREATE INDEX ON job (id) WHERE state = 'new'",
		writes: inBatches(50_000, `INSERT INTO job VALUES (g, 'new', jsonb_build_object('order', g)); COMMIT;
			UPDATE job SET state = 'taken' WHERE id = g - 100; COMMIT; DELETE FROM job WHERE id = g - 200`),
	},
	{
		// Each member takes the seat that the one before has left.
		name: "second_unique_index", schema: "CREATE TABLE member (id int PRIMARY KEY, seat int NOT NULL UNIQUE, visits int NOT NULL)",
		seed: "INSERT INTO member SELECT g, g, 0 FROM generate_series(1, 10000) g",
		writes: "DO $$ DECLARE free int := 0; left_free int; BEGIN FOR g IN 1..100000 LOOP " + `
			IF g % 10 = 0 THEN
				SELECT seat INTO left_free FROM member WHERE id = 1 + abs(hashint4(g)) % 10000;
				UPDATE member SET seat = free WHERE seat = left_free; free := left_free;
			ELSE
				UPDATE member SET visits = visits + 1 WHERE id = 1 + abs(hashint4(g)) % 100;
			END IF; COMMIT; END LOOP; END $$`,
	},
	{
		name: "replica_trigger", schema: pgbenchSchema, seed: pgbenchSeed, writes: inBatches(40_000, pgbenchTransaction),
		onTarget: vetting("history", "NEW.delta > 0"),
	},
	{
		name: "trigger_that_reads", schema: pgbenchSchema, seed: pgbenchSeed, writes: inBatches(40_000, pgbenchTransaction),
		onTarget: vetting("history", "(SELECT abalance FROM public.accounts WHERE aid = NEW.aid) >= NEW.delta"),
	},
	{name: "trigger_on_hot_row", schema: counterSchema, seed: counterSeed, writes: inBatches(40_000, countUp), onTarget: vetting("counter", "NEW.value >= 0")},
	{
		name: "1000_partitions",
		schema: `CREATE TABLE visit (site int, id int, seconds int NOT NULL, PRIMARY KEY (site, id)) PARTITION BY LIST (site);
			DO $$ BEGIN FOR g IN 0..999 LOOP EXECUTE format('CREATE TABLE visit_%s PARTITION OF visit FOR VALUES IN (%1$s)', g); END LOOP; END $$`,
		writes: inBatches(100_000, `INSERT INTO visit VALUES (g % 1000, g, 0);
			EXECUTE format('UPDATE visit_%s SET seconds = 1 WHERE site = $1 %% 1000 AND id = $1', g / 2 % 1000) USING g / 2`),
	},
	{name: "one-row_inserts_5ms_away", schema: entrySchema, writes: inBatches(200_000, oneEntry), latency: 5},
}
