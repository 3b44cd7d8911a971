-- json, which is kept as text: parsing, extracting, building and converting to records.
create type purchase as (id int, name text, price numeric, paid bool, tags text[], address json);
create table purchases as
select id, 'customer "' || id || '"' as name, id * 1.25 as price, id % 2 = 0 as paid,
       array['new', 'tag ' || id % 9] as tags, timestamp '2024-01-01' + id * interval '1 hour' as at
from generate_series(1, 3000) id;
create table docs as
select id, j, j::text as t
from (select id, json_build_object('id', id, 'name', name, 'price', price, 'paid', paid,
        'tags', tags, 'note', null, 'address', json_build_object('city', 'Zürich', 'zip', id)) as j
      from purchases) s;
create table huge (list json, plain text, strings text, escapes text, deep text);
alter table huge alter list set storage external, alter plain set storage external,
  alter strings set storage external, alter escapes set storage external;
insert into huge
select json_agg(j order by id), repeat('long text without escapes ', 8000),
       to_json(array_fill(repeat('long text without escapes ', 80), '{100}'))::text,
       '"' || repeat('a\n\"b\" \u00e9\ud83d\ude00 ', 4000) || '"',
       repeat('{"a":[', 500) || '1' || repeat(']}', 500)
from docs where id <= 1000;
vacuum analyze;
-- pgweigh: snapshot

-- pgweigh: step parse small documents
select count(t::json) from docs, generate_series(1, 6);
-- pgweigh: end

-- pgweigh: step parse long strings
select count(strings::json) from huge, generate_series(1, 100);
-- pgweigh: end

-- pgweigh: step decode escapes
select sum(octet_length(escapes::json #>> '{}')) from huge, generate_series(1, 15);
-- pgweigh: end

-- pgweigh: step extract fields
select max(j ->> 'name'), count(j -> 'tags' -> 1), max(j #>> '{address,zip}')
from docs;
-- pgweigh: end

-- pgweigh: step elements of a huge array
select count(*) from huge, json_array_elements(list);
select sum(json_array_length(list)), max(list ->> 900) is null from huge, generate_series(1, 9);
-- pgweigh: end

-- pgweigh: step each and keys
select count(*)
from (select json_each(j), json_each_text(j), json_object_keys(j) from docs where id <= 1500) s;
-- pgweigh: end

-- pgweigh: step rows to json
select sum(octet_length(row_to_json(p)::text)) from purchases p, generate_series(1, 4);
-- pgweigh: end

-- pgweigh: step escape long strings
select sum(octet_length(to_json(plain)::text) + octet_length(to_json(escapes)::text))
from huge, generate_series(1, 8);
-- pgweigh: end

-- pgweigh: step build objects and arrays
select count(json_build_object('id', id, 'name', name, 'list', json_build_array(price, paid, null)))
from purchases, generate_series(1, 4);
-- pgweigh: end

-- pgweigh: step aggregate
select octet_length(json_agg(name)::text), octet_length(json_object_agg(id, price)::text)
from purchases, generate_series(1, 10);
-- pgweigh: end

-- pgweigh: step json to records
select sum((json_populate_record(null::purchase, j)).id) from docs;
select sum(r.id) from huge, json_to_recordset(list) as r (id int, tags text[]);
-- pgweigh: end

-- pgweigh: step other functions
select sum(num_nonnulls(json_typeof(j), json_strip_nulls(j), j #> '{tags,0}', array_to_json(tags),
  json_object(tags), json_object(tags, tags), array_to_json(tags, true), row_to_json(row(id), true),
  (select count(*) from json_array_elements_text(j -> 'tags')),
  (select r.zip from json_to_record(j -> 'address') as r (zip int))))
from docs join purchases using (id) where id <= 1200;
-- pgweigh: end

-- pgweigh: step standard constructors
select count(json_object('id': id, 'name': name, 'none': null absent on null with unique keys)),
       count(json_array(id, price, at returning jsonb)), json_arrayagg(price) is null,
       json_objectagg(id: paid with unique keys) is null
from purchases;
-- pgweigh: end

-- pgweigh: step is json
select count(*) filter (where t is json object), count(*) filter (where t is json with unique keys)
from docs, generate_series(1, 2);
-- pgweigh: end
