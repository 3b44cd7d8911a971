-- Planning joins and subqueries.
\ir ../helpers.sql
create table t as
  select i as id, i % 100 as a, i % 7 as b, i * 31 % 1000 as c from generate_series(1, 1000) i;
alter table t add primary key (id);
create index on t (a, b);
create table child (id int primary key, parent int references t, v int);
insert into child select id, id, a from t;
create table common as select i % 2000 as a, 'v' || i % 2000 as s from generate_series(1, 8000) i;
alter table common alter a set statistics 2000, alter s set statistics 2000;
vacuum analyze t, child, common;
-- pgweigh: snapshot

-- pgweigh: step two tables
call plan(100, $$select * from t join child on parent = t.id where t.a = 1$$);
-- pgweigh: end

-- pgweigh: step chain of 10
begin;
set local join_collapse_limit = 20;
call plan(15, format($$select 1 from t t0 %s$$, list('join t t# on t#.id = t?.c', ' ', 9)));
rollback;
-- pgweigh: end

-- pgweigh: step star of 8
call plan(10, format($$select 1 from t t0 %s$$,
  list('join child c# on c#.parent = t0.id + #', ' ', 7)));
-- pgweigh: end

-- pgweigh: step clique of 6
call plan(3, format($$select 1 from t t0 %s$$, list('join t t# using (a)', ' ', 5)));
-- pgweigh: end

-- pgweigh: step genetic search over 14
begin;
set local geqo_effort = 1;
call plan(2, format($$select 1 from t t0, %s where %s$$,
  list('t t#', ', ', 13),
  list('t#.id = t?.c', ' and ', 13)));
rollback;
-- pgweigh: end

-- pgweigh: step 50 joins in written order
begin;
set local join_collapse_limit = 1;
call plan(2, format($$select 1 from t t0 %s$$, list('join t t# on t#.id = t?.c', ' ', 50)));
rollback;
-- pgweigh: end

-- pgweigh: step outer joins
call plan(15, format($$
  select * from t t0 %s
  full join child on child.id = t5.id where t1.b > 0 or t1.c > 0$$,
  list('left join t t# on t#.a = t?.c', ' ', 5)));
-- pgweigh: end

-- pgweigh: step removal of 40 joins
call plan(6, format($$select t0.a from t t0 %s$$, list('left join t t# on t#.id = t0.c', ' ', 40)));
-- pgweigh: end

-- pgweigh: step self joins on the key
call plan(300, format($$select t0.a from t t0 %s$$, list('join t t# on t#.id = t?.id', ' ', 2)));
-- pgweigh: end

-- pgweigh: step semi and anti joins
call plan(10, format($$
  select 1 from t where a in (select v from child) and c in (select max(c) from t group by a)
  and %s
  and exists (select from child where parent = t.id)$$,
  list('not exists (select from child where v = t.b + #)', ' and ', 3)));
-- pgweigh: end

-- pgweigh: step 100 subplans
call plan(3, format($$select %s from t$$,
  list('(select v from child where id = t.a + #)', ', ', 100)));
-- pgweigh: end

-- pgweigh: step pull-up of 40 nested subqueries
call plan(3, format($$select * from %s t %s$$,
  list('(select id, a + # as a from', ' ', 40),
  list('where id > #) s', ' ', 40)));
-- pgweigh: end

-- pgweigh: step lateral and placeholders
call plan(10, format($$select * from t t0 %s$$,
  list('left join lateral (select coalesce(a, t?.c) c from t where id = t?.c) t#
  on true', ' ', 8)));
-- pgweigh: end

-- pgweigh: step 100 equivalence classes
call plan(1, format($$select 1 from t x, t y where %s$$, list('x.a + # = y.c + #', ' and ', 100)));
-- pgweigh: end

-- pgweigh: step union all of 200
call plan(1, format($$select * from (%s) s where id = 5$$,
  list('select id, # as n from t', ' union all ', 200)));
-- pgweigh: end

-- pgweigh: step set operations
call plan(8, format($$%s$$,
  list('(select a from t intersect select v from child except select #)', ' union ', 30)));
-- pgweigh: end

-- pgweigh: step join of long MCV lists
call plan(1, $$
  select 1 from common x join common y using (s) where x.a in (select a from common)$$);
-- pgweigh: end

-- pgweigh: step grouping, windows and ordering
call plan(6, format($$
  with c as materialized (select min(id) as lo, max(id) as hi from t)
  select distinct a, %s
  from t join child using (id), c where id > lo group by cube (a, b, t.c) having a > 1
  order by a limit 5$$, list('rank() over (partition by a order by sum(v + #))', ', ', 10)));
-- pgweigh: end
