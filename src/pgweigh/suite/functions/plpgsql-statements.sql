-- PL/pgSQL: queries, cursors, dynamic SQL, exceptions, sets, procedures and triggers.
create table items as
select id, 'item ' || id as name, id % 100 as kind from generate_series(1, 10000) id;
alter table items add primary key (id);

create function next_rows(n int) returns setof items language plpgsql as $$
declare r items := row(1, 'item', 2);
begin
  for i in 1..n loop return next r; end loop;
end $$;
create function next_columns(n int) returns table (a int, b text) language plpgsql as $$
begin
  b := 'item';
  for i in 1..n loop a := i; return next; end loop;
end $$;
create function query_rows(low int, high int) returns setof items language plpgsql stable as $$
begin
  return query select * from items where id between low and high;
end $$;
create procedure bump(inout n int, step int default 1) language plpgsql as $$
begin
  n := n + step;
end $$;

-- The second trigger cancels each row, so that the table stays empty.
create table guarded (like items);
create function cancel_row() returns trigger language plpgsql as $$
begin
  new.name := tg_op || tg_table_name;
  if new.kind = old.kind and tg_argv[0] = 'never' then return new; end if;
  return null;
end $$;
create function pass_row() returns trigger language plpgsql as $$
begin
  new.kind := new.kind + 1;
  return new;
end $$;
create trigger a_pass before insert on guarded for each row execute function pass_row();
create trigger b_cancel before insert on guarded for each row execute function cancel_row('x');
create table counters (id int primary key, n int);
vacuum analyze;
-- pgweigh: snapshot

-- pgweigh: step select into
do $$ declare t text; k int; begin
  for i in 1..4000 loop select name, kind into strict t, k from items where id = i; end loop;
end $$;
-- pgweigh: end

-- pgweigh: step perform
do $$ declare n int8; begin
  for i in 1..12000 loop perform i; get diagnostics n = row_count; end loop;
end $$;
-- pgweigh: end

-- pgweigh: step loop over a query
do $$ declare r record; a int; t text; s int8 := 0; begin
  for i in 1..3 loop
    for r in select * from items loop s := s + r.kind; end loop;
    for a, t in select id, name from items loop null; end loop;
  end loop;
end $$;
-- pgweigh: end

-- Only where it cannot commit does a loop fetch rows ahead.
-- pgweigh: step loop over a query within a transaction
begin;
do $$ declare r record; a int; t text; s int8 := 0; begin
  for i in 1..5 loop
    for r in select * from items loop s := s + r.kind; end loop;
    for a, t in select id, name from items loop null; end loop;
  end loop;
end $$;
rollback;
-- pgweigh: end

-- pgweigh: step fetch from a cursor
do $$ declare c scroll cursor for select * from items; r items; begin
  for i in 1..4 loop
    open c;
    loop fetch c into r; exit when not found; end loop;
    move backward 100 from c;
    fetch prior from c into r;
    close c;
  end loop;
end $$;
-- pgweigh: end

-- pgweigh: step open many cursors
do $$ declare c cursor (k int) for select k as n; d refcursor; n int; begin
  for i in 1..3000 loop
    for r in c(i) loop n := r.n; end loop;
    open d for select i;
    fetch d into n;
    close d;
  end loop;
end $$;
-- pgweigh: end

-- pgweigh: step dynamic statements
do $$ declare n int; r record; begin
  for i in 1..500 loop
    execute 'select $1 + 1' into n using i;
    for r in execute 'select kind from items where id = $1' using i loop null; end loop;
  end loop;
end $$;
-- pgweigh: end

-- pgweigh: step exception blocks without errors
do $$ declare n int; begin
  for i in 1..50000 loop
    begin n := i; exception when others then null; end;
  end loop;
end $$;
-- pgweigh: end

-- pgweigh: step catch errors
do $$ declare n int; begin
  for i in 1..5000 loop
    begin n := i / (i - i); exception when unique_violation or division_by_zero then null; end;
  end loop;
end $$;
-- pgweigh: end

-- pgweigh: step raise and diagnose
do $$ declare t text; d text; begin
  for i in 1..6000 loop
    begin
      raise exception 'item % failed', i using errcode = '22023', detail = 'why', hint = 'how';
    exception when sqlstate '22023' then
      get stacked diagnostics t = pg_exception_context, d = pg_exception_detail;
      get diagnostics t = pg_context;
      raise debug 'caught %', sqlerrm;
    end;
  end loop;
end $$;
-- pgweigh: end

-- pgweigh: step return next
select (select count(*) from next_rows(40000)), (select count(*) from next_columns(40000));
-- pgweigh: end

-- pgweigh: step return query of many rows
select sum(kind) from generate_series(1, 8) g, query_rows(g, 10000);
-- pgweigh: end

-- pgweigh: step return query of few rows
select sum(kind) from generate_series(1, 3000) g, query_rows(g, g + 1);
-- pgweigh: end

-- pgweigh: step call procedures
do $$ declare n int := 0; begin
  for i in 1..2500 loop call bump(n); call bump(step => 2, n => n); end loop;
end $$;
-- pgweigh: end

-- pgweigh: step commit in a loop
do $$ declare n int; begin
  for i in 1..5000 loop n := i + 1; commit; n := i - 1; rollback; end loop;
end $$;
-- pgweigh: end

-- pgweigh: step write in a loop
begin;
truncate counters;
do $$ declare k int; begin
  for i in 1..1200 loop
    insert into counters values (i, 0);
    update counters set n = n + 1 where id = i returning n into k;
  end loop;
end $$;
rollback;
-- pgweigh: end

-- pgweigh: step before row triggers
insert into guarded select * from items;
-- pgweigh: end
