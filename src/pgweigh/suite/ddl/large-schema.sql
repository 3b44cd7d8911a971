-- DDL on small tables, in a database that holds thousands of each kind of object.
\ir ../helpers.sql
call for_each(10, format('create table wide# (%s)', list('c# int not null', ', ', 500)));
create table checked (k int);
call run(1, format('alter table checked %s', list('add check (k > -#)', ', ', 300)));
call for_each(300, $$create view view# as select k from checked$$);
call for_each(500, $$create function function#() returns int language sql as 'select #'$$);
call for_each(500, $$comment on column wide1.c# is 'text'$$);
create table parted (id int primary key) partition by list (id);
create table loose (id int primary key);
create table target (id int primary key);
create table pointer (id int);
create table bare (id int);
-- pgweigh: snapshot

-- pgweigh: step attach and detach in a large schema
begin;
call run(15, $$
  alter table parted attach partition loose for values in (1);
  alter table parted detach partition loose$$);
rollback;
-- pgweigh: end

-- pgweigh: step logged and unlogged in a large schema
begin;
call run(10, $$alter table bare set unlogged; alter table bare set logged$$);
rollback;
-- pgweigh: end

-- pgweigh: step add and drop a foreign key in a large schema
begin;
call run(25, $$
  alter table pointer add constraint k foreign key (id) references target;
  alter table pointer drop constraint k$$);
rollback;
-- pgweigh: end

-- pgweigh: step truncate with cascade in a large schema
begin;
call run(20, $$truncate target cascade$$);
rollback;
-- pgweigh: end

-- pgweigh: step create and drop 300 not-null columns
begin;
call run(1, format('create table t (%s); drop table t', list('c# int not null', ', ', 300)));
rollback;
-- pgweigh: end

-- pgweigh: step create and drop routines and views in a large schema
begin;
call run(25, $$
  create function f() returns int language sql as 'select 1';
  create view v as select f();
  drop view v;
  drop function f$$);
rollback;
-- pgweigh: end

-- pgweigh: step rename in a large schema
begin;
call run(60, $$alter table checked rename k to j; alter table checked rename j to k$$);
rollback;
-- pgweigh: end
