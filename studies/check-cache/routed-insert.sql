-- Rows reach a table with a CHECK constraint in two ways: through a trigger on its parent,
-- which costs a statement for each row, and directly, ten times as many in one statement.
\set n 50000

CREATE TABLE readings (sensor integer);
CREATE TABLE readings_low (CHECK (sensor >= 1 AND sensor < 500000000)) INHERITS (readings);

CREATE FUNCTION route_reading() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO readings_low (sensor) VALUES (NEW.sensor);
    RETURN NULL;
END $$;
CREATE TRIGGER route BEFORE INSERT ON readings FOR EACH ROW EXECUTE FUNCTION route_reading();

-- Never committed, so that no step waits for the disk.
BEGIN;
\timing on
INSERT INTO readings SELECT generate_series(1, :n);
\timing off
TRUNCATE readings;
\timing on
INSERT INTO readings_low SELECT generate_series(1, 10 * :n);
\timing off
ROLLBACK;
