-- A partitioned index is invalid while a partition lacks its part. Any other invalid one is as good as absent.
SELECT c.tableoid, c.oid, relnamespace, c.tableoid, indrelid, 'INDEX', relname::text, relowner, NULL::oid[],
	pg_get_indexdef(c.oid) || ';' || (SELECT concat(clustered, targets, identity) FROM index_settings WHERE oid = c.oid),
	CASE WHEN NOT relispartition THEN format('DROP INDEX %s;', c.oid::regclass) END
FROM pg_index JOIN pg_class c ON c.oid = indexrelid
WHERE c.oid >= 16384 AND indisready AND (indisvalid OR relkind = 'I')
	AND NOT EXISTS (SELECT FROM pg_constraint WHERE conrelid = indrelid AND conindid = c.oid AND contype IN ('p', 'u', 'x'))
