-- A valid check or NOT NULL is in its table's statement. The server prints a key without its index's options.
SELECT k.tableoid, k.oid, connamespace, c.tableoid, c.oid,
	CASE contype WHEN 'f' THEN 'FK CONSTRAINT' WHEN 'c' THEN 'CHECK CONSTRAINT' ELSE 'CONSTRAINT' END, relname || ' ' || conname, relowner, NULL::oid[],
	concat(alter, format(E'\n    ADD CONSTRAINT %I ', conname),
		overlay(definition PLACING coalesce((SELECT ' WITH (' || list || ')' FROM options WHERE oid = conindid AND contype IN ('p', 'u')), '')
			FROM greatest(1, length(definition) - length(deferral) + 1) FOR 0),
		';', (SELECT concat(clustered, identity) FROM index_settings WHERE oid = conindid AND contype <> 'f')),
	format('%s DROP CONSTRAINT %I;', alter, conname)
FROM pg_constraint k JOIN pg_class c ON c.oid = conrelid, LATERAL (SELECT
	concat('ALTER TABLE ', CASE WHEN contype IN ('p', 'u', 'x') OR (contype = 'f' AND relkind <> 'p') THEN 'ONLY ' END, c.oid::regclass),
	pg_get_constraintdef(k.oid),
	concat(CASE WHEN condeferrable THEN ' DEFERRABLE' END, CASE WHEN condeferred THEN ' INITIALLY DEFERRED' END)) AS s(alter, definition, deferral)
WHERE k.oid >= 16384 AND (contype IN ('p', 'u', 'x') OR (contype = 'f' AND conparentid = 0) OR (contype IN ('c', 'n') AND NOT convalidated AND conislocal))
