-- Planning over many partitions and inheritance children.
\ir ../helpers.sql
create table ranged (id int, a int, b text) partition by range (id);
call for_each(200, $$create table ranged# partition of ranged for values from (?0) to (#0)$$);
create table hashed (id int primary key, a int) partition by hash (id);
call for_each(32, $$
  create table hashed# partition of hashed for values with (modulus 32, remainder ?)$$);
create table listed (k int, id int) partition by list (k);
call run(1, format($$create table listed_many partition of listed for values in (%s)$$,
  list('#00', ', ', 500)));
call for_each(8, $$
  create table listed# partition of listed for values in (#) partition by range (id, k)$$);
call for_each(8, $$create table listed#a partition of listed# for values from (0, 0) to (10, 5)$$);
call for_each(8, $$create table listed#b partition of listed# default$$);
create table listed_null partition of listed for values in (null);
create table parent (id int, a int);
call for_each(60, $$create table heir# (check (id >= ?0 and id < #0)) inherits (parent)$$);
insert into ranged select i, i % 7, 'x' from generate_series(0, 1999) i;
insert into hashed select id, a from ranged;
analyze ranged, hashed;
-- pgweigh: snapshot

-- pgweigh: step one of 200 partitions
call plan(500, $$select * from ranged where id = 1234$$);
-- pgweigh: end

-- pgweigh: step all of 200 partitions
call plan(6, $$select * from ranged where a = 1$$);
-- pgweigh: end

-- pgweigh: step pruning by a long list
call plan(1, format($$select * from ranged where id in (%s)$$, list('#', ', ', 500)));
-- pgweigh: end

-- pgweigh: step pruning of hash partitions
call plan(50, format($$select * from hashed where %s$$, list('id = #', ' or ', 10)));
-- pgweigh: end

-- pgweigh: step pruning on two levels
call plan(80, $$
  select * from listed where (k in (1, 2, 500) or k is null) and k <> 3 and id between 5 and 20$$);
-- pgweigh: end

-- pgweigh: step pruning at executor start
call plan(10, $$select * from ranged where id = length(current_user)$$);
-- pgweigh: end

-- pgweigh: step ordered append
call plan(80, $$select * from hashed order by id limit 5$$);
-- pgweigh: end

-- pgweigh: step min and max
call plan(30, $$select min(id), max(id) from hashed$$);
-- pgweigh: end

-- pgweigh: step join of partitioned tables
call plan(3, $$select 1 from ranged x join hashed y using (id) join ranged z using (id)$$);
-- pgweigh: end

-- pgweigh: step partitionwise join
begin;
set local enable_partitionwise_join = on;
call plan(1, $$select 1 from ranged x join ranged y using (id)$$);
rollback;
-- pgweigh: end

-- pgweigh: step partitionwise join with indexes
begin;
set local enable_partitionwise_join = on;
call plan(3, $$select 1 from hashed x join hashed y using (id) left join hashed z using (id)$$);
rollback;
-- pgweigh: end

-- pgweigh: step partitionwise join of unequal bounds
begin;
set local enable_partitionwise_join = on;
call plan(6, $$
  select 1 from ranged x left join (select * from ranged where id < 300) y using (id),
    listed l join (select * from listed where k < 5) m using (k)
  where x.id < 500$$);
rollback;
-- pgweigh: end

-- pgweigh: step partitionwise aggregate
begin;
set local enable_partitionwise_aggregate = on;
call plan(8, $$select a, count(*) from ranged group by a$$);
rollback;
-- pgweigh: end

-- pgweigh: step parallel append
begin;
set local max_parallel_workers_per_gather = 2;
set local parallel_setup_cost = 0;
set local parallel_tuple_cost = 0;
set local min_parallel_table_scan_size = 0;
call plan(8, $$select count(*) from ranged where a = 1$$);
rollback;
-- pgweigh: end

-- pgweigh: step update of 200 partitions
call plan(6, $$update ranged set a = a + 1 where b = 'y' returning *$$);
-- pgweigh: end

-- pgweigh: step exclusion among 60 children
call plan(30, $$select * from parent where id = 123$$);
-- pgweigh: end

-- pgweigh: step delete from 60 children
call plan(15, $$delete from parent using hashed1 h where parent.a = h.id$$);
-- pgweigh: end
