-- Planning a join on columns that both have 100 most common values.
create table sale as select i as id, i % 100 as shop from generate_series(1, 5000) i;
create table refund as select i as id, i % 100 as shop from generate_series(1, 5000) i;
vacuum analyze sale, refund;
-- pgweigh: snapshot
-- pgweigh: step plan
do $$ begin for i in 1..500 loop
  execute 'explain select * from sale join refund using (shop) where sale.id = 1';
end loop; end $$;
-- pgweigh: end
