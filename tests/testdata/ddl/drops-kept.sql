--: schema
CREATE TABLE narrowed (id serial PRIMARY KEY, n int DEFAULT 0, a text NOT NULL DEFAULT 'a', b text DEFAULT 'b', c text DEFAULT 'c');
CREATE TABLE reused (id serial PRIMARY KEY, n int DEFAULT 0, a text NOT NULL DEFAULT 'old');
CREATE TABLE replaced (id serial PRIMARY KEY, n int DEFAULT 0, a int DEFAULT 1);
CREATE TABLE owner (id serial PRIMARY KEY, n int DEFAULT 0);
CREATE TABLE gone (id serial PRIMARY KEY, n int DEFAULT 0, owner int REFERENCES owner);
CREATE TABLE again (id serial PRIMARY KEY, n int DEFAULT 0);
--: change
ALTER TABLE narrowed DROP a;
ALTER TABLE reused DROP a;
ALTER TABLE replaced ADD a_new bigint DEFAULT 2;
INSERT INTO gone (n) VALUES (-1);
DROP TABLE gone, again;
CREATE TABLE again (id serial PRIMARY KEY, n int DEFAULT 0, fresh text DEFAULT 'x');
CREATE TABLE fleeting (id serial PRIMARY KEY, n int DEFAULT 0);
--: change
ALTER TABLE narrowed DROP b;
ALTER TABLE reused ADD a int DEFAULT 5;
ALTER TABLE replaced DROP a;
ALTER TABLE replaced RENAME a_new TO a;
TRUNCATE owner;
DROP TABLE fleeting;
--: expect
SELECT (SELECT a || b FROM narrowed WHERE id = 1) = 'ab' AND (SELECT a_dropped_1 FROM reused WHERE id = 1) = 'old'
--: expect
SELECT EXISTS (SELECT FROM gone WHERE n < 0)
--: expect
SELECT kept::text ~ 'table public.gone was dropped' AND kept::text ~ 'column b of public.narrowed was dropped' FROM pgratchet.subscription
--: expect
-- It would refuse deletes from owner after a cutover.
SELECT NOT EXISTS (SELECT FROM pg_constraint WHERE conrelid = 'gone'::regclass AND contype = 'f')
