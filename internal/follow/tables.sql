-- The shapes of the tables $1, and of all that they inherit from, as the publications $2 send them.
WITH RECURSIVE wanted(oid) AS (
	SELECT unnest($1::oid[])
	UNION SELECT inhparent FROM pg_inherits JOIN wanted ON inhrelid = wanted.oid
), family(head, member) AS (
	SELECT oid, oid FROM wanted
	UNION ALL
	SELECT f.head, i.inhrelid FROM family f JOIN pg_inherits i ON i.inhparent = f.member
	JOIN pg_class p ON p.oid = i.inhrelid AND p.relispartition
), files AS (
	SELECT f.head, jsonb_object_agg(m.oid::bigint, m.relfilenode::bigint) AS files,
		-- ATTACH updates every column, so one that is as the creating command wrote it rules ATTACH out.
		jsonb_agg(m.oid::bigint ORDER BY m.oid) FILTER (WHERE m.oid <> f.head AND m.relfilenode = m.oid AND EXISTS (
			SELECT FROM pg_attribute a, pg_type t WHERE a.attrelid = m.oid AND a.attnum > 0 AND t.oid = m.reltype
				AND a.xmin = t.xmin AND a.cmin = t.cmin)) AS born_attached
	FROM family f JOIN pg_class m ON m.oid = f.member AND m.relkind = 'r' GROUP BY 1
), links AS (
	SELECT f.head, jsonb_object_agg(f.member::bigint, i.xmin::text) AS links
	FROM family f JOIN pg_inherits i ON i.inhrelid = f.member JOIN pg_class m ON m.oid = f.member AND m.relispartition GROUP BY 1
), missing AS (
	-- A partitioned table has no rows to keep such a value for, so its partitions speak for it.
	SELECT f.head, jsonb_object_agg(a.attname, array_to_string(a.attmissingval, '') ORDER BY f.member DESC) AS values
	FROM family f JOIN pg_attribute a ON a.attrelid = f.member AND a.atthasmissing GROUP BY 1
), publications AS (
	SELECT oid, xmin FROM pg_publication WHERE pubname = ANY ($2)
)
SELECT jsonb_build_object(
	'oid', c.oid::bigint, 'kind', 'TABLE', 'name', jsonb_build_object('schema', n.nspname, 'name', c.relname),
	'highest', c.relnatts, 'files', files.files, 'bound', pg_get_expr(c.relpartbound, c.oid),
	'parents', (SELECT jsonb_agg(inhparent::bigint ORDER BY inhseqno) FROM pg_inherits WHERE inhrelid = c.oid),
	'born_attached', files.born_attached, 'links', links.links,
	'columns', (
		SELECT jsonb_agg(jsonb_build_object(
			'number', a.attnum, 'name', a.attname, 'type', format_type(a.atttypid, a.atttypmod),
			'type_oid', a.atttypid::bigint, 'modifier', a.atttypmod,
			'collation', CASE WHEN a.attcollation <> t.typcollation THEN a.attcollation::regcollation::text END,
			'not_null', a.attnotnull, 'generated', CASE a.attgenerated WHEN 's' THEN 'STORED' WHEN 'v' THEN 'VIRTUAL' END,
			'default', pg_get_expr(d.adbin, d.adrelid), 'identity', a.attidentity <> '',
			'missing', missing.values ->> a.attname,
			'inherited', a.attinhcount > 0, 'version', a.xmin::text) ORDER BY a.attnum)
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
		SELECT string_agg(r.oid::text, ' ' ORDER BY r.oid) FROM pg_publication_rel r
		WHERE r.prpubid IN (SELECT oid FROM publications)
			AND r.prrelid = ANY (c.oid || ARRAY(SELECT relid::oid FROM pg_partition_ancestors(c.oid) WHERE c.relispartition)))))
FROM wanted JOIN pg_class c USING (oid) JOIN pg_namespace n ON n.oid = c.relnamespace
LEFT JOIN files ON files.head = c.oid LEFT JOIN links ON links.head = c.oid LEFT JOIN missing ON missing.head = c.oid
