-- Scan nodes, tuple deforming, expressions, cursors and tuplestores.
\ir ../helpers.sql
create type pair as (x int, y int);
create domain positive as int check (value > 0);
create table t as
  select i as id, i * 7919 % 30011 as r, i % 100 as a, nullif(i % 5, 0) as n, 'v' || i % 999 as s
  from generate_series(1, 30000) i;
create index on t (id);
create index on t (r);
create index on t (a);
call run(1, format($$create table fixed as select %s from generate_series(1, 1500) i$$,
  list('i as c#', ', ', 100)));
call run(1, format($$
  create table ragged as
  select %s from generate_series(1, 1500) i$$,
  list('nullif(i % 9, # % 9)::text as c#', ', ', 100)));
create table grown as select id from t where id <= 5000;
call run(1, format($$alter table grown %s$$, list('add c# int default #', ', ', 50)));
create table nested as select (id, a)::pair as p, array[id, a, n] as e from t where id <= 10000;
create table parted (id int, a int) partition by range (id);
call for_each(30, $$create table part# partition of parted for values from (?000) to (#000)$$);
insert into parted select id, a from t where id % 10 = 1;
vacuum analyze t, fixed, ragged, grown, nested, parted;
-- pgweigh: snapshot

-- pgweigh: step sequential scan
begin;
set local enable_indexonlyscan = off;
select answer(10, $$select count(*) from t$$);
rollback;
-- pgweigh: end

-- pgweigh: step filter that rejects all
select answer(10, $$select count(*) from t where n > 9$$);
-- pgweigh: end

-- pgweigh: step last of 100 fixed columns
select answer(30, $$select sum(c100) from fixed$$);
-- pgweigh: end

-- pgweigh: step last of 100 columns with NULLs
select answer(15, $$select count(c100) from ragged$$);
-- pgweigh: end

-- pgweigh: step columns added with defaults
select answer(30, $$select sum(c50) from grown$$);
-- pgweigh: end

-- pgweigh: step bitmap AND and OR
begin;
set local enable_seqscan = off;
set local enable_indexscan = off;
select answer(20, $$select count(n) from t where (a < 2 and r < 600) or id < 3000$$);
rollback;
-- pgweigh: end

-- pgweigh: step TID scans
begin;
set local enable_seqscan = off;
select answer(8, $$
  select count(*) from t
  where ctid = any (array(select ctid from t where ctid > '(5,0)' and ctid < '(50,0)'))$$);
rollback;
-- pgweigh: end

-- pgweigh: step sampling
select answer(5, $$
  select (select count(*) > 0 from t tablesample bernoulli (50) repeatable (1)),
    (select count(*) > 0 from t tablesample system (50) repeatable (1))$$);
-- pgweigh: end

-- pgweigh: step boolean logic and CASE
select answer(3, $$
  select sum(case when a < 10 and n is null then 1 when a > 90 or not n = 2 then coalesce(n, 0)
    else case n when 1 then least(a, r) else nullif(a, 5) end end)
  from t where (n > 1) is not false or n is distinct from a$$);
-- pgweigh: end

-- pgweigh: step short and hashed IN lists
select answer(2, format($$select count(*) from t where n in (1, 2, 7, 8, 9) or r + 0 in (%s)$$,
  list('#0', ', ', 200)));
-- pgweigh: end

-- pgweigh: step long IN list of strings
select answer(4, format($$select count(*) from t where s in (%s)$$, list('''v#0''', ', ', 80)));
-- pgweigh: end

-- pgweigh: step long NOT IN list of numerics
select answer(2, format($$select count(*) from t where r::numeric not in (%s)$$,
  list('#.0', ', ', 80)));
-- pgweigh: end

-- pgweigh: step rows, arrays and domains
select answer(3, $$
  select count(row((p).y, e[1])), count(array[e[2], 1]::int8[]), count((p).x::positive),
    count(nested), count(*) filter (where ((p).x, (p).y) < (500, 2) or p is null)
  from nested$$);
-- pgweigh: end

-- pgweigh: step projection of 100 columns
select answer(15, format($$select count(*) from (select %s from fixed offset 0) s$$,
  list('c# + 1', ', ', 100)));
-- pgweigh: end

-- pgweigh: step set-returning functions
select answer(2, $$select count(*) from (select unnest(e), generate_series(1, 2) from nested) s$$);
-- pgweigh: end

-- pgweigh: step function scans
select count(*) from nested, rows from (unnest(e), generate_series(1, 2)) with ordinality f;
-- pgweigh: end

-- pgweigh: step CTE read three times
with c as materialized (select id, s from t) select count(*) from c, (select max(id) from c) m
where id > (select min(id) from c);
-- pgweigh: end

-- pgweigh: step CTE that spills
begin;
set local work_mem = '64kB';
with c as materialized (select id, s from t) select count(*) from c
where id > (select min(id) from c);
rollback;
-- pgweigh: end

-- pgweigh: step pruning at each rescan
begin;
set local enable_hashjoin = off;
set local enable_mergejoin = off;
set local enable_material = off;
set local enable_memoize = off;
select answer(2, $$
  select sum((select count(*) from parted p where p.id = t.r)) from t where id < 1000$$);
rollback;
-- pgweigh: end

-- pgweigh: step scrolling cursor
begin;
call run(6, $$
  declare c scroll cursor for select id from t where id > 5 order by id;
  move forward all in c; move backward all in c; move absolute 5000 in c; close c$$);
rollback;
-- pgweigh: end

-- pgweigh: step held cursor
declare held scroll cursor with hold for select * from t;
call run(2000, 'fetch 5 from held; move relative -3 in held');
close held;
-- pgweigh: end

-- pgweigh: step instrumented nodes
call run(6, $$
  explain (analyze, buffers, timing off) select count(*) from (select a + 1 from t offset 0) s$$);
-- pgweigh: end
