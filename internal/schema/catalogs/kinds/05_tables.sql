-- A partition lists all that it has. A table that inherits lists only what it adds.
SELECT c.tableoid, c.oid, relnamespace, c.tableoid, c.oid, 'TABLE', relname::text, relowner, NULL::oid[],
	concat('CREATE ', CASE WHEN relpersistence = 'u' THEN 'UNLOGGED ' END, 'TABLE ', c.oid::regclass, ' OF ' || nullif(reloftype, 0)::regtype,
		coalesce((SELECT E' (\n    ' || string_agg(line, E',\n    ' ORDER BY attnum, conname) || E'\n)' FROM (
			SELECT attnum, NULL::name, CASE
				WHEN NOT attislocal AND NOT relispartition THEN not_null || ' ' || quote_ident(attname) || no_inherit
				WHEN reloftype = 0 OR adbin IS NOT NULL OR not_null IS NOT NULL THEN concat(quote_ident(attname),
					CASE WHEN reloftype = 0 THEN ' ' || type END,
					CASE attgenerated WHEN '' THEN ' DEFAULT ' ELSE ' GENERATED ALWAYS AS (' END || pg_get_expr(adbin, adrelid)
						|| CASE attgenerated WHEN '' THEN '' WHEN 's' THEN ') STORED' ELSE ')' END,
					' ' || not_null || no_inherit, collated) END
			FROM columns a LEFT JOIN defaults ON adrelid = attrelid AND adnum = attnum AND NOT apart
				-- Only PostgreSQL 18 has a constraint for NOT NULL.
				LEFT JOIN pg_constraint k ON conrelid = attrelid AND contype = 'n' AND conkey[1] = attnum,
				LATERAL (SELECT CASE WHEN attnotnull AND convalidated IS NOT FALSE AND (relispartition OR coalesce(conislocal, NOT EXISTS (
						SELECT FROM pg_inherits JOIN pg_attribute above ON above.attrelid = inhparent
						WHERE inhrelid = c.oid AND above.attname = a.attname AND above.attnotnull)))
					THEN concat(CASE WHEN conname <> format('%s_%s_not_null', relname, attname) THEN format('CONSTRAINT %I ', conname) END, 'NOT NULL') END,
					CASE WHEN connoinherit THEN ' NO INHERIT' ELSE '' END) AS n(not_null, no_inherit)
			WHERE attrelid = c.oid
			UNION ALL
			SELECT NULL, conname, format('CONSTRAINT %I ', conname) || pg_get_constraintdef(oid)
			FROM pg_constraint WHERE conrelid = c.oid AND contype = 'c' AND convalidated AND (conislocal OR relispartition)
		) AS lines(attnum, conname, line)), CASE WHEN reloftype = 0 THEN E' (\n)' END),
		(SELECT E'\nINHERITS (' || string_agg(inhparent::regclass::text, ', ' ORDER BY inhseqno) || ')'
			FROM pg_inherits WHERE inhrelid = c.oid AND NOT relispartition),
		CASE WHEN relkind = 'p' THEN E'\nPARTITION BY ' || pg_get_partkeydef(c.oid) END,
		(SELECT E'\nWITH (' || list || ')' FROM options WHERE oid = c.oid),
		';', (SELECT string_agg(settings, '' ORDER BY attnum) FROM columns WHERE attrelid = c.oid),
		next || 'REPLICA IDENTITY ' || CASE relreplident WHEN 'f' THEN 'FULL' WHEN 'n' THEN 'NOTHING' END || ';',
		CASE WHEN relforcerowsecurity THEN next || 'FORCE ROW LEVEL SECURITY;' END),
	format('DROP TABLE %s;', c.oid::regclass)
FROM pg_class c, LATERAL (SELECT format(E'\n\nALTER TABLE ONLY %s ', c.oid::regclass)) AS s(next)
WHERE relkind IN ('r', 'p')
