-- numeric: input, output, arithmetic and sorting, of few digits and of many.
create table small as
select id, n, (id % 991 + 1) / 8.0::numeric(4, 1) as q, (id % 97 + 1.25)::numeric(6, 2) as m,
       n::text as t, n + 1e30 as prefixed, n::float8 as d
from (select id, (id * 7919::int8 * 613 % 99999989 / 100.0)::numeric(10, 2) + 1 as n
      from generate_series(1, 20000) id) g;
create table medium as
select id, (7::numeric ^ 45)::numeric(50) * id as a, (3::numeric ^ 40)::numeric(50) + id as b
from generate_series(1, 2000) id;
create table large as
select a, b, a::text as t
from (select trunc(7::numeric ^ (6000 + id)) as a, trunc(3::numeric ^ (5000 + id)) as b
      from generate_series(1, 4) id) g;
vacuum analyze;
-- pgweigh: snapshot

-- pgweigh: step input of 8 digits
select max(t::numeric), count(t::numeric(12, 3)) from small, generate_series(1, 3);
-- pgweigh: end

-- pgweigh: step output of 8 digits
select sum(octet_length(n::text) + octet_length(m::text)) from small, generate_series(1, 3);
-- pgweigh: end

-- pgweigh: step input and output of 5000 digits
select sum(octet_length(t::numeric::text)) from large, generate_series(1, 200);
-- pgweigh: end

-- pgweigh: step add and subtract 8 digits
select max(n + m - q + n - m + q - n) from small;
-- pgweigh: end

-- pgweigh: step multiply 8 digits
select max(n * m * m * n * 1.07) from small, generate_series(1, 2);
-- pgweigh: end

-- pgweigh: step multiply 40 digits
select count(a * b * a * b) from medium, generate_series(1, 12);
-- pgweigh: end

-- pgweigh: step multiply 5000 digits
select count(a * b) from large, generate_series(1, 60);
-- pgweigh: end

-- pgweigh: step divide 8 digits
select max(n / m), max(n / 7), max(m / n) from small;
-- pgweigh: end

-- pgweigh: step divide 5000 digits
select count(a / b), count(a % b) from large, generate_series(1, 20);
-- pgweigh: end

-- pgweigh: step round and truncate
select max(round(q, 1)), max(trunc(n, 1)), max(ceil(n)), max(floor(n)), max(q::numeric(8, 2))
from small;
-- pgweigh: end

-- pgweigh: step square root
select max(sqrt(n)), count(sqrt(prefixed)) from small;
-- pgweigh: end

-- pgweigh: step logarithm and exponential
select max(ln(n)), max(log(n)), count(exp(m)), count(n ^ 0.37) from small where id <= 400;
-- pgweigh: end

-- pgweigh: step integer powers
select count(m ^ 12), count(1.0001 ^ id), count(m ^ -3) from small where id <= 6000;
-- pgweigh: end

-- pgweigh: step sum and avg
select sum(n), avg(m), sum(q), sum(-prefixed) from small, generate_series(1, 2);
-- pgweigh: end

-- pgweigh: step variance
select round(var_samp(n)), round(stddev_pop(m)) from small, generate_series(1, 3);
-- pgweigh: end

-- pgweigh: step moving sum and avg
select max(s), max(a) from (
  select sum(n) over w as s, avg(m) over w as a
  from small where id <= 6000 window w as (order by id rows 50 preceding)) s;
-- pgweigh: end

-- pgweigh: step sort
select n from small order by n offset 19999;
select m from small order by m desc offset 19999;
-- pgweigh: end

-- pgweigh: step sort with a common prefix
select prefixed from small order by prefixed offset 19999;
-- pgweigh: end

-- pgweigh: step compare and hash
select count(*) filter (where n > m and n <> q and m <= prefixed), max(hash_numeric(n))
from small, generate_series(1, 2);
-- pgweigh: end

-- pgweigh: step casts with integers
select max(n::int4), max(n::int8), max(m::int2), count(id::numeric), count(id::int8::numeric)
from small;
-- pgweigh: end

-- pgweigh: step casts with floats
select max(n::float8), max(m::float4), max(d::numeric), count(d::float4::numeric)
from small where id <= 5000;
-- pgweigh: end

-- pgweigh: step to_char and to_number
select max(to_number(to_char(n, 'S9G999G999D99'), 'S9G999G999D99')), max(to_char(id, 'FM000000'))
from small;
-- pgweigh: end

-- pgweigh: step other functions
select sum(num_nonnulls(abs(n), +n, sign(n), scale(q), min_scale(q), trim_scale(q), gcd(n, m),
  lcm(n, m), width_bucket(n, 0, 1e6, 20), factorial(id % 30), numeric_inc(n), n + 'NaN',
  n * 'Infinity', to_char(n, '9.99EEEE'), to_char(d, '9999999.9PR'), to_char(d::float4, '9999999'),
  to_char(id % 3000 + 1, 'RN'), to_char(id::int8, '99999th'), pg_size_pretty(n * n),
  pg_size_pretty(id * 99999::int8), pg_size_bytes(t || ' kB'),
  (select count(*) from generate_series(m, m + 2, 0.5))))
from small where id <= 1500;
-- pgweigh: end
