-- One query for each kind of object, in the order to create them unless a dependency says otherwise.
-- Each yields the fields of an object, with the namespace it lies in and the home whose
-- membership of an extension decides its own. Blank lines separate the queries.
SELECT tableoid AS class, oid AS id, oid AS namespace, tableoid AS homeclass, oid AS home,
	'schema' AS kind, quote_ident(nspname) AS name, format('CREATE SCHEMA %I', nspname) AS create,
	format('SCHEMA %I', nspname) AS alter, format('SCHEMA %I', nspname) AS grant,
	nspowner AS ownerid, coalesce(nspacl, acldefault('n', nspowner)) AS acl
FROM pg_namespace

SELECT t.tableoid AS class, t.oid AS id, typnamespace AS namespace, t.tableoid AS homeclass, t.oid AS home,
	'type' AS kind, t.oid::regtype::text AS name,
	CASE WHEN typtype = 'e' THEN format('CREATE TYPE %s AS ENUM (%s)', t.oid::regtype,
		(SELECT string_agg(quote_literal(enumlabel), ', ' ORDER BY enumsortorder) FROM pg_enum WHERE enumtypid = t.oid)) END AS create,
	format('TYPE %s', t.oid::regtype) AS alter, format('TYPE %s', t.oid::regtype) AS grant,
	typowner AS ownerid, coalesce(typacl, acldefault('T', typowner)) AS acl
FROM pg_type t LEFT JOIN pg_class c ON c.oid = typrelid WHERE typtype IN ('e', 'd', 'r') OR c.relkind = 'c'

-- A column's sequence has its table's owner, and cannot be given another.
SELECT tableoid AS class, oid AS id, relnamespace AS namespace, tableoid AS homeclass, oid AS home,
	CASE relkind WHEN 'S' THEN 'sequence' ELSE 'table' END AS kind, oid::regclass::text AS name,
	CASE WHEN relkind <> 'S' OR NOT EXISTS (SELECT FROM pg_depend
		WHERE classid = c.tableoid AND objid = c.oid AND refclassid = c.tableoid AND deptype IN ('a', 'i'))
		THEN format('TABLE %s', oid::regclass) END AS alter,
	format('%s %s', CASE relkind WHEN 'S' THEN 'SEQUENCE' ELSE 'TABLE' END, oid::regclass) AS grant,
	relowner AS ownerid, relacl AS acl
FROM pg_class c WHERE relkind IN ('r', 'p', 'f', 'S')

SELECT c.tableoid AS class, c.oid AS id, attnum AS sub, relnamespace AS namespace, c.tableoid AS homeclass, c.oid AS home,
	'column' AS kind, format('%s.%I', c.oid::regclass, attname) AS name,
	format('TABLE %s', c.oid::regclass) AS grant, quote_ident(attname) AS column, relowner AS ownerid, attacl AS acl
FROM pg_class c JOIN pg_attribute ON attrelid = c.oid WHERE relkind IN ('r', 'p') AND attnum > 0 AND NOT attisdropped

-- A body in a string is not checked, since nothing records what it needs.
SELECT p.tableoid AS class, p.oid AS id, pronamespace AS namespace, p.tableoid AS homeclass, p.oid AS home,
	'function' AS kind, p.oid::regprocedure::text AS name, definition, prosrc AS verbatim,
	format('%s %s (%s);', prokind, pg_get_function_result(p.oid), pg_get_function_identity_arguments(p.oid)) AS shape,
	unchecked || definition AS create, unchecked || definition AS replace, format('DROP ROUTINE %s', p.oid::regprocedure) AS drop,
	format('ROUTINE %s', p.oid::regprocedure) AS alter, format('ROUTINE %s', p.oid::regprocedure) AS grant,
	proowner AS ownerid, coalesce(proacl, acldefault('f', proowner)) AS acl
FROM pg_proc p, LATERAL (SELECT CASE WHEN prokind <> 'a' THEN rtrim(pg_get_functiondef(p.oid), E'\n') END,
	CASE WHEN prosqlbody IS NULL THEN 'SET check_function_bodies = off; ' ELSE '' END) AS printed(definition, unchecked)
WHERE p.oid >= 16384

