-- jsonb, small, wide and deep: input, output, extracting, containment, changing and building.
create type purchase as (id int, name text, price numeric, paid bool, tags text[], address jsonb);
create table purchases as
select id, 'customer ' || id * 7919 % 3001 as name, id * 1.25 as price, id % 2 = 0 as paid,
       array['new', 'tag ' || id % 9] as tags,
       jsonb_build_object('city', 'Zürich', 'zip', id % 500, 'floor', null) as address
from generate_series(1, 3000) id;
create table docs as select id, to_jsonb(p) as j, to_jsonb(p)::text as t from purchases p;
create table huge (wide jsonb, list jsonb, numbers jsonb, deep jsonb, wide_text text);
alter table huge alter wide set storage external, alter list set storage external,
  alter numbers set storage external, alter wide_text set storage external;
insert into huge
select jsonb_object_agg(name, id), jsonb_agg(j order by id) filter (where id <= 500),
       jsonb_agg(id order by id), (repeat('{"a":[', 300) || '1' || repeat(']}', 300))::jsonb,
       json_object_agg(name, id order by id)::text
from docs join purchases using (id);
vacuum analyze;
-- pgweigh: snapshot

-- pgweigh: step input of small documents
select count(t::jsonb) from docs, generate_series(1, 2);
-- pgweigh: end

-- pgweigh: step input of a wide object
select count(wide_text::jsonb) from huge, generate_series(1, 9);
-- pgweigh: end

-- pgweigh: step output of small documents
select sum(octet_length(j::text)) from docs, generate_series(1, 5);
-- pgweigh: end

-- pgweigh: step output of huge documents
select sum(octet_length(wide::text) + octet_length(jsonb_pretty(list)))
from huge, generate_series(1, 12);
-- pgweigh: end

-- pgweigh: step deep nesting
select count(deep::text::jsonb), count(deep @> deep), count(deep = deep)
from huge, generate_series(1, 30);
-- pgweigh: end

-- pgweigh: step extract fields
select max(j ->> 'name'), count(j -> 'tags' -> 1), count(j -> 'address' ->> 'city'), count(j -> 'x')
from docs, generate_series(1, 12);
-- pgweigh: end

-- pgweigh: step paths subscripts and casts
select max(j #>> '{address,city}'), sum(j['address']['zip']::int), max((j #> '{price}')::numeric)
from docs, generate_series(1, 6);
-- pgweigh: end

-- pgweigh: step look up keys in a wide object
-- The concatenation is evaluated once, and leaves the value in memory.
select count(w -> name), count(*) filter (where w ? name)
from (select wide || '{}' as w from huge offset 0) h, purchases, generate_series(1, 7);
-- pgweigh: end

-- pgweigh: step containment
select count(*) filter (where j @> '{"paid": true, "address": {"zip": 8}}'),
       count(*) filter (where j @> '{"tags": ["tag 3"]}')
from docs, generate_series(1, 10);
-- pgweigh: end

-- pgweigh: step containment in huge arrays
select count(numbers @> '[2990, 2995, 3000, 1500]'), count(list @> '[{"id": 499}, {"id": 500}]')
from huge, generate_series(1, 40);
-- pgweigh: end

-- pgweigh: step existence
select count(*) filter (where j ? 'paid' and j ?| '{x,y,name}' and j ?& '{id,tags,price}')
from docs, generate_series(1, 12);
-- pgweigh: end

-- pgweigh: step set and insert
select count(jsonb_set(j, '{address,zip}', '1')), count(jsonb_insert(j, '{tags,1}', '"x"'))
from docs, generate_series(1, 2);
-- pgweigh: end

-- pgweigh: step concatenate and delete
select count(j || '{"seen": 1}'), count(j - 'name'), count(j #- '{address,city}')
from docs;
-- pgweigh: end

-- pgweigh: step change huge documents
select count(jsonb_set(wide, '{customer 7}', '0')), count(numbers || numbers), count(list - 250)
from huge, generate_series(1, 6);
-- pgweigh: end

-- pgweigh: step build
select count(jsonb_build_object('id', id, 'name', name, 'list', jsonb_build_array(price, address)))
from purchases, generate_series(1, 2);
-- pgweigh: end

-- pgweigh: step rows to jsonb
select count(to_jsonb(p)) from purchases p, generate_series(1, 2);
-- pgweigh: end

-- pgweigh: step aggregate
select jsonb_array_length(jsonb_agg(address)), jsonb_object_agg(name, price) -> 'customer 7'
from purchases, generate_series(1, 2);
-- pgweigh: end

-- pgweigh: step expand
select count(*) from (select jsonb_each(j), jsonb_each_text(j), jsonb_object_keys(j)
                      from docs where id <= 2000) s;
-- pgweigh: end

-- pgweigh: step elements of huge arrays
select count(*) from (select jsonb_array_elements(list), jsonb_array_elements_text(numbers)
                      from huge, generate_series(1, 15)) s;
-- pgweigh: end

-- pgweigh: step jsonb to records
select sum((jsonb_populate_record(null::purchase, j)).id) from docs, generate_series(1, 3);
select sum(r.id) from huge, jsonb_populate_recordset(null::purchase, list) r;
-- pgweigh: end

-- pgweigh: step sort and hash
select id from docs order by j offset 2999;
select id from docs order by j -> 'address', id offset 2999;
select max(jsonb_hash(j)) from docs;
-- pgweigh: end

-- pgweigh: step other functions
select sum(num_nonnulls(jsonb_typeof(j), jsonb_strip_nulls(j), j - '{id,name}'::text[], j <@ j,
  jsonb_set_lax(j, '{id}', null, true, 'delete_key'), jsonb_object(tags), jsonb_object(tags, tags),
  (j -> 'paid')::bool, (j -> 'id')::int2, (j -> 'id')::int8, (j -> 'price')::float4,
  (j -> 'price')::float8, j -> 'tags' ->> -1, (select r.id from jsonb_to_record(j) as r (id int))))
from docs join purchases using (id) where id <= 2000;
-- pgweigh: end
