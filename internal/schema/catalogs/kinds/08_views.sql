SELECT tableoid, c.oid, relnamespace, tableoid, c.oid, word, relname::text, relowner, NULL::oid[],
	concat('CREATE ', word, ' ', c.oid::regclass,
		(SELECT CASE relkind WHEN 'v' THEN ' ' ELSE E'\n' END || 'WITH (' || list || ')' FROM options WHERE oid = c.oid),
		E' AS\n', left(pg_get_viewdef(c.oid), -1),
		(SELECT format(E'\n  WITH %s CHECK OPTION', upper(option_value)) FROM pg_options_to_table(reloptions) WHERE option_name = 'check_option'),
		CASE WHEN relkind = 'm' THEN E'\n  WITH NO DATA' END,
		';', (SELECT string_agg(settings, '' ORDER BY attnum) FROM columns WHERE attrelid = c.oid AND relkind = 'm')),
	format('DROP %s %s;', word, c.oid::regclass)
FROM pg_class c, LATERAL (SELECT CASE relkind WHEN 'v' THEN 'VIEW' ELSE 'MATERIALIZED VIEW' END) AS v(word)
WHERE relkind IN ('v', 'm') AND c.oid >= 16384
