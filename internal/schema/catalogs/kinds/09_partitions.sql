SELECT 0::oid, oid, relnamespace, c.tableoid, oid, 'TABLE ATTACH', relname::text, relowner, ARRAY[inhparent],
	format('ALTER TABLE ONLY %s ATTACH PARTITION %s ', inhparent::regclass, oid::regclass) || pg_get_expr(relpartbound, oid) || ';', ''
FROM pg_class c JOIN pg_inherits ON inhrelid = oid WHERE relispartition AND relkind IN ('r', 'p') AND NOT inhdetachpending
