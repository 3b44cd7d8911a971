-- Each table has 100 NOT NULLs: rows that the new index must hold, though no lookup wants them.
CREATE PROCEDURE create_tables() LANGUAGE plpgsql AS $$
DECLARE
    columns text := (SELECT string_agg(format('c%s int NOT NULL', c), ', ')
                     FROM generate_series(1, 100) AS c);
BEGIN
    FOR t IN 1..${tables} LOOP
        EXECUTE format('CREATE TABLE wide_%s (%s)', t, columns);
        COMMIT;
    END LOOP;
END $$;

CREATE PROCEDURE drop_tables() LANGUAGE plpgsql AS $$
BEGIN
    FOR t IN 1..${tables} LOOP
        EXECUTE format('DROP TABLE wide_%s', t);
        COMMIT;
    END LOOP;
END $$;
