-- Bytes that are not UTF-8 pass through, in the rows and in the schema.
--: encodings SQL_ASCII SQL_ASCII
--: unequal
--: include shared/words.sql
--: compare
SELECT convert_to(spelling, 'SQL_ASCII'), uses FROM word ORDER BY uses
