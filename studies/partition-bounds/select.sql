\set k random(0, 1000 * :n - 1)
SELECT * FROM events WHERE k = :k;
