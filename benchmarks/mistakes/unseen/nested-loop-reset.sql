-- metric: memory
create table host as select 'Host' || i || '.example.org' as name from generate_series(1, 600) i;
create table banned as select 'spam' || i as prefix from generate_series(1, 500) i;
vacuum analyze host, banned;
-- pgweigh: snapshot
set max_parallel_workers_per_gather = 0;
-- pgweigh: step query
select count(*) from host join banned on starts_with(lower(name), prefix);
-- pgweigh: end
