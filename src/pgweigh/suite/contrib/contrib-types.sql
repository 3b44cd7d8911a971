-- The types and functions of contrib, from hstore and ltree to pg_trgm with its indexes.
create table things as
select id, hstore(array['id', id::text, 'colour', 'c' || id % 9, 'size', null, 'k' || id % 50, 'x'])
         as h,
       format('top.a%s.b%s.c%s.leaf%s', id % 5, id % 23, id % 101, id)::ltree as path,
       array(select (id * g * 37 + g) % 500 from generate_series(1, 12) g) as a,
       cube(array[id % 97, id % 89, id % 83], array[id % 97 + 5, id % 89 + 5, id % 83 + 5]) as c,
       (id % 100 || '..' || id % 100 + 2.5)::seg as s,
       ('978030' || lpad(id::text, 6, '0') || '?')::isbn13::text as isbn
from generate_series(1, 3000) id;
create table huge (h hstore, a int[]);
alter table huge alter h set storage external, alter a set storage external;
insert into huge
select hstore(array_agg('key' || g), array_agg(g::text)), array_agg(g * 7919 % 10007)
from generate_series(1, 5000) g;
create table tree as select id, nullif(id / 3, 0) as parent from generate_series(1, 150) id;
create type described as (id int, colour text, size int);

create table names as
select id, name, name::citext as ci, translate(name, 'aeous', 'äéøüß') as accented
from (select id, initcap(translate(substr(h, 1, 7) || ' ' || substr(h, 8, 9), '0123456789',
                                   'ioulmnrstk')) as name
      from (select id, md5(id::text) as h from generate_series(1, 3000) id) a) b;
create table long as select string_agg(name, ' ' order by id) as body from names where id <= 1000;
create table by_gin as select id, name from names;
create index on by_gin using gin (name gin_trgm_ops);
create table by_gist as select id, name from names;
create index on by_gist using gist (name gist_trgm_ops);
create table unindexed as select id, name from names where id <= 1000;
vacuum analyze;
-- pgweigh: snapshot

-- pgweigh: step hstore input and output
select count(h::text::hstore) from things, generate_series(1, 12);
-- pgweigh: end

-- pgweigh: step hstore lookups
select max(h -> 'colour'), count(*) filter (where h ? 'k7' or h @> 'colour=>c3' or h ?& '{id,k9}')
from things, generate_series(1, 15);
-- pgweigh: end

-- pgweigh: step huge hstore
select count(h || 'a=>b'), count(h - 'key7'::text), count(h::text::hstore), count(akeys(h))
from huge, generate_series(1, 9);
-- pgweigh: end

-- pgweigh: step other hstore functions
select sum(num_nonnulls(slice(h, '{id,size}'), avals(h), hstore_to_matrix(h), hstore_to_json(h),
  hstore_to_jsonb_loose(h), hstore(populate_record(null::described, h)), h - h, h['id'], h = h,
  h -> '{id,size}'::text[], defined(h, 'size'), hstore_hash(h), (select count(*) from each(h))))
from things;
-- pgweigh: end

-- pgweigh: step ltree functions and sorting
select path from things order by path offset 2999;
select count(path::text::ltree), count(subpath(path, 1, 2) || path), sum(nlevel(lca(path, path))),
       sum(index(path, 'b7'))
from things, generate_series(1, 3);
-- pgweigh: end

-- pgweigh: step ltree matching
select count(*) filter (where path ~ '*.a1|a2.*{1,2}.leaf1*'),
       count(*) filter (where path <@ 'top.a3'),
       count(*) filter (where path @ 'b7 & !c1*')
from things, generate_series(1, 10);
-- pgweigh: end

-- pgweigh: step intarray operators
select count(*) filter (where a && '{1,2,3}' or a @> '{7,9}' or a @@ '(5|6)&!8'),
       sum(icount(a | 4) + icount(a & a) + idx(a, 9))
from things, generate_series(1, 4);
-- pgweigh: end

