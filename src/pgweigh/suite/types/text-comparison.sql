-- Comparing, sorting and hashing strings, and Unicode's collations, case and normal forms.
create table words as
select id, h, 'https://www.example.com/catalogue/items/' || left(h, 10) as url,
       'status ' || id % 7 as few, left(h, 12)::char(30) as padded, left(h, 20)::name as nm,
       translate(left(h, 16), 'abcdef12', 'äÉßЖσ語Σ ') as u, decode(h, 'hex') as bytes,
       h::uuid as uid
from (select id, md5(id::text) as h from generate_series(1, 20000) id) g;
create table long (id int, a text, b text);
alter table long alter a set storage external;
insert into long
select id, repeat('prefix ', 1500) || md5(id::text), repeat('prefix ', 1500) || md5(id::text)
from generate_series(1, 100) id;
create table accents as
select id, u as composed, normalize(u, nfd) as decomposed from words where id <= 5000;
vacuum analyze;
-- pgweigh: snapshot

-- pgweigh: step equality
select count(*) filter (where h <> url and few <> 'status 9' and h = h and url = url
                          and not (url = h or few = 'status 8' or h = u or u = few))
from words;
-- pgweigh: end

-- pgweigh: step inequality
select count(*) filter (where h < url and few >= 'status 0' and few <= 'status 9'
                          and url > 'https://www.example.com/a' and h < 'g' and few > url)
from words, generate_series(1, 2);
-- pgweigh: end

-- pgweigh: step sort distinct strings
select h from words order by h offset 19999;
select u from words order by u offset 19999;
-- pgweigh: end

-- pgweigh: step sort with a common prefix
select url from words order by url offset 19999;
-- pgweigh: end

-- pgweigh: step sort duplicates and nulls
select few from words order by few offset 19999;
select nullif(few, 'status 3') from words order by 1 desc offset 19999;
-- pgweigh: end

-- pgweigh: step sort char
select padded from words order by padded offset 19999;
-- pgweigh: end

-- pgweigh: step sort bytea
select bytes from words order by bytes offset 19999;
select length(b) from (select url::bytea as b from words limit 5000) s order by b offset 4999;
-- pgweigh: end

-- pgweigh: step sort uuid
select uid from words order by uid offset 19999;
select uid from words order by uid desc offset 19999;
-- pgweigh: end

-- pgweigh: step sort toasted strings
select id from long order by a offset 99;
select id from long order by b offset 99;
-- pgweigh: end

-- pgweigh: step equality of toasted strings
select count(*) filter (where a = b), count(*) filter (where a = 'short' or b = 'short')
from long, generate_series(1, 25);
-- pgweigh: end

-- pgweigh: step hash short strings
select max(hashtext(h)), max(hashtext(url)), max(hashbpchar(padded)), max(hashname(nm))
from words, generate_series(1, 1);
-- pgweigh: end

-- pgweigh: step sort in the builtin collation
select u from words order by u collate pg_c_utf8 offset 19999;
select h from words order by h collate pg_c_utf8 offset 19999;
-- pgweigh: end

-- pgweigh: step simple case mapping
select sum(octet_length(upper(u collate pg_c_utf8)) + octet_length(lower(h collate pg_c_utf8))
         + octet_length(initcap(u collate pg_c_utf8)))
from words where id <= 12000;
-- pgweigh: end

-- pgweigh: step full case mapping
select sum(octet_length(upper(x) || lower(x) || initcap(x) || casefold(x)))
from (select u collate pg_unicode_fast as x from words where id <= 4000) s;
-- pgweigh: end

-- pgweigh: step patterns in the builtin collation
select count(*) filter (where x ilike '%é%'), count(*) filter (where x ~* '[[:upper:]]\w\s\d'),
       count(*) filter (where x ~ '[[:lower:]][[:punct:][:alpha:]]'), count(unicode_assigned(x))
from (select u collate pg_c_utf8 as x from words where id <= 2000) s;
-- pgweigh: end

-- pgweigh: step normalize
select sum(octet_length(normalize(decomposed, nfc)) + octet_length(normalize(composed, nfkd)))
from accents where id <= 2500;
-- pgweigh: end

-- pgweigh: step is normalized
select count(*) filter (where composed is nfc normalized),
       count(*) filter (where decomposed is nfkc normalized)
from accents;
-- pgweigh: end