-- NOT NULL is read from the column, since only PostgreSQL 18 also has a constraint for it.
SELECT c.tableoid AS class, c.oid AS id, attnum AS sub, relnamespace AS namespace, c.tableoid AS homeclass, c.oid AS home,
	'constraint' AS kind, format('%s.%I NOT NULL', c.oid::regclass, attname) AS name, c.oid::regclass::text AS relation,
	quote_ident(attname) AS column, relispartition AS inherited, true AS restricts,
	format('ALTER TABLE %s ALTER COLUMN %I SET NOT NULL', c.oid::regclass, attname) AS create,
	format('ALTER TABLE %s ALTER COLUMN %I DROP NOT NULL', c.oid::regclass, attname) AS drop
FROM pg_class c JOIN pg_attribute ON attrelid = c.oid WHERE relkind IN ('r', 'p') AND attnum > 0 AND NOT attisdropped AND attnotnull

SELECT d.tableoid AS class, d.oid AS id, relnamespace AS namespace, c.tableoid AS homeclass, c.oid AS home,
	'default' AS kind, format('%s.%I', c.oid::regclass, attname) AS name, c.oid::regclass::text AS relation,
	pg_get_expr(adbin, adrelid) AS definition, attgenerated::text AS verbatim, statement AS create, statement AS replace,
	format('%s;', attgenerated) AS shape
FROM pg_attrdef d JOIN pg_class c ON c.oid = adrelid JOIN pg_attribute ON attrelid = adrelid AND attnum = adnum,
	LATERAL (SELECT CASE WHEN attgenerated = '' THEN
		format('ALTER TABLE ONLY %s ALTER COLUMN %I SET DEFAULT ', c.oid::regclass, attname) || pg_get_expr(adbin, adrelid) END) AS s(statement)
WHERE relkind IN ('r', 'p')

-- Only PostgreSQL 17 and later show a partition's column as an identity.
SELECT c.tableoid AS class, c.oid AS id, attnum AS sub, relnamespace AS namespace, c.tableoid AS homeclass, c.oid AS home,
	'default' AS kind, format('%s.%I', c.oid::regclass, attname) AS name, c.oid::regclass::text AS relation,
	'identity ' || attidentity::text AS verbatim, 'identity;' AS shape, format('ALTER TABLE %s ALTER COLUMN %I SET GENERATED %s',
		c.oid::regclass, attname, CASE attidentity WHEN 'a' THEN 'ALWAYS' ELSE 'BY DEFAULT' END) AS replace
FROM pg_class c JOIN pg_attribute ON attrelid = c.oid WHERE attidentity <> '' AND NOT attisdropped AND NOT relispartition

SELECT k.tableoid AS class, k.oid AS id, connamespace AS namespace,
	CASE WHEN conrelid <> 0 THEN 'pg_class' ELSE 'pg_type' END::regclass::oid AS homeclass, greatest(conrelid, contypid) AS home,
	'constraint' AS kind, format('%I on %s', conname, relation) AS name, relation,
	regexp_replace(pg_get_constraintdef(k.oid), ' NOT VALID$', '') AS definition,
	CASE WHEN convalidated THEN 'valid' END AS state, format('ALTER %s VALIDATE CONSTRAINT %I', holder, conname) AS setstate,
	NOT conislocal OR conparentid <> 0 AS inherited, true AS restricts,
	format('ALTER %s ADD CONSTRAINT %I ', holder, conname) || pg_get_constraintdef(k.oid) AS create,
	format('ALTER %s DROP CONSTRAINT %I', holder, conname) AS drop
FROM pg_constraint k,
	LATERAL (SELECT CASE WHEN conrelid <> 0 THEN conrelid::regclass::text ELSE contypid::regtype::text END) AS r(relation),
	LATERAL (SELECT CASE WHEN conrelid <> 0 THEN 'TABLE ' ELSE 'DOMAIN ' END || relation) AS h(holder)
WHERE contype IN ('c', 'f', 'p', 'u', 'x') AND k.oid >= 16384

