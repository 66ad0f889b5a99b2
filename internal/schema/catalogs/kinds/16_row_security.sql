SELECT 0::oid, oid, relnamespace, tableoid, oid, 'ROW SECURITY', relname::text, relowner, NULL::oid[],
	format('ALTER TABLE %s ENABLE ROW LEVEL SECURITY;', oid::regclass), ''
FROM pg_class WHERE relrowsecurity
