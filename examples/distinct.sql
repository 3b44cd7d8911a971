-- PostgreSQL 16 can feed a DISTINCT aggregate from an index, where 15 always sorts.
CREATE TABLE visits AS
  SELECT g AS id, (g::bigint * 7919 % 50000)::int AS visitor FROM generate_series(1, 250000) g;
CREATE INDEX ON visits (visitor);
VACUUM ANALYZE visits;
SET max_parallel_workers_per_gather = 0;

SELECT count(DISTINCT visitor) FROM visits;
SELECT sum(id) FROM visits;
