-- VACUUM, ANALYZE, CLUSTER, REINDEX and TRUNCATE.
\ir ../helpers.sql
create table source as
  select i as id, i * 7919 % 30011 as r, i % 100 as a, md5(i::text) as s
  from generate_series(1, 20000) i;
create table victim (id int, r int);
create table indexed (id int, r int);
call for_each(4, $$create index on indexed (r, id)$$);
create table mostly_live as select a, r % 1000 as b from source, generate_series(1, 3);
call for_each(3, $$create index on mostly_live (a, b)$$);
create table sparse with (fillfactor = 10) as select id, s from source limit 4000;
create table rewritten as select * from source limit 8000;
create index rewritten_r on rewritten (r);
create table sampled as table source;
create table containers as
  select array[a, r % 500, id % 7] as e, int4range(id, id + a) as g,
    format('w%s x%s', a, r % 900)::tsvector as v
  from source limit 7000;
create table related as select a, a % 10 as b, r % 20 as c from source limit 3000;
create statistics related_stats on a, b, (c + 1) from related;
call run(1, format($$create table wide as select %s from source limit 1000$$,
  list('id % # as c#', ', ', 100)));
create table parted (id int, a int) partition by hash (id);
call for_each(60, $$
  create table part# partition of parted for values with (modulus 60, remainder ?)$$);
insert into parted select id, a from source;
vacuum analyze;
vacuum freeze sparse;
-- pgweigh: snapshot

-- pgweigh: step vacuum of aborted rows
begin;
insert into victim select id, r from source;
rollback;
vacuum victim;
-- pgweigh: end

-- pgweigh: step vacuum of scattered rows with four indexes
insert into indexed select id, r from source limit 2500;
delete from indexed where id % 3 = 0;
vacuum (parallel 0) indexed;
truncate indexed;
-- pgweigh: end

-- pgweigh: step vacuum of one row among many index entries
insert into mostly_live values (-1, -1);
delete from mostly_live where a = -1;
vacuum (index_cleanup on, parallel 0) mostly_live;
insert into mostly_live values (-1, -1);
delete from mostly_live where a = -1;
vacuum (index_cleanup on, parallel 0) mostly_live;
-- pgweigh: end

-- pgweigh: step parallel vacuum
insert into indexed select id, r from source limit 1500;
delete from indexed where id % 3 = 0;
set min_parallel_index_scan_size = 0;
vacuum (parallel 2) indexed;
reset min_parallel_index_scan_size;
truncate indexed;
-- pgweigh: end

-- pgweigh: step freezing
insert into victim select id, r from source;
vacuum freeze victim;
truncate victim;
-- pgweigh: end

-- pgweigh: step vacuum of frozen pages
vacuum (disable_page_skipping) sparse, source;
vacuum (disable_page_skipping) sparse, source;
vacuum (disable_page_skipping) sparse, source;
vacuum (disable_page_skipping) sparse, source;
vacuum (disable_page_skipping) sparse, source;
vacuum (disable_page_skipping) sparse, source;
-- pgweigh: end

-- pgweigh: step vacuum with nothing to do
vacuum parted;
vacuum parted;
vacuum parted;
vacuum parted;
vacuum parted;
vacuum parted;
vacuum parted;
vacuum parted;
-- pgweigh: end

-- pgweigh: step reuse of free space
insert into victim select id, r from source limit 10000;
delete from victim where id % 2 = 0;
vacuum victim;
insert into victim select id, r from source limit 5000;
truncate victim;
-- pgweigh: end

-- pgweigh: step vacuum full
vacuum full rewritten;
-- pgweigh: end

-- pgweigh: step cluster by sorting
begin;
set local enable_indexscan = off;
cluster rewritten using rewritten_r;
rollback;
-- pgweigh: end

-- pgweigh: step cluster by index scan
begin;
set local enable_sort = off;
cluster rewritten using rewritten_r;
rollback;
-- pgweigh: end

-- pgweigh: step reindex
begin;
call run(2, $$reindex table rewritten$$);
rollback;
-- pgweigh: end

-- pgweigh: step reindex concurrently
reindex table concurrently rewritten;
-- pgweigh: end

-- pgweigh: step truncate 60 partitions
begin;
truncate parted;
rollback;
-- pgweigh: end

-- pgweigh: step analyze integers
analyze sampled (id, r, a);
-- pgweigh: end

-- pgweigh: step analyze text
analyze sampled (s);
-- pgweigh: end

-- pgweigh: step analyze arrays, ranges and words
analyze containers;
-- pgweigh: end

-- pgweigh: step analyze extended statistics
analyze related;
-- pgweigh: end

-- pgweigh: step analyze 100 columns
analyze wide;
-- pgweigh: end

-- pgweigh: step analyze 60 partitions
analyze parted;
-- pgweigh: end
