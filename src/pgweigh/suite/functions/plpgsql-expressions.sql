-- PL/pgSQL: expressions, control flow, variables, arrays, records and calls.
create type account as (id int, owner text, balance numeric, opened date);
create domain positive as int check (value > 0);
create table numbers as select id from generate_series(1, 20000) id;

create function add_one(n int) returns int language plpgsql as $$ begin return n + 1; end $$;
create function fibonacci(n int) returns int language plpgsql as $$
begin
  if n < 2 then return n; end if;
  return fibonacci(n - 1) + fibonacci(n - 2);
end $$;
create function divide(a int, b int, out quotient int, out remainder int) language plpgsql as $$
begin
  quotient := a / b;
  remainder := a % b;
end $$;
create function larger(a anyelement, b anyelement) returns anyelement language plpgsql as $$
begin
  return greatest(a, b);
end $$;
create function element(a text[], i int) returns text language plpgsql stable as $$
begin
  return a[i];
end $$;
create function extended(a int[], n int) returns int[] language plpgsql immutable as $$
begin
  a[n] := n;
  return a;
end $$;
create function credited(a account) returns account language plpgsql as $$
begin
  a.balance := a.balance + 1;
  return a;
end $$;
select format('create function many_variables(n int) returns int language plpgsql as %L',
              'declare ' || string_agg(format('v%s int := %1$s;', g), ' ')
                || ' begin return n + v200; end')
from generate_series(1, 200) g \gexec
create table sources as
select 'declare r record; a int[]; ' || string_agg(format('v%s int;', g), ' ')
  || ' begin if false then ' || string_agg(format(
    'if v%s > 0 then v%1$s := v1 + 1; a[1] := 2; else select 1 as x into r; end if; '
    'for i in 1..2 loop raise notice ''%%'', i; end loop;', g), ' ') || ' end if; end' as body
from generate_series(1, 300) g;
vacuum analyze;
-- pgweigh: snapshot

-- pgweigh: step integer loop
do $$ declare s int8 := 0; begin
  for i in 1..200000 loop s := s + i % 7; end loop;
end $$;
-- pgweigh: end

-- pgweigh: step branches
do $$ declare i int := 0; s int := 0; begin
  <<counting>> while true loop
    i := i + 1;
    exit counting when i > 40000;
    continue when i % 5 = 0;
    if i % 3 = 0 then s := s + 1; elsif i % 3 = 1 then s := s - 1; else null; end if;
    case i % 4 when 0 then s := s + 2; when 1, 2 then s := s - 1; else assert s < i; end case;
  end loop;
end $$;
-- pgweigh: end

-- pgweigh: step numeric and text variables
do $$ declare n numeric := 0; t text; begin
  for i in 1..40000 loop n := n + 0.5; t := 'row'; t := t || '.'; end loop;
end $$;
-- pgweigh: end

-- pgweigh: step grow a string
do $$ declare t text := ''; begin
  for i in 1..5000 loop t := t || 'some more text'; end loop;
end $$;
-- pgweigh: end

-- pgweigh: step assignments that cast
do $$ declare b int8; n numeric(9, 2); t text; k int; p positive := 1; begin
  for i in 1..40000 loop b := i; n := i; t := i; k := t; p := i; end loop;
end $$;
-- pgweigh: end

-- pgweigh: step nested blocks
do $$ begin
  for i in 1..80000 loop
    declare a int := i; t text := 'x'; r record; begin
      declare b constant int not null := a; begin a := b; end;
    end;
  end loop;
end $$;
-- pgweigh: end

-- pgweigh: step fill and read an integer array
do $$ declare a int[]; s int8 := 0; begin
  for i in 1..80000 loop a[i] := i; end loop;
  for i in reverse cardinality(a)..1 loop s := s + a[i]; end loop;
end $$;
-- pgweigh: end

-- pgweigh: step append to a text array
do $$ declare a text[] := '{}'; t text := 'element'; begin
  for i in 1..50000 loop a := a || t; a := array_append(a, t); end loop;
end $$;
-- pgweigh: end

-- pgweigh: step foreach
do $$ declare m int[] := array_fill(1, '{100,10}'); x int; line int[]; begin
  for i in 1..400 loop
    foreach x in array m loop null; end loop;
    foreach line slice 1 in array m loop null; end loop;
  end loop;
end $$;
-- pgweigh: end

-- pgweigh: step pass a large array
do $$ declare a text[] := array_fill('element'::text, '{5000}'); t text; begin
  for i in 1..40000 loop t := element(a, i % 5000 + 1); end loop;
end $$;
-- pgweigh: end

-- pgweigh: step change an array in a function
do $$ declare a int[] := array_fill(0, '{200}'); begin
  for i in 1..40000 loop a := extended(a, i % 200 + 1); end loop;
end $$;
-- pgweigh: end

-- pgweigh: step record fields
do $$ declare a account := row(1, 'owner', 0, '2020-01-01'); begin
  for i in 1..100000 loop a.id := a.id + 1; a.owner := 'other'; a.opened := a.opened + 1; end loop;
end $$;
-- pgweigh: end

-- pgweigh: step copy and pass records
do $$ declare a account := row(1, 'owner', 0, null); r record; list account[]; begin
  for i in 1..6000 loop
    r := a; a := credited(a); list[i % 9] := a; list[i % 9].id := r.id;
  end loop;
end $$;
-- pgweigh: end

-- pgweigh: step jsonb subscripts
do $$ declare j jsonb := '{"list": []}'; begin
  for i in 1..6000 loop j['list'][i % 10] := to_jsonb(i); j['last'] := j['list'][0]; end loop;
end $$;
-- pgweigh: end

-- pgweigh: step calls from a query
select sum(add_one(id)) from numbers, generate_series(1, 2);
-- pgweigh: end

-- pgweigh: step out and polymorphic parameters
select sum((divide(id, 7)).remainder), max(larger(id, 5)), max(larger(id::int8, 5::int8))
from numbers where id <= 6000;
-- pgweigh: end

-- pgweigh: step calls with many variables
select sum(many_variables(id)) from numbers where id <= 2000;
-- pgweigh: end

-- pgweigh: step recursion
select sum(fibonacci(12 + g % 2)) from generate_series(1, 20) g;
-- pgweigh: end

-- pgweigh: step compile a long block
do $$ begin
  for i in 1..2 loop execute format('do %L', (select body from sources)); end loop;
end $$;
-- pgweigh: end
