--: flags --on-drop follow
--: schema
CREATE TABLE older (id serial PRIMARY KEY, n int DEFAULT 0);
CREATE TABLE newer (id int PRIMARY KEY);
CREATE TABLE empty (id int PRIMARY KEY, tags int) PARTITION BY RANGE (id);
CREATE TABLE sums (id int PRIMARY KEY, part int, total int GENERATED ALWAYS AS (part + 1) STORED);
INSERT INTO sums VALUES (1, 1);
CREATE TABLE whole (id int PRIMARY KEY, CONSTRAINT positive CHECK (id > 0)) PARTITION BY RANGE (id);
CREATE TABLE piece PARTITION OF whole DEFAULT;
CREATE SEQUENCE fee;
CREATE DOMAIN charge AS int;
--: change
ALTER TABLE newer RENAME TO newest; ALTER TABLE older RENAME TO newer;
ALTER TABLE empty ALTER tags TYPE int[] USING ARRAY[tags];
ALTER TABLE sums ALTER total DROP EXPRESSION; ALTER TABLE sums DROP part;
ALTER TABLE whole DROP CONSTRAINT positive; ALTER TABLE whole DETACH PARTITION piece;
ALTER DOMAIN charge RENAME TO fee; ALTER TABLE sums ADD paid fee;
--: same
