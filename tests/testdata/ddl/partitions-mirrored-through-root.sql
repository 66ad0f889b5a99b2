-- Published through their roots, into a target that has the same partitions.
--: flags --publication everything --on-drop follow
--: source
CREATE SEQUENCE ids;
DO $$ DECLARE t text; BEGIN FOREACH t IN ARRAY '{grown,split,detached,dropped,renamed,attached,giver,taker,pointed}'::text[] LOOP
	EXECUTE format('CREATE TABLE %1$s (id int DEFAULT nextval(''ids''), n int DEFAULT 0, k int DEFAULT 1, note text, PRIMARY KEY (id, k)) PARTITION BY LIST (k);
		CREATE TABLE %1$s_1 PARTITION OF %1$s FOR VALUES IN (1); CREATE TABLE %1$s_2 PARTITION OF %1$s FOR VALUES IN (2);
		INSERT INTO %1$s (k) VALUES (2), (2)', t);
END LOOP; END $$;
CREATE TABLE grown_rest PARTITION OF grown DEFAULT;
CREATE TABLE split_rest PARTITION OF split DEFAULT;
INSERT INTO split (k) VALUES (3), (4);
CREATE TABLE pointer (id int PRIMARY KEY, k int, FOREIGN KEY (id, k) REFERENCES pointed);
INSERT INTO pointer SELECT id, k FROM pointed;
CREATE TABLE plain (id int PRIMARY KEY);
INSERT INTO plain VALUES (1), (2);
DROP TABLE taker_2;
CREATE PUBLICATION everything FOR ALL TABLES WITH (publish_via_partition_root);
--: change
CREATE TABLE grown_3 PARTITION OF grown FOR VALUES IN (3);
ALTER INDEX grown_3_pkey RENAME TO grown_third;
INSERT INTO grown (k) VALUES (3), (4);
DELETE FROM split WHERE k = 3;
CREATE TABLE split_3 PARTITION OF split FOR VALUES IN (3) PARTITION BY RANGE (id);
CREATE TABLE split_3_all PARTITION OF split_3 DEFAULT;
INSERT INTO split (k) VALUES (3);
UPDATE detached SET n = 5 WHERE k = 2;
ALTER TABLE detached DETACH PARTITION detached_2;
INSERT INTO detached_2 (k) VALUES (9);
INSERT INTO dropped (k) VALUES (2);
DROP TABLE dropped_2;
CREATE SCHEMA archive;
ALTER TABLE renamed_2 RENAME TO second;
ALTER TABLE second SET SCHEMA archive;
ALTER TABLE giver DETACH PARTITION giver_2;
ALTER TABLE taker ATTACH PARTITION giver_2 FOR VALUES IN (2);
DELETE FROM pointer;
ALTER TABLE pointed DETACH PARTITION pointed_2;
CREATE TABLE above (id int PRIMARY KEY) PARTITION BY RANGE (id);
ALTER TABLE above ATTACH PARTITION plain FOR VALUES FROM (0) TO (10);
CREATE TABLE above_10 PARTITION OF above FOR VALUES FROM (10) TO (20);
INSERT INTO above VALUES (3), (13);
CREATE TABLE later (id int PRIMARY KEY) PARTITION BY HASH (id);
--: change
CREATE TABLE attached_5 (LIKE attached INCLUDING ALL);
ALTER TABLE attached_5 ALTER k SET DEFAULT 5;
INSERT INTO attached_5 (k) VALUES (5), (6);
ALTER TABLE grown ADD level int DEFAULT 7;
CREATE TABLE later_0 PARTITION OF later FOR VALUES WITH (MODULUS 1, REMAINDER 0);
INSERT INTO later VALUES (1);
--: change
DELETE FROM attached_5 WHERE k = 6;
ALTER TABLE attached ATTACH PARTITION attached_5 FOR VALUES IN (5);
ALTER TABLE above DETACH PARTITION plain;
UPDATE plain SET id = 50 WHERE id = 1;
--: compare
SELECT indexname FROM pg_indexes WHERE tablename = 'grown_3'
--: expect
SELECT to_regclass('dropped_2') IS NULL
--: expect
-- A partition that is born empty costs no repair.
SELECT count(*) = 2 AND count(DISTINCT lsn2) = 1 FROM pgratchet.object WHERE name IN ('grown', 'renamed')
--: expect
-- From a source before 18, it is named as a restore would name it.
SELECT NOT EXISTS (SELECT FROM pg_constraint WHERE conrelid = 'archive.second'::regclass AND conname = 'renamed_2_id_not_null')
