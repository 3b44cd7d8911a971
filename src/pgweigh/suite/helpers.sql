-- The routines that the suite's scripts share. A finding's script has their bodies in place of
-- their calls (search/inlining.py), so each is one query, or one loop of g from 1 to n.

-- n copies of an item, in which # stands for 1 to n, and ? for 0 to n - 1.
create function list(item text, separator text, n int) returns text language sql as $$
  select string_agg(replace(replace(item, '#', g::text), '?', (g - 1)::text), separator)
  from generate_series(1, n) g $$;

-- In the command, # and ? stand for the same.
create procedure for_each(n int, command text) language plpgsql as $$
begin
  for g in 1..n loop
    execute replace(replace(command, '#', g::text), '?', (g - 1)::text);
  end loop;
end $$;

create procedure run(n int, command text) language plpgsql as $$
begin
  for g in 1..n loop
    execute command;
  end loop;
end $$;

create function answer(n int, query text) returns text language plpgsql as $$
declare result record;
begin
  for g in 1..n loop
    execute query into result;
  end loop;
  return result;
end $$;

create procedure plan(n int, query text) language plpgsql as $$
begin
  for g in 1..n loop
    execute 'explain (costs off) ' || query;
  end loop;
end $$;

create procedure analyse_only(n int, query text) language plpgsql as $$
begin
  for g in 1..n loop
    execute 'prepare analysed as ' || query;
    deallocate analysed;
  end loop;
end $$;

-- The whole string is parsed before its first statement fails.
create procedure parse_only(n int, commands text) language plpgsql as $$
begin
  for g in 1..n loop
    begin
      execute 'select 1 / 0; ' || commands;
    exception when division_by_zero then null;
    end;
  end loop;
end $$;
