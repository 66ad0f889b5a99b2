SELECT class, d.oid, relnamespace, c.tableoid, c.oid, 'DEFAULT', relname || ' ' || attname, relowner, NULL::oid[],
	format('ALTER TABLE ONLY %s ALTER COLUMN %I SET DEFAULT ', c.oid::regclass, attname) || pg_get_expr(adbin, adrelid) || ';',
	format('ALTER TABLE %s ALTER COLUMN %I DROP DEFAULT;', c.oid::regclass, attname)
FROM defaults d JOIN pg_class c ON c.oid = adrelid JOIN pg_attribute ON attrelid = adrelid AND attnum = adnum WHERE apart
