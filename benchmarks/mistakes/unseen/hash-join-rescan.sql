-- A correlated subquery with a hash join whose hashed side does not depend on the outer row.
create table product as select i as id, i % 50 as price from generate_series(1, 500) i;
create table line as select i % 500 + 1 as product, i / 1000 as invoice from generate_series(0, 199999) i;
create index on line (invoice);
vacuum analyze product, line;
-- pgweigh: snapshot
set max_parallel_workers_per_gather = 0;
-- pgweigh: step query
select sum((select sum(price) from line join product on id = product where invoice = i))
from generate_series(0, 199) i;
-- pgweigh: end
