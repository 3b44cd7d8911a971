-- The SQL/JSON path language and query functions, on small documents and a huge one.
create table docs as
select id, jsonb_build_object('id', id, 'name', 'customer ' || id, 'day', date '2024-01-01' + id,
         'at', timestamp '2024-01-01' + id * interval '1 hour', 'amount', (id * 1.5)::text,
         'lines', (select jsonb_agg(jsonb_build_object('sku', 'p' || (id + g) % 40, 'qty', g,
                                                       'price', (id * g) % 90 + 0.5))
                   from generate_series(1, 4) g)) as j,
       format('strict $.a[%s to last] ? (@.b > $x && !(@.c starts with "k")).d.size() + 1', id)
         as path
from generate_series(1, 3000) id;
create table huge (j jsonb);
alter table huge alter j set storage external;
insert into huge select jsonb_agg(j order by id) from docs where id <= 500;
vacuum analyze;
-- pgweigh: snapshot

-- pgweigh: step parse and print paths
select sum(octet_length(path::jsonpath::text)) from docs;
-- pgweigh: end

-- pgweigh: step member access
select count(jsonb_path_query_first(j, '$.lines[2].sku')), count(*) filter (where j @? '$.name')
from docs, generate_series(1, 7);
-- pgweigh: end

-- pgweigh: step filters
select count(*) filter (where j @? '$.lines[*] ? (@.price > 50 && @.qty < 3 || @.sku == "p7")'),
       count(*) filter (where j @@ '$.id > 100')
from docs, generate_series(1, 4);
-- pgweigh: end

-- pgweigh: step arithmetic and variables
select count(jsonb_path_query_array(j, '$.lines[*] ? (@.qty * @.price - 1 > -$n / 2 + $n % 7).qty',
                                    '{"n": 40}'))
from docs;
-- pgweigh: end

-- pgweigh: step string predicates
select count(*) filter (where j @? '$.lines.sku ? (@ like_regex "^p3\\d" || @ starts with "x")')
from docs, generate_series(1, 3);
-- pgweigh: end

-- pgweigh: step item methods
select sum(num_nonnulls(jsonb_path_query_first(j, '$.amount.double().floor().abs().ceiling()'),
  jsonb_path_query_array(j, '$.lines[last].keyvalue().value.type()'),
  jsonb_path_match(j, 'exists($.lines ? ((@.size() > "a") is unknown))')))
from docs;
-- pgweigh: end

-- pgweigh: step datetime
select count(*) from docs
where id <= 3000 and jsonb_path_match_tz(j, '$.at.datetime() < $.day.datetime("YYYY-MM-DD")');
-- pgweigh: end

-- pgweigh: step many results from a huge document
select count(*) from (select jsonb_path_query(j, '$[*].lines[*].price')
                      from huge, generate_series(1, 20)) s;
-- pgweigh: end

-- pgweigh: step recursive descent
select sum(jsonb_array_length(jsonb_path_query_array(j, 'strict $.**.qty')))
from huge, generate_series(1, 20);
-- pgweigh: end

-- pgweigh: step conversion methods
select sum(num_nonnulls(jsonb_path_query_first(j, '$.amount.decimal(9, 1).number().bigint()'),
  jsonb_path_query_first(j, '$.id.integer().boolean().string()'),
  jsonb_path_query_first(j, '$.at.timestamp(0)'), jsonb_path_query_first(j, '$.day.date()')))
from docs;
-- pgweigh: end

-- pgweigh: step json_value and json_exists
select sum(json_value(j, '$.id' returning int)),
       count(json_exists(j, '$.lines[$n]' passing 2 as n)),
       sum(json_value(j, '$.name' returning int default 0 on error))
from docs, generate_series(1, 6);
-- pgweigh: end

-- pgweigh: step json_query
select count(json_query(j, '$.lines[*].qty' returning int[] with wrapper)),
       count(json_serialize(json_query(j, '$.lines[0]'))), count(json_scalar(id))
from docs, generate_series(1, 2);
-- pgweigh: end

-- pgweigh: step json_table
select count(*), sum(qty), max(name)
from huge, generate_series(1, 7) g,
     json_table(j, '$[*] ? (@.id > -$g)' passing g as g columns (n for ordinality, name text,
       nested '$.lines[*]' columns (sku text, qty int, dear bool exists path '$.price'))) t;
-- pgweigh: end