-- pgweigh: step huge intarray
select sum(icount(uniq(sort(a))) + icount(a - subarray(a, 1, 50)))
from huge, generate_series(1, 25);
-- pgweigh: end

-- pgweigh: step cube
select round(max(c <-> '(1,2,3)'::cube)), count(c::text::cube), count(c && '(9,9,9),(50,50,50)'),
       max(cube_size(cube_union(c, cube_enlarge(c, 1, 3)))), count(cube_inter(c, c))
from things, generate_series(1, 2);
-- pgweigh: end

-- pgweigh: step seg isn and earthdistance
select count(s::text::seg), count(s && '5..9'), count(isbn::isbn13::text),
       round(max(point(id % 180, id % 90) <@> point(0, 0))),
       round(max(earth_distance(ll_to_earth(id % 90, id % 180), ll_to_earth(0, 0))))
from things where id <= 1200;
-- pgweigh: end

-- pgweigh: step crosstab and connectby
select count(*), sum(c) from crosstab('select id / 3, id % 3, id from things order by id')
  as t (k int, a int, b int, c int);
select count(*), sum(b) from crosstab('select id / 3, id % 3, id from things order by id',
                                      'values (0), (1)') as t (k int, a int, b int);
select max(level) from connectby('tree', 'id', 'parent', '1', 0, '/')
  as t (id int, parent int, level int, branch text);
-- pgweigh: end

-- pgweigh: step similarity
select max(similarity(name, 'Marlin Tobacks')), count(show_trgm(accented))
from names;
-- pgweigh: end

-- pgweigh: step word similarity
select max(word_similarity('marlin', name)), max(strict_word_similarity('marlin', name))
from names;
-- pgweigh: end

-- pgweigh: step trigrams of a long text
select max(similarity(body, 'marlin')), max(word_similarity('marlin', body))
from long, generate_series(1, 2);
-- pgweigh: end

-- pgweigh: step like by gin
begin;
set local enable_seqscan = off;
select sum((select count(*) from by_gin b where b.name like '%' || substr(n.name, 10, 4) || '%'))
from names n;
rollback;
-- pgweigh: end

-- pgweigh: step regex by gin
begin;
set local enable_seqscan = off;
select sum((select count(*) from by_gin b where b.name ~ (substr(n.name, 10, 4) || '(a|b|[k-n]o)')))
from names n where id <= 400;
rollback;
-- pgweigh: end

-- pgweigh: step similar by gin
begin;
set local enable_seqscan = off;
select sum((select count(*) from by_gin b where b.name % n.name)) from names n where id <= 150;
rollback;
-- pgweigh: end

-- pgweigh: step nearest by gist
begin;
set local enable_seqscan = off;
select max((select b.name <-> n.name from by_gist b order by 1 offset 3 limit 1)),
       sum((select count(*) from by_gist b where b.name % n.name))
from names n where id <= 6;
rollback;
-- pgweigh: end

-- pgweigh: step build trigram indexes
begin;
create index on unindexed using gin (name gin_trgm_ops);
create index on unindexed using gist (name gist_trgm_ops);
rollback;
-- pgweigh: end

-- pgweigh: step citext
select ci from names order by ci offset 2999;
select count(*) filter (where ci = 'marlin' or ci like 'A%'), max(citext_hash(ci)), min(ci)
from names, generate_series(1, 4);
-- pgweigh: end

-- pgweigh: step levenshtein
select sum(levenshtein(name, accented) + levenshtein_less_equal(name, 'Marlin Tobacks', 4))
from names, generate_series(1, 2);
-- pgweigh: end

-- pgweigh: step phonetic codes
select max(soundex(name)), max(metaphone(name, 8)), max(dmetaphone(name)),
       max(dmetaphone_alt(name)), sum(difference(name, 'Marlin'))
from names, generate_series(1, 3);
-- pgweigh: end

-- pgweigh: step unaccent
select sum(octet_length(unaccent(accented))) from names, generate_series(1, 6);
-- pgweigh: end
