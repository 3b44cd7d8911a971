-- INSERT, UPDATE, DELETE, MERGE and tuple routing.
\ir ../helpers.sql
create table source as
  select i as id, i * 7919 % 30011 as r, 'row ' || i as s from generate_series(1, 30000) i;
create table plain (like source);
create unlogged table unlogged (like source);
create table keyed (id int primary key, r int, s text) with (fillfactor = 45);
insert into keyed select * from source limit 5000;
create table packed as select * from source limit 10000;
call run(1, format($$create table indexed as select %s from source limit 300$$,
  list('id as c#', ', ', 20)));
call for_each(20, $$create index on indexed (c#)$$);
call run(1, format($$create table wide as select %s from source limit 500$$,
  list('id as c#', ', ', 300)));
create table counter (id int primary key, n int);
insert into counter values (1, 0);
create table generated (id int generated always as identity, r int, s text default 'x',
  twice int generated always as (r * 2) stored);
create sequence numbers;
create table ranged (like source) partition by range (id);
call for_each(30, $$create table ranged# partition of ranged for values from (?000) to (#000)$$);
create table hashed (s text, r int, id int) partition by hash (s);
call for_each(8, $$create table hashed# (like source)$$);
call for_each(8, $$
  alter table hashed attach partition hashed# for values with (modulus 8, remainder ?)$$);
create table moving (k int, id int) partition by list (k);
call for_each(4, $$create table moving# partition of moving for values in (#)$$);
insert into moving select 1 + id % 4, id from source limit 5000;
vacuum analyze source, keyed, packed, indexed, wide, counter, moving;
-- pgweigh: snapshot

-- pgweigh: step insert from a query
begin;
truncate plain;
insert into plain select * from source;
rollback;
-- pgweigh: end

-- pgweigh: step single-row inserts
begin;
truncate plain;
do $$ begin
  for i in 1..4000 loop
    insert into plain values (i, i, 'x');
  end loop;
end $$;
rollback;
-- pgweigh: end

-- pgweigh: step unlogged table
begin;
truncate unlogged;
insert into unlogged select * from source;
rollback;
-- pgweigh: end

-- pgweigh: step temporary table
begin;
create temp table scratch on commit drop as select * from source;
delete from scratch where id % 4 = 0;
rollback;
-- pgweigh: end

-- pgweigh: step identity and generated columns
begin;
truncate generated restart identity;
insert into generated (r) select r from source limit 6000;
rollback;
-- pgweigh: end

-- pgweigh: step sequence
select count(nextval('numbers')), setval('numbers', 1) from source, (values (1), (2)) v;
-- pgweigh: end

-- pgweigh: step HOT update
begin;
update keyed set r = r + 1;
update keyed set r = r + 1 where id < 1000;
rollback;
vacuum (truncate off) keyed;
-- pgweigh: end

-- pgweigh: step update to other pages
begin;
update packed set s = s || 'x';
rollback;
vacuum (truncate off) packed;
-- pgweigh: end

-- pgweigh: step update of 20 indexes
begin;
update indexed set c1 = -c1;
rollback;
vacuum (truncate off) indexed;
-- pgweigh: end

-- pgweigh: step update of 300 columns
begin;
call run(3, $$update wide set c150 = 0$$);
rollback;
vacuum (truncate off) wide;
-- pgweigh: end

-- pgweigh: step one row updated in many transactions
do $$ begin
  for i in 1..800 loop
    update counter set n = 1 - n where id = 1;
    commit;
  end loop;
end $$;
-- pgweigh: end

-- pgweigh: step one row updated in one transaction
begin;
do $$ begin
  for i in 1..1000 loop
    update counter set n = n + 1 where id = 1;
  end loop;
end $$;
rollback;
vacuum (truncate off) counter;
-- pgweigh: end

-- pgweigh: step delete with join and returning
begin;
with gone as (delete from packed p using source s where p.id = s.id returning p.r)
select sum(r) from gone;
rollback;
vacuum (truncate off) packed;
-- pgweigh: end

-- pgweigh: step where current of
begin;
do $$ declare c cursor for select from keyed where id <= 2000 for update; begin
  for r in c loop
    update keyed set r = 0 where current of c;
  end loop;
end $$;
rollback;
vacuum (truncate off) keyed;
-- pgweigh: end

-- pgweigh: step conflicts that do nothing
begin;
call run(2, $$insert into keyed select * from source limit 5000 on conflict do nothing$$);
rollback;
-- pgweigh: end

-- pgweigh: step conflicts that update or insert
begin;
insert into keyed select * from source where id between 3501 and 6500
on conflict (id) do update set r = excluded.r + 1;
rollback;
vacuum (truncate off) keyed;
-- pgweigh: end

-- pgweigh: step merge
begin;
merge into keyed k using (select * from source limit 6500) s on k.id = s.id
when matched and s.r % 2 = 0 then update set r = 0
when matched then delete
when not matched then insert values (s.id, s.r, s.s);
rollback;
vacuum (truncate off) keyed;
-- pgweigh: end

-- pgweigh: step routing by range
begin;
insert into ranged select r % 30000, id, s from source limit 15000;
rollback;
vacuum (truncate off) ranged;
-- pgweigh: end

-- pgweigh: step routing by hash with reordered columns
begin;
truncate hashed;
insert into hashed select s, r, id from source limit 15000;
rollback;
-- pgweigh: end

-- pgweigh: step rows that change partition
begin;
update moving set k = 1 + k % 4;
rollback;
vacuum (truncate off) moving;
-- pgweigh: end
