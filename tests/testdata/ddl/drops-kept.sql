--: include shared/drops.sql
--: expect
SELECT (SELECT a || b FROM narrowed WHERE id = 1) = 'ab' AND (SELECT a_dropped_1 FROM reused WHERE id = 1) = 'old'
--: expect
SELECT EXISTS (SELECT FROM gone WHERE n < 0)
--: expect
SELECT kept::text ~ 'table public.gone was dropped' AND kept::text ~ 'column b of public.narrowed was dropped' FROM pgratchet.schema_report
--: expect
-- It would refuse deletes from owner after a cutover.
SELECT NOT EXISTS (SELECT FROM pg_constraint WHERE conrelid = 'gone'::regclass AND contype = 'f')
--: expect
SELECT EXISTS (TABLE heir) AND NOT EXISTS (TABLE elder) AND NOT EXISTS (SELECT FROM pg_constraint WHERE confrelid = 'heir'::regclass)
