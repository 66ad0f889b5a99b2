-- The shapes of the tables $1, and of all that they inherit from, as the publications $2 send them.
-- A partition whose concurrent detach has begun counts as detached: its parent no longer shows its rows.
WITH RECURSIVE wanted(oid) AS (
	SELECT unnest($1::oid[])
	UNION SELECT inhparent FROM pg_inherits JOIN wanted ON inhrelid = wanted.oid AND NOT inhdetachpending
), publications AS (
	SELECT oid, xmin, puballtables FROM pg_publication WHERE pubname = ANY ($2)
)
SELECT jsonb_build_object(
	'oid', c.oid::bigint, 'kind', 'TABLE', 'name', jsonb_build_object('schema', n.nspname, 'name', c.relname),
	'highest', c.relnatts, 'files', parts.files, 'unlogged', c.relpersistence = 'u' AND c.relkind = 'r',
	'bound', CASE WHEN cardinality(place.lineage) > 1 THEN pg_get_expr(c.relpartbound, 0) END,
	'parents', (SELECT jsonb_agg(inhparent::bigint ORDER BY inhseqno) FROM pg_inherits WHERE inhrelid = c.oid AND NOT inhdetachpending),
	'born_attached', parts.born_attached, 'links', parts.links,
	'columns', (
		SELECT jsonb_agg(jsonb_build_object(
			'number', a.attnum, 'name', a.attname, 'type', format_type(a.atttypid, a.atttypmod),
			'type_oid', a.atttypid::bigint, 'modifier', a.atttypmod,
			'collation', CASE WHEN a.attcollation <> t.typcollation THEN a.attcollation::regcollation::text END,
			'collation_oid', CASE WHEN a.attcollation <> t.typcollation AND a.attcollation >= 16384 THEN a.attcollation::bigint END,
			'not_null', a.attnotnull, 'generated', CASE a.attgenerated WHEN 's' THEN 'STORED' WHEN 'v' THEN 'VIRTUAL' END,
			-- Given the table, pg_get_expr locks it. Only a generated column's expression needs it.
			'default', pg_get_expr(d.adbin, CASE a.attgenerated WHEN '' THEN 0 ELSE d.adrelid END), 'identity', a.attidentity <> '',
			'missing', missing.values ->> a.attname,
			'inherited', a.attinhcount > 0, 'also_own', a.attinhcount > 0 AND a.attislocal, 'version', a.xmin::text) ORDER BY a.attnum)
		FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid
		LEFT JOIN pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = a.attnum
		WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped),
	'constraints', (
		SELECT jsonb_object_agg(name, oid::bigint) FROM (
			SELECT conname, oid FROM pg_constraint WHERE conrelid = c.oid AND contype = 'c'
			UNION ALL
			SELECT x.relname, x.oid FROM pg_index i JOIN pg_class x ON x.oid = i.indexrelid
			WHERE i.indrelid = c.oid AND (i.indisunique OR i.indisexclusion)) AS k(name, oid)),
	-- Taking a table out and putting it back makes a new row, and changing what is published a new version.
	'membership', concat((SELECT string_agg(oid || '/' || xmin, ' ' ORDER BY oid) FROM publications), ': ', (
		SELECT string_agg((SELECT r.oid::text FROM pg_publication_rel r WHERE r.prrelid = holder AND r.prpubid = p.oid), ' ' ORDER BY holder, p.oid)
		FROM publications p, unnest(place.lineage) AS holder))
) || CASE WHEN place.listed THEN '{}' ELSE jsonb_build_object(
	'unlisted', true, 'toast', c.reltoastrelid::bigint,
	-- SET SCHEMA updates the table's dependency on its schema, and nothing else does.
	'placement', (
		SELECT string_agg(concat(holder, '/', (
			SELECT min(xmin::text) FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = holder AND refclassid = 'pg_namespace'::regclass)), ' ' ORDER BY holder)
		FROM unnest(place.lineage) AS holder WHERE NOT EXISTS (SELECT FROM publications WHERE puballtables)),
	-- A rewrite uses up OIDs for its transient table's types before it comes to the indexes.
	'truncated', EXISTS (
		SELECT FROM pg_index i WHERE i.indrelid = c.oid
			AND (SELECT relfilenode::bigint FROM pg_class WHERE oid = i.indexrelid) = c.relfilenode::bigint + 1 OFFSET 0)) END
FROM wanted JOIN pg_class c USING (oid) JOIN pg_namespace n ON n.oid = c.relnamespace
CROSS JOIN LATERAL (
	SELECT c.oid || ARRAY(SELECT relid::oid FROM pg_partition_ancestors(c.oid) WHERE c.relispartition AND relid <> c.oid) AS lineage,
		EXISTS (SELECT FROM pg_publication_rel WHERE prrelid = c.oid AND prpubid IN (SELECT oid FROM publications) OFFSET 0) AS listed
	OFFSET 0
) place
-- Table by table, since the planner joins whole lists of unknown size in quadratic time.
CROSS JOIN LATERAL (
	WITH RECURSIVE family(oid) AS (
		SELECT c.oid
		UNION ALL SELECT i.inhrelid FROM family f JOIN pg_inherits i ON i.inhparent = f.oid WHERE c.relkind = 'p' AND NOT i.inhdetachpending
	)
	SELECT ARRAY(TABLE family) AS members
) kin
CROSS JOIN LATERAL (
	SELECT jsonb_object_agg(m.oid::bigint, m.relfilenode::bigint) FILTER (WHERE m.relkind = 'r') AS files,
		jsonb_object_agg(m.oid::bigint, (SELECT i.xmin::text FROM pg_inherits i WHERE i.inhrelid = m.oid))
			FILTER (WHERE m.oid <> c.oid OR cardinality(place.lineage) > 1) AS links,
		-- ATTACH updates every column, so one that is as the creating command wrote it rules ATTACH out.
		jsonb_agg(m.oid::bigint ORDER BY m.oid) FILTER (WHERE m.oid <> c.oid AND m.relfilenode = m.oid AND EXISTS (
			SELECT FROM pg_attribute a, pg_type t WHERE a.attrelid = m.oid AND a.attnum > 0 AND t.oid = m.reltype
				AND a.xmin = t.xmin AND a.cmin = t.cmin OFFSET 0)) AS born_attached
	FROM pg_class m WHERE m.oid = ANY (kin.members)
) parts
-- A partitioned table has no rows to keep such a value for, so its oldest partition speaks for it.
CROSS JOIN LATERAL (
	SELECT jsonb_object_agg(attname, array_to_string(attmissingval, '') ORDER BY attrelid DESC) AS values
	FROM pg_attribute WHERE attrelid = ANY (kin.members) AND atthasmissing
) missing
