-- A filter with an IN list of 30 strings.
create table item as select i as id, 'sku' || i % 1000 as sku from generate_series(1, 300000) i;
vacuum analyze item;
-- pgweigh: snapshot
set max_parallel_workers_per_gather = 0;
select string_agg(quote_literal('sku' || i * 31), ', ') as skus from generate_series(1, 30) i \gset
-- pgweigh: step query
select count(*) from item where sku in (:skus);
-- pgweigh: end
