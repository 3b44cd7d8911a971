-- Plain, sorted and hashed aggregation, grouping sets, and parallel plans.
\ir ../helpers.sql
create table t as
  select i as id, i * 7919 % 30011 as r, i % 10 as a, i % 1000 as b, 'key ' || i % 5000 as s
  from generate_series(1, 30000) i;
create index on t (b);
create table small as select * from t where id <= 1000;
vacuum analyze t, small;
-- pgweigh: snapshot

-- pgweigh: step 100 aggregates
select answer(5, format($$select greatest(%s) from small$$, list('sum(id + #)', ', ', 100)));
-- pgweigh: end

-- pgweigh: step filtered aggregates
select answer(4, $$
  select count(*) filter (where a = 1), min(r) filter (where b > 5), max(id), sum(r) from t$$);
-- pgweigh: end

-- pgweigh: step ten hashed groups
begin;
set local enable_sort = off;
select answer(2, $$select max(n) from (select sum(r) n from t group by a) s$$);
rollback;
-- pgweigh: end

-- pgweigh: step 30000 hashed groups
begin;
set local enable_sort = off;
select max(n) from (select count(*) n from t group by r) s;
rollback;
-- pgweigh: end

-- pgweigh: step hashed groups on two keys
begin;
set local enable_sort = off;
select answer(2, $$select count(*) from (select distinct s, a from t) s$$);
rollback;
-- pgweigh: end

-- pgweigh: step hashed groups that spill
begin;
set local enable_sort = off;
set local work_mem = '64kB';
select max(n) from (select count(*) n from t group by r) s;
rollback;
-- pgweigh: end

-- pgweigh: step hash table rebuilt at each rescan
begin;
set local enable_sort = off;
select sum((select count(*) from (select a from t where b = x.b group by a) s)) from small x;
rollback;
-- pgweigh: end

-- pgweigh: step sorted groups
begin;
set local enable_hashagg = off;
select answer(2, $$
  select (select max(n) from (select count(*) n from t group by b) s),
    (select count(*) from (select b from t group by b) s),
    (select count(*) from (select distinct on (b) b from t) s)$$);
rollback;
-- pgweigh: end

-- pgweigh: step DISTINCT and ORDER BY in aggregates
select count(distinct r), count(distinct b), (array_agg(a order by id desc))[1] from t
where id <= 15000;
-- pgweigh: end

-- pgweigh: step ordered-set aggregates
select percentile_disc(0.5) within group (order by r), rank(5) within group (order by b) from t;
-- pgweigh: end

-- pgweigh: step hashed cube
begin;
set local enable_sort = off;
select sum(g) from (select grouping(a, b) + count(*) g from t group by cube (a, b)) s;
rollback;
-- pgweigh: end

-- pgweigh: step sorted grouping sets
begin;
set local enable_hashagg = off;
select count(*) from (select sum(r) from t group by grouping sets ((a, b), (b), (a), ())) s;
rollback;
-- pgweigh: end

-- pgweigh: step parallel aggregate
begin;
set local max_parallel_workers_per_gather = 2;
set local parallel_setup_cost = 0;
set local parallel_tuple_cost = 0;
set local min_parallel_table_scan_size = 0;
select answer(3, $$select max(n) from (select avg(r) n from t group by a) s$$);
rollback;
-- pgweigh: end

-- pgweigh: step parallel hash join
begin;
set local max_parallel_workers_per_gather = 2;
set local parallel_setup_cost = 0;
set local parallel_tuple_cost = 0;
set local min_parallel_table_scan_size = 0;
set local enable_mergejoin = off;
set local enable_nestloop = off;
select count(*) from t x join t y on x.r = y.id;
rollback;
-- pgweigh: end

-- pgweigh: step parallel hash join in batches
begin;
set local max_parallel_workers_per_gather = 2;
set local parallel_setup_cost = 0;
set local parallel_tuple_cost = 0;
set local min_parallel_table_scan_size = 0;
set local enable_mergejoin = off;
set local enable_nestloop = off;
set local work_mem = '64kB';
select count(*) from t x join t y on x.r = y.id where y.a + 0 = y.a;
rollback;
-- pgweigh: end

-- pgweigh: step gather of many rows
begin;
set local max_parallel_workers_per_gather = 2;
set local parallel_setup_cost = 0;
set local parallel_tuple_cost = 0;
set local min_parallel_table_scan_size = 0;
set local parallel_leader_participation = off;
select answer(4, $$select count(s) from (select s from t where a < 9 offset 0) s$$);
rollback;
-- pgweigh: end

-- pgweigh: step gather merge
begin;
set local max_parallel_workers_per_gather = 2;
set local parallel_setup_cost = 0;
set local parallel_tuple_cost = 0;
set local min_parallel_table_scan_size = 0;
select r from t order by r offset 29999;
rollback;
-- pgweigh: end

-- pgweigh: step parallel append of index scans
begin;
set local max_parallel_workers_per_gather = 2;
set local parallel_setup_cost = 0;
set local parallel_tuple_cost = 0;
set local min_parallel_table_scan_size = 0;
set local enable_seqscan = off;
set local min_parallel_index_scan_size = 0;
select answer(3, $$
  select sum(b) from (select b from t union all select r from t where b < 300) s$$);
rollback;
-- pgweigh: end

-- pgweigh: step instrumented parallel bitmap scan
begin;
set local max_parallel_workers_per_gather = 2;
set local parallel_setup_cost = 0;
set local parallel_tuple_cost = 0;
set local min_parallel_table_scan_size = 0;
set local enable_seqscan = off;
set local enable_indexscan = off;
set local min_parallel_index_scan_size = 0;
call run(2, 'explain (analyze, buffers) select a, count(*) from t where b < 500 group by 1');
rollback;
-- pgweigh: end
