--: schema
-- The column's name has few characters, and nearly all the bytes that a name may have.
CREATE TABLE item (id serial PRIMARY KEY, n int DEFAULT 0, наименование_товара_по_каталогу_я text DEFAULT 'old');
--: change
ALTER TABLE item DROP наименование_товара_по_каталогу_я;
--: change
ALTER TABLE item ADD наименование_товара_по_каталогу_я int DEFAULT 5;
--: expect
SELECT count(*) = 1 FROM pg_attribute WHERE attrelid = 'item'::regclass AND attname LIKE 'наим%\_dropped\_1'
