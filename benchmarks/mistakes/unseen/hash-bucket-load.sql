-- A hash join of a fact table with a dimension that fits in work_mem.
create table customer as select i as id from generate_series(1, 30000) i;
create table purchase as select (i * 7919::bigint % 30000)::int + 1 as customer from generate_series(1, 200000) i;
vacuum analyze customer, purchase;
-- pgweigh: snapshot
set max_parallel_workers_per_gather = 0;
-- pgweigh: step query
select count(*) from purchase join customer on id = customer;
-- pgweigh: end
