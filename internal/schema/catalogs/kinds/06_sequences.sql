SELECT c.tableoid, c.oid, relnamespace, c.tableoid, c.oid, 'SEQUENCE', relname::text, relowner, NULL::oid[],
	concat(
		CASE WHEN attrelid IS NULL THEN concat('CREATE ', CASE WHEN relpersistence = 'u' THEN 'UNLOGGED ' END, 'SEQUENCE ', c.oid::regclass,
			E'\n    AS ' || nullif(seqtypid, 'bigint'::regtype)::regtype)
		ELSE concat(format(E'ALTER TABLE %s ALTER COLUMN %I ADD GENERATED %s AS IDENTITY (\n    SEQUENCE NAME %s',
				attrelid::regclass, attname, CASE attidentity WHEN 'a' THEN 'ALWAYS' ELSE 'BY DEFAULT' END, c.oid::regclass),
			(SELECT CASE c.relpersistence WHEN 'u' THEN E'\n    UNLOGGED' ELSE E'\n    LOGGED' END
				FROM pg_class t WHERE t.oid = attrelid AND t.relpersistence <> c.relpersistence)) END,
		E'\n    START WITH ', seqstart, E'\n    INCREMENT BY ', seqincrement,
		E'\n    ', CASE WHEN seqmin = CASE WHEN seqincrement > 0 THEN 1 ELSE -largest - 1 END THEN 'NO MINVALUE' ELSE 'MINVALUE ' || seqmin END,
		E'\n    ', CASE WHEN seqmax = CASE WHEN seqincrement > 0 THEN largest ELSE -1 END THEN 'NO MAXVALUE' ELSE 'MAXVALUE ' || seqmax END,
		E'\n    CACHE ', seqcache, CASE WHEN seqcycle THEN E'\n    CYCLE' END,
		CASE WHEN attrelid IS NOT NULL THEN E'\n)' END, ';'),
	CASE WHEN attrelid IS NULL THEN format('DROP SEQUENCE %s;', c.oid::regclass) END
FROM pg_class c JOIN pg_sequence ON seqrelid = c.oid
	LEFT JOIN pg_depend ON classid = 'pg_class'::regclass AND objid = c.oid AND refclassid = 'pg_class'::regclass AND deptype = 'i'
	LEFT JOIN pg_attribute ON attrelid = refobjid AND attnum = refobjsubid,
	LATERAL (SELECT CASE seqtypid WHEN 'smallint'::regtype THEN 32767 WHEN 'integer'::regtype THEN 2147483647 ELSE 9223372036854775807 END) AS t(largest)
