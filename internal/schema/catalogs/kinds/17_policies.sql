SELECT p.tableoid, p.oid, relnamespace, c.tableoid, c.oid, 'POLICY', relname || ' ' || polname, relowner, NULL::oid[],
	concat(format('CREATE POLICY %I ON %s', polname, c.oid::regclass),
		CASE WHEN NOT polpermissive THEN ' AS RESTRICTIVE' END,
		' FOR ' || CASE polcmd WHEN 'r' THEN 'SELECT' WHEN 'a' THEN 'INSERT' WHEN 'w' THEN 'UPDATE' WHEN 'd' THEN 'DELETE' END,
		(SELECT ' TO ' || string_agg(quote_ident(rolname), ', ' ORDER BY rolname) FROM pg_roles WHERE oid = ANY (polroles)),
		' USING (' || pg_get_expr(polqual, polrelid) || ')', ' WITH CHECK (' || pg_get_expr(polwithcheck, polrelid) || ')', ';'),
	format('DROP POLICY %I ON %s;', polname, c.oid::regclass)
FROM pg_policy p JOIN pg_class c ON c.oid = polrelid
