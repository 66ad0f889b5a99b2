SELECT p.tableoid, p.oid, pronamespace, p.tableoid, p.oid, word, format('%s(%s)', proname, oidvectortypes(proargtypes)), proowner, NULL::oid[],
	concat('CREATE ', word, ' ', name, '(', pg_get_function_arguments(p.oid), ')', ' RETURNS ' || pg_get_function_result(p.oid),
		E'\n    LANGUAGE ', quote_ident(lanname),
		(SELECT ' TRANSFORM ' || string_agg('FOR TYPE ' || format_type(type, NULL), ', ') FROM unnest(protrftypes) AS type),
		CASE WHEN prokind = 'w' THEN ' WINDOW' END,
		CASE provolatile WHEN 'i' THEN ' IMMUTABLE' WHEN 's' THEN ' STABLE' END,
		CASE WHEN proisstrict THEN ' STRICT' END,
		CASE WHEN prosecdef THEN ' SECURITY DEFINER' END,
		CASE WHEN proleakproof THEN ' LEAKPROOF' END,
		CASE WHEN procost <> CASE WHEN lanname IN ('internal', 'c') THEN 1 ELSE 100 END THEN ' COST ' || procost END,
		CASE WHEN proretset AND prorows <> 1000 THEN ' ROWS ' || prorows END,
		' SUPPORT ' || nullif(prosupport::text, '-'),
		CASE proparallel WHEN 's' THEN ' PARALLEL SAFE' WHEN 'r' THEN ' PARALLEL RESTRICTED' END,
		-- Some settings are lists of names, of which each is a literal of its own.
		(SELECT string_agg(format(E'\n    SET %I TO %s', option_name,
			CASE WHEN option_name IN ('search_path', 'temp_tablespaces') OR option_name LIKE '%preload_libraries' THEN (
				SELECT string_agg(format('''%s''', replace(coalesce(replace(item[1], '""', '"'), item[2]), '''', '''''')), ', ')
				FROM regexp_matches(option_value, '"((?:[^"]|"")*)"|([^",\s]+)', 'g') AS item)
			ELSE format('''%s''', replace(option_value, '''', '''''')) END), '')
			FROM pg_options_to_table(proconfig)),
		E'\n    ', CASE
			WHEN prosqlbody IS NOT NULL THEN pg_get_function_sqlbody(p.oid)
			WHEN probin IS NOT NULL THEN format('AS %L, %L', probin, prosrc)
			ELSE (SELECT format('AS %1$s$%2$s%1$s$', quote, prosrc)
				FROM generate_series(0, 63) AS n, left('$' || repeat('_XXXXXXX', 8), n + 1) AS quote WHERE strpos(prosrc, quote) = 0 ORDER BY n LIMIT 1) END,
		';'),
	format('DROP %s %s(%s);', word, name, pg_get_function_identity_arguments(p.oid))
FROM pg_proc p JOIN pg_language l ON l.oid = prolang,
	LATERAL (SELECT CASE prokind WHEN 'p' THEN 'PROCEDURE' ELSE 'FUNCTION' END, format('%s.%I', pronamespace::regnamespace, proname)) AS r(word, name)
WHERE prokind <> 'a' AND p.oid >= 16384
