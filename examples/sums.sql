CREATE TABLE payment AS
SELECT (g % 100000 / 100.0)::numeric(12, 2) AS net
FROM generate_series(1, 200000) g;
VACUUM ANALYZE payment;

\timing on
SELECT sum(net) FROM payment;
SELECT max(net) FROM payment;
