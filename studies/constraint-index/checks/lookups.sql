\ir keys.sql
ALTER TABLE parent DETACH PARTITION part_1;  -- refused: a row is referenced
ALTER TABLE child SET UNLOGGED;              -- refused: a logged table references it
ALTER TABLE parent DETACH PARTITION part_2 CONCURRENTLY;
SELECT conrelid::regclass::text, confrelid::regclass::text, conname
FROM pg_constraint WHERE contype = 'f' ORDER BY 1, 2, 3;
