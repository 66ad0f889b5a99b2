-- A key stored out of line is sent only in the old row.
--: schema
CREATE TABLE page (address text, hits int, body text, PRIMARY KEY (address));
ALTER TABLE page ALTER address SET STORAGE EXTERNAL, ALTER body SET STORAGE EXTERNAL;
--: source
INSERT INTO page SELECT g || repeat('k', 2300), g, repeat('b', 3000) || g FROM generate_series(1, 80) g;
--: change
UPDATE page SET hits = 1000 WHERE hits = 1;
--: change
INSERT INTO page SELECT g || repeat('k', 2300), g, repeat('b', 3000) || g FROM generate_series(81, 160) g;
UPDATE page SET hits = hits + 1;
UPDATE page SET body = NULL WHERE hits % 3 = 0;
DELETE FROM page WHERE hits % 7 = 0;
--: change
TRUNCATE page;
INSERT INTO page SELECT g || repeat('k', 2300), g, repeat('b', 3000) || g FROM generate_series(1, 9) g;
UPDATE page SET address = 'x' || address WHERE hits < 5;
UPDATE page SET hits = -hits;
