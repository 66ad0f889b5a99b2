-- What several of the queries in kinds/ share.
WITH options(oid, list) AS NOT MATERIALIZED (
	SELECT c.oid, (
		SELECT string_agg(format('%s%I=%s', prefix, option_name,
			CASE WHEN quote_ident(option_value) = option_value THEN option_value ELSE quote_literal(option_value) END), ', ')
		FROM (VALUES ('', c.reloptions), ('toast.', (SELECT reloptions FROM pg_class WHERE oid = c.reltoastrelid))) AS o(prefix, items),
			pg_options_to_table(items)
		WHERE option_name <> 'check_option')
	FROM pg_class c
), collations(oid, name) AS NOT MATERIALIZED (
	SELECT oid, format('%s.%I', collnamespace::regnamespace, collname) FROM pg_collation
), columns AS NOT MATERIALIZED (
	SELECT attrelid, attnum, attname, attnotnull, attislocal, attgenerated,
		format_type(atttypid, atttypmod) AS type,
		(SELECT ' COLLATE ' || name FROM collations WHERE oid = attcollation AND oid <> typcollation) AS collated,
		concat(
			CASE WHEN attstattarget >= 0 THEN format('%sSTATISTICS %s;', setting, attstattarget) END,
			CASE WHEN attstorage <> typstorage THEN format('%sSTORAGE %s;', setting,
				CASE attstorage WHEN 'p' THEN 'PLAIN' WHEN 'e' THEN 'EXTERNAL' WHEN 'm' THEN 'MAIN' ELSE 'EXTENDED' END) END,
			setting || 'COMPRESSION ' || CASE attcompression WHEN 'p' THEN 'pglz' WHEN 'l' THEN 'lz4' END || ';',
			setting || '(' || nullif(array_to_string(attoptions, ', '), '') || ');') AS settings
	FROM pg_attribute JOIN pg_type t ON t.oid = atttypid,
		LATERAL (SELECT format(E'\nALTER TABLE ONLY %s ALTER COLUMN %I SET ', attrelid::regclass, attname)) AS s(setting)
	WHERE attnum > 0 AND NOT attisdropped
), defaults AS NOT MATERIALIZED (
	-- A table's statement lists no inherited column, and cannot name a sequence that the table owns.
	SELECT d.tableoid AS class, d.oid, adrelid, adnum, adbin, attgenerated = '' AND (relkind = 'v' OR (NOT attislocal AND NOT relispartition) OR EXISTS (
		SELECT FROM pg_depend uses JOIN pg_sequence ON seqrelid = uses.refobjid JOIN pg_depend owned ON owned.classid = uses.refclassid AND owned.objid = seqrelid
		WHERE uses.classid = d.tableoid AND uses.objid = d.oid AND owned.refclassid = c.tableoid AND owned.refobjid = adrelid AND owned.deptype = 'a')) AS apart
	FROM pg_attrdef d JOIN pg_class c ON c.oid = adrelid JOIN pg_attribute ON attrelid = adrelid AND attnum = adnum
), index_settings(oid, clustered, targets, identity) AS NOT MATERIALIZED (
	SELECT indexrelid,
		CASE WHEN indisclustered THEN format(E'\n\nALTER TABLE %s CLUSTER ON %I;', indrelid::regclass, relname) END,
		(SELECT string_agg(format(E'\nALTER INDEX %s ALTER COLUMN %s SET STATISTICS %s;', attrelid::regclass, attnum, attstattarget), '' ORDER BY attnum)
			FROM pg_attribute WHERE attrelid = indexrelid AND attstattarget >= 0),
		CASE WHEN indisreplident THEN format(E'\n\nALTER TABLE ONLY %s REPLICA IDENTITY USING INDEX %I;', indrelid::regclass, relname) END
	FROM pg_index JOIN pg_class c ON c.oid = indexrelid
)
