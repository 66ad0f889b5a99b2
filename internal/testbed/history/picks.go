package history

// numbers bounds {number}. Keys and partition bounds lie below it, so that writes keep meeting on the same rows.
const numbers = 400

// names are few, so that a {name} is often one that another object had. A {fresh} name has never been used.
var names = []string{
	"account", "basket", "city", "depot", "entry", "fee", "guest", "hall", "invoice", "job", "kind", "label", "memo", "owner", "price",
	"quota", "rate", "stock", "tag", "unit", "Mixed Case", "select", `a "quoted" name`, "it's", "line\nbreak", "carriage\rreturn",
	"semi;colon -- dash", `back\slash`, "dot.ted", "größe", "$$", "a_name_of_the_greatest_length_that_postgresql_keeps_whole_63_ch",
}

// Parts of picks. OIDs below 16384 are PostgreSQL's own.
const (
	relations = `SELECT c.oid::regclass, quote_ident(relname) AS name, relnamespace::regnamespace AS schema,
			CASE relkind WHEN 'v' THEN 'VIEW' WHEN 'm' THEN 'MATERIALIZED VIEW' WHEN 'S' THEN 'SEQUENCE' WHEN 'i' THEN 'INDEX' ELSE 'TABLE' END AS kind
		FROM pg_class c WHERE c.oid >= 16384 AND relnamespace <> 'pg_toast'::regnamespace AND `
	notOfExtension = ` AND NOT EXISTS (SELECT FROM pg_depend WHERE objid = o.oid AND deptype IN ('e', 'i'))`
	types          = `SELECT o.oid::regtype, quote_ident(typname) AS name, CASE typtype WHEN 'd' THEN 'DOMAIN' ELSE 'TYPE' END AS kind
		FROM pg_type o WHERE o.oid >= 16384` + notOfExtension + ` AND `
	functions = `SELECT o.oid::regprocedure, format('%s.%I', pronamespace::regnamespace, proname) AS name,
			CASE prokind WHEN 'p' THEN 'PROCEDURE' ELSE 'FUNCTION' END AS kind
		FROM pg_proc o WHERE o.oid >= 16384` + notOfExtension + ` AND `
	constraints = `SELECT quote_ident(conname), conrelid::regclass AS table,
			(SELECT quote_ident(attname) FROM pg_attribute WHERE attrelid = conrelid AND attnum = conkey[1]) AS column
		FROM pg_constraint WHERE conrelid >= 16384 AND coninhcount = 0 AND conparentid = 0 AND `
	indexes = `SELECT indexrelid::regclass, quote_ident(relname) AS name, indrelid::regclass AS table,
			(SELECT quote_ident(attname) FROM pg_attribute WHERE attrelid = indrelid AND attnum = indkey[0]) AS column
		FROM pg_index JOIN pg_class ON oid = indexrelid WHERE indrelid >= 16384 AND relnamespace <> 'pg_toast'::regnamespace AND `
	standalone = ` NOT relispartition AND NOT EXISTS (SELECT FROM pg_constraint WHERE conindid = indexrelid AND contype <> 'f')`

	// valueOfType is SQL that makes a value of the type t, whose base type is b, from the integer #.
	valueOfType = `format('(%s)::%s', CASE
			WHEN b.typtype = 'e' THEN format('(enum_range(NULL::%1$s))[1 + # %% cardinality(enum_range(NULL::%1$s))]', b.oid::regtype)
			WHEN b.typtype = 'c' THEN format('jsonb_populate_record(NULL::%s, jsonb_build_object(%s))', b.oid::regtype,
				(SELECT string_agg(format('%L, #', attname), ', ' ORDER BY attnum) FROM pg_attribute WHERE attrelid = b.typrelid AND NOT attisdropped))
			WHEN b.typtype = 'r' THEN 'concat(''['', #, '',9999)'')'
			WHEN b.typcategory = 'B' THEN '# % 2 = 0'
			WHEN b.typcategory = 'D' THEN 'date ''2020-01-01'' + #'
			WHEN b.typcategory = 'A' THEN 'ARRAY[#]'
			WHEN b.typname = 'jsonb' THEN 'to_jsonb(#)'
			ELSE '#' END, t.oid::regtype)`
	withBaseType = ` pg_type t JOIN pg_type b ON b.oid = CASE t.typtype WHEN 'd' THEN t.typbasetype ELSE t.oid END `
	attributes   = ` FROM` + withBaseType + `JOIN pg_attribute a ON atttypid = t.oid WHERE attnum > 0 AND NOT attisdropped AND `
	columns      = `SELECT quote_ident(attname), attrelid::regclass AS table, format_type(atttypid, atttypmod) AS type, ` + valueOfType + ` AS value` + attributes
	ofTable      = `attrelid = {'table}::regclass`
	ofAnyTable   = `attrelid IN (SELECT oid FROM pg_class WHERE oid >= 16384 AND relkind IN ('r', 'p')) AND attinhcount = 0`
	isInteger    = ` AND b.typname IN ('int4', 'int8')`
	isNotKey     = ` AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = attrelid AND (indisprimary OR indisreplident) AND attnum = ANY (indkey))`
	isWritable   = ` AND attgenerated = '' AND attidentity <> 'a'`

	// referencedValue is SQL for a value that the foreign key on the column a accepts, if it has one.
	referencedValue = `(SELECT format('(SELECT %I FROM %s ORDER BY 1 OFFSET # %% 3 LIMIT 1)', k.attname, confrelid::regclass)
		FROM pg_constraint JOIN pg_attribute k ON k.attrelid = confrelid AND k.attnum = confkey[1]
		WHERE conrelid = a.attrelid AND conkey[1] = a.attnum ORDER BY conname LIMIT 1)`
	newRow = `SELECT string_agg(quote_ident(attname), ', ' ORDER BY attnum),
		string_agg(coalesce(` + referencedValue + `, ` + valueOfType + `), ', ' ORDER BY attnum) AS values` + attributes + ofTable + isWritable
)

