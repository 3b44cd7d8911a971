-- Testing arrays of 100 integers for overlap.
create extension intarray;
create table member as select array(select i + k * 1000 from generate_series(1, 100) k) as groups
from generate_series(1, 20000) i;
vacuum analyze member;
-- pgweigh: snapshot
set max_parallel_workers_per_gather = 0;
select array(select k * 1000 from generate_series(1, 100) k) as wanted \gset
-- pgweigh: step query
select count(*) from member where groups && :'wanted'::int[];
-- pgweigh: end
