-- GiST and SP-GiST with each built-in operator class, and exclusion constraints.
\ir ../helpers.sql
create table source as
  select i as id, point(x, y) as p, box(point(x, y), point(x + 9, y + 9)) as b,
    int4range(x * 9, x * 9 + i % 30) as r, '10.0.0.0'::inet + x * y as ip, md5(i::text) as s,
    format('a%s b%s c%s', x, y, i % 9)::tsvector as v
  from generate_series(1, 5000) i, lateral (select i * 7919 % 1009 x, i * 613 % 997 y) c;
create table few as
  select *, polygon(b) as g, circle(p, 5) as c, int4multirange(r) as m, ('a' || id)::tsquery as q
  from source where id <= 500;
create table gisted as table source;
create index on gisted using gist (p);
create index on gisted using gist (b);
create index on gisted using gist (r);
create index on gisted using gist (ip inet_ops);
create index on gisted using gist (v);
create table spaced as table source;
create index on spaced using spgist (p);
create index on spaced using spgist (b);
create index on spaced using spgist (r);
create index on spaced using spgist (ip);
create index on spaced using spgist (s);
create table booked (r int4range, exclude using gist (r with &&));
create table points (p point);
create index on points using gist (p);
create index on points using spgist (p kd_point_ops);
create table crowded as
  select point(i * 7919 % 1009, i * 613 % 997) as p from generate_series(1, 20000) i;
create index on crowded using gist (p) with (fillfactor = 50);
vacuum analyze source, few, gisted, spaced;
-- pgweigh: snapshot

-- pgweigh: step sorted GiST build
begin;
create index on source using gist (p);
rollback;
-- pgweigh: end

-- pgweigh: step GiST build on boxes
begin;
create index on source using gist (b);
rollback;
-- pgweigh: end

-- pgweigh: step buffered GiST build
begin;
call run(2, $$create index on source using gist (r) with (buffering = on) where id <= 2500$$);
rollback;
-- pgweigh: end

-- pgweigh: step GiST builds of other classes
begin;
create index on few using gist (g, c); create index on few using gist (m);
create index on few using gist (v); create index on few using gist (q);
create index on few using gist (ip inet_ops) include (id);
rollback;
-- pgweigh: end

-- pgweigh: step GiST search of shapes
begin;
set local enable_seqscan = off;
select answer(2, $$
  select sum((select count(*) from gisted where p <@ f.b) +
    (select count(*) from gisted where b && f.b)) from few f$$);
rollback;
-- pgweigh: end

-- pgweigh: step GiST search of ranges and addresses
begin;
set local enable_seqscan = off;
select sum((select count(*) from gisted where r && f.r) +
  (select count(*) from gisted where ip <<= set_masklen(f.ip, 24))) from few f;
rollback;
-- pgweigh: end

-- pgweigh: step GiST search of words
begin;
set local enable_seqscan = off;
select answer(3, $$
  select sum((select count(*) from gisted where v @@ f.q)) from few f where id <= 50$$);
rollback;
-- pgweigh: end

-- pgweigh: step GiST nearest neighbours
select count(*) from few f, lateral (select id from gisted order by p <-> f.p limit 10) n
where f.id <= 200;
-- pgweigh: end

-- pgweigh: step exclusion constraint
begin;
truncate booked;
insert into booked select int4range(id * 3, id * 3 + 2) from source limit 300;
rollback;
-- pgweigh: end

-- pgweigh: step SP-GiST build on points
begin;
create index on source using spgist (p);
rollback;
-- pgweigh: end

-- pgweigh: step SP-GiST build on text
begin;
create index on source using spgist (s);
rollback;
-- pgweigh: end

-- pgweigh: step SP-GiST builds of other classes
begin;
call run(3, $$
  create index on few using spgist (g); create index on few using spgist (r);
  create index on few using spgist (ip); create index on few using spgist ((id::text || 'x'))$$);
rollback;
-- pgweigh: end

-- pgweigh: step SP-GiST search of shapes
begin;
set local enable_seqscan = off;
select sum((select count(*) from spaced where p <@ f.b) +
  (select count(*) from spaced where b && f.b)) from few f;
rollback;
-- pgweigh: end

-- pgweigh: step SP-GiST search of other classes
begin;
set local enable_seqscan = off;
select sum((select count(*) from spaced where r @> f.r) +
  (select count(*) from spaced where ip = f.ip) +
  (select count(*) from spaced where s ^@ left(f.s, 3))) from few f where id <= 200;
rollback;
-- pgweigh: end

-- pgweigh: step SP-GiST nearest neighbours
select count(*) from few f, lateral (select id from spaced order by p <-> f.p limit 10) n;
-- pgweigh: end

-- pgweigh: step insert, delete and vacuum
insert into points select p from source limit 1500;
delete from points where p[0] > 100;
vacuum points;
truncate points;
-- pgweigh: end

-- pgweigh: step inserts within the keys of a large GiST index
begin;
insert into crowded select p from source where id <= 2000;
rollback;
vacuum crowded;
-- pgweigh: end
