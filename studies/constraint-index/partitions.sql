-- ${parents} tables of 100 partitions. Each partition has 26 NOT NULLs, a primary key, a CHECK and
-- a foreign key. No key references a partitioned table, so every lookup finds nothing.
SET synchronous_commit = off;
CREATE TABLE dimension (id int PRIMARY KEY);

DO $$
DECLARE
    columns text := (SELECT string_agg(format('c%s int NOT NULL', c), ', ')
                     FROM generate_series(1, 25) AS c);
BEGIN
    FOR t IN 1..${parents} LOOP
        EXECUTE format('CREATE TABLE fact_%s (id int PRIMARY KEY, %s, CHECK (c1 > 0),
                        FOREIGN KEY (c2) REFERENCES dimension) PARTITION BY LIST (id)', t, columns);
        FOR p IN 1..100 LOOP
            EXECUTE format('CREATE TABLE fact_%1$s_%2$s PARTITION OF fact_%1$s
                            FOR VALUES IN (%2$s)', t, p);
        END LOOP;
        COMMIT;
    END LOOP;
END $$;
