-- What pg_stat_statements and auto_explain add to each statement.
create table items as select id, id % 10 as kind from generate_series(1, 100) id;
alter table items add primary key (id);
create table statements as
select 'select count(*) from items where false and kind in ('
         || string_agg(g::text, ', ') || ')' as long_list,
       'select ' || string_agg('kind + ' || g, ', ') filter (where g <= 300)
         || ' from items where false' as wide
from generate_series(1, 2000) g;
vacuum analyze;
-- pgweigh: snapshot

-- pgweigh: step count prepared statements
begin;
set local pg_stat_statements.track = 'all';
do $$ begin
  for i in 1..6000 loop perform i; end loop;
end $$;
rollback;
-- pgweigh: end

-- pgweigh: step count planned statements
begin;
set local pg_stat_statements.track = 'all';
set local pg_stat_statements.track_planning = on;
do $$ begin
  for i in 1..600 loop execute 'select kind from items where id = ' || i; end loop;
end $$;
rollback;
-- pgweigh: end

-- pgweigh: step count utility statements
begin;
set local pg_stat_statements.track = 'all';
do $$ begin
  for i in 1..5000 loop execute 'set local work_mem = 5000'; end loop;
end $$;
rollback;
-- pgweigh: end

-- pgweigh: step normalize many constants
begin;
set local pg_stat_statements.track = 'all';
do $$ declare s statements := (select t from statements t); begin
  for i in 1..9 loop
    perform pg_stat_statements_reset();
    execute s.long_list;
    execute s.wide;
  end loop;
end $$;
rollback;
-- pgweigh: end

-- pgweigh: step add and read entries
begin;
set local pg_stat_statements.track = 'all';
do $$ begin
  perform pg_stat_statements_reset();
  for i in 1..60 loop execute 'select 1' || repeat(', 1', i); end loop;
  for i in 1..120 loop perform count(query) from pg_stat_statements; end loop;
  perform pg_stat_statements_reset();
end $$;
rollback;
-- pgweigh: end

-- pgweigh: step instrument for auto_explain
begin;
set local auto_explain.log_min_duration = '1h';
set local auto_explain.log_nested_statements = on;
set local auto_explain.log_analyze = on;
set local auto_explain.log_buffers = on;
do $$ begin
  for i in 1..600 loop perform sum(kind) from items; end loop;
end $$;
rollback;
-- pgweigh: end

-- pgweigh: step print plans with auto_explain
-- At this level the plans are formatted, but reach neither the log nor the client.
begin;
set local auto_explain.log_min_duration = 0;
set local auto_explain.log_nested_statements = on;
set local auto_explain.log_level = debug5;
set local auto_explain.log_verbose = on;
set local auto_explain.log_format = json;
do $$ begin
  for i in 1..800 loop perform kind from items where id = 7 order by 1; end loop;
end $$;
rollback;
-- pgweigh: end
