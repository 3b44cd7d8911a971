-- Caches and their invalidation, settings, locks and notifications.
\ir ../helpers.sql
call for_each(300, $$create table t# (id int)$$);
call for_each(100, $$create schema s#$$);
create table numbers as select i, 't' || 1 + i % 300 as name from generate_series(1, 5000) i;
create function configured(int) returns int language plpgsql
  set work_mem = '1MB' set search_path = s1, public as 'begin return $1; end';
create role suite_user;
vacuum analyze numbers;
-- pgweigh: snapshot

-- pgweigh: step catalog cache hits
select answer(8, $$select count(to_regclass(name)) from numbers$$);
-- pgweigh: end

-- pgweigh: step catalog cache entries for missing names
select answer(5, $$select count(to_regclass('missing' || i)) from numbers$$);
-- pgweigh: end

-- pgweigh: step search path of 100 schemas
begin;
select set_config('search_path', list('s#', ', ', 100) || ', public', true) is null;
select answer(2, $$select count(to_regclass('t1')) from numbers where i <= 1000$$);
rollback;
-- pgweigh: end

-- pgweigh: step changes of search path
begin;
select answer(4, $$
  select count(set_config('search_path', 's' || i % 100 + 1 || ', public', true))
  from public.numbers$$);
rollback;
-- pgweigh: end

-- pgweigh: step rebuild of cached relations
begin;
set local client_min_messages = error;
-- A change to a publication of all tables invalidates every cached relation.
call run(1, format($$create publication p for all tables; drop publication p; select from %s$$,
  list('t#', ' union all select from ', 300)));
rollback;
-- pgweigh: end

-- pgweigh: step invalidation of one relation
begin;
do $$ begin
  for i in 1..300 loop
    alter table t1 alter id set statistics 5;
    perform from t1;
  end loop;
end $$;
rollback;
-- pgweigh: end

-- pgweigh: step 300 record types
call run(1, format($$%s$$, list('select r = r from (select 1 as c#) r offset 0', '; ', 300)));
-- pgweigh: end

-- pgweigh: step set and reset
do $$ begin
  for i in 1..4000 loop
    set work_mem = '2MB';
    set datestyle = 'German';
    perform current_setting('work_mem');
    reset work_mem;
    reset datestyle;
  end loop;
end $$;
-- pgweigh: end

-- pgweigh: step function with settings
select answer(5, $$select count(configured(i)) from numbers$$);
-- pgweigh: end

-- pgweigh: step 100 custom settings
begin;
select answer(4, $$select count(set_config('suite.v' || i % 100, name, true)) from numbers$$);
rollback;
-- pgweigh: end

-- pgweigh: step changes of role
do $$ begin
  for i in 1..5000 loop
    set role suite_user;
    reset role;
    set session authorization suite_user;
    reset session authorization;
  end loop;
end $$;
-- pgweigh: end

-- pgweigh: step locks on 300 tables
do $$ declare command text = format('lock %s in access share mode',
  (select string_agg('t' || g, ', ') from generate_series(1, 300) g)); begin
  for i in 1..40 loop
    execute command;
    commit;
  end loop;
end $$;
-- pgweigh: end

-- pgweigh: step strong locks
do $$ begin
  for i in 1..600 loop
    lock t1, t2, t3, t4, t5 in access exclusive mode;
    commit;
  end loop;
end $$;
-- pgweigh: end

-- pgweigh: step advisory locks
do $$ begin
  for i in 1..8 loop
    perform pg_advisory_lock(n.i) from numbers n where n.i <= 2000;
    perform pg_advisory_unlock_all();
  end loop;
end $$;
-- pgweigh: end

-- pgweigh: step view of 2000 locks
begin;
select count(pg_try_advisory_xact_lock_shared(i, 1)) from numbers where i <= 2000;
select answer(6, $$
  select count(*), pg_blocking_pids(pg_backend_pid()) from pg_locks where locktype = 'advisory'$$);
rollback;
-- pgweigh: end

-- pgweigh: step distinct and repeated notifications
do $$ begin
  for i in 1..5 loop
    perform pg_notify('channel', (n.i % 2500)::text) from numbers n;
    commit;
  end loop;
end $$;
-- pgweigh: end

-- pgweigh: step 300 channels
do $$ begin
  for i in 1..10 loop
    execute (select string_agg('listen c' || g, '; ') from generate_series(1, 300) g);
    commit;
    perform pg_listening_channels();
    unlisten *;
    commit;
  end loop;
end $$;
-- pgweigh: end

-- pgweigh: step DDL among many cached catalog entries
select count(*) > 0 from pg_attribute where has_column_privilege(attrelid, attnum, 'select');
begin;
call run(40, $$create view passing as select * from t1; drop view passing$$);
rollback;
-- pgweigh: end

-- pgweigh: step DDL among many cached plans
call for_each(300, $$prepare p# as select 1$$);
begin;
call run(40, $$create view passing as select * from t1; drop view passing$$);
rollback;
deallocate all;
-- pgweigh: end

-- pgweigh: step commits among many cached relations
do $$ begin
  perform pg_relation_size(oid) from pg_class where relkind in ('r', 'i');
  for i in 1..5000 loop
    commit;
  end loop;
end $$;
-- pgweigh: end

-- pgweigh: step subtransactions among many open cursors
begin;
call for_each(200, $$declare c# cursor for select 1$$);
do $$ begin for i in 1..1500 loop
  begin
    perform 1;
  exception when others then null;
  end;
end loop; end $$;
rollback;
-- pgweigh: end
