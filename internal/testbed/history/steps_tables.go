package history

const (
	newName   = `{schema}.{name}`
	keyColumn = `id {int | int | bigint | serial | bigserial | int GENERATED {ALWAYS | BY DEFAULT} AS IDENTITY}`
	fillNew   = `; INSERT INTO ` + newName + ` (n) SELECT g FROM generate_series(1, 8) g`
)

var createTable = change("create a table", `CREATE TABLE `+newName+` (`+keyColumn+` PRIMARY KEY, n int{ |  NOT NULL |  DEFAULT 7}, note {text | varchar(20)}, {name2} {type});
	INSERT INTO `+newName+` OVERRIDING SYSTEM VALUE SELECT g, g, g, {type.value of g} FROM generate_series(21, 32) g`)

var schemaSteps = []step{
	creation("create a schema", `CREATE SCHEMA {name}{ |  AUTHORIZATION history_owner}`),
	change("rename a schema", `ALTER SCHEMA {ownSchema} RENAME TO {name}`),
	change("swap schemas", `CREATE SCHEMA {fresh}; CREATE TABLE {fresh}.{name} (id int PRIMARY KEY); INSERT INTO {fresh}.{name} VALUES (1);
		ALTER SCHEMA {ownSchema} RENAME TO {fresh2}; ALTER SCHEMA {fresh} RENAME TO {ownSchema}; ALTER SCHEMA {fresh2} RENAME TO {fresh}`),
	change("drop a schema", `DROP SCHEMA {ownSchema} CASCADE`),
	change("move a relation", `ALTER {relation.kind} {relation} SET SCHEMA {schema}`),
	change("rename a relation", `ALTER {relation.kind} {relation} RENAME TO {name}`),
	creation("create an extension", `CREATE EXTENSION {citext VERSION '1.6' | pg_trgm VERSION '1.5' | unaccent} SCHEMA {schema}`),
	change("update an extension", `ALTER EXTENSION pg_trgm UPDATE TO '1.6'`),
	change("move an extension", `ALTER EXTENSION {extension} SET SCHEMA {schema}`),
	change("drop an extension", `DROP EXTENSION {extension} CASCADE`),
}

var tableSteps = []step{
	createTable,
	creation("create a table with a serial key", `CREATE TABLE `+newName+` (id serial PRIMARY KEY, n int UNIQUE CHECK (n >= 0), {name2} {type})`+fillNew),
	creation("create a table without a key", `CREATE TABLE `+newName+` (n int, {name2} {type}); ALTER TABLE `+newName+` REPLICA IDENTITY FULL`+fillNew),
	change("copy a table", `CREATE TABLE `+newName+` AS TABLE {table}; ALTER TABLE `+newName+` REPLICA IDENTITY FULL`),
	change("rename a table", `ALTER TABLE {table} RENAME TO {name}`),
	change("swap tables", `ALTER TABLE {table} RENAME TO {fresh}; ALTER TABLE {table2} RENAME TO {table.name};
		ALTER TABLE {table.schema}.{fresh} RENAME TO {table2.name}`),
	change("drop a table", `DROP TABLE {table}{ |  CASCADE}`),
	change("reuse a table's name", `DROP TABLE {table} CASCADE; CREATE TABLE {table} (id int PRIMARY KEY, {name} {type});
		INSERT INTO {table} VALUES (1, {type.value of 1})`),
	change("rebuild a table around its sequence", `CREATE TABLE {serial.schema}.{fresh} (LIKE {serial.table} INCLUDING ALL);
		INSERT INTO {serial.schema}.{fresh} OVERRIDING SYSTEM VALUE TABLE {serial.table};
		ALTER SEQUENCE {serial.sequence} OWNED BY {serial.schema}.{fresh}.{serial};
		DROP TABLE {serial.table} CASCADE; ALTER TABLE {serial.schema}.{fresh} RENAME TO {serial.name}`),
	change("truncate", `TRUNCATE {table} CASCADE`),
	change("set a replica identity", `ALTER TABLE {{table} REPLICA IDENTITY {FULL | DEFAULT} | {key.table} REPLICA IDENTITY USING INDEX {key.name}}`),
	creation("set storage options", `ALTER TABLE {plainTable} SET ({fillfactor = {50 | 70} | autovacuum_enabled = off | toast.autovacuum_enabled = off})`),
	change("reset storage options", `ALTER TABLE {plainTable} RESET (fillfactor, autovacuum_enabled, toast.autovacuum_enabled)`),
	change("choose the index to cluster on", `ALTER TABLE {key.table} {CLUSTER ON {key.name} | SET WITHOUT CLUSTER}`),
	alone("rewrite a table", `VACUUM FULL {table}`),
	creation("create statistics", `CREATE STATISTICS `+newName+` {(ndistinct) | (dependencies, mcv) | } ON {column}, {column2} FROM {table}`),
	change("alter statistics", `ALTER STATISTICS {statistics} {SET STATISTICS {number} | RENAME TO {name} | SET SCHEMA {schema} | OWNER TO history_owner}`),
	change("drop statistics", `DROP STATISTICS {statistics}`),
}

