-- Inserting scattered points into a table with a GiST index.
create table place (at point);
select setseed(0.5);
insert into place select point(random(), random()) from generate_series(1, 20000);
create index on place using gist (at);
vacuum analyze place;
-- pgweigh: snapshot
-- pgweigh: step insert repeat=6
begin;
insert into place select point(i * 7919 % 10007 / 10007.0::float8, i * 3571 % 9973 / 9973.0::float8)
from generate_series(1, 10000) i;
rollback;
-- pgweigh: end
