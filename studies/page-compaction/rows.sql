-- Narrow rows, so that a page has many to sort, and room on each page for HOT updates.
CREATE TABLE counters (id int PRIMARY KEY, hits int NOT NULL) WITH (fillfactor = 85);
INSERT INTO counters SELECT id, 0 FROM generate_series(1, :rows) AS id;
VACUUM (FREEZE, ANALYZE) counters;
