-- The first four use the lookups that the patch changes. The last two only write pg_constraint.

-- pgweigh: step attach
CREATE TABLE part (id int PRIMARY KEY);
ALTER TABLE parent ATTACH PARTITION part FOR VALUES IN (1);
ALTER TABLE parent DETACH PARTITION part;
DROP TABLE part;
-- pgweigh: end

-- pgweigh: step partof
CREATE TABLE part PARTITION OF parent FOR VALUES IN (1);
ALTER TABLE parent DETACH PARTITION part;
DROP TABLE part;
-- pgweigh: end

-- pgweigh: step detachc
CREATE TABLE part PARTITION OF parent FOR VALUES IN (1);
ALTER TABLE parent DETACH PARTITION part CONCURRENTLY;
DROP TABLE part;
-- pgweigh: end

-- pgweigh: step unlogged
ALTER TABLE flipped SET UNLOGGED;
ALTER TABLE flipped SET LOGGED;
-- pgweigh: end

-- pgweigh: step fkadd
ALTER TABLE source ADD CONSTRAINT link FOREIGN KEY (id) REFERENCES target;
ALTER TABLE source DROP CONSTRAINT link;
-- pgweigh: end

-- pgweigh: step dropfk
CREATE TABLE links (
    a int REFERENCES target, b int REFERENCES target, c int REFERENCES target,
    d int REFERENCES target, e int REFERENCES target, f int REFERENCES target,
    g int REFERENCES target, h int REFERENCES target, i int REFERENCES target,
    j int REFERENCES target
);
DROP TABLE links;
-- pgweigh: end
