--: schema
CREATE TABLE word (spelling text PRIMARY KEY, uses int);
--: source
DO $$ BEGIN EXECUTE format('COMMENT ON TABLE word IS %L', 'caf' || chr(233)); END $$;
INSERT INTO word SELECT chr(g), g FROM generate_series(161, 170) g;
--: change
INSERT INTO word SELECT chr(g), g FROM generate_series(171, 255) g;
UPDATE word SET uses = -uses WHERE uses % 2 = 0;
--: change
DELETE FROM word WHERE spelling = chr(233);
