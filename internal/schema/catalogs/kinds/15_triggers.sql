-- A partition has its parent's triggers, so only another state for one is news. A cutover's fence is no part of the schema.
SELECT t.tableoid, t.oid, relnamespace, c.tableoid, c.oid, 'TRIGGER', relname || ' ' || t.tgname, relowner, NULL::oid[],
	CASE WHEN parent.oid IS NOT NULL THEN state
		ELSE pg_get_triggerdef(t.oid) || ';' || CASE WHEN t.tgenabled = 'O' THEN '' ELSE E'\n\n' || state END END,
	CASE WHEN parent.oid IS NULL THEN format('DROP TRIGGER %I ON %s;', t.tgname, c.oid::regclass) END
FROM pg_trigger t JOIN pg_class c ON c.oid = t.tgrelid LEFT JOIN pg_trigger parent ON parent.oid = t.tgparentid,
	LATERAL (SELECT format('ALTER TABLE %s %s TRIGGER %I;', c.oid::regclass, CASE t.tgenabled
		WHEN 'O' THEN 'ENABLE' WHEN 'A' THEN 'ENABLE ALWAYS' WHEN 'R' THEN 'ENABLE REPLICA' ELSE 'DISABLE' END, t.tgname)) AS s(state)
WHERE ((NOT t.tgisinternal AND t.tgparentid = 0) OR t.tgenabled <> parent.tgenabled)
	AND t.tgfoid NOT IN (SELECT p.oid FROM pg_proc p JOIN pg_namespace own ON own.oid = pronamespace WHERE own.nspname = 'pgratchet')
