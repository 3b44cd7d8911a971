-- Counting the rows of a vacuumed table.
create table event as select i as id from generate_series(1, 1000000) i;
vacuum analyze event;
-- pgweigh: snapshot
set max_parallel_workers_per_gather = 0;
-- pgweigh: step query
select count(*) from event;
-- pgweigh: end
