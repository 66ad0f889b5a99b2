SELECT t.tableoid, t.oid, t.typnamespace, t.tableoid, t.oid, 'DOMAIN', t.typname::text, t.typowner, NULL::oid[],
	concat('CREATE DOMAIN ', t.oid::regtype, ' AS ', format_type(t.typbasetype, t.typtypmod),
		(SELECT ' COLLATE ' || name FROM collations WHERE oid = t.typcollation AND oid <> base.typcollation),
		(SELECT format(' CONSTRAINT %I', conname) FROM pg_constraint WHERE contypid = t.oid AND contype = 'n' AND conname <> t.typname || '_not_null'),
		CASE WHEN t.typnotnull THEN ' NOT NULL' END,
		' DEFAULT ' || pg_get_expr(t.typdefaultbin, 0),
		(SELECT string_agg(format(E'\n\tCONSTRAINT %I %s', conname, pg_get_constraintdef(oid)), '' ORDER BY conname)
			FROM pg_constraint WHERE contypid = t.oid AND contype = 'c' AND convalidated),
		';'),
	format('DROP DOMAIN %s;', t.oid::regtype)
FROM pg_type t JOIN pg_type base ON base.oid = t.typbasetype WHERE t.typtype = 'd'
