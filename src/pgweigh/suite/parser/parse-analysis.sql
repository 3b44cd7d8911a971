-- The lexer, the grammar and parse analysis, with nothing planned or executed.
\ir ../helpers.sql
create type pair as (x int, y text);
create table t (id int primary key, a int, b text, c numeric, d date, e int[], p pair, j jsonb);
call run(1, format($$create table wide (%s)$$, list('c# int', ', ', 1000)));
call for_each(100, $$create domain kind# as int$$);
call for_each(100, $$create function overloaded(kind#, int) returns int language sql return 1$$);
create function named(a int, b int = 2, c text = '') returns int
  language sql return a;
-- pgweigh: snapshot

-- pgweigh: step keywords and identifiers
call parse_only(15, format($$%s$$,
  list('select distinct Col#, "Q #" from s.tab# x where y is not null order by 1', '; ', 300)));
-- pgweigh: end

-- pgweigh: step long literals and comments
call parse_only(15, format('select /* %1$s */ %2$L, $x$%1$s$x$, E%3$L -- %1$s',
  repeat('some text ', 2000), repeat('it''s ', 4000), repeat('a', 20000)));
-- pgweigh: end

-- pgweigh: step numbers and escapes
call parse_only(15, format($$select %s$$,
  list('#, #.5e3, 9876543210#, x''1f'', E''\n\u00e9\x41'', U&''\0041'', $#', ', ', 300)));
-- pgweigh: end

-- pgweigh: step utility grammar
call parse_only(20, repeat($$
  create table a (b int not null default 1 references c on delete cascade, d varchar(9)[],
    e interval day to second(2), check (b > 0)) partition by range (b);
  alter table a add column f timestamp(3) with time zone, alter b set statistics 5;
  create unique index on a using btree (b desc nulls last) include (d) where b > 1;
  grant select (b), update on a to r with grant option; vacuum (analyze) a (b);
  copy a (b) to stdout with csv header; set local time zone 'UTC'; fetch backward 2 from k;
  create trigger g before update of b on a for each row execute function f(1, 'x');$$, 30));
-- pgweigh: end

-- pgweigh: step small query
call analyse_only(1500, $$select a, b from t where id = 1$$);
-- pgweigh: end

-- pgweigh: step 1000 named columns
call analyse_only(1, format($$select %s from wide$$, list('c#', ', ', 1000)));
-- pgweigh: end

-- pgweigh: step star over a wide join
call analyse_only(8, $$
  select count(*) from (select * from wide) a join (select * from wide) b using (c1)$$);
-- pgweigh: end

-- pgweigh: step group and order by 300 columns
call analyse_only(1, format($$select %s from wide group by %s order by %s$$,
  list('c# + 1', ', ', 300),
  list('c# + 1', ', ', 300),
  list('c# + 1', ', ', 300)));
-- pgweigh: end

-- pgweigh: step 300 tables in from
call analyse_only(3, format($$select 1 from %s where %s$$,
  list('t t#', ', ', 300),
  list('t#.a = 1', ' and ', 300)));
-- pgweigh: end

-- pgweigh: step 300 chained CTEs
call analyse_only(4, format($$with w0 as (select 1 as a), %s select * from w300$$,
  list('w# as (select a from w?)', ', ', 300)));
-- pgweigh: end

-- pgweigh: step insert of 1000 rows
call analyse_only(3, format($$insert into t (id, a, b, c) values %s$$,
  list('(#, null, ''x'', 1.5)', ', ', 1000)));
-- pgweigh: end

-- pgweigh: step operators that need coercion
call analyse_only(4, format($$select %s from t$$,
  list('a + c * 1.5, b || #, d - #, a::int2 < 2.0, e || 1', ', ', 100)));
-- pgweigh: end

-- pgweigh: step overloaded and named calls
call analyse_only(3, format($$select %s$$,
  list('overloaded(1::kind#, 1), named(#), named(c => ''x'', a => 1)', ', ', 100)));
-- pgweigh: end

-- pgweigh: step tour of clauses
call analyse_only(60, $$
  with recursive r (n, m) as (select 1, 2 union all select n + 1, m from r where n < 5)
      search depth first by n set ord cycle n set seen using path,
    u as (update t set (a, b) = (select 1, 'x'), e[1:2] = '{1,2}', p.x = 1, j['k'] = '1'
      returning *),
    i as (insert into t as o (id, e[1], p.y) values (default, 2, 'x') on conflict (id)
      do update set a = excluded.a where o.a > 0 returning id),
    x as (delete from t using r where id = n returning t.*)
  select distinct on (t.a) t.a, (t.p).*, case t.a when 1 then 'x' end collate "C", nullif(t.a, 1),
    greatest(t.a, 2.5), (t.a, t.b) < (1, 'x'), t.a between symmetric 1 and 2, t.b similar to 'x',
    t.a is distinct from 1, t.a in (1, 2, t.id), t.a > all (select n from r), array[[1], [2]],
    current_date, (t.a > 1) is unknown, row(1, 'x')::pair, sum(t.a) filter (where t.a > 0) over w,
    (select percentile_cont(0.5) within group (order by n) + grouping(m) from r group by cube (m))
  from t tablesample system (10) full join u using (id) natural join i,
    lateral rows from (unnest(t.e), jsonb_to_record(t.j) as (z int)) with ordinality f
  window w as (partition by t.b order by t.a range between 1 preceding and current row)
  order by t.a using > fetch first 3 rows with ties$$);
-- pgweigh: end

-- pgweigh: step errors with positions and hints
do $$ begin
  for i in 1..30 loop
    begin execute 'select c1000x from wide'; exception when undefined_column then null; end;
    begin execute 'select from where'; exception when syntax_error then null; end;
    begin execute 'select d + b from t'; exception when undefined_function then null; end;
    begin execute 'select named(1.5, 2)'; exception when undefined_function then null; end;
    begin execute 'select a from t group by b'; exception when grouping_error then null; end;
    begin execute 'select t.a from t x'; exception when undefined_table then null; end;
  end loop;
end $$;
-- pgweigh: end
