-- System views, information_schema, and the queries that clients send to describe objects.
\ir ../helpers.sql
create table parent (id int primary key);
call for_each(60, $$
  create table t# (id int primary key, p int references parent, a int default # check (a > 0))$$);
call for_each(60, $$create view v# as select id, a from t#$$);
call for_each(60, $$create function f#(a int, b text = '') returns int language sql return a$$);
call for_each(60, $$comment on table t# is 'table #'$$);
insert into t1 select i, null, i from generate_series(1, 100) i;
vacuum analyze;
-- pgweigh: snapshot

-- pgweigh: step list relations
select answer(8, $$
  select count(pg_get_userbyid(relowner) || coalesce(obj_description(c.oid, 'pg_class'), ''))
  from pg_class c join pg_namespace n on n.oid = relnamespace
  where pg_table_is_visible(c.oid) and nspname !~ '^(pg_|information_schema)'$$);
-- pgweigh: end

-- pgweigh: step describe a table
call run(40, $$
  select attname, format_type(atttypid, atttypmod), col_description(attrelid, attnum),
    (select pg_get_expr(adbin, adrelid) from pg_attrdef where (adrelid, adnum) = (attrelid, attnum))
  from pg_attribute where attrelid = 't7'::regclass and attnum > 0 order by attnum;
  select pg_get_indexdef(indexrelid), pg_get_constraintdef(c.oid)
  from pg_index left join pg_constraint c on conindid = indexrelid
  where indrelid = 't7'::regclass$$);
-- pgweigh: end

-- pgweigh: step list functions
select answer(3, $$
  select count(pg_get_function_arguments(oid) || pg_get_function_result(oid)) > 0 from pg_proc
  where pg_function_is_visible(oid)$$);
-- pgweigh: end

-- pgweigh: step list types and operators
select answer(15, $$
  select (select count(format_type(oid, null)) > 0 from pg_type where pg_type_is_visible(oid)),
    (select count(oid::regoperator::text) > 0 from pg_operator where pg_operator_is_visible(oid)),
    (select count(*) > 0 from pg_opclass where pg_opclass_is_visible(oid)),
    (select count(*) > 0 from pg_ts_config where pg_ts_config_is_visible(oid))$$);
-- pgweigh: end

-- pgweigh: step standard columns
select count(c) from information_schema.columns c where table_schema = 'public';
-- pgweigh: end

-- pgweigh: step standard constraints
select answer(4, $$
  select count(*) from information_schema.key_column_usage where table_schema = 'public'
  union all select count(*) from information_schema.referential_constraints$$);
-- pgweigh: end

-- pgweigh: step standard privileges
select answer(5, $$
  select count(*) > 0 from information_schema.table_privileges where table_schema = 'public'$$);
-- pgweigh: end

-- pgweigh: step standard routines
select answer(6, $$
  select count(p) from information_schema.parameters p where specific_schema = 'public'$$);
-- pgweigh: end

-- pgweigh: step privilege functions
select answer(10, $$
  select count(has_table_privilege('pg_monitor', oid, 'select')
      = has_any_column_privilege('pg_monitor', oid, 'update')) > 0,
    count(has_schema_privilege('pg_monitor', relnamespace, 'usage')) > 0,
    count(has_type_privilege('pg_monitor', nullif(reltype, 0), 'usage')) > 0,
    count(pg_relation_is_updatable(oid, true)) > 0
  from pg_class$$);
-- pgweigh: end

-- pgweigh: step table statistics
call run(5, $$
  select pg_stat_clear_snapshot(); select * from pg_stat_all_tables;
  select * from pg_statio_all_indexes; select * from pg_stat_xact_user_tables$$);
-- pgweigh: end

-- pgweigh: step server statistics
call run(5, $$
  select pg_stat_clear_snapshot(); table pg_stat_activity; table pg_stat_database;
  table pg_stat_bgwriter; table pg_stat_wal; table pg_stat_slru; table pg_stat_archiver;
  table pg_stat_replication; table pg_stat_progress_vacuum; table pg_stat_user_functions;
  table pg_stat_database_conflicts; table pg_replication_slots; table pg_stat_subscription$$);
-- pgweigh: end

-- pgweigh: step input and output statistics
call run(150, $$select pg_stat_clear_snapshot(); table pg_stat_io$$);
-- pgweigh: end

-- pgweigh: step column statistics
call run(1, $$select * from pg_stats where schemaname = 'pg_catalog'$$);
-- pgweigh: end

-- pgweigh: step settings
call run(20, $$table pg_settings$$);
-- pgweigh: end

-- pgweigh: step server state
call run(15, $$
  table pg_backend_memory_contexts; table pg_shmem_allocations; table pg_file_settings;
  table pg_hba_file_rules; table pg_config; table pg_cursors; select pg_get_keywords();
  select pg_control_system(), pg_control_checkpoint(), pg_control_init(), pg_control_recovery(),
    pg_walfile_name(pg_current_wal_lsn()), pg_stat_file('PG_VERSION'),
    pg_read_file('PG_VERSION')$$);
-- pgweigh: end

-- pgweigh: step relation sizes
call run(3, $$
  select pg_total_relation_size(oid), pg_relation_filepath(oid),
    pg_filenode_relation(0, pg_relation_filenode(oid))
  from pg_class where relkind = 'r'$$);
-- pgweigh: end

-- pgweigh: step system view definitions
call run(2, $$select definition from pg_views where viewname like 'pg\_stat%'$$);
-- pgweigh: end
