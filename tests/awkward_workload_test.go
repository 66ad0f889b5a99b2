package tests

import (
	"fmt"

	"github.com/stretchr/testify/require"
)

// awkwardSchema has a table for each thing that keeps changes from simply being folded.
// The trigger on entry runs on both sides, so the tables end equal only if it saw the same on both.
// It reads inside a block that it undoes, which leaves no lock behind to show that it did.
const awkwardSchema = `
	CREATE TABLE counter (id int PRIMARY KEY, value int NOT NULL); INSERT INTO counter SELECT g, 0 FROM generate_series(0, 20) g;
	CREATE TABLE member (id int PRIMARY KEY, seat text NOT NULL, active boolean NOT NULL, visits int NOT NULL);
	CREATE UNIQUE INDEX ON member (lower(seat)) WHERE active; CREATE INDEX ON member (visits); CREATE INDEX ON member (seat COLLATE "POSIX");
	INSERT INTO member SELECT g, 'Seat ' || g, true, 0 FROM generate_series(1, 50) g;
	CREATE TABLE reading (sensor int, value numeric, detail json); ALTER TABLE reading REPLICA IDENTITY FULL;
	INSERT INTO reading SELECT nullif(g % 7, 0), round(1, g % 2), json_build_object('a', g % 3) FROM generate_series(1, 300) g;
	CREATE TABLE tagged (LIKE reading); CREATE INDEX ON tagged (value); ALTER TABLE tagged REPLICA IDENTITY FULL; INSERT INTO tagged TABLE reading;
	CREATE TABLE balance (id int PRIMARY KEY, value int NOT NULL); INSERT INTO balance VALUES (1, 0);
	CREATE TABLE entry (n int, seen int); ALTER TABLE entry REPLICA IDENTITY FULL;
	CREATE FUNCTION look() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
		BEGIN NEW.seen := (SELECT value FROM public.balance); RAISE division_by_zero; EXCEPTION WHEN division_by_zero THEN END;
		RETURN NEW; END $$;
	CREATE TRIGGER look BEFORE INSERT ON entry FOR EACH ROW EXECUTE FUNCTION look(); ALTER TABLE entry ENABLE ALWAYS TRIGGER look;
`

func (w *randomWorkload) awkwardTransactions() (transactions []string) {
	for range 4 {
		transactions = append(transactions, fmt.Sprintf(`DO $$ DECLARE first text; BEGIN
			FOR g IN 1..%[1]d LOOP
				UPDATE counter SET value = value + 1 WHERE id = 0;
				UPDATE balance SET value = value + g; INSERT INTO entry VALUES (g);
				IF g %% 40 = 0 THEN
					UPDATE counter SET id = -1 WHERE id = 0; UPDATE counter SET id = 0 WHERE id = %[2]d; UPDATE counter SET id = %[2]d WHERE id = -1;
				END IF;
			END LOOP;
			SELECT seat INTO first FROM member WHERE id = 50;
			UPDATE member SET active = false WHERE id = 50;
			FOR g IN REVERSE 49..%[2]d LOOP
				UPDATE member m SET seat = first FROM member was WHERE m.id = g AND was.id = g RETURNING was.seat INTO first;
				UPDATE member SET visits = visits + 1 WHERE id = 1 + g * %[1]d %% 50;
			END LOOP;
			UPDATE member SET seat = first, active = true WHERE id = 50;
		END $$;`, 210+w.IntN(20), 1+w.IntN(20)))
	}
	for _, table := range []string{"reading", "tagged"} {
		transactions = append(transactions, fmt.Sprintf(`
			UPDATE %[1]s SET value = value + 1 WHERE ctid IN (SELECT ctid FROM %[1]s OFFSET %[2]d LIMIT 90);
			DELETE FROM %[1]s WHERE ctid IN (SELECT ctid FROM %[1]s OFFSET %[3]d LIMIT 40); INSERT INTO %[1]s SELECT * FROM %[1]s LIMIT 40;`,
			table, w.IntN(200), w.IntN(100)))
	}
	return transactions
}

// everyPathFlags let a batch be large enough for every path, and have the run say which it takes.
var everyPathFlags = []string{"--max-memory", "256MB", "--read-ahead", "always", "--log-level", "debug"}

func requireEveryPath(run *process) {
	for _, path := range []string{"reading ahead table", "in parts", "an index depends on", "a trigger can see"} {
		require.Contains(run.t, run.stderr.String(), path)
	}
}
