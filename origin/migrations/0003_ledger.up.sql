ALTER TABLE pgratchet.subscription ADD exclude_objects text[] NOT NULL DEFAULT '{}';

CREATE TABLE pgratchet.convergence (
	name          text PRIMARY KEY,
	-- All of the source's schema that does not shape rows has been followed as it was at this position.
	-- NULL says that the run does not follow it.
	converged_lsn pg_lsn
);
INSERT INTO pgratchet.convergence (name) SELECT name FROM pgratchet.subscription;

-- The objects of the target's schema that came from the source, by their names on the target.
CREATE TABLE pgratchet.ledger (
	id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
	subscription text NOT NULL,
	class        text NOT NULL,
	schema_name  text NOT NULL,
	name         text NOT NULL,
	column_name  text NOT NULL DEFAULT '',
	part         text NOT NULL DEFAULT '',
	facet        text NOT NULL DEFAULT '',
	-- Where it is in each catalog, or zero.
	catalog      oid NOT NULL DEFAULT 0,
	source_oid   oid NOT NULL DEFAULT 0,
	target_oid   oid NOT NULL DEFAULT 0,
	-- Only hashes, since a definition can hold a password.
	source_hash  text NOT NULL DEFAULT '',
	target_hash  text NOT NULL DEFAULT '',
	-- A hash of the source's OIDs that the definition refers to, or zero.
	binding      bigint NOT NULL DEFAULT 0,
	standing     text NOT NULL DEFAULT 'followed',
	put_back     text NOT NULL DEFAULT ''
);
-- A function's name holds its arguments, and can be too long for a B-tree.
CREATE INDEX ON pgratchet.ledger USING hash (name);

-- What the ledger is to be told once the step has run.
ALTER TABLE pgratchet.schema_step ADD makes jsonb;

-- A new column has a default for its older rows, which the ledger now has replaced.
INSERT INTO pgratchet.ledger (subscription, class, schema_name, name, column_name, facet)
SELECT subscription, 'TABLE', definition -> 'name' ->> 'schema', definition -> 'name' ->> 'name', c ->> 'name', 'DEFAULT'
FROM pgratchet.shape, jsonb_array_elements(definition -> 'columns') AS c WHERE definition -> 'owed_defaults' @> (c -> 'number');

-- Whoever could read or write a subscription before still can.
DO $$
DECLARE
	statement text;
BEGIN
	FOR statement IN
		WITH added AS (
			SELECT unnest(ARRAY['convergence', 'ledger']) AS name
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
