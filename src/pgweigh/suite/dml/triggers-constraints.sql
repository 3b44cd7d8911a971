-- Triggers, foreign keys, and other constraints.
\ir ../helpers.sql
create table source as select i as id, 1 + i % 100 as k from generate_series(1, 20000) i;
create function pass() returns trigger language plpgsql as 'begin return new; end';
create function tally() returns trigger language plpgsql as
  'begin perform count(*) from olds, (select count(*) from news) n; return null; end';
create table fires_before (like source);
create trigger t before insert on fires_before for each row execute function pass();
create table fires_after (like source);
create trigger t after insert on fires_after for each row execute function pass();
create table fires_late (like source);
create constraint trigger t after insert on fires_late initially deferred
  for each row execute function pass();
create table fires_never (like source);
call for_each(100, $$
  create trigger t# after insert on fires_never for each row when (new.k = -#)
  execute function pass()$$);
create table transitions as select * from source limit 5000;
create trigger t after update on transitions referencing old table olds new table news
  execute function tally();
create table unchanged as table source;
create trigger t before update on unchanged for each row
  execute function suppress_redundant_updates_trigger();
create view facade as table source;
create trigger t instead of insert or update on facade for each row execute function pass();
create table parent (id int primary key, v int);
insert into parent select id, 0 from source limit 2000;
create table child (id int, k int references parent);
create table owner (id int primary key);
insert into owner select id from source limit 300;
create table owned (k int references owner on delete cascade on update cascade);
create table lent (k int references owner on delete set null on update set default);
create index on owned (k);
create index on lent (k);
insert into owned select k from source limit 500;
insert into lent select k from source limit 500;
create table popular (id int primary key);
insert into popular select id from source limit 20;
call for_each(50, $$create table fan# (k int references popular)$$);
create table parted (id int primary key) partition by hash (id);
call for_each(16, $$
  create table parted# partition of parted for values with (modulus 16, remainder ?)$$);
insert into parted select id from source limit 100;
create table parted_child (k int references parted);
create table checked (id int not null, k int not null);
call run(1, format($$alter table checked %s$$, list('add check (id + k <> -#)', ', ', 100)));
create table shifted (id int unique deferrable);
insert into shifted select id from source limit 2000;
create table filtered (like source);
create view positive as select * from filtered where id > 0 with check option;
vacuum analyze source, transitions, unchanged, parent, owner, owned, lent, popular, parted, shifted;
-- pgweigh: snapshot

-- pgweigh: step before row trigger
begin;
truncate fires_before;
insert into fires_before select * from source limit 8000;
rollback;
-- pgweigh: end

-- pgweigh: step after row trigger
begin;
truncate fires_after;
insert into fires_after select * from source limit 8000;
rollback;
-- pgweigh: end

-- pgweigh: step deferred trigger over many statements
begin;
truncate fires_late;
do $$ begin
  for i in 1..3000 loop
    insert into fires_late values (i, i);
  end loop;
end $$;
set constraints all immediate;
rollback;
-- pgweigh: end

-- pgweigh: step 100 triggers with conditions
begin;
truncate fires_never;
insert into fires_never select * from source limit 3000;
rollback;
-- pgweigh: end

-- pgweigh: step transition tables
begin;
update transitions set k = 0;
update transitions set k = 1;
rollback;
vacuum (truncate off) transitions;
-- pgweigh: end

-- pgweigh: step suppressed updates
begin;
update unchanged set k = k;
rollback;
-- pgweigh: end

-- pgweigh: step instead of trigger
begin;
update facade set k = 0;
rollback;
-- pgweigh: end

-- pgweigh: step foreign key checks
begin;
truncate child;
insert into child select * from source limit 1500;
rollback;
-- pgweigh: end

-- pgweigh: step foreign key to partitions
begin;
truncate parted_child;
insert into parted_child select k from source limit 400;
rollback;
-- pgweigh: end

-- pgweigh: step referenced rows with unchanged keys
begin;
update parent set v = v + 1;
rollback;
vacuum (truncate off) parent;
-- pgweigh: end

-- pgweigh: step cascading actions
begin;
update owner set id = -id where id % 2 = 0;
delete from owner;
rollback;
vacuum (truncate off) owner, owned, lent;
-- pgweigh: end

-- pgweigh: step 50 referencing tables
begin;
delete from popular;
rollback;
vacuum (truncate off) popular;
-- pgweigh: end

-- pgweigh: step 100 checks on many rows
begin;
truncate checked;
insert into checked select * from source limit 5000;
rollback;
-- pgweigh: end

-- pgweigh: step 100 checks on single rows
begin;
truncate checked;
do $$ begin
  for i in 1..40 loop
    insert into checked values (i, i);
  end loop;
end $$;
rollback;
-- pgweigh: end

-- pgweigh: step deferred uniqueness
begin;
update shifted set id = id + 1;
rollback;
vacuum (truncate off) shifted;
-- pgweigh: end

-- pgweigh: step check option
begin;
truncate filtered;
insert into positive select * from source;
rollback;
-- pgweigh: end
