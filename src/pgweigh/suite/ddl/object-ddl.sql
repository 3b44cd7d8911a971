-- Objects other than tables: each kind is created, altered, described and dropped.
\ir ../helpers.sql
create table t (id int primary key, s text);
create role suite_owner;
create schema other;
create schema crowded;
call for_each(100, $$create table crowded.t# (id int)$$);
call for_each(200, $$create role suite_role#$$);
call for_each(199, $$grant suite_role# to suite_owner$$);
create function notice_ddl() returns event_trigger language plpgsql as $$
begin
  if tg_event = 'sql_drop' then perform from pg_event_trigger_dropped_objects();
  elsif tg_event = 'ddl_command_end' then perform from pg_event_trigger_ddl_commands();
  elsif tg_event = 'table_rewrite' then perform pg_event_trigger_table_rewrite_oid();
  end if;
end $$;
create schema kinds
  create table t (id serial primary key, s text check (s <> ''))
  create view v as table t;
create type kinds.e as enum ('a');
create domain kinds.d as int check (value > 0);
create function kinds.f(int, int) returns int language sql return 1;
create aggregate kinds.a(int) (sfunc = kinds.f, stype = int);
create operator kinds.<+> (function = kinds.f, leftarg = int, rightarg = int);
create operator class kinds.c for type int using hash as operator 1 =, function 1 hashint4(int);
create collation kinds.l from "C";
create conversion kinds.n for 'LATIN1' to 'UTF8' from iso8859_1_to_utf8;
create text search dictionary kinds.w (template = simple);
create text search configuration kinds.g (parser = default);
create statistics kinds.s on id, s from kinds.t;
create policy p on kinds.t using (true);
create trigger g before update on kinds.t for each row
  execute function suppress_redundant_updates_trigger();
create cast (kinds.e as int) with inout;
create foreign data wrapper kinds;
create server kinds foreign data wrapper kinds;
create user mapping for public server kinds;
alter default privileges in schema kinds grant select on tables to public;
create table objects as
  select distinct classid, objid, objsubid from pg_depend where objid >= 16384
    and (pg_identify_object(classid, objid, objsubid)).schema is distinct from 'crowded'
    and (pg_identify_object(classid, objid, objsubid)).identity not like '%toast%'
  union all select tableoid, oid, 0 from pg_language
  union all select tableoid, oid, 0 from pg_am
  union all select tableoid, oid, 0 from pg_tablespace
  union all select tableoid, oid, 0 from pg_extension
  union all select tableoid, oid, 0 from pg_ts_parser
  union all select tableoid, oid, 0 from pg_ts_template;
-- pgweigh: snapshot

-- pgweigh: step routines and aggregates
begin;
call run(30, $$
  create function f(a int, b int = 1) returns int language sql immutable return a + b;
  create or replace function f(a int, b int = 1) returns int language sql as 'select a - b';
  alter function f strict parallel safe cost 2 set work_mem = '1MB';
  create procedure p(inout x int) language plpgsql as 'begin x = 1; end';
  create aggregate a(int) (sfunc = f, stype = int, initcond = 0, combinefunc = f,
    msfunc = f, minvfunc = f, mstype = int, minitcond = 0);
  alter aggregate a(int) rename to b; alter procedure p owner to suite_owner;
  alter function f set schema other; drop aggregate b(int); drop routine p, other.f$$);
rollback;
-- pgweigh: end

-- pgweigh: step enums, ranges and composite types
begin;
call run(8, $$
  create type e as enum ('a', 'c'); alter type e add value 'b' before 'c';
  alter type e rename value 'a' to 'z'; create type r as range (subtype = float8);
  create type c as (x int, y e); alter type c add attribute z r, drop attribute x;
  alter type c rename attribute y to w; alter type e owner to suite_owner;
  alter type e set schema other; alter type c rename to d; drop type d, other.e, r$$);
rollback;
-- pgweigh: end

-- pgweigh: step enum of 1000 labels
begin;
call run(1, format($$create type e as enum (%s); drop type e$$, list('''label #''', ', ', 1000)));
rollback;
-- pgweigh: end

-- pgweigh: step domains
begin;
call run(20, $$
  create domain d as int default 1 check (value > 0); create table u (x d);
  alter domain d add constraint c check (value < 9) not valid; alter domain d validate constraint c;
  alter domain d set not null; alter domain d drop not null; alter domain d set default 2;
  alter domain d rename constraint c to k; alter domain d drop constraint k;
  drop table u; drop domain d$$);
rollback;
-- pgweigh: end

-- pgweigh: step base types and casts
begin;
set local client_min_messages = warning;
call run(15, $$
  create type b;
  create function b_in(cstring) returns b language internal strict immutable as 'textin';
  create function b_out(b) returns cstring language internal strict immutable as 'textout';
  create type b (input = b_in, output = b_out, like = text); alter type b set (storage = main);
  create cast (b as text) without function as implicit; drop type b cascade$$);
rollback;
-- pgweigh: end

-- pgweigh: step operators and their classes
begin;
set local client_min_messages = warning;
call run(15, $$
  create operator === (function = int4eq, leftarg = int, rightarg = int, commutator = ===,
    negator = !==, restrict = eqsel, hashes);
  alter operator === (int, int) set (join = eqjoinsel);
  create access method m type index handler bthandler; create operator family f using m;
  create operator class c for type int using m family f as
    operator 1 <, operator 3 ===, function 1 btint4cmp(int, int);
  alter operator family f using m add operator 1 < (int, int8),
    function 1 (int, int8) btint48cmp(int, int8);
  alter operator family f using m drop operator 1 (int, int8);
  alter operator class c using m rename to d; alter operator family f using m set schema other;
  drop access method m cascade; drop operator === (int, int), !== (int, int)$$);
rollback;
-- pgweigh: end

-- pgweigh: step validate operator classes
select answer(50, $$select count(*) filter (where amvalidate(oid)) > 0 from pg_opclass$$);
-- pgweigh: end

-- pgweigh: step text search and encoding objects
begin;
call run(30, $$
  create text search parser p (start = prsd_start, gettoken = prsd_nexttoken, end = prsd_end,
    lextypes = prsd_lextype);
  create text search template m (init = dsimple_init, lexize = dsimple_lexize);
  create text search dictionary d (template = m); alter text search dictionary d (accept = false);
  create text search configuration c (copy = simple);
  alter text search configuration c alter mapping for word, asciiword with d, simple;
  alter text search configuration c drop mapping for url; drop text search configuration c;
  drop text search dictionary d; drop text search template m; drop text search parser p;
  create collation l (locale = 'C'); alter collation l rename to k; drop collation k;
  create conversion n for 'LATIN1' to 'UTF8' from iso8859_1_to_utf8; drop conversion n$$);
rollback;
-- pgweigh: end

-- pgweigh: step sequences, views and attachments
begin;
call run(6, $$
  create sequence q as int2 cycle; alter sequence q maxvalue 99 restart 5 owned by t.id;
  create view v as select id from t; create or replace view v as select id, s from t;
  alter view v set (security_barrier); create rule r as on delete to v do instead notify x;
  alter rule r on v rename to u; create policy p on t to suite_owner using (id > 0);
  alter policy p on t with check (s <> ''); alter policy p on t rename to o;
  create statistics x on id, lower(s) from t; alter statistics x set statistics 5;
  create trigger g before update on t for each row
    execute function suppress_redundant_updates_trigger();
  alter trigger g on t rename to h; drop trigger h on t; drop statistics x; drop policy o on t;
  drop rule u on v; drop view v; drop sequence q$$);
rollback;
-- pgweigh: end

-- pgweigh: step foreign objects
begin;
set local client_min_messages = warning;
call run(20, $$
  create foreign data wrapper w validator postgresql_fdw_validator;
  create server s version '1' foreign data wrapper w options (dbname 'x');
  alter server s options (set dbname 'y'); alter foreign data wrapper w no validator;
  create user mapping for suite_owner server s options (a '1');
  alter user mapping for suite_owner server s options (add b '2');
  create foreign table f (x int options (a '1')) server s options (b '2');
  alter foreign table f options (drop b), alter x options (set a '2');
  grant usage on foreign server s to suite_owner; grant all on foreign data wrapper w to public;
  alter server s owner to suite_owner; drop user mapping for suite_owner server s;
  drop foreign data wrapper w cascade$$);
rollback;
-- pgweigh: end

-- pgweigh: step publications and subscriptions
begin;
set local client_min_messages = error;
call run(5, format($$
  create publication p for table t with (publish = 'insert');
  alter publication p add table %s;
  alter publication p set (publish = 'update'); select count(*) from pg_publication_tables;
  alter publication p set table t; alter publication p rename to q; drop publication q;
  create subscription s connection '' publication p with (connect = false, slot_name = none);
  alter subscription s set (binary = true); alter subscription s rename to u; drop subscription u$$,
  list('crowded.t#', ', ', 20)));
rollback;
-- pgweigh: end

-- pgweigh: step event triggers
begin;
create event trigger a on ddl_command_end execute function notice_ddl();
create event trigger b on sql_drop when tag in ('drop table') execute function notice_ddl();
create event trigger c on table_rewrite execute function notice_ddl();
alter event trigger c enable always;
call run(10, $$
  create table u (x int); alter table u alter x type int8;
  grant select on u to public; drop table u$$);
rollback;
-- pgweigh: end

-- pgweigh: step roles and ownership
begin;
call run(6, $$
  create role r login connection limit 1 valid until '2100-01-01' in role suite_role200;
  alter role r createdb; alter role r set work_mem = '1MB'; create schema s authorization r;
  create table s.t (); alter table s.t owner to r; grant select (s) on t to r;
  alter default privileges for role r grant execute on functions to suite_owner;
  grant usage on schema other to r; grant all on function kinds.f to r;
  grant usage on type kinds.e to r; grant usage on language sql to r;
  grant create on tablespace pg_default to r; grant usage on sequence kinds.t_id_seq to r;
  alter schema s rename to z; reassign owned by r to suite_owner; drop owned by r;
  alter role r rename to q; drop role q; drop table z.t; drop schema z$$);
rollback;
-- pgweigh: end

-- pgweigh: step grants on 100 tables
begin;
call run(2, $$
  grant select, insert on all tables in schema crowded to suite_owner;
  revoke all on all tables in schema crowded from suite_owner$$);
rollback;
vacuum (truncate off) pg_class, pg_shdepend;
-- pgweigh: end

-- pgweigh: step grants to 200 roles
begin;
call run(1, format($$grant select on t to %s; revoke select on t from %s$$,
  list('suite_role#', ', ', 200),
  list('suite_role#', ', ', 200)));
rollback;
-- pgweigh: end

-- pgweigh: step membership of 200 roles
begin;
call run(15, $$
  grant suite_role200 to suite_owner; select has_table_privilege('suite_owner', 't', 'select');
  revoke suite_role200 from suite_owner;
  select pg_has_role('suite_owner', 'suite_role9', 'usage')$$);
rollback;
-- pgweigh: end

-- pgweigh: step comments
begin;
call run(100, $$
  comment on table t is 'x'; comment on column t.s is 'x'; comment on role suite_owner is 'x';
  comment on constraint t_pkey on t is 'x'; comment on function kinds.f is 'x';
  comment on table t is null; comment on role suite_owner is null$$);
rollback;
-- pgweigh: end

-- pgweigh: step describe objects of each kind
select answer(20, $$
  select count(pg_describe_object(classid, objid, objsubid)) > 0,
    count(pg_identify_object(classid, objid, objsubid)) > 0,
    count(pg_get_object_address(a.type, a.object_names, a.object_args)) > 0
  from objects, pg_identify_object_as_address(classid, objid, objsubid) a$$);
-- pgweigh: end

-- pgweigh: step drop a schema of each kind
begin;
set local client_min_messages = warning;
drop schema kinds cascade;
drop schema crowded cascade;
rollback;
-- pgweigh: end

-- pgweigh: step extension and language
begin;
set local client_min_messages = warning;
drop extension plpgsql cascade;
create extension plpgsql;
do $$ begin
  for i in 1..60 loop
    alter extension plpgsql add table t;
    alter extension plpgsql drop table t;
    create language l handler plpgsql_call_handler;
    drop language l;
  end loop;
end $$;
rollback;
-- pgweigh: end
