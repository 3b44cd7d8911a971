-- LIKE, SIMILAR TO and regular expressions: matching, compiling, replacing and splitting.
create table lines as
select id, format('2024-03-%s GET /shop/%s/item_%s?user=u%s@example.org %s', id % 20 + 10,
                  left(md5(id::text), 8), id, id % 313, 200 + id % 5 * 100) as a,
       'Größe ' || id || ' товара ' || translate(left(md5(id::text), 12), 'abc', '日本語') as u
from generate_series(1, 20000) id;
create table long (a text, u text, same text);
alter table long alter a set storage external, alter u set storage external;
insert into long
select string_agg(a, E'\n' order by id), string_agg(u, ' ' order by id), repeat('a', 1500)
from lines where id <= 1500;
vacuum analyze;
-- pgweigh: snapshot

-- pgweigh: step like with a prefix
select count(*) filter (where a like '2024-03-%' and a not like '2024-03-15 GET%'
                          and u like 'Größe _%')
from lines, generate_series(1, 3);
-- pgweigh: end

-- pgweigh: step like with wildcards
select count(*) filter (where a like '%item\_1%user%500'), count(*) filter (where u like '%本_語%')
from lines, generate_series(1, 2);
-- pgweigh: end

-- pgweigh: step like on long strings
select count(*) from long, generate_series(1, 30) g
where a || g not like '%user=x%' and u || g not like '%товара 語語語語語%';
-- pgweigh: end

-- pgweigh: step like that backtracks
select count(*) from long, generate_series(1, 300) g where same || g like '%a%aaaaaaaaaa_aaaaaaab%';
-- pgweigh: end

-- pgweigh: step ilike
select count(*) filter (where a ilike '%ITEM_1%'), count(*) filter (where u not ilike 'gr%e 1%')
from lines;
-- pgweigh: end

-- pgweigh: step similar to
select count(*) from lines where id <= 5000 and a similar to '%(GET|PUT) /shop/[0-9a-f]+/%(2|4)00';
-- pgweigh: end

-- pgweigh: step regex with a literal
select count(*) filter (where a ~ 'item_12'), count(*) filter (where a ~ '^2024-03-1')
from lines where id <= 4000;
-- pgweigh: end

-- pgweigh: step regex with classes and alternatives
select count(*) from lines
where id <= 1500 and a ~* '(get|post|put) \S+=\w+@[a-z]+\.(com|org) [45]\d{2}$';
-- pgweigh: end

-- pgweigh: step regex with captures
select max(regexp_match(a, '^(\d+)-(\d+)-(\d+) (\w+) ([^?]*)')) from lines where id <= 160;
-- pgweigh: end

-- pgweigh: step regex with back references
select count(*) from lines where id <= 1000 and a ~ '/(\w)\w*\1/';
-- pgweigh: end

-- pgweigh: step regex with lookaround
select count(*) from lines where id <= 3000 and a ~ '(?<=user=)u\d+(?!\d*9@)\y';
-- pgweigh: end

-- pgweigh: step regex on long strings
select count(*) from long, generate_series(1, 30) g where a || g !~ 'user=\w+@example\.net';
-- pgweigh: end

-- pgweigh: step compile complex regexes
select count(*) from generate_series(1, 40) g
where 'x' ~* ('(\m(a|b*|c?d){1,3}[^e-k]\M|(?:\w+\s*){2,3}|(^|x)(y|$)+|[[:digit:]а-я]{3,5})+' || g);
-- pgweigh: end

-- pgweigh: step regexp_replace
select sum(octet_length(regexp_replace(a, 'u(\d+)@', '<\1>'))
         + octet_length(regexp_replace(u, '\s+', '_', 'g')))
from lines where id <= 3000;
-- pgweigh: end

-- pgweigh: step replace all in a long string
select sum(octet_length(regexp_replace(u, '\d+', '#', 'g'))) from long, generate_series(1, 4);
-- pgweigh: end

-- pgweigh: step split a long string
select sum(cardinality(regexp_split_to_array(u, '\s+'))) from long, generate_series(1, 4);
-- pgweigh: end

-- pgweigh: step all matches in a long string
select count(*) from (select regexp_matches(u, '(\d+) (т)', 'g'), regexp_split_to_table(a, '\n')
                      from long, generate_series(1, 3)) s;
-- pgweigh: end

-- pgweigh: step other operators
select sum(num_nonnulls(a::name like '%1', a::name not like '%1', a::name ilike '%g', a::name ~ 'G',
  a::name not ilike '%g', a::name !~ 'G', a::name ~* 'g', a::name !~* 'g', a !~* 'g',
  a::bytea like '%1', a::bytea not like '%!_'::bytea escape '!'::bytea,
  a like '%!_%' escape left(u, 0) || '!',
  substring(a from '\d+'), substring(a similar '%#"GET#"%' escape '#'),
  regexp_replace(a, '(?x) \d \x2d # dash', ''), regexp_match(a, 'get', 'i')))
from lines where id <= 800;
-- pgweigh: end

-- pgweigh: step count and locate matches
select sum(regexp_count(a, '\d+') + regexp_instr(a, '/', 1, 3) + regexp_like(a, 'get', 'i')::int
         + length(regexp_substr(a, '[a-z]+', 1, 2)) + length(regexp_replace(a, '/', '', 1, 2)))
from lines where id <= 1000;
-- pgweigh: end
