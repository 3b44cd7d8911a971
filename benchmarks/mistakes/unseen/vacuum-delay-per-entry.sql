-- Vacuuming a few dead rows out of a table with three indexes.
create table job as select i as id, i % 100 as queue, i % 1000 as owner from generate_series(1, 500000) i;
create index on job (id);
create index on job (queue);
create index on job (owner);
vacuum analyze job;
-- pgweigh: snapshot
-- pgweigh: step vacuum
delete from job where id = (select min(id) from job);
vacuum (index_cleanup on, parallel 0) job;
-- pgweigh: end