// picks are the queries that templates draw from. One that mentions {table} keeps to the step's table.
var picks = map[string]string{
	"schema":      `SELECT oid::regnamespace FROM pg_namespace WHERE nspname = 'public' OR oid >= 16384 AND nspname !~ '^pg_'`,
	"ownSchema":   `SELECT oid::regnamespace FROM pg_namespace WHERE oid >= 16384 AND nspname !~ '^pg_'`,
	"role":        `VALUES ('history_reader'), ('"history ""writer"""')`,
	"extension":   `SELECT quote_ident(extname) FROM pg_extension WHERE oid >= 16384`,
	"collation":   `SELECT oid::regcollation FROM pg_collation WHERE oid >= 16384`,
	"statistics":  `SELECT format('%s.%I', stxnamespace::regnamespace, stxname) FROM pg_statistic_ext`,
	"publication": `SELECT quote_ident(pubname) FROM pg_publication WHERE pubname ~ '^fresh_'`,
	"published": `SELECT prrelid::regclass, quote_ident(pubname) AS publication
		FROM pg_publication_rel JOIN pg_publication p ON p.oid = prpubid WHERE pubname ~ '^fresh_'`,

	"relation":    relations + `relkind IN ('r', 'p', 'v', 'm', 'S')`,
	"table":       relations + `relkind IN ('r', 'p')`,
	"plainTable":  relations + `relkind = 'r' AND NOT relispartition`,
	"partitioned": relations + `relkind = 'p'`,
	"view":        relations + `relkind = 'v'`,
	"matview":     relations + `relkind = 'm'`,
	"sequence":    relations + `relkind = 'S'`,
	"ascending":   `SELECT seqrelid::regclass FROM pg_sequence WHERE seqincrement > 0`,
	"partition": `SELECT inhrelid::regclass, inhparent::regclass AS parent, pg_get_expr(relpartbound, oid) AS bound
		FROM pg_inherits JOIN pg_class ON oid = inhrelid WHERE relispartition AND relkind IN ('r', 'p')`,
	// A restore puts inherited columns first, and a dump shows that once they are no longer inherited.
	"child": `WITH layout AS (SELECT attrelid, array_agg(attname ORDER BY attnum) AS names FROM pg_attribute WHERE attnum > 0 AND NOT attisdropped GROUP BY 1)
		SELECT inhrelid::regclass, inhparent::regclass AS parent FROM pg_inherits i JOIN pg_class ON oid = inhparent
		JOIN layout child ON child.attrelid = inhrelid JOIN layout parent ON parent.attrelid = inhparent
		WHERE relkind = 'r' AND child.names[:cardinality(parent.names)] = parent.names
			AND (SELECT count(*) FROM pg_inherits WHERE inhrelid IN (i.inhrelid, i.inhparent)) = 1`,
	"bound": `SELECT CASE partstrat WHEN 'r' THEN format('FOR VALUES FROM (%s) TO (%s)', n * 100, n * 100 + 100)
			WHEN 'h' THEN format('FOR VALUES WITH (MODULUS 4, REMAINDER %s)', n)
			ELSE format('FOR VALUES IN (%s)', (SELECT string_agg(i::text, ', ') FROM generate_series(n, 40, 4) i)) END
		FROM pg_partitioned_table, generate_series(0, 3) n WHERE partrelid = {'partitioned}::regclass`,

	"column":     columns + ofTable,
	"plain":      columns + ofTable + isWritable + isNotKey,
	"integer":    columns + ofTable + isWritable + isInteger,
	"amount":     columns + ofTable + isWritable + isInteger + isNotKey,
	"text":       columns + ofAnyTable + ` AND b.typcategory = 'S'`,
	"required":   columns + ofAnyTable + isWritable + isNotKey + ` AND attnotnull`,
	"defaulted":  columns + ofAnyTable + ` AND atthasdef AND attgenerated = ''`,
	"identity":   columns + ofAnyTable + ` AND attidentity <> ''`,
	"generated":  columns + ofAnyTable + ` AND attgenerated = 's'`,
	"viewColumn": columns + `attrelid IN (SELECT oid FROM pg_class WHERE oid >= 16384 AND relkind = 'v')`,
	"serial": `SELECT quote_ident(attname), attrelid::regclass AS table, quote_ident(relname) AS name, relnamespace::regnamespace AS schema,
			pg_get_serial_sequence(attrelid::regclass::text, attname) AS sequence
		FROM pg_attribute JOIN pg_class c ON c.oid = attrelid JOIN pg_depend ON refobjid = attrelid AND refobjsubid = attnum AND deptype = 'a'
		JOIN pg_sequence ON seqrelid = objid WHERE relkind = 'r' AND atthasdef`,
	"viewQuery": `SELECT rtrim(pg_get_viewdef({'view}::regclass), ';')`,
	"fullRow":   newRow + ` HAVING count(*) > 0`,
	"shortRow":  newRow + ` AND NOT atthasdef AND attidentity = '' HAVING count(*) > 0`,

	"constraint":  constraints + `contype IN ('c', 'f', 'u', 'p', 'x')`,
	"check":       constraints + `contype = 'c'`,
	"foreignKey":  constraints + `contype = 'f'`,
	"unique":      constraints + `contype = 'u'`,
	"primaryKey":  constraints + `contype = 'p'`,
	"unvalidated": constraints + `NOT convalidated`,
	"index":       indexes + standalone,
	"uniqueIndex": indexes + `indisunique AND indkey[0] > 0 AND` + standalone,
	"key":         indexes + `indisunique AND indnatts = 1 AND indpred IS NULL AND indkey[0] > 0`,

	"type": `SELECT t.oid::regtype, ` + valueOfType + ` AS value FROM` + withBaseType + `
		WHERE t.oid = ANY (ARRAY['int4', 'int8', 'numeric', 'text', 'varchar', 'bool', 'date', 'timestamptz', 'jsonb', 'int4[]']::regtype[])
			OR t.typname = 'citext' OR t.oid >= 16384 AND t.typtype IN ('e', 'd', 'r')
			OR t.oid >= 16384 AND t.typrelid IN (SELECT oid FROM pg_class WHERE relkind = 'c')`,
	"ownType":   types + `typtype IN ('e', 'd', 'c', 'r')`,
	"enum":      types + `typtype = 'e'`,
	"domain":    types + `typtype = 'd'`,
	"composite": types + `typtype = 'c'`,
	"label":     `SELECT enumlabel FROM pg_enum WHERE enumtypid = {'enum}::regtype`,
	"attribute": columns + `attrelid = (SELECT typrelid FROM pg_type WHERE oid = {'composite}::regtype)`,
	"domainCheck": `SELECT quote_ident(conname), contypid::regtype AS domain FROM pg_constraint
		WHERE contypid >= 16384 AND contype = 'c'`,
	"domainColumn": `SELECT quote_ident(attname), attrelid::regclass AS table, contypid::regtype AS domain, quote_ident(conname) AS check
		FROM pg_attribute JOIN pg_constraint ON contypid = atttypid AND contype = 'c' WHERE ` + ofAnyTable,

	"routine":         functions + `true`,
	"immutable":       functions + `provolatile = 'i'`,
	"stable":          functions + `provolatile = 's' AND pronargs = 0`,
	"triggerFunction": functions + `prorettype = 'trigger'::regtype`,
	"trigger":         `SELECT quote_ident(tgname), tgrelid::regclass AS table FROM pg_trigger WHERE NOT tgisinternal AND tgparentid = 0`,
	"rule":            `SELECT quote_ident(rulename), ev_class::regclass AS table FROM pg_rewrite WHERE oid >= 16384 AND rulename <> '_RETURN'`,
	"policy":          `SELECT quote_ident(polname), polrelid::regclass AS table FROM pg_policy`,
	"grant": `SELECT privilege_type, oid::regclass AS table, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS grantee
		FROM pg_class, aclexplode(relacl) WHERE oid >= 16384 AND grantee <> relowner`,
	"columnGrant": `SELECT privilege_type, attrelid::regclass AS table, quote_ident(attname) AS column, grantee::regrole AS grantee
		FROM pg_attribute, aclexplode(attacl) WHERE attrelid >= 16384 AND NOT attisdropped`,
}
