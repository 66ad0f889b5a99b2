package history

// Every body of an immutable function gives the same answers, or what is built on it would be corrupt.
const immutableFunction = `(n bigint) RETURNS bigint IMMUTABLE
	{LANGUAGE sql AS 'SELECT n * 2' | LANGUAGE sql RETURN n + n | LANGUAGE plpgsql AS 'BEGIN RETURN 2 * n; END'}`

const stableFunction = `() RETURNS int STABLE LANGUAGE sql {AS 'SELECT {number}' | RETURN {number}}`

// A trigger changes the column n where there is one, so the rows differ if it fires on the target too.
const triggerFunction = `() RETURNS trigger LANGUAGE plpgsql AS $body$ BEGIN
	IF TG_LEVEL = 'ROW' AND to_jsonb(NEW) ->> 'n' ~ '^[0-9]+$' THEN
		NEW := jsonb_populate_record(NEW, jsonb_build_object('n', (to_jsonb(NEW) ->> 'n')::bigint + {1 | 2 | 3}));
	END IF; RETURN NEW; END $body$`

var functionSteps = []step{
	creation("create an immutable function", `CREATE FUNCTION `+newName+immutableFunction),
	creation("create a stable function", `CREATE FUNCTION `+newName+stableFunction),
	creation("create a trigger function", `CREATE FUNCTION `+newName+triggerFunction),
	change("create a function that reads a table", `CREATE FUNCTION `+newName+`(unused text) RETURNS bigint LANGUAGE sql
		BEGIN ATOMIC SELECT count({column}) FROM {table}; END`),
	change("create a function of a row", `CREATE FUNCTION `+newName+`({table}) RETURNS text LANGUAGE sql AS 'SELECT $1::text'`),
	change("create a procedure", `CREATE PROCEDURE `+newName+`(a {type}, b int DEFAULT 1) LANGUAGE plpgsql AS 'BEGIN END'`),
	change("create an aggregate", `CREATE AGGREGATE `+newName+`(int) (SFUNC = int4pl, STYPE = int, INITCOND = '{number}')`),
	change("replace an immutable function", `CREATE OR REPLACE FUNCTION {immutable.name}`+immutableFunction),
	change("replace a stable function", `CREATE OR REPLACE FUNCTION {stable.name}`+stableFunction),
	change("replace a trigger function", `CREATE OR REPLACE FUNCTION {triggerFunction.name}`+triggerFunction),
	change("alter a function", `ALTER {routine.kind} {routine} {COST 7 | SECURITY DEFINER | SET work_mem = '8MB' | RESET ALL}`),
	change("rename a function", `ALTER ROUTINE {routine} {RENAME TO {name} | SET SCHEMA {schema}}`),
	change("change a function's result", `DROP FUNCTION {stable} CASCADE; CREATE FUNCTION {stable} RETURNS bigint STABLE LANGUAGE sql RETURN 1`),
	change("drop a function", `DROP ROUTINE {routine}{ |  CASCADE}`),
}

var viewSteps = []step{
	creation("create a view", `CREATE VIEW `+newName+` AS SELECT {* | {column}, {column2} | {column}, {immutable.name}({integer}) AS twice} FROM {table}`),
	creation("create a view on a view", `CREATE VIEW `+newName+` AS SELECT {viewColumn} FROM {viewColumn.table} WHERE {viewColumn} IS NOT NULL`),
	change("create a view that needs a key", `CREATE VIEW `+newName+` AS SELECT * FROM {primaryKey.table} GROUP BY {primaryKey.column}`),
	change("add a column to a view", `CREATE OR REPLACE VIEW {view} AS SELECT *, {number} AS {name} FROM ({viewQuery}) AS earlier`),
	change("redefine a view", `DROP VIEW {view} CASCADE; CREATE VIEW {view} AS SELECT {column} FROM {table}`),
	change("alter a view", `ALTER VIEW {view} {SET (security_barrier) | SET (check_option = local) | RESET (security_barrier)}`),
	change("alter a view's column", `ALTER VIEW {viewColumn.table} {RENAME {viewColumn} TO {name} | ALTER {viewColumn} SET DEFAULT {viewColumn.value of 1}}`),
	change("drop a view", `DROP VIEW {view}{ |  CASCADE}`),
	change("put a table in a view's place", `DROP VIEW {view} CASCADE; CREATE TABLE {view} (id int PRIMARY KEY); INSERT INTO {view} VALUES (1)`),
	change("put a view in a table's place", `ALTER TABLE {table} RENAME TO {name}; CREATE VIEW {table} AS TABLE {table.schema}.{name}`),

	creation("create a materialized view", `CREATE MATERIALIZED VIEW `+newName+` AS
		SELECT {{column}, 1 AS one FROM {table} | {viewColumn}, 1 AS one FROM {viewColumn.table}}{ |  |  WITH NO DATA}`),
	change("index a materialized view", `CREATE INDEX {name} ON {matview} (one)`),
	change("refresh a materialized view", `REFRESH MATERIALIZED VIEW {matview}`),
	change("drop a materialized view", `DROP MATERIALIZED VIEW {matview}`),
}

var triggerSteps = []step{
	creation("create a trigger", `CREATE TRIGGER {name} {BEFORE | AFTER} {INSERT | INSERT OR UPDATE | UPDATE OF {column}} ON {table}
		FOR EACH {ROW | STATEMENT | ROW WHEN (NEW.{column} IS NOT NULL)} EXECUTE FUNCTION {triggerFunction}`),
	change("create a trigger on a view", `CREATE TRIGGER {name} INSTEAD OF INSERT ON {view} FOR EACH ROW EXECUTE FUNCTION {triggerFunction}`),
	change("replace a trigger", `CREATE OR REPLACE TRIGGER {trigger} BEFORE UPDATE ON {trigger.table} FOR EACH ROW EXECUTE FUNCTION {triggerFunction}`),
	change("rename a trigger", `ALTER TRIGGER {trigger} ON {trigger.table} RENAME TO {name}`),
	change("switch a trigger", `ALTER TABLE {trigger.table} {DISABLE | DISABLE | ENABLE} TRIGGER {trigger}`),
	change("drop a trigger", `DROP TRIGGER {trigger} ON {trigger.table}`),

	creation("create a rule", `CREATE RULE {name} AS ON DELETE TO {table} {DO ALSO NOTIFY gone | WHERE OLD.{integer} = {number} DO INSTEAD NOTHING}`),
	change("replace a rule", `CREATE OR REPLACE RULE {rule} AS ON DELETE TO {rule.table} DO ALSO NOTIFY {name}`),
	change("alter a rule", `ALTER {RULE {rule} ON {rule.table} RENAME TO {name} | TABLE {rule.table} {DISABLE | ENABLE} RULE {rule}}`),
	change("drop a rule", `DROP RULE {rule} ON {rule.table}`),
}
