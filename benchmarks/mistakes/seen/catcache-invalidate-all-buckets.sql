-- Creating and dropping views in a session that has looked at the columns of 300 tables.
do $$ begin for i in 1..300 loop
  execute format('create table t%s (a int, b int, c int, d int, e int, f int)', i);
end loop; end $$;
-- pgweigh: snapshot
select count(*) from pg_attribute where has_column_privilege(attrelid, attnum, 'select');
-- pgweigh: step ddl
do $$ begin for i in 1..50 loop
  create view v as select * from t1;
  drop view v;
end loop; end $$;
-- pgweigh: end
