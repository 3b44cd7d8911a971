-- String functions on short and long values, ASCII and multibyte, inline and toasted.
create table short as
select id, 'Order ' || id || ' of ' || left(h, 12) || ', sent to Depot ' || id % 50 as a,
       'Заказ ' || id || ' für ' || translate(left(h, 12), 'abcdef', 'äßçд語本') || ', 倉庫 É' as u
from (select id, md5(id::text) as h from generate_series(1, 20000) id) g;
create table long (a text, u text, packed text, same text);
alter table long alter a set storage external, alter u set storage external,
  alter same set storage external;
insert into long
select string_agg(a, ' ' order by id), string_agg(u, ' ' order by id),
       string_agg(a, ' ' order by id), repeat('a', 200000)
from short where id <= 4000;
vacuum analyze;
-- pgweigh: snapshot

-- pgweigh: step concatenate
select sum(octet_length(a || ' ' || u || '-' || a || '.')) from short, generate_series(1, 3);
-- pgweigh: end

-- pgweigh: step concat and format
select sum(octet_length(concat(a, id, u)) + octet_length(concat_ws(',', a, null, id))
         + octet_length(format('%s: %-50s %L %I', id, a, u, a)))
from short where id <= 12000;
-- pgweigh: end

-- pgweigh: step length
select sum(length(a) + length(u)) from short;
-- pgweigh: end

-- pgweigh: step length of long strings
select sum(length(a) + length(u)) from long, generate_series(1, 8);
-- pgweigh: end

-- pgweigh: step substring left and right
select sum(octet_length(substr(a, 7, 20)) + octet_length(substr(u, 7)) + octet_length(left(u, 9))
         + octet_length(right(a, 9)))
from short where id <= 12000;
-- pgweigh: end

-- pgweigh: step slices of toasted strings
select sum(octet_length(substr(a, g % 50 * 100 + 1, 50)) + octet_length(substr(packed, 2000, 50)))
from long, generate_series(1, 400) g;
-- pgweigh: end

-- pgweigh: step decompress
select sum(octet_length(packed || '')) from long, generate_series(1, 40);
-- pgweigh: end

-- pgweigh: step position
select sum(strpos(a, 'Depot') + strpos(u, '倉庫') + strpos(a, ',') + strpos(a, 'missing'))
from short;
-- pgweigh: end

-- pgweigh: step position in long strings
select sum(strpos(a, 'Order 3999 of') + strpos(u, 'Заказ 3999') + strpos(same, 'aaaaaaab'))
from long, generate_series(1, 4);
-- pgweigh: end

-- pgweigh: step replace
select sum(octet_length(replace(a, 'Depot', 'Store')) + octet_length(replace(u, ' ', '__')))
from short;
-- pgweigh: end

-- pgweigh: step replace in long strings
select sum(octet_length(replace(a, ' ', '__')) + octet_length(replace(u, 'für', 'for')))
from long, generate_series(1, 7);
-- pgweigh: end

-- pgweigh: step split
select sum(octet_length(split_part(a, ' ', 4)) + octet_length(split_part(u, ' ', -2))
         + cardinality(string_to_array(a, ' ')))
from short where id <= 12000;
-- pgweigh: end

-- pgweigh: step upper and lower
select sum(octet_length(upper(a)) + octet_length(lower(a)) + octet_length(initcap(a)))
from short;
-- pgweigh: end

-- pgweigh: step trim and pad
select sum(octet_length(btrim(lpad(a, 60))) + octet_length(rtrim(rpad(u, 50, 'é'), 'é'))
         + octet_length(ltrim(a, 'Order ')))
from short where id <= 5000;
-- pgweigh: end

-- pgweigh: step translate
select sum(octet_length(translate(a, 'abcdef,', 'ABCDEF')) + octet_length(translate(u, 'ä語', 'aя')))
from short where id <= 3000;
-- pgweigh: end

-- pgweigh: step reverse and repeat
select sum(octet_length(reverse(u)) + octet_length(reverse(a))
         + octet_length(repeat('ab', 40 + id % 9)))
from short where id <= 8000;
-- pgweigh: end

-- pgweigh: step quote
select sum(octet_length(quote_literal(a)) + octet_length(quote_ident(a))
         + octet_length(quote_nullable(u)) + octet_length(quote_ident('c' || id)))
from short;
-- pgweigh: end

-- pgweigh: step string_agg
select octet_length(string_agg(a, ', ')), octet_length(string_agg(u, '')),
       octet_length(string_agg('x', null))
from short, generate_series(1, 2);
-- pgweigh: end

-- pgweigh: step char and varchar lengths
select count(a::varchar(20)), count(u::varchar(20)), count(a::char(80)::text), count(u::char(20))
from short where id <= 8000;
-- pgweigh: end

-- pgweigh: step other functions
select sum(num_nonnulls(ascii(u), chr(id + 200), overlay(a placing u from 3 for 4), bit_length(a),
  overlay(a placing 'x' from 2), starts_with(a, 'Order 1'), a ^@ 'Or', btrim(a, 'O1'), ltrim(a),
  rtrim(a), a::name::text, a::name::char(9)::name, a::"char"::text, a::"char"::char(1),
  length(a::char(60)), octet_length(a::char(60)), parse_ident('s."T".c' || id), id || a, a || id,
  unistr('d\0061t\+000061' || id), string_to_array(left(u, 5), null), format('%2$*1$s', 9, id),
  concat(variadic array[a, u]), num_nulls(a, u)))
from short where id <= 2500;
-- pgweigh: end
