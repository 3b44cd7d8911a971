-- Prepared statements: custom and generic plans, invalidation, run-time pruning.
\ir ../helpers.sql
create table t as select i as id, i % 100 as a from generate_series(1, 1000) i;
alter table t add primary key (id);
create table parted (id int, a int) partition by hash (id);
call for_each(128, $$
  create table part# partition of parted for values with (modulus 128, remainder ?)$$);
insert into parted select * from t;
vacuum analyze t, parted;
-- pgweigh: snapshot

-- pgweigh: step generic plan
prepare lookup as select a from t where id = $1;
do $$ begin
  for i in 1..1500 loop
    execute 'execute lookup(5)';
  end loop;
end $$;
deallocate lookup;
-- pgweigh: end

-- pgweigh: step custom plans
begin;
set local plan_cache_mode = force_custom_plan;
prepare lookup as select a from t where id = $1;
do $$ begin
  for i in 1..500 loop
    execute 'execute lookup(5)';
  end loop;
end $$;
deallocate lookup;
rollback;
-- pgweigh: end

-- pgweigh: step generic plan over 128 partitions
begin;
set local plan_cache_mode = force_generic_plan;
do $$ begin
  for i in 1..600 loop
    perform a from parted where id = i;
  end loop;
end $$;
rollback;
-- pgweigh: end

-- pgweigh: step generic update over 128 partitions
begin;
set local plan_cache_mode = force_generic_plan;
do $$ begin
  for i in 1..800 loop
    update parted set a = 0 where id = -i;
  end loop;
end $$;
rollback;
-- pgweigh: end

-- pgweigh: step 200 parameters
call run(1, format('prepare many as select a from t where id in (%s)', list('$#', ', ', 200)));
call run(60, format($$execute many(%s)$$, list('#', ', ', 200)));
deallocate many;
-- pgweigh: end

-- pgweigh: step hundreds of statements
call for_each(300, 'prepare s# as select a from t where id = #; execute s#');
select count(*) from pg_prepared_statements;
deallocate all;
-- pgweigh: end

-- pgweigh: step replanning after discard
do $$ begin
  for i in 1..300 loop
    discard plans;
    perform count(*) from t a join t b using (id) where a.id = 1;
  end loop;
end $$;
-- pgweigh: end

-- pgweigh: step replanning after a new search path
begin;
do $$ begin
  for i in 1..1500 loop
    perform set_config('search_path', case i % 2 when 0 then 'public' else 'x, public' end, true);
    perform a from t where id = 1;
  end loop;
end $$;
rollback;
-- pgweigh: end
