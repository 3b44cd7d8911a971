-- Hash, merge and nested-loop joins, subplans, set operations and recursion.
\ir ../helpers.sql
create table t as
  select i as id, i * 7919 % 30011 as r, i % 50 as a, case when i % 10 = 0 then i end as sparse,
    case when i % 2 = 0 then i % 10 else i end as skewed, 'key ' || i * 7919 % 30011 as s
  from generate_series(1, 30000) i;
create index on t (id);
create table small as select i as a from generate_series(0, 49) i;
create table medium as select id, r, id % 1000 as k from t where id <= 5000;
create index on medium (k);
vacuum analyze t, small, medium;
-- pgweigh: snapshot

-- pgweigh: step hash table of 50 rows
begin;
set local enable_mergejoin = off;
set local enable_nestloop = off;
select answer(3, $$select count(*) from t join small using (a)$$);
rollback;
-- pgweigh: end

-- pgweigh: step hash table of 30000 rows
begin;
set local enable_mergejoin = off;
set local enable_nestloop = off;
select count(*) from t x join t y on x.r = y.id;
rollback;
-- pgweigh: end

-- pgweigh: step hash on text and integer
begin;
set local enable_mergejoin = off;
set local enable_nestloop = off;
select count(*) from t x join t y using (s, a);
rollback;
-- pgweigh: end

-- pgweigh: step hash join in batches
begin;
set local enable_mergejoin = off;
set local enable_nestloop = off;
set local work_mem = '64kB';
select count(*) from t x join t y on x.r = y.id;
rollback;
-- pgweigh: end

-- pgweigh: step hash join with skew
begin;
set local enable_mergejoin = off;
set local enable_nestloop = off;
set local work_mem = '256kB';
select count(*) from t x left join t y on x.skewed = y.r;
rollback;
-- pgweigh: end

-- pgweigh: step underestimated hash table
begin;
set local enable_mergejoin = off;
set local enable_nestloop = off;
set local work_mem = '128kB';
select count(*) from t x join t y on x.r = y.skewed where y.a + 0 = y.a;
rollback;
-- pgweigh: end

-- pgweigh: step full hash join with NULL keys
begin;
set local enable_mergejoin = off;
with c as (select sparse from t limit 500)
select (select count(*) from c x full join c y using (sparse)),
  (select count(*) from t x full join medium y on x.sparse = y.id);
rollback;
-- pgweigh: end

-- pgweigh: step hash semi and anti joins
begin;
set local enable_mergejoin = off;
set local enable_nestloop = off;
select answer(3, $$
  select count(*) from t where exists (select from medium m where m.r = t.r)
    and not exists (select from medium m where m.k = t.id)$$);
rollback;
-- pgweigh: end

-- pgweigh: step merge join of sorted inputs
begin;
set local enable_hashjoin = off;
set local enable_nestloop = off;
select answer(2, $$select count(*) from t x join t y using (id)$$);
rollback;
-- pgweigh: end

-- pgweigh: step merge join with duplicates
begin;
set local enable_hashjoin = off;
set local enable_nestloop = off;
select answer(5, $$select count(*) from medium x join medium y using (k)$$);
rollback;
-- pgweigh: end

-- pgweigh: step full merge join
begin;
set local enable_hashjoin = off;
select answer(8, $$select count(*) from medium x full join medium y on x.r = y.id$$);
rollback;
-- pgweigh: end

-- pgweigh: step nested loop over material
begin;
set local enable_indexscan = off;
set local enable_bitmapscan = off;
select count(*) from medium m join small s on m.k < s.a;
rollback;
-- pgweigh: end

-- pgweigh: step nested loop over an index
begin;
set local enable_hashjoin = off;
set local enable_mergejoin = off;
set local enable_memoize = off;
select count(t.a) from medium m join t on t.id = m.r;
rollback;
-- pgweigh: end

-- pgweigh: step memoize with hits
begin;
set local enable_hashjoin = off;
set local enable_mergejoin = off;
select answer(2, $$select count(y.r) from t x join t y on y.id = x.a$$);
rollback;
-- pgweigh: end

-- pgweigh: step memoize with evictions
begin;
set local enable_hashjoin = off;
set local enable_mergejoin = off;
set local work_mem = '64kB';
set local hash_mem_multiplier = 1;
select count(y.r) from medium x, lateral (select r from t where id = x.k offset 0) y;
rollback;
-- pgweigh: end

-- pgweigh: step hashed subplan
select count(*) from t where (sparse, a) not in (select r, a from small, medium where id = a);
-- pgweigh: end

-- pgweigh: step correlated subplan
select count(*) from medium m where id < 0 or k > all (select a from small where a <> m.id);
-- pgweigh: end

-- pgweigh: step hashed set operations
begin;
set local enable_sort = off;
select answer(3, $$
  select count(*) from (
    select r from t intersect all select id from medium except table small) s$$);
rollback;
-- pgweigh: end

-- pgweigh: step sorted set operations
begin;
set local enable_hashagg = off;
select count(*) from (select r from t except all select id from medium union table small) s;
rollback;
-- pgweigh: end

-- pgweigh: step deep recursion
select answer(2, $$
  with recursive c (n) as (select 1 union all select n + 1 from c where n < 20000)
  select count(*) from c$$);
-- pgweigh: end

-- pgweigh: step recursion without duplicates
with recursive c (n) as (table small union select r % 5000 from c join medium on k = n % 1000)
select count(*) from c;
-- pgweigh: end
