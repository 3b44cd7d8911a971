-- B-tree builds, insertions, scans and deletion.
\ir ../helpers.sql
create table t as
  select i as id, i * 7919 % 30011 as r, i % 10 as a, nullif(i % 1000, 0) as b, md5(i::text) as s
  from generate_series(1, 30000) i;
create table source as select * from t where id <= 10000;
create unique index on t (id);
create index on t (r);
create index on t (a, b);
create index on t (s);
create table target (k int);
create index on target (k);
create table keyed (k int primary key);
create table long_keys (k text);
create index on long_keys (k);
create table churned as select id, a, 0 as v from source where id <= 300;
create index on churned (id);
create index on churned (a);
create index on churned (v);
vacuum analyze t, source, churned;
-- pgweigh: snapshot

-- pgweigh: step build on integers
begin;
call run(2, $$create unique index on source (r)$$);
rollback;
-- pgweigh: end

-- pgweigh: step build on duplicates
begin;
call run(2, $$create index on source (a, b)$$);
rollback;
-- pgweigh: end

-- pgweigh: step build on text
begin;
create index on source (s) include (id);
rollback;
-- pgweigh: end

-- pgweigh: step build that spills
begin;
set local maintenance_work_mem = '1MB';
set local max_parallel_maintenance_workers = 0;
create index on t (b, (r + 1)) where a > 0;
rollback;
-- pgweigh: end

-- pgweigh: step parallel build
begin;
set local min_parallel_table_scan_size = 0;
set local maintenance_work_mem = '128MB';
create index on t (b);
rollback;
-- pgweigh: end

-- pgweigh: step insert ascending unique keys
begin;
truncate keyed;
insert into keyed select id from t limit 6000;
rollback;
-- pgweigh: end

-- pgweigh: step insert in random order
begin;
truncate target;
insert into target select r from t limit 6000;
rollback;
-- pgweigh: end

-- pgweigh: step insert duplicates
begin;
truncate target;
insert into target select a from t limit 6000;
rollback;
-- pgweigh: end

-- pgweigh: step insert long keys
begin;
truncate long_keys;
insert into long_keys select repeat('x', 400) || s from t limit 2000;
rollback;
-- pgweigh: end

-- pgweigh: step versions of unchanged keys
do $$ begin
  for i in 1..8 loop
    update churned set v = 1 - v;
    commit;
  end loop;
end $$;
vacuum (truncate off) churned;
-- pgweigh: end

-- pgweigh: step deletion of pages
insert into keyed select id from source limit 5000;
delete from keyed where k > 100;
vacuum keyed;
truncate keyed;
-- pgweigh: end

-- pgweigh: step lookups of integers
begin;
set local enable_hashjoin = off;
set local enable_mergejoin = off;
set local enable_memoize = off;
select count(*) from source s where exists (select from t where t.id = s.r offset 0);
rollback;
-- pgweigh: end

-- pgweigh: step lookups of text
begin;
set local enable_seqscan = off;
select count(*) from t x where id < 5000 and exists (select from t where t.s = x.s offset 0);
rollback;
-- pgweigh: end

-- pgweigh: step index-only range
begin;
set local enable_seqscan = off;
set local enable_bitmapscan = off;
select answer(4, $$select count(*) from t where id between 10 and 29000$$);
rollback;
-- pgweigh: end

-- pgweigh: step backward scan with heap fetches
begin;
set local enable_seqscan = off;
set local enable_sort = off;
select r, id from t order by r desc offset 29999;
rollback;
-- pgweigh: end

-- pgweigh: step array of 3000 keys
begin;
set local enable_seqscan = off;
set local enable_bitmapscan = off;
select answer(6, $$
  select count(*) from t where r = any (array(select r from source limit 3000))$$);
rollback;
-- pgweigh: end

-- pgweigh: step arrays on two columns
begin;
set local enable_seqscan = off;
set local enable_bitmapscan = off;
select answer(30, $$
  select count(*) from t
  where a in (1, 3, 5, 7) and b = any (array(select id from source limit 500))$$);
rollback;
-- pgweigh: end

-- pgweigh: step skip over few values
begin;
set local enable_seqscan = off;
set local enable_bitmapscan = off;
select answer(500, $$select count(*) from t where b = 77$$);
rollback;
-- pgweigh: end

-- pgweigh: step row comparison and NULLs
begin;
set local enable_seqscan = off;
set local enable_bitmapscan = off;
select answer(10, $$
  select (select count(*) from t where (a, b) > (3, 500) and a < 9 and a < 8::int8),
    (select count(*) from t where a >= 0 and b is null)$$);
rollback;
-- pgweigh: end
