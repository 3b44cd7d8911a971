-- Commits, subtransactions, row locks and multixacts.
\ir ../helpers.sql
create table source as select i as id from generate_series(1, 20000) i;
create table journal (id int);
create table locked as table source;
create table shared as select * from source limit 5000;
create table unique_keys (id int primary key);
insert into unique_keys values (1);
create procedure nest(depth int) language plpgsql as $$
begin
  insert into journal values (depth);
  if depth > 0 then call nest(depth - 1); end if;
exception when division_by_zero then null;
end $$;
vacuum analyze source, locked, shared;
-- pgweigh: snapshot

-- pgweigh: step empty transactions
do $$ begin
  for i in 1..20000 loop
    commit;
  end loop;
end $$;
-- pgweigh: end

-- pgweigh: step writing transactions
do $$ begin
  for i in 1..1500 loop
    insert into journal values (i);
    commit;
  end loop;
end $$;
truncate journal;
-- pgweigh: end

-- pgweigh: step aborted transactions
do $$ begin
  for i in 1..2000 loop
    insert into journal values (i);
    rollback;
  end loop;
end $$;
truncate journal;
-- pgweigh: end

-- pgweigh: step serializable transactions
set default_transaction_isolation = serializable;
do $$ begin
  for i in 1..1000 loop
    commit;
    perform from unique_keys where id = 1;
    insert into journal values (i);
  end loop;
end $$;
reset default_transaction_isolation;
truncate journal;
-- pgweigh: end

-- pgweigh: step serializable scan
begin;
set local transaction_isolation = serializable;
set local enable_seqscan = off;
call run(10, $$
  select count(*) from source where ctid = any (array(select ctid from source limit 5000))$$);
rollback;
-- pgweigh: end

-- pgweigh: step subtransactions that only read
do $$ begin
  for i in 1..4000 loop
    begin perform 1; exception when division_by_zero then null; end;
  end loop;
end $$;
-- pgweigh: end

-- pgweigh: step rows of many subtransactions
begin;
truncate journal;
do $$ begin
  for i in 1..3000 loop
    begin insert into journal values (i); exception when division_by_zero then null; end;
  end loop;
end $$;
select answer(10, 'select count(*) from journal');
rollback;
-- pgweigh: end

-- pgweigh: step 200 nested subtransactions
begin;
truncate journal;
call run(3, $$call nest(200)$$);
rollback;
-- pgweigh: end

-- pgweigh: step unique violations
begin;
do $$ begin
  for i in 1..1000 loop
    begin insert into unique_keys values (1); exception when unique_violation then null; end;
  end loop;
end $$;
rollback;
vacuum (truncate off) unique_keys;
-- pgweigh: end

-- pgweigh: step combo command ids
begin;
truncate journal;
do $$ begin
  for i in 1..600 loop
    insert into journal select * from source limit 10;
    delete from journal where ctid > format('(%s,0)', i / 23)::tid;
  end loop;
end $$;
rollback;
-- pgweigh: end

-- pgweigh: step row locks
begin;
select count(*) from (select from locked for update) s;
rollback;
-- pgweigh: end

-- pgweigh: step multixacts
begin;
select count(*) from (select from shared for key share) s;
savepoint a;
select count(*) from (select from shared for share) s;
savepoint b;
select count(*) from (select from shared for no key update) s;
rollback to a;
release a;
commit;
-- pgweigh: end

-- pgweigh: step two-phase commit
begin;
lock source in share mode;
insert into journal select * from source;
prepare transaction 'kept';
select count(*) from pg_prepared_xacts;
commit prepared 'kept';
begin;
truncate journal;
prepare transaction 'undone';
rollback prepared 'undone';
truncate journal;
-- pgweigh: end

-- pgweigh: step WAL records of 100 bytes
begin;
select answer(2, $$
  select count(pg_logical_emit_message(true, 'p', repeat('x', 100))) from source$$);
rollback;
-- pgweigh: end

-- pgweigh: step snapshots
do $$ begin
  for i in 1..8000 loop
    perform pg_current_snapshot(), pg_xact_status(pg_current_xact_id());
  end loop;
end $$;
-- pgweigh: end
