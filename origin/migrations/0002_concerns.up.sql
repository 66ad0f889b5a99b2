-- Each concern has a row of its own, so that its writer never waits for another's.
-- What is left in pgratchet.subscription is its definition, its phase and its cutover.

CREATE TABLE pgratchet.health (
	name        text PRIMARY KEY,
	health      text NOT NULL DEFAULT 'healthy',
	-- Why the stream cannot be trusted again, whatever the slot comes to show.
	broken      text NOT NULL DEFAULT '',
	window_slot text NOT NULL DEFAULT ''
);
INSERT INTO pgratchet.health SELECT name, health, broken, window_slot FROM pgratchet.subscription;

CREATE TABLE pgratchet.heartbeat (
	name         text PRIMARY KEY,
	heartbeat_at timestamptz,
	source_lsn   pg_lsn,
	-- The target is known to hold all that the source had at this time.
	current_at   timestamptz,
	waiting      text NOT NULL DEFAULT ''
);
INSERT INTO pgratchet.heartbeat SELECT name, heartbeat_at, source_lsn, current_at, waiting FROM pgratchet.subscription;

CREATE TABLE pgratchet.failure (
	name          text PRIMARY KEY,
	last_error    text NOT NULL DEFAULT '',
	last_error_at timestamptz,
	-- The transaction that stopped the run, and those the user asked to pass over.
	failed_lsn    pg_lsn,
	skip_lsns     pg_lsn[] NOT NULL DEFAULT '{}'
);
INSERT INTO pgratchet.failure SELECT name, last_error, last_error_at, failed_lsn, skip_lsns FROM pgratchet.subscription;

CREATE TABLE pgratchet.sequence_report (
	name          text PRIMARY KEY,
	-- Every sequence has been advanced to what the source had at this position.
	sequences_lsn pg_lsn
);
INSERT INTO pgratchet.sequence_report SELECT name, sequences_lsn FROM pgratchet.subscription;

CREATE TABLE pgratchet.schema_report (
	name         text PRIMARY KEY,
	-- The source's schema has been followed as it was at this position.
	schema_lsn   pg_lsn,
	-- Selected tables that cannot be replicated as they are, each with its cause and fix,
	-- and those among them that were replicated before.
	unreplicated jsonb,
	withdrawn    jsonb,
	-- What the source has dropped and the target keeps, and what a user who keeps the schema must run.
	kept         text[] NOT NULL DEFAULT '{}',
	needed_sql   text NOT NULL DEFAULT ''
);
INSERT INTO pgratchet.schema_report SELECT name, schema_lsn, unreplicated, NULL, kept, needed_sql FROM pgratchet.subscription;

ALTER TABLE pgratchet.subscription
	DROP health, DROP broken, DROP window_slot,
	DROP heartbeat_at, DROP source_lsn, DROP current_at, DROP waiting,
	DROP last_error, DROP last_error_at, DROP failed_lsn, DROP skip_lsns,
	DROP sequences_lsn,
	DROP schema_lsn, DROP unreplicated, DROP kept, DROP needed_sql;

-- Target tables whose rows are pgratchet's, and are left to the next source table of that name.
CREATE TABLE pgratchet.vacated (
	subscription text,
	schema_name  text,
	name         text,
	PRIMARY KEY (subscription, schema_name, name)
);

-- Source tables that pgratchet itself took out of its publication.
CREATE TABLE pgratchet.withdrawal (
	subscription text,
	source_oid   oid,
	PRIMARY KEY (subscription, source_oid)
);

-- The source tables that a step names. NULL stands for any.
ALTER TABLE pgratchet.schema_step ADD relations oid[];
UPDATE pgratchet.schema_step SET relations = ARRAY[source_oid] WHERE source_oid <> 0;

-- A table's own steps were only ever optional once a change had outdated them.
UPDATE pgratchet.shape s SET definition = definition || '{"steps_outdated": true}'
WHERE kind = 'TABLE' AND (subscription, source_oid) IN (SELECT subscription, source_oid FROM pgratchet.schema_step WHERE optional);

-- The layout is now the relfilenode alone, so that a new column costs no copied range.
UPDATE pgratchet.object SET layout = split_part(layout, '/', 1) WHERE layout <> '';

-- Whoever could read or write a subscription before still can.
DO $$
DECLARE
	statement text;
BEGIN
	FOR statement IN
		WITH added AS (
			SELECT unnest(ARRAY['health', 'heartbeat', 'failure', 'sequence_report', 'schema_report', 'vacated', 'withdrawal']) AS name
		), old AS (
			SELECT relowner, relacl FROM pg_catalog.pg_class WHERE oid = 'pgratchet.subscription'::regclass
		)
		SELECT format('ALTER TABLE pgratchet.%I OWNER TO %s', name, relowner::regrole) FROM added, old
		UNION ALL
		SELECT format('GRANT %s ON pgratchet.%I TO %s%s', privilege_type, name,
			CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END, CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END)
		FROM added, old, aclexplode(relacl)
	LOOP
		EXECUTE statement;
	END LOOP;
END $$;
