package history

const (
	indexedColumns = `{({column}) | ({column} DESC, {column2}) | ({column}) INCLUDE ({column2}) | USING hash ({column}) | ({column}) WITH (fillfactor = 60)}`
	addConstraint  = `ALTER TABLE {table} ADD {CONSTRAINT {name}  | }`
	references     = ` REFERENCES {key.table} ({key.column}){ |  ON DELETE CASCADE |  ON UPDATE CASCADE ON DELETE SET NULL |  DEFERRABLE}`
)

var indexSteps = []step{
	creation("create an index", `CREATE INDEX {{name} | } ON {table} `+indexedColumns),
	creation("create a unique index", `CREATE UNIQUE INDEX {name} ON {table} ({plain})`),
	change("create a partial index", `CREATE {UNIQUE | } INDEX {name} ON {table} ({column}) WHERE {integer} > {number}`),
	creation("create an index on an expression", `CREATE INDEX {name} ON {table} ({({integer} % 7) | {immutable.name}({integer})})`),
	change("create an index with NULLS NOT DISTINCT", `CREATE UNIQUE INDEX {name} ON {table} ({column}) NULLS NOT DISTINCT`).since(15),
	alone("create an index concurrently", `CREATE INDEX CONCURRENTLY {name} ON {table} `+indexedColumns),
	alone("rebuild an index concurrently", `REINDEX INDEX CONCURRENTLY {index}`),
	change("alter an index", `ALTER INDEX {index} {RENAME TO {name} | SET (fillfactor = 80) | RESET (fillfactor)}`),
	change("redefine an index", `DROP INDEX {index}; CREATE INDEX {index.name} ON {table} `+indexedColumns),
	change("drop an index", `DROP INDEX {index}`),
	alone("drop an index concurrently", `DROP INDEX CONCURRENTLY {index}`),
	change("drop a unique index and violate it", `DROP INDEX {uniqueIndex} CASCADE;
		UPDATE {uniqueIndex.table} SET {uniqueIndex.column} = (SELECT {uniqueIndex.column} FROM {uniqueIndex.table} ORDER BY 1 LIMIT 1)`),
}

var constraintSteps = []step{
	creation("add a check", addConstraint+`CHECK ({{amount} >= 0 | {immutable.name}({amount}) >= 0}){ |  NO INHERIT}`),
	change("add a check on a list", `ALTER TABLE {text.table} ADD CHECK ({text} NOT IN ('no', 'never'))`),
	change("mend rows and add a check", `UPDATE {table} SET {amount} = -1; UPDATE {table} SET {amount} = {number}; `+addConstraint+`CHECK ({amount} >= 0)`),
	creation("add an unvalidated check", `{UPDATE {table} r SET {amount} = -1`+someRows+`;  | }`+addConstraint+`CHECK ({amount} >= 0) NOT VALID`),
	creation("add a foreign key", `UPDATE {table} SET {amount} = (SELECT min({key.column}) FROM {key.table}); `+addConstraint+`FOREIGN KEY ({amount})`+references),
	creation("add a column with a foreign key", addColumn+`int`+references),
	change("add an unvalidated foreign key", addConstraint+`FOREIGN KEY ({amount})`+references+` NOT VALID`),
	creation("add a unique constraint", addConstraint+`UNIQUE ({plain}{ | , {column}}){ |  |  DEFERRABLE}`),
	change("add an exclusion constraint", addConstraint+`EXCLUDE ({integer} WITH =)`),
	change("turn an index into a constraint", `ALTER TABLE {uniqueIndex.table} ADD UNIQUE USING INDEX {uniqueIndex.name}`),
	change("move a primary key", `ALTER TABLE {primaryKey.table} ADD COLUMN {name} serial;
		ALTER TABLE {primaryKey.table} DROP CONSTRAINT {primaryKey} CASCADE, ADD PRIMARY KEY ({name}{ | , {primaryKey.column}})`),
	change("trade a primary key for a full identity", `ALTER TABLE {primaryKey.table} DROP CONSTRAINT {primaryKey} CASCADE, REPLICA IDENTITY FULL`),
	change("add a primary key", addConstraint+`PRIMARY KEY ({integer}), REPLICA IDENTITY DEFAULT`),
	change("validate a constraint", `{DELETE FROM {unvalidated.table} WHERE {unvalidated.column} < 0;  | }ALTER TABLE {unvalidated.table} VALIDATE CONSTRAINT {unvalidated}`),
	change("rename a constraint", `ALTER TABLE {constraint.table} RENAME CONSTRAINT {constraint} TO {name}`),
	change("defer a foreign key", `ALTER TABLE {foreignKey.table} ALTER CONSTRAINT {foreignKey} {DEFERRABLE INITIALLY DEFERRED | NOT DEFERRABLE}`),
	change("drop a constraint", `ALTER TABLE {constraint.table} DROP CONSTRAINT {constraint}{ |  CASCADE}`),
	change("drop a check and violate it", `ALTER TABLE {check.table} DROP CONSTRAINT {check}; UPDATE {check.table} SET {check.column} = -1`),
	change("loosen a check under its name", `ALTER TABLE {check.table} DROP CONSTRAINT {check}, ADD CONSTRAINT {check} CHECK ({check.column} >= -1);
		UPDATE {check.table} SET {check.column} = -1`),
	change("drop a foreign key and violate it", `ALTER TABLE {foreignKey.table} DROP CONSTRAINT {foreignKey};
		UPDATE {foreignKey.table} SET {foreignKey.column} = 9999`),
	change("drop a unique constraint and violate it", `ALTER TABLE {unique.table} DROP CONSTRAINT {unique} CASCADE;
		UPDATE {unique.table} SET {unique.column} = (SELECT {unique.column} FROM {unique.table} ORDER BY 1 LIMIT 1)`),
}
