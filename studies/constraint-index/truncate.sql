-- The patch leaves the scan in heap_truncate_find_FKs() alone, so these should not change.
-- That scan is made only for tables with a trigger.
CREATE PROCEDURE create_tables(prefix text, statement text) LANGUAGE plpgsql AS $$
BEGIN
    FOR t IN 1..${n} LOOP
        EXECUTE format(statement, prefix || t, prefix || t - 1);
        EXECUTE format('CREATE TRIGGER unused BEFORE UPDATE ON %s FOR EACH ROW
                        EXECUTE FUNCTION suppress_redundant_updates_trigger()', prefix || t);
    END LOOP;
END $$;

CALL create_tables('plain_', 'CREATE TABLE %s (id int)');
SELECT string_agg('plain_' || t, ', ') AS all_plain FROM generate_series(1, :n) AS t \gset

-- pgweigh: step TRUNCATE
TRUNCATE :all_plain;
-- pgweigh: end

CALL create_tables('temp_', 'CREATE TEMP TABLE %s (id int) ON COMMIT DELETE ROWS');

-- pgweigh: step ON COMMIT
INSERT INTO temp_1 VALUES (1);
-- pgweigh: end

DISCARD TEMP;
CREATE TABLE chain_0 (id int UNIQUE);
CALL create_tables('chain_', 'CREATE TABLE %s (id int UNIQUE REFERENCES %s (id))');

-- pgweigh: step CASCADE
TRUNCATE chain_0 CASCADE;
-- pgweigh: end