SELECT tableoid AS class, oid AS id, relnamespace AS namespace, tableoid AS homeclass, oid AS home,
	lower(word) AS kind, oid::regclass::text AS name, query AS definition, names || options AS verbatim, shape,
	format('CREATE %s %s%s AS', word, oid::regclass, storage) || query
		|| CASE WHEN relkind = 'm' AND NOT relispopulated THEN ' WITH NO DATA' ELSE '' END AS create,
	CASE WHEN relkind = 'v' THEN format('CREATE OR REPLACE VIEW %s%s AS', oid::regclass, storage) || query END AS replace,
	format('DROP %s %s', word, oid::regclass) AS drop, format('%s %s', word, oid::regclass) AS alter,
	format('TABLE %s', oid::regclass) AS grant, relowner AS ownerid, relacl AS acl
FROM pg_class c,
	LATERAL (SELECT CASE relkind WHEN 'v' THEN 'VIEW' ELSE 'MATERIALIZED VIEW' END, rtrim(pg_get_viewdef(oid), ';')) AS v(word, query),
	LATERAL (SELECT coalesce(string_agg(quote_ident(attname), ',' ORDER BY attnum), ''),
		string_agg(format('%I %s;', attname, format_type(atttypid, atttypmod)), '' ORDER BY attnum)
		FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0) AS a(names, shape),
	LATERAL (SELECT coalesce(' WITH (' || string_agg(format('%I = %L', option_name, option_value), ', ' ORDER BY option_name COLLATE "C") || ')', '')
		FROM pg_options_to_table(reloptions)) AS s(storage),
	LATERAL (SELECT CASE relkind WHEN 'v' THEN storage ELSE '' END) AS o(options)
WHERE relkind IN ('v', 'm') AND oid >= 16384

-- A partitioned index is invalid while a partition that was left out lacks its part.
SELECT c.tableoid AS class, c.oid AS id, relnamespace AS namespace, c.tableoid AS homeclass, indrelid AS home,
	'index' AS kind, c.oid::regclass::text AS name, indrelid::regclass::text AS relation,
	method AS definition, indisunique::text AS verbatim,
	CASE WHEN indisvalid OR relkind = 'I' THEN 'valid' END AS state, format('REINDEX INDEX %s', c.oid::regclass) AS setstate,
	relispartition OR (NOT indisvalid AND relkind = 'i') AS inherited, indisunique AS restricts,
	format('CREATE %sINDEX %I ON %s', CASE WHEN indisunique THEN 'UNIQUE ' END, relname, indrelid::regclass) || method AS create,
	format('DROP INDEX %s', c.oid::regclass) AS drop
FROM pg_index JOIN pg_class c ON c.oid = indexrelid,
	LATERAL (SELECT substring(pg_get_indexdef(c.oid) FROM '^(?:[^"]|"[^"]*")*?( USING .*)$')) AS m(method)
WHERE c.oid >= 16384 AND relnamespace <> 'pg_toast'::regnamespace
	AND NOT EXISTS (SELECT FROM pg_constraint WHERE conrelid = indrelid AND conindid = c.oid AND contype IN ('p', 'u', 'x'))

-- Whether a trigger also fires for replicated writes is the target's own business.
SELECT t.tableoid AS class, t.oid AS id, relnamespace AS namespace, c.tableoid AS homeclass, c.oid AS home,
	'trigger' AS kind, format('%I on %s', tgname, c.oid::regclass) AS name, c.oid::regclass::text AS relation,
	pg_get_triggerdef(t.oid) AS definition, (tgenabled IN ('O', 'A'))::text AS state, setstate,
	tgparentid <> 0 AS inherited, true AS restricts,
	pg_get_triggerdef(t.oid) || CASE WHEN tgenabled = 'O' THEN '' ELSE '; ' || setstate END AS create,
	format('DROP TRIGGER %I ON %s', tgname, c.oid::regclass) AS drop
FROM pg_trigger t JOIN pg_class c ON c.oid = tgrelid,
	LATERAL (SELECT format('ALTER TABLE %s %s TRIGGER %I', c.oid::regclass, CASE tgenabled
		WHEN 'O' THEN 'ENABLE' WHEN 'A' THEN 'ENABLE ALWAYS' WHEN 'R' THEN 'ENABLE REPLICA' ELSE 'DISABLE' END, tgname)) AS s(setstate)
WHERE NOT tgisinternal
