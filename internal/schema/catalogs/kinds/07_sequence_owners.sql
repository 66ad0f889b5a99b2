SELECT 0::oid, c.oid, relnamespace, c.tableoid, c.oid, 'SEQUENCE OWNED BY', relname::text, relowner, NULL::oid[],
	format('ALTER SEQUENCE %s OWNED BY %s.%I;', c.oid::regclass, attrelid::regclass, attname), ''
FROM pg_class c
	JOIN pg_depend ON classid = 'pg_class'::regclass AND objid = c.oid AND refclassid = 'pg_class'::regclass AND deptype = 'a'
	JOIN pg_attribute ON attrelid = refobjid AND attnum = refobjsubid
WHERE relkind = 'S'
