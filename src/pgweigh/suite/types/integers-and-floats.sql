-- Integers, floats, booleans and money: input, output, arithmetic and aggregates.
create table nums as
select id, (id % 150 + 1)::int2 as s, i, i * 100000007::int8 as b, (i / 7.0)::float4 as r,
       i / 7.0::float8 as d, (id % 997 + 1) / 1000.0::float8 as f, id % 3 = 0 as yes,
       (i / 100.0)::money as m
from (select id, id * 7919 % 1000003 + 1 as i from generate_series(1, 20000) id) g;
create table written as
select id, s::text as s, (i * 2000)::text as i, b::text as b, r::text as r, d::text as d,
       '0x' || to_hex(i) as hex, ' -' || i || ' ' as padded
from nums;
vacuum analyze;
-- pgweigh: snapshot

-- pgweigh: step integer input
select max(s::int2), max(i::int4), max(i::int8), max(b::int8), min(padded::int4)
from written, generate_series(1, 2);
-- pgweigh: end

-- pgweigh: step hexadecimal input
select max(hex::int4), max(hex::int8), max(hex::numeric) from written, generate_series(1, 2);
-- pgweigh: end

-- pgweigh: step integer output
select sum(octet_length(s::text) + octet_length(i::text) + octet_length(b::text))
from nums, generate_series(1, 3);
-- pgweigh: end

-- pgweigh: step int4 arithmetic
select max((i + s) * 3 - i / 7 + i % 11 - (id + 5) * (id - 5) + i / id - i % id + (i & id) - -i
         + (i - id) * 2 - (i + id) / 3 + (id - i) * 5 + (i + 1) % 9 - (id * 4 - i) / (id + 1))
from nums, generate_series(1, 2);
-- pgweigh: end

-- pgweigh: step int8 arithmetic
select max((b + b) * 3 - b / 7 + b % 11 - (b - i) / i + b % id - (b >> 3) + (b # 255) + abs(-b)
         + (b - 5) * 2 - (b + i) / 3 + (i - b) * 5 + (b + 1) % 9 - (b * 4 - b) / (b + 1))
from nums, generate_series(1, 2);
-- pgweigh: end

-- pgweigh: step integer sum and avg
select sum(s), sum(i), sum(b), avg(s), avg(id), avg(b + 1) from nums, generate_series(1, 5);
-- pgweigh: end

-- pgweigh: step integer variance
select round(var_samp(s)), round(var_pop(i)), round(stddev_pop(id)), round(stddev_samp(b))
from nums, generate_series(1, 3);
-- pgweigh: end

-- pgweigh: step moving integer aggregates
select sum(n) from (
  select num_nonnulls(sum(s) over w, sum(i) over w, sum(b) over w, avg(i) over w,
                      var_pop(s) over w, var_pop(i) over w, var_pop(b) over w,
                      bool_and(yes) over w, bool_or(yes) over w, sum(m) over w) as n
  from nums where id <= 4000 window w as (order by id rows 20 preceding)) x;
-- pgweigh: end

-- pgweigh: step float input
select max(r::float4), max(d::float8) from written, generate_series(1, 2);
-- pgweigh: end

-- pgweigh: step float output
select sum(octet_length(r::text) + octet_length(d::text) + octet_length(f::text))
from nums;
-- pgweigh: end

-- pgweigh: step float arithmetic
select max((d + f) * (d - f) / (f + 1) - d * f + d / f - f * f * f), max((r + r) * r / r - r)
from nums, generate_series(1, 3);
-- pgweigh: end

-- pgweigh: step float roots powers and logarithms
select round(max(sqrt(d) + cbrt(d) + power(d, f) + exp(f) + ln(d) + log(d)))
from nums, generate_series(1, 2);
-- pgweigh: end

-- pgweigh: step trigonometry
select round(max(sin(d) + cos(d) + tan(f) + cot(f) + asin(f) + acos(f) + atan(d) + atan2(d, f)
  + sind(d) + cosd(d) + tand(f) + cotd(f) + asind(f) + acosd(f) + atand(d) + atan2d(d, f)
  + sinh(f) + cosh(f) + tanh(f) + asinh(d) + acosh(d + 1) + atanh(f) + degrees(f) + radians(f)))
from nums where id <= 10000;
-- pgweigh: end

-- pgweigh: step float aggregates
select round(sum(d)), round(avg(d)), round(avg(r)), round(stddev(f)), round(var_pop(r)),
       round(corr(d, f)), round(regr_slope(f, d))
from nums, generate_series(1, 2);
-- pgweigh: end

-- pgweigh: step statistics of small groups
select sum(n) from (
  select num_nonnulls(regr_count(d, f), regr_sxx(d, f), regr_syy(d, f), regr_sxy(d, f),
    regr_avgx(d, f), regr_avgy(d, f), regr_r2(d, f), regr_intercept(d, f), covar_pop(d, f),
    covar_samp(d, f), var_samp(d), stddev_pop(d), stddev_samp(i), stddev_pop(b), var_samp(b),
    bit_and(s), bit_or(i), bit_xor(b), every(yes), sum(r), sum(m)) as n
  from nums where id <= 10000 group by id / 4) x;
-- pgweigh: end

-- pgweigh: step money
select sum(num_nonnulls(m::text::money, m + m, m - m, m * 2, 2 * m, m * s, s * m, m * 2::int8,
  2::int8 * m, m * f, f * m, m * r, r * m, m / 2, m / s, m / b, m / f, m / r, m / m,
  m::numeric::money, i::money, b::money, cash_words(m)))
from nums where id <= 12000;
-- pgweigh: end

-- pgweigh: step other operators and casts
select sum(num_nonnulls(s + s, s - s, s * s, s / s, s % s, s + i, s - i, s * i, s / i, i - s, i * s,
    i / s, s + b, s - b, s * b, s / b, b + s, b - s, b * s, b / s, i + b, i - b, 2 * b, i / b,
    b + i, b * id, b / b, -s, +s, +i, +b, @ s, @ i, @ b, abs(s), abs(i), ~s, ~i, ~b,
    s & s, s | s, s # s, s << 1, s >> 1, i | i, i # i, i << 1, i >> 1, b & b, b | b, b << 1,
    gcd(i, id), gcd(b, id), lcm(id, s), lcm(b, 6), to_hex(i), to_hex(b))
  + num_nonnulls(r + d, r - d, r * d, r / d, d + r, d - r, d * r, d / r, -r, -d, +r, +d, @ r, @ d,
    round(d), trunc(d), ceil(d), floor(d), sign(d), width_bucket(d, 0, 1e5, 10), s::int4, s::int8,
    s::float4, s::float8, id::int2, i::float4, i::float8, s::int8::int2, i::int8::int4, b::float4,
    b::float8, f::int2, d::int4, d::int8, d::float4, f::float4::int2, r::int4, r::int8, r::float8,
    i::bool, yes::int, yes::text::bool, i::int8::oid::int8, (s / 2)::"char"::int))
from nums where id <= 8000;
-- pgweigh: end

-- pgweigh: step random numbers
select count(random() + random() + random() + random() + random() + random() + random() + random())
from nums, generate_series(1, 4);
-- pgweigh: end

-- pgweigh: step newer functions
select sum(num_nonnulls(erf(f), erfc(f), gamma(f), lgamma(f), to_bin(i), to_bin(b), to_oct(i),
  to_oct(b), random(1, i), random(1, b), random(0.5, i), random_normal(), s::bytea::int2,
  i::bytea::int4, b::bytea::int8, pg_input_is_valid('1x' || id, 'int4')))
from nums;
-- pgweigh: end
