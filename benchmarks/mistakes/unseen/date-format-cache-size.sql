-- Formatting timestamps.
create table visit as select timestamp '2024-01-01' + i * interval '1 min' as at from generate_series(1, 100000) i;
vacuum analyze visit;
-- pgweigh: snapshot
-- pgweigh: step query
select count(to_char(at, 'YYYY-MM-DD HH24:MI:SS')) from visit;
-- pgweigh: end
