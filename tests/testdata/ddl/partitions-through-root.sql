-- The target has each as one plain table, so each is published through its root.
--: unequal
--: source
CREATE SEQUENCE ids;
DO $$ DECLARE t text; BEGIN FOREACH t IN ARRAY '{added,truncated,attached,born_full,born_truncated,detached,returned,grown,fleeting}'::text[] LOOP
	EXECUTE format('CREATE TABLE %1$s (id int DEFAULT nextval(''ids''), n int DEFAULT 0, k int DEFAULT 1, note text, PRIMARY KEY (id, k)) PARTITION BY LIST (k);
		CREATE TABLE %1$s_1 PARTITION OF %1$s FOR VALUES IN (1); CREATE TABLE %1$s_2 PARTITION OF %1$s FOR VALUES IN (2);
		INSERT INTO %1$s (k) VALUES (2), (2)', t);
END LOOP; END $$;
--: target
DO $$ DECLARE t text; BEGIN FOREACH t IN ARRAY '{added,truncated,attached,born_full,born_truncated,detached,returned,grown,fleeting}'::text[] LOOP
	EXECUTE format('CREATE TABLE %s (id int, n int, k int, note text, PRIMARY KEY (id, k))', t);
END LOOP; END $$;
--: change
ALTER TABLE added ADD level int DEFAULT 7;
TRUNCATE truncated_2;
CREATE TABLE attached_3 (LIKE attached INCLUDING ALL);
ALTER TABLE attached_3 ALTER k SET DEFAULT 3;
CREATE TABLE born_full_3 (LIKE born_full INCLUDING ALL);
INSERT INTO born_full_3 (k) VALUES (3);
ALTER TABLE born_full ATTACH PARTITION born_full_3 FOR VALUES IN (3);
CREATE TABLE born_truncated_3 PARTITION OF born_truncated FOR VALUES IN (3);
INSERT INTO born_truncated (k) VALUES (3);
ALTER TABLE detached DETACH PARTITION detached_2;
ALTER TABLE returned DETACH PARTITION returned_2;
DELETE FROM returned_2;
ALTER TABLE returned ATTACH PARTITION returned_2 FOR VALUES IN (2);
CREATE TABLE grown_3 PARTITION OF grown FOR VALUES IN (3);
INSERT INTO grown (k) VALUES (3);
--: change
ALTER TABLE attached ATTACH PARTITION attached_3 FOR VALUES IN (3);
INSERT INTO attached (k) VALUES (3);
TRUNCATE born_truncated_3;
CREATE TABLE fleeting_3 PARTITION OF fleeting FOR VALUES IN (3);
INSERT INTO fleeting (k) VALUES (3);
DROP TABLE fleeting_3;
--: change
ALTER TABLE attached DETACH PARTITION attached_3;
--: compare
SELECT 'added', count(*), sum(hashtext(t::text)) FROM added t
UNION ALL SELECT 'truncated', count(*), sum(hashtext(t::text)) FROM truncated t
UNION ALL SELECT 'attached', count(*), sum(hashtext(t::text)) FROM attached t
UNION ALL SELECT 'born_full', count(*), sum(hashtext(t::text)) FROM born_full t
UNION ALL SELECT 'born_truncated', count(*), sum(hashtext(t::text)) FROM born_truncated t
UNION ALL SELECT 'detached', count(*), sum(hashtext(t::text)) FROM detached t
UNION ALL SELECT 'returned', count(*), sum(hashtext(t::text)) FROM returned t
UNION ALL SELECT 'grown', count(*), sum(hashtext(t::text)) FROM grown t
UNION ALL SELECT 'fleeting', count(*), sum(hashtext(t::text)) FROM fleeting t
UNION ALL SELECT 'detached_2', count(*), sum(hashtext(t::text)) FROM detached_2 t
UNION ALL SELECT 'attached_3', count(*), sum(hashtext(t::text)) FROM attached_3 t ORDER BY 1
--: expect
SELECT count(*) = 2 AND count(DISTINCT lsn2) = 1 FROM pgratchet.object WHERE name IN ('added', 'grown')
