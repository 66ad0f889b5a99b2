package history

const (
	grantee      = `{{role} | {role} | PUBLIC}`
	defaultScope = `ALTER DEFAULT PRIVILEGES{ |  FOR ROLE history_owner}{ |  IN SCHEMA {schema}} `
	otherObject  = `{SCHEMA {ownSchema} | ROUTINE {routine} | {ownType.kind} {ownType}}`
	commentText  = ` IS {'a remark' | {'name} | NULL}`
)

var accessSteps = []step{
	change("give a relation away", `ALTER {relation.kind} {relation} OWNER TO {history_owner | history_owner | CURRENT_USER}`),
	change("give a table to an ordinary role", `ALTER TABLE {table} OWNER TO {role}`),
	change("give another object away", `ALTER `+otherObject+` OWNER TO history_owner`),
	creation("grant on a relation", `GRANT {SELECT | SELECT, UPDATE | ALL} ON {relation} TO {PUBLIC | {role} | {role} WITH GRANT OPTION}`),
	creation("grant on a column", `GRANT {SELECT | UPDATE} ({column}) ON {table} TO {role}`),
	change("grant on another object", `GRANT ALL ON `+otherObject+` TO `+grantee),
	change("grant on all tables", `GRANT SELECT ON ALL TABLES IN SCHEMA {schema} TO {role}`),
	change("revoke on a relation", `REVOKE {GRANT OPTION FOR  |  | }{grant} ON {grant.table} FROM {grant.grantee}`),
	change("revoke on a column", `REVOKE {columnGrant} ({columnGrant.column}) ON {columnGrant.table} FROM {columnGrant.grantee}`),
	change("revoke on another object", `REVOKE ALL ON `+otherObject+` FROM {PUBLIC | {role}}`),
	creation("grant by default", defaultScope+`GRANT {SELECT ON TABLES | USAGE ON SEQUENCES | EXECUTE ON FUNCTIONS} TO {role}`),
	change("revoke by default", defaultScope+`REVOKE ALL ON {TABLES FROM {role} | SEQUENCES FROM {role} | FUNCTIONS FROM PUBLIC | TYPES FROM PUBLIC}`),

	creation("switch row security", `ALTER TABLE {table} {ENABLE | ENABLE | FORCE | DISABLE | NO FORCE} ROW LEVEL SECURITY`),
	creation("create a policy", `CREATE POLICY {name} ON {table}{ |  AS RESTRICTIVE} FOR {ALL | SELECT | UPDATE} TO `+grantee+`
		USING ({{column} IS NOT NULL | {integer} > {stable} | EXISTS (TABLE {table2})})`),
	change("alter a policy", `ALTER POLICY {policy} ON {policy.table} {RENAME TO {name} | TO {role} | USING (current_user = {'name})}`),
	change("drop a policy", `DROP POLICY {policy} ON {policy.table}`),
}

var commentSteps = []step{
	creation("comment on a relation", `COMMENT ON {relation.kind} {relation}`+commentText),
	creation("comment on a column", `COMMENT ON COLUMN {{table}.{column} | {viewColumn.table}.{viewColumn}}`+commentText),
	change("comment on a part of a table", `COMMENT ON {INDEX {index} | CONSTRAINT {constraint} ON {constraint.table} | TRIGGER {trigger} ON {trigger.table} | `+
		`POLICY {policy} ON {policy.table} | RULE {rule} ON {rule.table}}`+commentText),
	change("comment on another object", `COMMENT ON {`+otherObject+` | COLLATION {collation} | STATISTICS {statistics} | PUBLICATION {publication}}`+commentText),
}

// A history's publications have fresh names, which tells them from the subscription's.
var publicationSteps = []step{
	creation("create a publication", `CREATE PUBLICATION {fresh} {FOR TABLE {table} | FOR TABLE {table}, {table2} | FOR ALL TABLES | }`),
	change("publish a schema", `CREATE PUBLICATION {fresh} FOR TABLES IN SCHEMA {schema}`).since(15),
	change("publish a part of a table", `CREATE PUBLICATION {fresh} FOR TABLE {table} {({column}, {column2}) | WHERE ({integer} > 0)}
		WITH (publish = 'insert')`).since(15),
	change("publish a table", `ALTER PUBLICATION {publication} {ADD | SET} TABLE {table}`),
	change("stop publishing a table", `ALTER PUBLICATION {published.publication} DROP TABLE {published}`),
	change("alter a publication", `ALTER PUBLICATION {publication} {SET (publish = 'insert') | SET (publish_via_partition_root) | RENAME TO {fresh} | OWNER TO history_owner}`),
	change("drop a publication", `DROP PUBLICATION {publication}`),
}
