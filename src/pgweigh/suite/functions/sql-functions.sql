-- Functions in SQL, inlined and not, and user-defined aggregates, operators and casts.
create table items as
select id, 'item ' || id as name, id % 100 as kind from generate_series(1, 20000) id;
alter table items add primary key (id);
create table log (n int);

create function inlined(a int, b int default 2) returns int language sql immutable return a * b + 1;
create function nested(a int) returns int language sql immutable
  as 'select inlined(a) + inlined(b => 3, a => a)';
create function inlined_set(k int) returns setof items language sql stable
  as 'select * from items where id = k';
-- A subquery keeps a body from being inlined, and so does volatility if it returns a set.
create function called(a int) returns int language sql as 'select (select a + 1)';
create function name_of(k int) returns text language sql stable
begin atomic
  select name from items where id = k;
end;
create function rows_from(k int, n int) returns setof items language sql
  as 'select * from items where id between k and k + n';
create function first_of(variadic a anyarray) returns anyelement language sql
  as 'select (select a[1])';
create function countdown(n int) returns int language sql
  as 'select case when n = 0 then 0 else (select countdown(n - 1)) + 1 end';
create function logged(k int) returns int language sql as 'insert into log values (k) returning n';
create procedure noop(inout n int) language sql as 'select n + 1';
create function as_owner(a int) returns int language plpgsql security definer
  as 'begin return a; end';
create function with_path(a int) returns int language plpgsql set search_path = pg_catalog, pg_temp
  as 'begin return a; end';

create function plus(s int8, n int) returns int8 language plpgsql immutable strict
  as 'begin return s + n; end';
create function plus_sql(s int8, n int) returns int8 language sql immutable as 'select s + n';
create aggregate total(int) (sfunc = plus, stype = int8, initcond = 0);
create aggregate total_sql(int) (sfunc = plus_sql, stype = int8, initcond = 0);
create aggregate collect(anycompatible)
  (sfunc = array_append, stype = anycompatiblearray, initcond = '{}');
create function near(a int, b int) returns bool language plpgsql immutable
  as 'begin return abs(a - b) < 3; end';
create operator <~> (function = near, leftarg = int, rightarg = int);
create type wrapped as (n int);
create function wrap(n int) returns wrapped language plpgsql immutable
  as 'begin return row(n); end';
create cast (int as wrapped) with function wrap(int);
vacuum analyze;
-- pgweigh: snapshot

-- pgweigh: step inline scalar functions
do $$ begin
  for i in 1..300 loop execute 'select nested(id), nested(kind) from items where false'; end loop;
end $$;
-- pgweigh: end

-- pgweigh: step inline set functions
do $$ begin
  for i in 1..600 loop execute 'select name from inlined_set(7)'; end loop;
end $$;
-- pgweigh: end

-- pgweigh: step call for each row
select sum(called(id)) from items where id <= 8000;
-- pgweigh: end

-- pgweigh: step call once in each statement
do $$ begin
  for i in 1..3000 loop perform name_of(i); end loop;
end $$;
-- pgweigh: end

-- pgweigh: step look up a value
select max(name_of(id)) from items where id <= 5000;
-- pgweigh: end

-- pgweigh: step sets row by row
select count(*) from (select rows_from(g, 1000) from generate_series(1, 50) g) s;
-- pgweigh: end

-- pgweigh: step sets all at once
select sum(kind) from generate_series(1, 60) g, rows_from(g, 1000);
-- pgweigh: end

-- pgweigh: step polymorphic and variadic
select max(first_of(id, kind, 3)), max(first_of(name, 'x')) from items where id <= 3000;
-- pgweigh: end

-- pgweigh: step recursion
select sum(countdown(50 + g % 2)) from generate_series(1, 100) g;
-- pgweigh: end

-- pgweigh: step functions that write
begin;
truncate log;
select sum(logged(id)) from items where id <= 5000;
rollback;
-- pgweigh: end

-- pgweigh: step procedures
do $$ declare n int := 0; begin
  for i in 1..4000 loop call noop(n); end loop;
end $$;
-- pgweigh: end

-- pgweigh: step security definer
select sum(as_owner(id)) from items, generate_series(1, 2);
-- pgweigh: end

-- pgweigh: step set search_path
select sum(with_path(id)) from items;
-- pgweigh: end

-- pgweigh: step track function calls
begin;
set local track_functions = 'all';
select sum(plus(id, 1)) from items, generate_series(1, 2);
rollback;
-- pgweigh: end

-- pgweigh: step user-defined aggregates
select total(id), total_sql(kind) from items where id <= 8000;
-- pgweigh: end

-- pgweigh: step aggregate with an array as its state
select cardinality(collect(id)), cardinality(collect(name)) from items, generate_series(1, 3);
-- pgweigh: end

-- pgweigh: step user-defined operators and casts
select count(*) filter (where kind <~> any ('{10,50}')), sum((id::wrapped).n)
from items where id <= 12000;
-- pgweigh: end
