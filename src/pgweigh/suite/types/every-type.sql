-- What all types have: text and binary forms, comparison, sorting, hashing and aggregates.
create type mood as enum ('low', 'level', 'high');
create type pair as (n int, t text);
create table sample as
select id, k % 2 = 0 as bool, k::int2 as int2, k as int4, k * 99991::int8 as int8,
  (k / 8.0)::float4 as float4, k / 8.0::float8 as float8, k * 1.25 as numeric, k::money as money,
  k::oid as oid, h::"char" as "char", h::name as name, h as text, h::varchar(40) as varchar,
  h::char(40) as bpchar, h::bytea as bytea, k::bit(16) as bit, k::bit(20)::varbit as varbit,
  h::uuid as uuid, ts::date as date, ts::time as time, (ts::time || '+02')::timetz as timetz,
  ts as timestamp, ts at time zone 'UTC' as timestamptz, ts - '2000-01-01' as interval,
  '10.0.0.0'::inet + k as inet, ('10.0.0.0'::inet + k)::cidr as cidr,
  left(h, 12)::macaddr as macaddr,
  left(h, 16)::macaddr8 as macaddr8, '1/0'::pg_lsn + k as pg_lsn, format('(%s,1)', k)::tid as tid,
  k::text::xid as xid, k::text::xid8 as xid8, k::text::cid as cid,
  (k || ' 1')::oidvector as oidvector, (k || ' 1')::int2vector as int2vector,
  (enum_range(null::mood))[k % 3 + 1] as mood, row(k, h)::pair as pair, array[k, id] as list,
  int4range(k, k + 9) as range, int4multirange(int4range(k, k + 9)) as multirange,
  json_build_object('k', k) as json, jsonb_build_object('k', k) as jsonb,
  ('$.a[' || k || ']')::jsonpath as jsonpath, ('a:1 b' || k)::tsvector as tsvector,
  ('a & b' || k)::tsquery as tsquery, p as point, lseg(p, o) as lseg, line(p, o) as line,
  box(p, o) as box, polygon(box(p, o))::path as path, polygon(box(p, o)) as polygon,
  circle(p, 2) as circle, format('%s:%s:%1$s', k, k + 9)::pg_snapshot as pg_snapshot
from (select id, k, md5(k::text) as h, timestamp '2020-01-01' + k * interval '7:11:13' as ts,
             point(k, id) as p, point(0, 0) as o
      from (select id, id * 7919 % 1009 + 1 as k from generate_series(1, 1000) id) a) b;

-- Each set holds types that can be compared with one another.
create table comparable as
select string_to_array(s, ',') as types
from unnest(string_to_array('int2,int4,int8 float4,float8 date,timestamp,timestamptz name,text '
  'bool numeric money oid char bpchar bytea bit varbit uuid time timetz interval inet macaddr '
  'macaddr8 pg_lsn tid xid8 oidvector mood pair list range multirange jsonb tsvector tsquery',
  ' ')) s;
create view ordered as select unnest(types) as c from comparable;
create view hashed as
select c from ordered where c not in ('money', 'bit', 'varbit', 'tsvector', 'tsquery')
union all values ('xid'), ('cid');
create view columns as
select attname as c, atttypid::regtype as type
from pg_attribute where attrelid = 'sample'::regclass and attnum > 1;

select format('create view comparisons as select id, array[%s] as results from sample',
              string_agg(format('%I %s %I', a, op, b), ', '))
from comparable, unnest(types) a, unnest(types) b, unnest('{=,<>,<,<=,>,>=}'::text[]) op \gexec
select format('create view round_trips as select id, num_nonnulls(%s) as n from sample',
              string_agg(format('concat(%I)::%s', c, format_type(type, -1)), ', '))
from columns \gexec
select format('create view hashes as select id, array[%s] as results from sample',
              string_agg(format('hash_record(row(%1$I)), hash_record_extended(row(%1$I), 1)', c),
                         ', '))
from hashed \gexec
select 'create view sorts as ' || string_agg(
  format('(select id from sample where id <= 600 order by %I offset 599)', c), ' union all ')
from ordered \gexec
select format('create view extremes as select num_nonnulls(%s) as n from sample, %s',
              string_agg(format('min(%1$I), max(%1$I)', c), ', '), 'generate_series(1, 8)')
from unnest('{int2,int4,int8,float4,float8,numeric,money,oid,text,bpchar,date,time,timetz,timestamp,
              timestamptz,interval,inet,pg_lsn,tid,mood,list}'::text[]) c \gexec
select 'create view frames as ' || string_agg(
  format('select count(*) over (order by %I range %s preceding) as n from sample', c, width),
  ' union all ')
from (values ('{int2,int4,int8}'::text[], '{5::int2,5::int4,5::int8}'::text[]),
             ('{float4,float8,numeric}', '{5}'),
             ('{date,time,timetz,timestamp,timestamptz,interval}', '{"''9 hours''"}')) v (cs, ws),
     unnest(cs) c, unnest(ws) width \gexec

create table common as
select int2, int4, int8, float8, bool, date, timestamptz, uuid, text, bytea
from sample, generate_series(1, 10);
create table nested as
select array_fill(int4, '{30}') as ints, array_fill(text, '{5}') as texts, pair, range, jsonb
from sample, generate_series(1, 3);
create table decimals as
select "numeric" as a, "numeric" / 7 as b, "numeric" ^ 20 as c from sample, generate_series(1, 10);
select format('copy %I to %L (format binary)', t,
              current_setting('data_directory') || '/' || t || '.bin')
from unnest('{sample,common,nested,decimals}'::text[]) t \gexec

