-- :n partitions by :method. If :filled, an index and about 1000 rows for each.
CREATE TABLE events (k integer, payload integer) PARTITION BY :method (k);

-- A statement each, so that no transaction needs a lock for every partition.
SELECT format('CREATE TABLE events_%s PARTITION OF events FOR VALUES %s', i,
              CASE :'method'
                  WHEN 'hash' THEN format('WITH (MODULUS %s, REMAINDER %s)', :n, i)
                  ELSE format('FROM (%s) TO (%s)', 1000 * i, 1000 * (i + 1))
              END)
FROM generate_series(0, :n - 1) AS i
\gexec

\if :filled
INSERT INTO events SELECT k, k FROM generate_series(0, 1000 * :n - 1) AS k;
CREATE INDEX ON events (k);
VACUUM ANALYZE events;
\endif
