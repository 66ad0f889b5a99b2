--: flags --on-drop follow
--: include shared/drops.sql
--: compare
SELECT table_name, column_name FROM information_schema.columns WHERE table_schema <> ALL ('{pgratchet,pg_catalog,information_schema}') ORDER BY 1, 2
