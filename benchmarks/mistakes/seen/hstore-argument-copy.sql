-- Reading a few keys from hstore values of about 1.5 kB.
create extension hstore;
create table device as
select (select hstore(array_agg('key' || k), array_agg(md5((i + k)::text))) from generate_series(1, 30) k) as attrs
from generate_series(1, 1000) i;
vacuum analyze device;
-- pgweigh: snapshot
-- pgweigh: step query
select count(attrs -> 'key3'), count(attrs -> 'key17'), count(*) filter (where attrs ? 'key40')
from device, generate_series(1, 150);
-- pgweigh: end
