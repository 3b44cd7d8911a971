-- Building and searching the indexes of btree_gist, btree_gin, bloom and contrib's types.
create table probes as
select id, id * 7919 % 3001 as n, 'name ' || id % 700 as t, id % 311 * 1.5 as price,
       timestamp '2024-01-01' + id % 900 * interval '1 hour' as at,
       hstore('k' || id % 50, 'v' || id % 31) || hstore('id', id::text) as h,
       format('top.a%s.b%s.c%s', id % 5, id % 23, id % 101)::ltree as path,
       array[id % 97, id % 89 + 100, id % 83 + 200] as a, cube(array[id % 97, id % 89]) as c,
       (id % 500 || '..' || id % 500 + 1)::seg as s
from generate_series(1, 3000) id;
create table unindexed as select * from probes where id <= 800;
create table by_gist as select * from probes;
create index on by_gist using gist (n);
create index on by_gist using gist (t, price);
create index on by_gist using gist (h);
create index on by_gist using gist (path);
create index on by_gist using gist (a gist__intbig_ops (siglen = 32));
create index on by_gist using gist (c);
create index on by_gist using gist (s);
create table by_gin as select * from probes;
create index on by_gin using gin (n, t, at);
create index on by_gin using gin (h);
create index on by_gin using gin (a gin__int_ops);
create table by_bloom as select id, n, t from probes;
create index on by_bloom using bloom (n, t);
create table bookings (room int, during int4range,
                       exclude using gist (room with =, during with &&));
vacuum analyze;
-- pgweigh: snapshot

-- pgweigh: step build btree_gist
begin;
create index on probes using gist (n, at);
create index on probes using gist (t, price);
rollback;
-- pgweigh: end

-- pgweigh: step search btree_gist
begin;
set local enable_seqscan = off;
select sum((select count(*) from by_gist b where b.n between p.n and p.n + 5)),
       sum((select count(*) from by_gist b where b.t = p.t and b.price >= p.price)),
       sum((select b.n <-> p.n from by_gist b order by 1 offset 2 limit 1))
from probes p where id <= 120;
rollback;
-- pgweigh: end

-- pgweigh: step exclusion constraint
begin;
truncate bookings;
insert into bookings select id % 20, int4range(id, id + 9) from probes where id <= 800;
rollback;
-- pgweigh: end

-- pgweigh: step build btree_gin and bloom
begin;
create index on probes using gin (n, t, price, at);
create index on probes using bloom (n, t);
rollback;
-- pgweigh: end

-- pgweigh: step search btree_gin
begin;
set local enable_seqscan = off;
select sum((select count(*) from by_gin b where b.t = p.t and b.at = p.at)),
       sum((select count(*) from by_gin b where b.n < p.id % 20))
from probes p where id <= 800;
rollback;
-- pgweigh: end

-- pgweigh: step search bloom
begin;
set local enable_seqscan = off;
select sum((select count(*) from by_bloom b where b.n = p.n and b.t = p.t))
from probes p where id <= 800;
rollback;
-- pgweigh: end

-- pgweigh: step build for hstore and ltree
begin;
create index on unindexed using gist (h);
create index on unindexed using gin (h);
create index on unindexed using gist (path);
rollback;
-- pgweigh: end

-- pgweigh: step search hstore
begin;
set local enable_seqscan = off;
select sum((select count(*) from by_gin b where b.h @> p.h)),
       sum((select count(*) from by_gist b where b.h @> p.h))
from probes p where id <= 120;
rollback;
-- pgweigh: end

-- pgweigh: step search ltree
begin;
set local enable_seqscan = off;
select sum((select count(*) from by_gist b where b.path <@ subpath(p.path, 0, 3))),
       sum((select count(*) from by_gist b where b.path ~ (p.path::text || '.*')::lquery))
from probes p where id <= 250;
rollback;
-- pgweigh: end

-- pgweigh: step build for intarray cube and seg
begin;
create index on unindexed using gist (a gist__intbig_ops (siglen = 32));
create index on unindexed using gist (c) where id <= 200;
create index on probes using gist (s);
rollback;
-- pgweigh: end

-- pgweigh: step search intarray
begin;
set local enable_seqscan = off;
select sum((select count(*) from by_gin b where b.a @> p.a)),
       sum((select count(*) from by_gist b where b.a @> p.a))
from probes p where id <= 300;
rollback;
-- pgweigh: end

-- pgweigh: step search cube and seg
begin;
set local enable_seqscan = off;
select sum((select count(*) from by_gist b where b.c <@ cube_enlarge(p.c, 3, 2))),
       max((select b.c <-> p.c from by_gist b order by 1 offset 3 limit 1)),
       sum((select count(*) from by_gist b where b.s && p.s))
from probes p where id <= 200;
rollback;
-- pgweigh: end
