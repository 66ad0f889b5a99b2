--: flags --on-drop follow
--: schema
CREATE TABLE parent (id serial PRIMARY KEY, n int DEFAULT 0, left_behind int DEFAULT 3);
CREATE TABLE heir (PRIMARY KEY (id)) INHERITS (parent);
--: change
ALTER TABLE heir ADD own int DEFAULT 5;
ALTER TABLE parent ADD own int;
--: change
ALTER TABLE parent DROP own;
ALTER TABLE ONLY parent DROP left_behind;
--: same
