SELECT t.tableoid, t.oid, typnamespace, t.tableoid, t.oid, 'TYPE', typname::text, typowner, NULL::oid[],
	format(E'CREATE TYPE %s AS %s\n);', t.oid::regtype, CASE typtype
		WHEN 'e' THEN concat('ENUM (', (
			SELECT string_agg(format(E'\n    ''%s''', replace(enumlabel, '''', '''''')), ',' ORDER BY enumsortorder)
			FROM pg_enum WHERE enumtypid = t.oid))
		WHEN 'c' THEN concat('(', (
			SELECT string_agg(format(E'\n\t%I %s%s', attname, type, collated), ',' ORDER BY attnum) FROM columns WHERE attrelid = typrelid))
		ELSE (
			SELECT E'RANGE (\n    ' || concat_ws(E',\n    ',
				'subtype = ' || format_type(rngsubtype, NULL),
				'multirange_type_name = ' || format_type(rngmultitypid, NULL),
				(SELECT format('subtype_opclass = %s.%I', opcnamespace::regnamespace, opcname) FROM pg_opclass WHERE oid = rngsubopc AND NOT opcdefault),
				(SELECT 'collation = ' || name FROM collations WHERE oid = rngcollation AND oid <> s.typcollation),
				'canonical = ' || nullif(rngcanonical::text, '-'),
				'subtype_diff = ' || nullif(rngsubdiff::text, '-'))
			FROM pg_range JOIN pg_type s ON s.oid = rngsubtype WHERE rngtypid = t.oid) END),
	format('DROP TYPE %s;', t.oid::regtype)
FROM pg_type t LEFT JOIN pg_class c ON c.oid = typrelid WHERE typtype IN ('e', 'r') OR relkind = 'c'