create table object_names as
select id, (array['pg_class', 'pg_proc', 'sample'])[id % 3 + 1] as rel,
       (array['integer', 'character varying(9)', 'numeric(8,2)[]', 'timestamp(3) with time zone',
              'interval day to second(2)', 'bit(3)', 'char(4)', 'time(1)'])[id % 8 + 1] as type,
       format('{%s=arwd/%1$s,=r/%1$s,pg_monitor=r*w/%1$s}', quote_ident(current_user)) as acl
from generate_series(1, 1000) id;
vacuum analyze;
-- pgweigh: snapshot

-- pgweigh: step text output and input
select sum(n) from round_trips where id <= 600;
-- pgweigh: end

-- pgweigh: step binary output of all types
copy (select s.* from sample s, generate_series(1, 3)) to '/dev/null' (format binary);
-- pgweigh: end

-- pgweigh: step binary input of all types
copy sample from 'sample.bin' (format binary) where false;
copy sample from 'sample.bin' (format binary) where false;
copy sample from 'sample.bin' (format binary) where false;
-- pgweigh: end

-- pgweigh: step binary output of common types
copy (select c.* from common c, generate_series(1, 2)) to '/dev/null' (format binary);
-- pgweigh: end

-- pgweigh: step binary input of common types
copy common from 'common.bin' (format binary) where false;
copy common from 'common.bin' (format binary) where false;
-- pgweigh: end

-- pgweigh: step binary numeric
copy decimals to '/dev/null' (format binary);
copy decimals from 'decimals.bin' (format binary) where false;
-- pgweigh: end

-- pgweigh: step binary arrays and records
copy nested to '/dev/null' (format binary);
copy nested from 'nested.bin' (format binary) where false;
-- pgweigh: end

-- pgweigh: step comparison operators
select sum(cardinality(array_positions(results, true))) from comparisons where id <= 600;
-- pgweigh: end

-- pgweigh: step sort
select count(*) from sorts;
-- pgweigh: end

-- pgweigh: step hash
select sum(cardinality(results)) from hashes;
-- pgweigh: end

-- pgweigh: step min and max
select n from extremes;
-- pgweigh: end

-- pgweigh: step range frames
select sum(n) from frames;
-- pgweigh: end

-- pgweigh: step partial aggregates
-- Without workers, the leader still serializes, deserializes and combines the states.
begin;
set local max_parallel_workers_per_gather = 1;
set local max_parallel_workers = 0;
set local parallel_setup_cost = 0;
set local parallel_tuple_cost = 0;
set local min_parallel_table_scan_size = 0;
select sum(n) from (
  select num_nonnulls(avg(int4), avg(int8), var_pop(int4), var_pop(int8), avg(float8),
    corr(float8, int4), sum(int4::numeric), avg(int4 * interval '1 s'), string_agg(text, ','),
    string_agg(bytea, ','), array_agg(int4), array_agg(array[int2])) as n
  from common group by int2) s;
rollback;
-- pgweigh: end

-- pgweigh: step names of relations and types
select sum(length(rel::regclass::text) + length(type::regtype::text)) from object_names,
  generate_series(1, 8);
-- pgweigh: end

-- pgweigh: step names of other objects
select sum(num_nonnulls(to_regclass(rel), to_regtype(type), ('now' || z)::regproc::text,
  ('abs(int4)' || z)::regprocedure::text, ('||/' || z)::regoper::text, to_regproc('now' || z),
  ('+(int4,int4)' || z)::regoperator::text, ('english' || z)::regconfig::text,
  ('simple' || z)::regdictionary::text, ('public' || z)::regnamespace::text,
  ('pg_monitor' || z)::regrole::text, ('"C"' || z)::regcollation::text, to_regrole('x' || z),
  to_regnamespace('x' || z), to_regprocedure('abs(int8)' || z), to_regoper('x' || z),
  to_regoperator('-(int4,int4)' || z), to_regcollation('x' || z),
  format_type('numeric'::regtype, 524294 + id % 2), format_type('varchar'::regtype, id + 4),
  format_type('timestamptz'::regtype, id % 6), format_type('timetz'::regtype, id % 6)))
from (select *, left(rel, 0) as z from object_names) s;
-- pgweigh: end

-- pgweigh: step access lists
select sum(num_nonnulls(a::text, a @> a[1], a[1] = a[2], hash_aclitem(a[1]),
  acldefault('r', a_role), makeaclitem(0, a_role, 'select', false),
  (select count(*) from aclexplode(a))))
from (select acl::aclitem[] as a, 'pg_monitor'::regrole::oid as a_role
      from object_names, generate_series(1, 3) offset 0) s;
-- pgweigh: end

-- pgweigh: step log positions and snapshots
select sum(num_nonnulls(pg_lsn + id, pg_lsn - id, pg_lsn - '0/1'::pg_lsn, pg_lsn(int8), xid8::xid,
  xid = xid, xid <> xid, cid = cid, age(xid), mxid_age(xid), pg_snapshot_xmin(pg_snapshot),
  pg_snapshot_xmax(pg_snapshot), pg_visible_in_snapshot(xid8, pg_snapshot), pg_current_snapshot(),
  pg_column_size(text), pg_column_compression(text), pg_typeof(id), pg_collation_for(text),
  text ~<~ text, text ~<=~ text, text ~>=~ text, text ~>~ text, bpchar ~<~ bpchar,
  bpchar ~<=~ bpchar, bpchar ~>=~ bpchar, bpchar ~>~ bpchar))
from sample, generate_series(1, 8);
-- pgweigh: end
