-- Summing numeric columns.
create table payment as select (i % 100000 / 100.0)::numeric(12, 2) as net, (i % 7000 / 100.0)::numeric(12, 2) as tax
from generate_series(1, 400000) i;
vacuum analyze payment;
-- pgweigh: snapshot
set max_parallel_workers_per_gather = 0;
-- pgweigh: step query
select sum(net), avg(tax) from payment;
-- pgweigh: end
