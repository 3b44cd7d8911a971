-- The tables that operations.sql works on.
SET synchronous_commit = off;
CREATE TABLE parent (id int PRIMARY KEY) PARTITION BY LIST (id);
CREATE TABLE child (id int REFERENCES parent);
CREATE TABLE target (id int PRIMARY KEY);
CREATE TABLE source (id int);
CREATE TABLE flipped (id int PRIMARY KEY);
CREATE UNLOGGED TABLE follower (id int REFERENCES flipped);

-- Fill pg_constraint to about ${rows} rows, 30 to a table. Of those, mix "nn" has 27 NOT NULLs and
-- one foreign key; mix "fk" has 29 foreign keys.
CREATE TABLE filler_0 (id int UNIQUE);

DO $$
DECLARE
    tables int := (${rows} - (SELECT count(*) FROM pg_constraint)) / 30;
    definition text := CASE '${mix}'
        WHEN 'nn' THEN 'id int PRIMARY KEY CHECK (id > 0), ref int REFERENCES filler_%2$s (id), '
            || (SELECT string_agg('c' || c || ' int NOT NULL', ', ')
                FROM generate_series(1, 26) AS c)
        WHEN 'fk' THEN 'id int UNIQUE, '
            || (SELECT string_agg('c' || c || ' int REFERENCES filler_%2$s (id)', ', ')
                FROM generate_series(1, 29) AS c)
    END;
BEGIN
    FOR t IN 1..tables LOOP
        EXECUTE format('CREATE TABLE filler_%1$s (' || definition || ')', t, t - 1);
        COMMIT;
    END LOOP;
END $$;

-- Or the first scans would pay for setting hint bits.
VACUUM (FREEZE, ANALYZE);
