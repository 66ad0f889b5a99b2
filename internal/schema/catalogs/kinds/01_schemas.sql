-- initdb makes the schema public, so only another owner for it is news.
SELECT tableoid, oid, oid, tableoid, oid, 'SCHEMA', nspname::text, nspowner, NULL::oid[],
	CASE WHEN nspname = 'public' THEN '-- *not* creating schema, since initdb creates it' ELSE format('CREATE SCHEMA %I;', nspname) END,
	CASE WHEN nspname = 'public' THEN '-- *not* dropping schema, since initdb creates it' ELSE format('DROP SCHEMA %I;', nspname) END
FROM pg_namespace WHERE nspname <> 'public' OR nspowner <> 'pg_database_owner'::regrole
