-- Ranges, multiranges, composite types, enums and domains.
create type item as (id int, name text, price numeric, added date);
create type parcel as (label text, content item, extras item[]);
create type colour as enum ('red', 'green', 'blue', 'black');
-- Labels added in between are compared by a slower path.
alter type colour add value 'amber' before 'green';
alter type colour add value 'cyan' before 'blue';
alter type colour add value 'lime' before 'green';
create domain positive as int not null check (value > 0);
create domain percentage as positive check (value <= 100);
create domain code as text check (length(value) between 2 and 20) check (value <> 'none');
create table spans as
select id, int4range(k, k + id % 50 + 1) as r, int4range(k + 1, k + 90) as o,
       numrange(k / 4.0, k, '[]') as n,
       tsrange(timestamp '2020-01-01' + k * interval '1 hour', '2040-01-01') as ts,
       int4multirange(int4range(k, k + 5), int4range(k + 9, k + 20), int4range(k + 40, k + 50)) as m
from (select id, id * 7919 % 100003 as k from generate_series(1, 10000) id) g;
create table huge (a int4multirange, b int4multirange);
alter table huge alter a set storage external, alter b set storage external;
insert into huge
select range_agg(int4range(g * 10, g * 10 + 6)), range_agg(int4range(g * 10 + 4, g * 10 + 8))
from generate_series(1, 3000) g;
create table things as
select id, i, row('box ' || id, i, array[i, i])::parcel as p, i::text as t, c, c::text as label
from (select id, row(id % 100, 'item ' || id * 7919 % 10007, id * 0.25, '2020-01-01')::item as i,
             (enum_range(null::colour))[id % 7 + 1] as c
      from generate_series(1, 10000) id) g;
vacuum analyze;
-- pgweigh: snapshot

-- pgweigh: step range input and output
select count(r::text::int4range), count(ts::text::tsrange), count(m::text::int4multirange)
from spans where id <= 2500;
-- pgweigh: end

-- pgweigh: step construct ranges
select count(int4range(id, id + 5, '[]')), count(int8range(id, null)), count(numrange(id, 1e9)),
       count(daterange(date '2020-01-01', date '2020-01-01' + id, '(]'))
from spans, generate_series(1, 2);
-- pgweigh: end

-- pgweigh: step overlap and containment
select count(*) filter (where r && o and not r @> o), count(*) filter (where r @> id or n @> 500.0),
       count(*) filter (where ts @> timestamp '2025-01-01')
from spans, generate_series(1, 3);
-- pgweigh: end

-- pgweigh: step union intersection and difference
select count(r + o), count(r * o), count(r - o), count(range_merge(r, o))
from spans;
-- pgweigh: end

-- pgweigh: step sort ranges
select r from spans order by r offset 9999;
select n from spans where id <= 3000 order by n offset 2999;
-- pgweigh: end

-- pgweigh: step range_agg
select upper(range_agg(r)), upper(range_agg(n)), isempty(range_intersect_agg(ts)) from spans;
-- pgweigh: end

-- pgweigh: step set operations on huge multiranges
select count(a + b), count(a * b), count(a - b) from huge;
-- pgweigh: end

-- pgweigh: step search huge multiranges
select count(*) filter (where a @> g), count(*) filter (where b && int4range(g, g + 2))
from huge, generate_series(1, 1000) g;
-- pgweigh: end

-- pgweigh: step other range operators
select sum(num_nonnulls(r << o, r >> o, r &< o, r &> o, r -|- o, r <@ o, id <@ r, lower(r),
  upper(r), isempty(r),
  lower_inc(n), upper_inc(n), lower_inf(r), upper_inf(r), lower(m), upper(m), isempty(m),
  lower_inc(m), upper_inc(m), lower_inf(m), upper_inf(m), m @> m, m @> r, r @> m, m <@ m, m <@ r,
  r <@ m, id <@ m, m && m, r && m, m << m, m << r, r << m, m >> m, m >> r, r >> m, m &< m, m &< r,
  r &< m, m &> m, m &> r, r &> m, m -|- m, m -|- r, r -|- m, range_merge(m), multirange(r),
  int4multirange(r, o), (select count(*) from unnest(m)))), isempty(range_intersect_agg(m))
from spans where id <= 1500;
-- pgweigh: end

-- pgweigh: step record input and output
select count(t::item), sum(octet_length(i::text)) from things;
-- pgweigh: end

-- pgweigh: step build records and select fields
select sum((i).id + ((p).content).id + (p).extras[2].id), count(row(id, label, 1, null)::item)
from things, generate_series(1, 2);
-- pgweigh: end

-- pgweigh: step sort records
select i from things order by i offset 9999;
-- pgweigh: end

-- pgweigh: step compare and hash records
select count(*) filter (where i = (p).content), count(*) filter (where i *= (p).content),
       count(i *< i), count(i *> i), count(i *<= i), count(i *>= i), count(i *<> i),
       max(hash_record(i))
from things where id <= 6000;
-- pgweigh: end

-- pgweigh: step enum input and output
select max(label::colour), sum(octet_length(c::text)) from things, generate_series(1, 5);
-- pgweigh: end

-- pgweigh: step sort enums
select c from things order by c, id offset 9999;
select count(enum_first(c)), count(enum_last(c)), count(enum_range(c, null))
from things where id <= 300;
-- pgweigh: end

-- pgweigh: step domain checks
select sum((id % 100 + 1)::percentage), sum(id::positive), count(label::code)
from things, generate_series(1, 3);
-- pgweigh: end
