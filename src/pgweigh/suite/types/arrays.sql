-- Arrays, short and huge: input, output, subscripts, searching, building and taking apart.
create table short as
select id, array[id, id % 7, id % 100, 4, id * 3, 6, id % 13, 8] as a,
       array['red', 'tag ' || id % 50, null, 'a "b"', 'k' || id] as t,
       array[[id, 2, 3], [4, id, 6], [7, 8, id]] as grid
from generate_series(1, 10000) id;
create table huge (a int[], t text[], holes int[], a_text text, t_text text);
alter table huge alter a set storage external, alter t set storage external,
  alter holes set storage external, alter a_text set storage external,
  alter t_text set storage external;
insert into huge
select a, t, holes, a::text, t::text
from (select array_agg(g * 7919 % 20011) as a, array_agg('item ' || g * 7919 % 20011) as t,
             array_agg(nullif(g % 5, 0)) as holes
      from generate_series(1, 20000) g) s;
create table written as select id, a::text, t::text, grid::text from short;
vacuum analyze;
-- pgweigh: snapshot

-- pgweigh: step input of short arrays
select count(a::int[]), count(t::text[]), count(grid::int[]) from written;
-- pgweigh: end

-- pgweigh: step output of short arrays
select sum(length(a::text) + length(t::text) + length(grid::text)) from short;
-- pgweigh: end

-- pgweigh: step input of huge arrays
select sum(cardinality(a_text::int[]) + cardinality(t_text::text[]))
from huge, generate_series(1, 4);
-- pgweigh: end

-- pgweigh: step output of huge arrays
select sum(octet_length(a::text) + octet_length(t::text)) from huge, generate_series(1, 4);
-- pgweigh: end

-- pgweigh: step subscripts
select sum(a[1] + a[5] + a[8] + grid[2][2] + grid[3][1] + octet_length(t[5]))
from short, generate_series(1, 3);
-- pgweigh: end

-- pgweigh: step subscripts far into huge arrays
select max(t[20000 - g]), sum(holes[20000 - g]) from huge, generate_series(1, 80) g;
-- pgweigh: end

-- pgweigh: step slices
select sum(cardinality(a[2:6]) + cardinality(t[2:]) + cardinality(grid[1:2][2:3]))
from short, generate_series(1, 2);
-- pgweigh: end

-- pgweigh: step construct and concatenate
select sum(cardinality(array[id, id, 3] || a || id) + cardinality('x'::text || t || t)
         + cardinality(array[a, a]))
from short;
-- pgweigh: end

-- pgweigh: step any and all
select count(*) filter (where 99 = any (a)), count(*) filter (where 'blue' <> all (t))
from short, generate_series(1, 5);
-- pgweigh: end

-- pgweigh: step search huge arrays
select count(-g = any (a)), count(array_position(t, 'none')), count(array_positions(holes, 3))
from huge, generate_series(1, 20) g;
-- pgweigh: end

-- pgweigh: step containment of short arrays
select count(*) filter (where a @> '{4,5}'), count(*) filter (where t && '{blue,"tag 7"}'),
       count(*) filter (where a <@ grid)
from short, generate_series(1, 2);
-- pgweigh: end

-- pgweigh: step sort and hash arrays
select a from short order by a[2:], a offset 9999;
select max(hash_array(a)), max(hash_array(t)) from short;
-- pgweigh: end

-- pgweigh: step array_agg
select cardinality(array_agg(id)), cardinality(array_agg(t[2])), cardinality(array_agg(a))
from short, generate_series(1, 4);
-- pgweigh: end

-- pgweigh: step unnest short arrays
select count(x), count(y) from (select unnest(a) as x, unnest(t) as y from short) s;
-- pgweigh: end

-- pgweigh: step unnest huge arrays
select count(x), count(y)
from (select unnest(t) as x, unnest(holes) as y from huge, generate_series(1, 10)) s;
-- pgweigh: end

-- pgweigh: step remove and replace
select sum(cardinality(array_remove(holes, 2)) + cardinality(array_replace(t, 'item 5', 'x')))
from huge, generate_series(1, 8);
-- pgweigh: end

-- pgweigh: step cast elements and join them
select sum(cardinality(a::int8[]) + octet_length(array_to_string(t, ',')))
from huge, generate_series(1, 6);
-- pgweigh: end

-- pgweigh: step other functions
select sum(num_nonnulls(array_dims(grid), array_ndims(a), array_length(a, 1), array_lower(a, 1),
  array_upper(grid, 2), array_fill(id, '{3,3}'), array_fill(t[1], '{4}', '{0}'), trim_array(a, 2),
  array_to_string(t, ',', '-'), array_position(a, 4, 2), width_bucket(id, '{1,10,100}'::int[]),
  width_bucket(id::float8, '{1,10,100}'::float8[]), width_bucket(t[2], '{a,m,z}'), grid || a[1:3],
  (select count(*) from generate_subscripts(a, 1))))
from short where id <= 4000;
-- pgweigh: end

-- pgweigh: step sort reverse and shuffle
select max((array_sort(a))[1]), max((array_reverse(t))[1]), count(array_shuffle(a)),
       count(array_sample(t, 100)), count(array_sort(holes, true, false))
from huge, generate_series(1, 2);
-- pgweigh: end
