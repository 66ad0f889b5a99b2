-- There are no foreign keys: the workers write as replicas, for whom they do nothing.
CREATE TABLE pgratchet.subscription (
	name              text PRIMARY KEY,
	phase             text NOT NULL,
	source_system     text NOT NULL,
	source_database   oid NOT NULL,
	slot              text NOT NULL,
	owns_slot         boolean NOT NULL,
	publications      text[] NOT NULL,
	owns_publications boolean NOT NULL,
	include           text[] NOT NULL,
	exclude           text[] NOT NULL,
	no_owner          boolean NOT NULL,
	no_acl            boolean NOT NULL,
	-- Set on the way back that a cutover is preparing, until that cutover has finished.
	reserved          boolean NOT NULL,
	way_back          boolean NOT NULL DEFAULT false,
	-- The source's schema has been followed as it was at this position.
	schema_lsn        pg_lsn,
	-- Selected tables that cannot be replicated as they are, each with its cause and fix.
	unreplicated      jsonb,
	-- What the source has dropped and the target keeps, and what a user who keeps the schema must run.
	kept              text[] NOT NULL DEFAULT '{}',
	needed_sql        text NOT NULL DEFAULT '',
	health            text NOT NULL DEFAULT 'healthy',
	-- Why the stream cannot be trusted again, whatever the slot comes to show.
	broken            text NOT NULL DEFAULT '',
	window_slot       text NOT NULL DEFAULT '',
	-- A cutover that has begun, and the fence on the target that a cutover back must lift.
	cutover           jsonb,
	target_fence      jsonb,
	-- Every sequence has been advanced to what the source had at this position.
	sequences_lsn     pg_lsn,
	source_lsn        pg_lsn,
	heartbeat_at      timestamptz,
	-- The target is known to hold all that the source had at this time.
	current_at        timestamptz,
	waiting           text NOT NULL DEFAULT '',
	last_error        text NOT NULL DEFAULT '',
	last_error_at     timestamptz,
	-- The transaction that stopped the run, and those the user asked to pass over.
	failed_lsn        pg_lsn,
	skip_lsns         pg_lsn[] NOT NULL DEFAULT '{}'
);

-- Apart from the subscription, so that a long batch never blocks the heartbeat.
CREATE TABLE pgratchet.position (
	subscription text PRIMARY KEY,
	lsn          pg_lsn NOT NULL,
	timeline     integer NOT NULL,
	commit_time  timestamptz,
	-- The commit position of the last transaction that changed a replicated row.
	last_change  pg_lsn
) WITH (fillfactor = 10);

CREATE TABLE pgratchet.object (
	subscription text,
	source_oid   oid,
	kind         text NOT NULL CHECK (kind IN ('table', 'sequence')),
	schema_name  text NOT NULL,
	name         text NOT NULL,
	state        text NOT NULL,
	lsn1         pg_lsn NOT NULL,
	lsn2         pg_lsn,
	lsn3         pg_lsn,
	-- The rows on the target are pgratchet's, so it may remove them to copy again.
	written      boolean NOT NULL DEFAULT false,
	resync       boolean NOT NULL DEFAULT false,
	-- Compare and repair the rows that are there, rather than copy them all.
	reconcile    boolean NOT NULL DEFAULT false,
	-- Where lsn2 alone does not say what the copy holds: the copy's pg_snapshot.
	snapshot     text NOT NULL DEFAULT '',
	rows_copied  bigint NOT NULL DEFAULT 0,
	-- The size of the source table, for progress.
	bytes        bigint NOT NULL DEFAULT 0,
	-- The source's file and columns that the copied ranges came from.
	layout       text NOT NULL DEFAULT '',
	-- For a table without a replica identity: its updates and deletes are not streamed.
	inserts_only boolean NOT NULL,
	-- For a sequence: the target is further than the source.
	ahead        boolean NOT NULL DEFAULT false,
	PRIMARY KEY (subscription, source_oid)
);

CREATE INDEX ON pgratchet.object (subscription) WHERE resync;

-- Blocks of a source table whose rows are on the target as they were at the table's lsn2.
CREATE TABLE pgratchet.copied_range (
	subscription text,
	source_oid   oid,
	first_block  bigint,
	end_block    bigint NOT NULL,
	PRIMARY KEY (subscription, source_oid, first_block)
);

-- Changes to tables that are not ready yet.
CREATE TABLE pgratchet.spool (
	subscription text,
	source_oid   oid,
	id           bigint GENERATED ALWAYS AS IDENTITY,
	changes      bytea NOT NULL,
	PRIMARY KEY (subscription, source_oid, id)
);
ALTER TABLE pgratchet.spool ALTER changes SET STORAGE EXTERNAL;

-- The application's messages, from the commit of their transaction until they have been delivered.
CREATE TABLE pgratchet.message (
	subscription text,
	id           bigint GENERATED ALWAYS AS IDENTITY,
	lsn          pg_lsn NOT NULL,
	prefix       bytea NOT NULL,
	content      bytea NOT NULL,
	PRIMARY KEY (subscription, id)
);

-- Statements from the source's schema that have yet to run. Each is deleted as it commits.
CREATE TABLE pgratchet.schema_step (
	subscription text,
	place        integer,
	stage        text NOT NULL,
	source_oid   oid NOT NULL,
	title        text NOT NULL,
	statement    text NOT NULL,
	optional     boolean NOT NULL,
	PRIMARY KEY (subscription, place)
);
CREATE INDEX ON pgratchet.schema_step (subscription, source_oid);

-- The definition of each source table, sequence and enum, as far as the target has followed it.
CREATE TABLE pgratchet.shape (
	subscription text,
	kind         text,
	source_oid   oid,
	definition   jsonb NOT NULL,
	PRIMARY KEY (subscription, kind, source_oid)
);

-- A request that apply stand still or, with until, go exactly that far. It lapses by itself.
CREATE TABLE pgratchet.hold (
	subscription text PRIMARY KEY,
	holder       text NOT NULL,
	until        pg_lsn,
	granted      boolean NOT NULL,
	expires_at   timestamptz NOT NULL
);

-- Whatever was overwritten or passed over.
CREATE TABLE pgratchet.conflict (
	subscription text,
	id           bigint GENERATED ALWAYS AS IDENTITY,
	recorded_at  timestamptz NOT NULL DEFAULT now(),
	lsn          pg_lsn NOT NULL,
	schema_name  text NOT NULL,
	name         text NOT NULL,
	operation    text NOT NULL,
	resolution   text NOT NULL,
	source_row   text NOT NULL,
	target_row   text NOT NULL,
	PRIMARY KEY (subscription, id)
);
