-- A valid one is in its domain's statement.
SELECT k.tableoid, k.oid, connamespace, t.tableoid, t.oid, 'CHECK CONSTRAINT', typname || ' ' || conname, typowner, NULL::oid[],
	format(E'ALTER DOMAIN %s\n    ADD CONSTRAINT %I ', t.oid::regtype, conname) || pg_get_constraintdef(k.oid) || ';',
	format('ALTER DOMAIN %s DROP CONSTRAINT %I;', t.oid::regtype, conname)
FROM pg_constraint k JOIN pg_type t ON t.oid = contypid WHERE NOT convalidated
