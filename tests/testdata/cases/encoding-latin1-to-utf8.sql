-- Text is converted between the databases' encodings.
--: encodings LATIN1 UTF8
--: unequal
--: include shared/words.sql
--: compare
SELECT convert_to(spelling, 'UTF8'), uses FROM word ORDER BY uses
