SELECT 0::oid, oid, relnamespace, c.tableoid, indrelid, 'INDEX ATTACH', relname::text, relowner, ARRAY[oid, inhparent],
	format('ALTER INDEX %s ATTACH PARTITION %s;', inhparent::regclass, oid::regclass), ''
FROM pg_class c JOIN pg_index ON indexrelid = oid JOIN pg_inherits ON inhrelid = oid WHERE indisready AND (indisvalid OR relkind = 'I')
