-- A FOR loop over a query, into scalar variables.
create table entry as select i as id, i % 10 as amount from generate_series(1, 150000) i;
vacuum analyze entry;
create function entry_total() returns int language plpgsql as $$
declare k int; v int; total int := 0;
begin
  for k, v in select id, amount from entry loop total := total + v; end loop;
  return total;
end $$;
-- pgweigh: snapshot
-- pgweigh: step loop
select entry_total();
-- pgweigh: end
