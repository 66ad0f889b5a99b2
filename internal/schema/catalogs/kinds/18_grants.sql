-- What turns the privileges that an object starts with into those that it has: first revokes, then grants.
SELECT 0::oid, oid, namespace, class, oid, 'ACL', tag, owner, NULL::oid[], (
	SELECT string_agg(concat(
			CASE WHEN gives AND grantor <> owner THEN format(E'SET SESSION AUTHORIZATION %s;\n', grantor::regrole) END,
			statements,
			CASE WHEN gives AND grantor <> owner THEN E'\nRESET SESSION AUTHORIZATION;' END),
		E'\n' ORDER BY gives, grantee <> owner, place)
	FROM (VALUES (false, initial, acl), (true, acl, initial)) AS sides(gives, these, those),
		unnest(these) WITH ORDINALITY AS items(item, place),
		LATERAL (
			SELECT grantor, grantee, string_agg(format('%s %s ON %s %s %s%s;', CASE WHEN gives THEN 'GRANT' ELSE 'REVOKE' END, privileges, object,
				CASE WHEN gives THEN 'TO' ELSE 'FROM' END, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,
				CASE WHEN passable THEN ' WITH GRANT OPTION' END), E'\n' ORDER BY passable)
			FROM (
				SELECT grantor, grantee, gives AND is_grantable,
					CASE WHEN count(*) = cardinality(known) THEN 'ALL' || attribute
						ELSE string_agg(privilege_type || attribute, ',' ORDER BY array_position(known, privilege_type)) END
				FROM aclexplode(ARRAY[item]) GROUP BY 1, 2, 3) AS p(grantor, grantee, passable, privileges)
			GROUP BY 1, 2) AS s(grantor, grantee, statements)
	WHERE NOT item = ANY (those)), ''
FROM (
	SELECT tableoid, oid, oid, format('SCHEMA %I', nspname), format('SCHEMA %I', nspname), '', nspowner, nspacl,
		acldefault('n', nspowner) || CASE WHEN nspname = 'public' THEN ARRAY[makeaclitem(0, nspowner, 'USAGE', false)] END, '{CREATE,USAGE}'::text[]
	FROM pg_namespace
	UNION ALL
	SELECT tableoid, oid, typnamespace, format('TYPE %I', typname), format('TYPE %s', oid::regtype), '', typowner, typacl,
		acldefault('T', typowner), '{USAGE}'
	FROM pg_type
	UNION ALL
	SELECT tableoid, oid, pronamespace, format('%s %s', word, signature), format('%s %s.%s', word, pronamespace::regnamespace, signature), '', proowner, proacl,
		acldefault('f', proowner), '{EXECUTE}'
	FROM pg_proc, LATERAL (SELECT CASE prokind WHEN 'p' THEN 'PROCEDURE' ELSE 'FUNCTION' END,
		format('%I(%s)', proname, pg_get_function_identity_arguments(oid))) AS r(word, signature)
	UNION ALL
	SELECT tableoid, oid, relnamespace, format('SEQUENCE %I', relname), format('SEQUENCE %s', oid::regclass), '', relowner, relacl,
		acldefault('s', relowner), '{SELECT,USAGE,UPDATE}'
	FROM pg_class WHERE relkind = 'S'
	UNION ALL
	SELECT tableoid, oid, relnamespace, format('TABLE %I', relname), format('TABLE %s', oid::regclass), '', relowner, relacl,
		acldefault('r', relowner), '{SELECT,INSERT,REFERENCES,DELETE,TRIGGER,TRUNCATE,MAINTAIN,UPDATE}'
	FROM pg_class WHERE relkind <> 'S'
	UNION ALL
	SELECT c.tableoid, oid, relnamespace, format('COLUMN %I.%I', relname, attname), format('TABLE %s', oid::regclass), format('(%I)', attname), relowner, attacl,
		'{}', '{SELECT,INSERT,REFERENCES,UPDATE}'
	FROM pg_class c JOIN pg_attribute ON attrelid = oid WHERE NOT attisdropped
) AS subjects(class, oid, namespace, tag, object, attribute, owner, acl, initial, known)
WHERE acl IS NOT NULL
