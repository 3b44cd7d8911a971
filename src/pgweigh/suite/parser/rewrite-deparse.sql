-- Views, rules and row security, and turning trees back into text.
\ir ../helpers.sql
create table t (id int primary key, a int default 7, b text, e int[], j jsonb);
create table audit (id int, a int);
create view v0 as select * from t;
call for_each(40, $$create view v# as select * from v? where a <> # with local check option$$);
create view barrier with (security_barrier) as select * from t where a > 0;
create table ruled (id int, a int);
call for_each(30, $$
  create rule r# as on update to ruled where new.a = #
  do also insert into audit values (old.id, new.a)$$);
create table secured (id int primary key, a int);
alter table secured enable row level security;
call for_each(50, $$create policy p# on secured using (a = #) with check (a > -#)$$);
create policy known on secured as restrictive using (exists (select from t where t.id = secured.a));
create role suite_reader;
grant all on t, secured to suite_reader;
call run(1, format($$create table wide (%s)$$, list('c# int', ', ', 400)));
create view wide_join as select * from wide a natural join wide b natural join wide c;
call run(1, format($$create view many_tables as select 1 as one from %s$$,
  list('audit a#', ', ', 200)));
create view tour as
  with recursive r (n) as (values (1) union all select n + 1 from r where n < 5)
    search breadth first by n set ord cycle n set seen using path
  select distinct on (a) case when a > 1 then -a else 0 end as k, coalesce(b, 'x') collate "C" as c,
    nullif(a, 1), least(a, 2), e[1:2], j['k'], (a, b) < (1, 'x') as rc, a = any (e) as sa,
    a is distinct from 1 as df, not (a > 1) is true or b is null as bt, array[a, 1] as ar,
    e::int8[] as ac, b::int as io, b::varchar(5) as vc, current_date as cd, (t).id,
    extract(year from now() at time zone 'UTC'), trim(both 'x' from b), substring(b from 1 for 2),
    make_interval(days => a), a in (select n from r) as sl, exists (table audit) as ex,
    sum(a) over (partition by b order by a groups 1 preceding exclude ties),
    (select string_agg(distinct b, ',' order by b) filter (where a > 0) || grouping(a)
      || mode() within group (order by id) from t group by rollup (a, b) having a > 1) as ag,
    array((select 1 intersect select 2) except all select 3 order by 1 limit 1) as so
  from t tablesample bernoulli (5) repeatable (1) left join audit x (i, z) on i = id,
    lateral rows from (unnest(e), jsonb_to_record(j) as (y int)) with ordinality f
  order by a desc nulls last offset 1;
create function changes(x int, inout y int = 1) language sql strict cost 5 set work_mem = '1MB'
begin atomic
  insert into t (id, e[1]) values (x, 1), (2, 2) on conflict (id) do update set a = excluded.a;
  update t set (a, b) = (select 1, 'x') from audit where audit.id = t.id;
  delete from t using audit where audit.a = t.a returning t.a;
  select a from t for update skip locked;
end;
create table defined (id int references t on delete cascade deferrable, r int4range,
  b text default 'x' || 1 check (b like 'x%'), unique (id) include (b),
  exclude using gist (r with &&));
create index defined_b on defined (lower(b) text_pattern_ops desc) with (fillfactor = 50)
  where id > 0;
create trigger unchanged before update of b on defined for each row when (old.b = new.b)
  execute function suppress_redundant_updates_trigger();
create statistics defined_stats on id, lower(b) from defined;
create table parted (a int, b text) partition by range (a, lower(b));
create table part partition of parted for values from (1, 'a') to (2, maxvalue);
-- pgweigh: snapshot

-- pgweigh: step 40 nested views
call analyse_only(150, $$select * from v40$$);
-- pgweigh: end

-- pgweigh: step writes through nested views
call analyse_only(30, $$
  with i as (insert into v20 (id) values (1)) update v20 set a = 1 where id = 2 returning *$$);
-- pgweigh: end

-- pgweigh: step 30 rules
call analyse_only(80, $$update ruled set a = a + 1 where id = 1$$);
-- pgweigh: end

-- pgweigh: step security barrier
call plan(100, $$
  update barrier set a = 1 where id in (select id from barrier where b like 'x%')$$);
-- pgweigh: end

-- pgweigh: step 50 policies
begin;
set local role = suite_reader;
call plan(30, $$insert into secured select * from secured on conflict (id) do update set a = 1$$);
rollback;
-- pgweigh: end

-- pgweigh: step deparse a tour of nodes
do $$ begin
  for i in 1..30 loop
    perform pg_get_viewdef('tour'::regclass), pg_get_viewdef('tour'::regclass, true);
  end loop;
end $$;
-- pgweigh: end

-- pgweigh: step deparse a wide join
do $$ begin
  for i in 1..4 loop
    perform pg_get_viewdef('wide_join'::regclass);
  end loop;
end $$;
-- pgweigh: end

-- pgweigh: step deparse 200 tables
do $$ begin
  for i in 1..40 loop
    perform pg_get_viewdef('many_tables'::regclass);
  end loop;
end $$;
-- pgweigh: end

-- pgweigh: step deparse definitions
do $$ begin
  for i in 1..50 loop
    perform pg_get_functiondef('changes'::regproc), pg_get_indexdef('defined_b'::regclass),
      pg_get_partkeydef('parted'::regclass), pg_get_partition_constraintdef('part'::regclass);
    perform pg_get_constraintdef(oid) from pg_constraint where conrelid = 'defined'::regclass;
    perform pg_get_triggerdef(oid) from pg_trigger where tgrelid = 'defined'::regclass;
    perform pg_get_expr(adbin, adrelid) from pg_attrdef;
    perform pg_get_statisticsobjdef(oid) from pg_statistic_ext;
    perform pg_get_ruledef(oid) from pg_rewrite where rulename = 'r1';
  end loop;
end $$;
-- pgweigh: end

-- pgweigh: step store and read a view
begin;
call run(10, $$
  create or replace view copied as select * from tour;
  prepare reading as select * from copied, wide_join; deallocate reading$$);
rollback;
-- pgweigh: end

-- pgweigh: step print trees
begin;
set local debug_print_parse = on;
set local debug_print_rewritten = on;
set local debug_print_plan = on;
set local log_min_messages = fatal;
call plan(4, $$select * from tour$$);
rollback;
-- pgweigh: end

-- pgweigh: step query identifiers
begin;
set local compute_query_id = on;
call analyse_only(20, format($$select %s from tour x (k, b, a)$$,
  list('a + #, b in (''x'', ''y'', ''#'')', ', ', 100)));
rollback;
-- pgweigh: end

-- pgweigh: step explain formats
do $$ begin
  for i in 1..15 loop
    execute 'explain (verbose, format json) select * from tour';
    execute 'explain (analyze, buffers, wal, settings, format yaml) select * from v5';
    execute 'explain (analyze, format xml) select a from t group by a order by 1';
  end loop;
end $$;
-- pgweigh: end