const partitionedTable = `CREATE TABLE ` + newName + ` (id int PRIMARY KEY, n int, note text) PARTITION BY `

var partitionSteps = []step{
	creation("create a table with partitions", partitionedTable+`RANGE (id);
		CREATE TABLE {schema}.{fresh} PARTITION OF `+newName+` FOR VALUES FROM (0) TO (100);
		CREATE TABLE {schema}.{fresh2} PARTITION OF `+newName+` {DEFAULT | FOR VALUES FROM (100) TO (200)};
		INSERT INTO `+newName+` SELECT g, g, g FROM generate_series(95, 105) g`),
	change("create a table with no partition yet", partitionedTable+`{RANGE | LIST | HASH} (id)`),
	creation("create a partition", `CREATE TABLE `+newName+` PARTITION OF {partitioned} {{bound} | {bound} | DEFAULT}{ |  |  PARTITION BY HASH (id)}`),
	change("attach a new table", `CREATE TABLE `+newName+` (LIKE {partitioned} INCLUDING CONSTRAINTS INCLUDING GENERATED);
		ALTER TABLE {partitioned} ATTACH PARTITION `+newName+` {bound}`),
	change("partition a table", `CREATE TABLE `+newName+` (LIKE {primaryKey.table} INCLUDING GENERATED, PRIMARY KEY ({primaryKey.column}))
		PARTITION BY RANGE ({primaryKey.column}); ALTER TABLE `+newName+` ATTACH PARTITION {primaryKey.table} DEFAULT`),
	change("detach a partition", `ALTER TABLE {partition.parent} DETACH PARTITION {partition}`),
	alone("detach a partition concurrently", `ALTER TABLE {partition.parent} DETACH PARTITION {partition} CONCURRENTLY`),
	change("detach, write and attach", `ALTER TABLE {partition.parent} DETACH PARTITION {partition}; DELETE FROM {partition} r`+someRows+`;
		ALTER TABLE {partition.parent} ATTACH PARTITION {partition} {partition.bound}`),
	change("drop a partition", `DROP TABLE {partition}`),
	creation("create a child", `CREATE TABLE `+newName+` ({name2} {type}) INHERITS ({plainTable}); ALTER TABLE `+newName+` REPLICA IDENTITY FULL`),
	change("inherit", `CREATE TABLE `+newName+` (LIKE {plainTable}); ALTER TABLE `+newName+` REPLICA IDENTITY FULL;
		ALTER TABLE {plainTable} INHERIT `+newName),
	change("stop inheriting", `ALTER TABLE {child} NO INHERIT {child.parent}`),
}

var sequenceSteps = []step{
	creation("create a sequence", `CREATE SEQUENCE `+newName+` {AS int | START 500 | INCREMENT -1 | CACHE 5 | }`),
	change("set a sequence's options", `ALTER SEQUENCE {ascending} {INCREMENT {2 | 10} | CACHE {1 | 3} | AS bigint | START 9}`),
	change("set a sequence's bounds", `ALTER SEQUENCE {ascending} {MAXVALUE {100000 | 900000} | NO MAXVALUE | MINVALUE -5}`),
	// No sequence turns twice: unseen, that would be the same as setting it back.
	change("turn a sequence round", `ALTER SEQUENCE {ascending} INCREMENT -1 MINVALUE -100000; SELECT nextval({'ascending})`),
	change("skip ahead in a sequence", `SELECT setval({'ascending}, nextval({'ascending}) + 500)`),
	change("set a sequence's owning column", `ALTER SEQUENCE {sequence} OWNED BY {NONE | {table}.{integer}}`),
	change("drop a sequence", `DROP SEQUENCE {sequence} CASCADE`),
}
