-- Logical decoding. Each step writes a little WAL, and decodes it several times.
create table source as select i as id, 'row ' || i as s from generate_series(1, 1000) i;
create table t (id int primary key, s text);
alter table t alter s set storage external;
create publication everything for table t;
create function decode(times int, streaming text = 'off') returns int8 language sql as $$
  select count(*) from generate_series(1, times) i, pg_logical_slot_peek_binary_changes(
    'suite', null, nullif(i, i), 'proto_version', '2', 'publication_names', 'everything',
    'messages', 'on', 'streaming', streaming) $$;
-- pgweigh: snapshot

-- pgweigh: step large transaction
select slot_name from pg_create_logical_replication_slot('suite', 'pgoutput', temporary => true);
begin;
insert into t table source;
update t set s = 'x' where id % 2 = 0;
delete from t;
commit;
set logical_decoding_work_mem = '64MB';
select decode(3) > 0;
reset logical_decoding_work_mem;
select pg_drop_replication_slot('suite');
truncate t;
-- pgweigh: end

-- pgweigh: step transaction that spills
select slot_name from pg_create_logical_replication_slot('suite', 'pgoutput', temporary => true);
insert into t table source;
select decode(3) > 0;
select pg_drop_replication_slot('suite');
truncate t;
-- pgweigh: end

-- pgweigh: step streamed transaction
select slot_name from pg_create_logical_replication_slot('suite', 'pgoutput', temporary => true);
insert into t table source;
select decode(4, 'on') > 0;
select pg_drop_replication_slot('suite');
truncate t;
-- pgweigh: end

-- pgweigh: step small transactions
select slot_name from pg_create_logical_replication_slot('suite', 'pgoutput', temporary => true);
do $$ begin
  for i in 1..200 loop
    insert into t values (i, 'x');
    commit;
  end loop;
end $$;
select decode(5) > 0;
select pg_drop_replication_slot('suite');
truncate t;
-- pgweigh: end

-- pgweigh: step subtransactions
select slot_name from pg_create_logical_replication_slot('suite', 'pgoutput', temporary => true);
do $$ begin
  for i in 1..200 loop
    begin insert into t values (i, 'x'); exception when unique_violation then null; end;
  end loop;
end $$;
select decode(5) > 0;
select pg_drop_replication_slot('suite');
truncate t;
-- pgweigh: end

-- pgweigh: step toast, messages and catalog changes
select slot_name from pg_create_logical_replication_slot('suite', 'pgoutput', temporary => true);
begin;
insert into t select id, repeat(s, 1000) from source limit 10;
select pg_logical_emit_message(true, 'p', 'x') is null;
truncate t;
commit;
select decode(5) > 0;
select count(*) > 0 from pg_replication_slot_advance('suite', pg_current_wal_lsn());
select pg_drop_replication_slot('suite');
truncate t;
-- pgweigh: end

-- pgweigh: step replication origins
do $$ begin
  for i in 1..400 loop
    perform pg_replication_origin_create('suite'), pg_replication_origin_advance('suite', '0/1');
    perform pg_replication_origin_session_setup('suite');
    perform pg_replication_origin_session_progress(false), pg_show_replication_origin_status();
    perform pg_replication_origin_session_reset(), pg_replication_origin_drop('suite');
    commit;
  end loop;
end $$;
-- pgweigh: end
