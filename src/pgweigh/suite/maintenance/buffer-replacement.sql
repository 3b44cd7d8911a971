-- Tables larger than a very small buffer pool, read from the operating system's cache.
\ir ../helpers.sql
-- More pages than a bitmap of 64 kB can hold exactly.
create table big with (fillfactor = 10) as
  select i as id, i * 7919 % 24001 as r from generate_series(1, 24000) i;
create index on big (r);
create table dirtied with (fillfactor = 10) as select * from big where id <= 6000;
create table loaded (like big) with (fillfactor = 10);
vacuum analyze big, dirtied;
-- pgweigh: snapshot

-- pgweigh: step sequential scan through a ring
select sum(id) from big;
-- pgweigh: end

-- pgweigh: step random reads
begin;
set local enable_seqscan = off;
set local enable_bitmapscan = off;
select sum(id) from big where r < 3000;
rollback;
-- pgweigh: end

-- pgweigh: step bitmap scan
begin;
set local enable_seqscan = off;
set local enable_indexscan = off;
select answer(3, $$select sum(id) from big where r < 1000$$);
rollback;
-- pgweigh: end

-- pgweigh: step lossy bitmap scan
begin;
set local enable_seqscan = off;
set local enable_indexscan = off;
set local work_mem = '64kB';
select sum(id) from big where r < 9000;
rollback;
-- pgweigh: end

-- pgweigh: step eviction of dirty pages
begin;
select answer(6, $$select count(*) from (select from dirtied where id % 10 = 0 for update) s$$);
rollback;
-- pgweigh: end

-- pgweigh: step extension of a table
begin;
truncate loaded;
insert into loaded select * from dirtied;
rollback;
-- pgweigh: end

-- pgweigh: step bulk write
begin;
create table copied with (fillfactor = 10) as table dirtied;
rollback;
-- pgweigh: end

-- pgweigh: step eviction of local buffers
begin;
create temp table scratch with (fillfactor = 10) as table dirtied;
select answer(3, 'select sum(id) from scratch');
rollback;
-- pgweigh: end

-- pgweigh: step checkpoint
select count(*) from (select from dirtied for update) s;
checkpoint;
-- pgweigh: end
