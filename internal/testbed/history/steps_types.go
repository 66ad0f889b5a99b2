package history

var typeSteps = []step{
	creation("create an enum", `CREATE TYPE `+newName+` AS ENUM ('new', 'it''s paid', 'sent')`),
	change("add an enum value", `ALTER TYPE {enum} ADD VALUE {'fresh}{ |  {BEFORE | AFTER} {'label}}`),
	// Only to a fresh name: a streamed row has the name alone, and cannot say which value had it then.
	change("rename an enum value", `ALTER TYPE {enum} RENAME VALUE {'label} TO {'fresh}`),

	creation("create a domain", `CREATE DOMAIN `+newName+` AS {int | bigint}{ |  DEFAULT 3} CHECK (VALUE >= 0)`),
	change("alter a domain", `ALTER DOMAIN {domain} {SET DEFAULT {number} | DROP DEFAULT | SET NOT NULL | DROP NOT NULL}`),
	change("add a check to a domain", `ALTER DOMAIN {domain} ADD CONSTRAINT {name} CHECK (VALUE >= 0){ |  NOT VALID}`),
	change("alter a domain's check", `ALTER DOMAIN {domainCheck.domain} {RENAME CONSTRAINT {domainCheck} TO {name} | {VALIDATE | DROP} CONSTRAINT {domainCheck}}`),
	change("drop a domain's check and violate it", `ALTER DOMAIN {domainColumn.domain} DROP CONSTRAINT {domainColumn.check};
		UPDATE {domainColumn.table} SET {domainColumn} = -1`),

	creation("create a composite type", `CREATE TYPE `+newName+` AS (x int, y text)`),
	change("add an attribute", `ALTER TYPE {composite} ADD ATTRIBUTE {name} {int | text}`),
	change("alter an attribute", `ALTER TYPE {composite} {RENAME ATTRIBUTE {attribute} TO {name} | ALTER ATTRIBUTE {attribute} TYPE bigint}`),
	change("drop an attribute", `ALTER TYPE {composite} DROP ATTRIBUTE {attribute}`),

	creation("create a range type", `CREATE TYPE {schema}.{fresh} AS RANGE (SUBTYPE = {int | numeric | float8, SUBTYPE_DIFF = float8mi})`),
	change("rename a type", `ALTER {ownType.kind} {ownType} RENAME TO {name}`),
	change("move a type", `ALTER {ownType.kind} {ownType} SET SCHEMA {schema}`),
	change("drop a type", `DROP {ownType.kind} {ownType}{ |  CASCADE}`),
	change("reuse a type's name", `DROP {ownType.kind} {ownType} CASCADE; CREATE TYPE {ownType} AS ENUM ('other', 'new')`),

	creation("create a collation", `CREATE COLLATION `+newName+` (locale = '{C | POSIX}')`),
	change("alter a collation", `ALTER COLLATION {collation} {RENAME TO {name} | SET SCHEMA {schema} | OWNER TO history_owner}`),
	change("drop a collation", `DROP COLLATION {collation} CASCADE`),
}
