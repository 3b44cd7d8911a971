-- Sorts of each kind, and window frames.
\ir ../helpers.sql
create table t as
  select i as id, i * 7919 % 30011 as r, i % 4 as few, i / 10 as tens, nullif(i % 3, 0) * i as n,
    (i::int8 * i * 7919 % 1000003) as big, md5(i::text) as s
  from generate_series(1, 30000) i;
create index on t (tens);
create table prefixed as select 'a long common prefix ' || s as s from t where id <= 15000;
create table w as select id, r, few, tens from t where id <= 10000;
create index on w (id);
vacuum analyze t, prefixed, w;
-- pgweigh: snapshot

-- pgweigh: step integers in random order
select answer(2, $$select r from t order by r offset 29999$$);
-- pgweigh: end

-- pgweigh: step sorted input
select id, s from t order by id offset 29999;
-- pgweigh: end

-- pgweigh: step reversed input with NULLs
select answer(2, $$select n from t order by n desc nulls last offset 29999$$);
-- pgweigh: end

-- pgweigh: step four distinct keys
select few, few + 1 from t order by few offset 29999;
-- pgweigh: end

-- pgweigh: step three keys
select few, big, id from t order by few, big desc, id offset 29999;
-- pgweigh: end

-- pgweigh: step abbreviated text
select s from t order by s offset 29999;
-- pgweigh: end

-- pgweigh: step text with a common prefix
select s from prefixed order by s offset 14999;
-- pgweigh: end

-- pgweigh: step external merge in many passes
begin;
set local work_mem = '64kB';
select big, id from t order by big, id offset 29999;
rollback;
-- pgweigh: end

-- pgweigh: step external sort read backwards
begin;
set local work_mem = '256kB';
declare c scroll cursor for select r, s from t order by r;
move forward all in c;
move backward all in c;
rollback;
-- pgweigh: end

-- pgweigh: step top ten
select answer(5, $$select big from t order by big offset 9 limit 1$$);
-- pgweigh: end

-- pgweigh: step top 1000 of reversed input
select answer(2, $$select id from t order by id desc offset 999 limit 1$$);
-- pgweigh: end

-- pgweigh: step incremental sort of small groups
begin;
set local enable_sort = off;
select answer(2, $$select tens, r from t order by tens, r offset 29999$$);
rollback;
-- pgweigh: end

-- pgweigh: step incremental sort of large groups
begin;
set local enable_sort = off;
select k, r from (select id / 1000 as k, r from t order by 1 offset 0) s order by k, r offset 29999;
rollback;
-- pgweigh: end

-- pgweigh: step merge append
begin;
set local enable_sort = off;
select answer(4, $$
  select id from (select id from w union all select id from w union all select tens from t) s
  order by id offset 49999$$);
rollback;
-- pgweigh: end

-- pgweigh: step ranking
select answer(2, $$
  select sum(a + b + c + d) from (
    select row_number() over o a, rank() over o b, dense_rank() over o c, ntile(7) over o d
    from w window o as (order by id)) s$$);
-- pgweigh: end

-- pgweigh: step lag, lead and nth value
select answer(2, $$
  select sum(a + b + c) from (
    select lag(r) over o a, lead(r, 5) over o b, nth_value(r, 3) over o c
    from w window o as (order by id)) s$$);
-- pgweigh: end

-- pgweigh: step many small window partitions
select sum(x) from (select sum(r) over (partition by tens) x from t) s;
-- pgweigh: end

-- pgweigh: step moving frame with an inverse
select sum(x) from (select sum(r) over (order by id rows 100 preceding) x from w) s;
-- pgweigh: end

-- pgweigh: step moving frame without an inverse
select sum(x) from (select max(r) over (order by id range 10 preceding) x from w) s;
-- pgweigh: end

-- pgweigh: step groups frame with exclusion
select sum(x) from (
  select count(*) over (order by id groups between 2 preceding and 2 following exclude group) x
  from w) s;
-- pgweigh: end

-- pgweigh: step window that spills
begin;
set local work_mem = '64kB';
select sum(x) from (select count(s) over () x from t) s;
rollback;
-- pgweigh: end
