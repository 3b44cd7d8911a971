-- Planning scans: long conditions, many indexes, and statistics.
\ir ../helpers.sql
call run(1, format($$create table indexed as select %s from generate_series(0, 300) i$$,
  list('i * # % 101 as c#', ', ', 60)));
call for_each(59, $$create index on indexed (c#, c60)$$);
create table partial as select i as a, i % 100 as b from generate_series(1, 1000) i;
call for_each(60, $$create index on partial (a) where b in (#, # + 1) and a > #$$);
create table t as
  select i as id, i % 1000 as a, i % 50 as b, i % 25 as c, 'v' || i % 1000 as s,
    array[i % 100, i % 7] as e, int4range(i, i + 9) as r, '10.0.0.0'::inet + i % 500 as ip,
    ('w' || i % 200)::tsvector as v
  from generate_series(1, 4000) i;
create index on t (id);
create index on t (s);
create index on t using gin (e);
create index on t using gist (r);
create index on t using spgist (ip);
create index on t using brin (c);
create index on t using hash (b);
alter table t alter a set statistics 1000, alter s set statistics 1000;
create table related as select a, b, c, id % 10 as d from t;
create statistics related_stats on a, b, c, (d + 1) from related;
create table checked (a int, b int);
call run(1, format($$alter table checked %s$$, list('add check (a <> # or b > #)', ', ', 100)));
call run(1, format($$create table wide (%s)$$, list('c# int', ', ', 1000)));
vacuum analyze indexed, partial, t, related;
-- pgweigh: snapshot

-- pgweigh: step no table
call plan(1500, $$select 1$$);
-- pgweigh: end

-- pgweigh: step lookup by key
call plan(400, $$select a from t where id = 5$$);
-- pgweigh: end

-- pgweigh: step 59 indexes
call plan(10, format($$select c1 from indexed where %s order by c1, c60$$,
  list('c# < 9', ' and ', 60)));
-- pgweigh: end

-- pgweigh: step 60 partial indexes
call plan(20, $$select a from partial where b in (5, 6) and a > 50$$);
-- pgweigh: end

-- pgweigh: step IN list of 3000
call plan(2, format($$select 1 from t where id in (%s)$$, list('#', ', ', 3000)));
-- pgweigh: end

-- pgweigh: step IN list against a long MCV list
call plan(2, format($$select 1 from t where s in (%s) and a not in (%s)$$,
  list('''v#''', ', ', 200),
  list('#', ', ', 200)));
-- pgweigh: end

-- pgweigh: step 500 ORs
call plan(10, format($$select 1 from t where %s$$, list('id = #', ' or ', 500)));
-- pgweigh: end

-- pgweigh: step ORs of ANDs
call plan(8, format($$select 1 from t where %s$$,
  list('(c = 1 and id > # and b = #)', ' or ', 100)));
-- pgweigh: end

-- pgweigh: step 500 range conditions
call plan(1, format($$select 1 from t where %s$$, list('id + # between 1 and 99', ' and ', 500)));
-- pgweigh: end

-- pgweigh: step VALUES of 2000 rows
call plan(4, format($$select 1 from t join (values %s) v (id, x) using (id)$$,
  list('(#, ''x'')', ', ', 2000)));
-- pgweigh: end

-- pgweigh: step constant folding
call plan(6, format($$select %s from t$$,
  list('case when # > 50 then a else # * 2 + abs(-1) end, coalesce(null, #, a)', ', ', 200)));
-- pgweigh: end

-- pgweigh: step 1000 columns
call plan(2, $$select * from (select * from wide order by c1 limit 5) s order by c2$$);
-- pgweigh: end

-- pgweigh: step pattern selectivity
call plan(15, $$
  select 1 from t where s like 'v12%' or s ~ '^v3[0-9]+x' or s ilike '%V7_' or s not like '%9'$$);
-- pgweigh: end

-- pgweigh: step selectivity of containers
call plan(15, $$
  select 1 from t x, t y
  where x.e @> '{1,2}' and y.e <@ '{1,2,3}' and 3 = any (x.e) and x.r && '[5,500)' and y.r @> 7
    and y.r <@ '[1,900)' and x.ip << '10.0.1.0/24' and x.ip <<= y.ip and x.v @@ 'w1 | w2:*'
    and x.id < y.a and x.a <> y.b and (y.b, y.c) > (1, 2)
    and y.s is not null and x.b = 1 and x.c = 1$$);
-- pgweigh: end

-- pgweigh: step extended statistics
call plan(200, $$
  select a, b from related where b = 1 and c in (1, 2) and d + 1 = 2 and (a < 500 or b is null)
  group by a, b, c$$);
-- pgweigh: end

-- pgweigh: step 100 check constraints
begin;
set local constraint_exclusion = on;
call plan(15, format($$select 1 from checked where a in (%s) and b < 50$$, list('#', ', ', 20)));
rollback;
-- pgweigh: end
