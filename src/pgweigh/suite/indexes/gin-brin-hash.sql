-- GIN, BRIN and hash indexes.
\ir ../helpers.sql
create table source as
  select i as id, i * 7919 % 30011 as r, i % 10 as a from generate_series(1, 30000) i;
create table docs as
  select id, array[a, 10 + id % 100, 200 + r] as e, jsonb_build_object('a', a, 'r', r) as j,
    format('all w%s x%s', a, id % 500)::tsvector as v
  from source where id <= 5000;
create table inverted as table docs;
create index on inverted using gin (e);
create index on inverted using gin (j);
create index on inverted using gin (j jsonb_path_ops);
create index on inverted using gin (v);
create table pending (e int[]);
create index on pending using gin (e);
create table waiting (like pending including indexes);
insert into waiting select e from docs limit 2000;
create table direct (e int[]);
create index on direct using gin (e) with (fastupdate = off);
create table ranged with (fillfactor = 20) as
  select id, r, id::float8 as f, date '2000-01-01' + id as d, int4range(id, id + 5) as g
  from source where id <= 5000;
create index on ranged using brin (id, r int4_bloom_ops, f float8_minmax_multi_ops, g)
  with (pages_per_range = 1);
create table appended (id int, r int);
create index on appended using brin (id, r int4_minmax_multi_ops) with (pages_per_range = 2);
create table hashed as table source;
create index on hashed using hash (r);
create table buckets (k int);
create index on buckets using hash (k);
vacuum analyze source, docs, inverted, ranged, hashed;
-- pgweigh: snapshot

-- pgweigh: step GIN build on arrays
begin;
create index on docs using gin (e);
rollback;
-- pgweigh: end

-- pgweigh: step GIN build on jsonb and words
begin;
create index on docs using gin (j, v) where id <= 2500;
rollback;
-- pgweigh: end

-- pgweigh: step GIN insert through the pending list
begin;
set local gin_pending_list_limit = '64kB';
truncate pending;
insert into pending select e from docs limit 3000;
rollback;
-- pgweigh: end

-- pgweigh: step GIN insert of distinct keys
begin;
truncate direct;
insert into direct select e from docs limit 2000;
rollback;
-- pgweigh: end

-- pgweigh: step GIN posting tree and vacuum
insert into pending select '{1}' from source limit 6000;
delete from pending where ctid > '(9,0)';
vacuum pending;
truncate pending;
-- pgweigh: end

-- pgweigh: step GIN rare and frequent keys
begin;
set local enable_seqscan = off;
select answer(3, $$
  select sum((select count(*) from inverted where e @> array[d.e[1], d.e[3]])) from docs d
  where id <= 1000$$);
rollback;
-- pgweigh: end

-- pgweigh: step GIN overlap with 500 keys
begin;
set local enable_seqscan = off;
select answer(5, $$
  select count(*) from inverted where e && array(select 200 + r from source limit 500)$$);
rollback;
-- pgweigh: end

-- pgweigh: step GIN prefixes, negation and jsonb
begin;
set local enable_seqscan = off;
select answer(15, $$
  select (select count(*) from inverted where v @@ 'all & x1:* & !w3'),
    (select count(*) from inverted where j @> '{"a": 1}' and j ? 'r' and j @@ '$.a == 1')$$);
rollback;
-- pgweigh: end

-- pgweigh: step GIN search of the pending list
begin;
set local enable_seqscan = off;
select answer(60, $$select count(*) from waiting where e @> '{3, 13}'$$);
rollback;
-- pgweigh: end

-- pgweigh: step BRIN build of minmax
begin;
call run(2, $$create index on source using brin (id, r) with (pages_per_range = 1)$$);
rollback;
-- pgweigh: end

-- pgweigh: step BRIN build of other classes
begin;
call run(2, $$create index on ranged using brin (r int4_bloom_ops, d date_minmax_multi_ops, g)$$);
rollback;
-- pgweigh: end

-- pgweigh: step BRIN search
begin;
set local enable_seqscan = off;
select answer(30, $$
  select (select count(*) from ranged where id between 50 and 60),
    (select count(*) from ranged where r = 7919), (select count(*) from ranged where f = 77),
    (select count(*) from ranged where g @> 99)$$);
rollback;
-- pgweigh: end

-- pgweigh: step BRIN insert and summarize
begin;
truncate appended;
insert into appended select id, r from source limit 6000;
select brin_summarize_new_values('appended_id_r_idx') > 0;
select brin_desummarize_range('appended_id_r_idx', 0);
rollback;
-- pgweigh: end

-- pgweigh: step hash build
begin;
create index on source using hash (r) where a < 5;
rollback;
-- pgweigh: end

-- pgweigh: step hash insert with splits
begin;
truncate buckets;
insert into buckets select r from source limit 8000;
rollback;
-- pgweigh: end

-- pgweigh: step hash overflow pages and vacuum
insert into buckets select a from source limit 5000;
delete from buckets where k > 2;
vacuum buckets;
truncate buckets;
-- pgweigh: end

-- pgweigh: step hash lookups
begin;
set local enable_seqscan = off;
set local enable_bitmapscan = off;
select count(*) from docs d where exists (select from hashed where r = d.id offset 0);
rollback;
-- pgweigh: end
