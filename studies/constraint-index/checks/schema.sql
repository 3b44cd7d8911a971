\ir keys.sql
SELECT format('CREATE TABLE part_%1$s PARTITION OF parent FOR VALUES IN (%1$s)', i)
FROM generate_series(3, 50) AS i \gexec
