-- A new partition must get its copy of the key, whatever else is written to the index meanwhile.
BEGIN;
CREATE TABLE parent (id int PRIMARY KEY) PARTITION BY LIST (id);
CREATE TABLE child (id int REFERENCES parent);
CREATE TABLE part PARTITION OF parent FOR VALUES IN (1);
SELECT count(*) || ' keys' FROM pg_constraint WHERE conrelid = 'child'::regclass;
ROLLBACK;
