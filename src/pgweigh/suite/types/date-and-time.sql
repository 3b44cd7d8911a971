-- Dates, times and intervals: input, output, arithmetic, time zones and formatting.
set timezone = 'UTC';
create table moments as
select id, ts, ts::timestamptz as tz, ts::date as d, ts::time as t, ts::timestamptz::timetz as ttz,
       make_interval(0, id % 30, 0, id % 41, id % 24, id % 60, id % 600 / 10.0) as iv,
       (array['Europe/Berlin', 'America/New_York', 'Asia/Kolkata', 'Australia/Sydney'])[id % 4 + 1]
         as zone
from (select id, timestamp '1995-01-01' + id * 7919 % 20011 * interval '17:03:11.125' as ts
      from generate_series(1, 20000) id) g;
create table written as
select id, ts::text as ts, tz::text as tz, d::text as d, iv::text as iv,
       to_char(ts, 'Dy Mon DD HH12:MI:SS AM YYYY "EST"') as wordy, ts || ' ' || zone as zoned
from moments where id <= 10000;
reset timezone;
vacuum analyze;
-- pgweigh: snapshot

-- pgweigh: step timestamp and date input
select max(ts::timestamp), count(tz::timestamptz), max(d::date)
from written;
-- pgweigh: end

-- pgweigh: step input with names of months and zones
select count(wordy::timestamptz), count(zoned::timestamptz) from written;
-- pgweigh: end

-- pgweigh: step timestamp and date output
select sum(octet_length(ts::text) + octet_length(d::text)) from moments, generate_series(1, 2);
-- pgweigh: end

-- pgweigh: step output in a time zone
begin;
set local timezone = 'America/New_York';
select sum(octet_length(tz::text)) from moments, generate_series(1, 3);
rollback;
-- pgweigh: end

-- pgweigh: step interval input and output
select sum(octet_length(iv::interval::text)) from written, generate_series(1, 2);
-- pgweigh: end

-- pgweigh: step other styles
begin;
set local timezone = 'Europe/Berlin';
set local datestyle = 'Postgres, DMY';
set local intervalstyle = iso_8601;
select count(tz::text::timestamptz), count(iv::text::interval) from moments where id <= 1200;
set local datestyle = 'German';
set local intervalstyle = postgres_verbose;
select count(d::text::date), count(iv::text::interval) from moments where id <= 1200;
set local datestyle = 'SQL, MDY';
set local intervalstyle = sql_standard;
select count(ts::text::timestamp), count(iv::text::interval) from moments where id <= 1200;
rollback;
-- pgweigh: end

-- pgweigh: step timestamp arithmetic
select max(ts + iv - interval '1 month'), max(ts - timestamp '2000-01-01'), max(d + 30 - d)
from moments, generate_series(1, 2);
-- pgweigh: end

-- pgweigh: step arithmetic in a time zone
begin;
set local timezone = 'Europe/Berlin';
select max(tz + iv), max(tz::date), max(ts::timestamptz) from moments;
rollback;
-- pgweigh: end

-- pgweigh: step at time zone
select max(tz at time zone zone), count(ts at time zone 'Asia/Tokyo'), max(tz at time zone 'PST')
from moments;
-- pgweigh: end

-- pgweigh: step date_trunc and date_bin
select max(date_trunc('month', ts)), count(date_trunc('hour', tz)), max(date_trunc('week', ts)),
       max(date_bin('15 minutes', ts, '2000-01-01'))
from moments;
-- pgweigh: end

-- pgweigh: step extract
select sum(extract(year from d) + extract(epoch from ts) + extract(dow from tz)
         + extract(second from ts))
from moments;
-- pgweigh: end

-- pgweigh: step date_part
select sum(date_part('year', ts) + date_part('week', tz) + date_part('hour', t)
         + date_part('day', iv))
from moments;
-- pgweigh: end

-- pgweigh: step to_char
select max(to_char(ts, 'YYYY-MM-DD HH24:MI:SS.US')), max(to_char(ts, 'FMDay, DDth Month IYYY IW'))
from moments;
-- pgweigh: end

-- pgweigh: step to_timestamp and to_date
select count(to_timestamp(wordy, 'Dy Mon DD HH12:MI:SS AM YYYY')), max(to_date(d, 'YYYY-MM-DD'))
from written;
-- pgweigh: end

-- pgweigh: step interval arithmetic and aggregates
select sum(iv * 1.5), avg(iv / 3), max(justify_interval(iv + iv - interval '1 hour'))
from moments, generate_series(1, 2);
-- pgweigh: end

-- pgweigh: step sort timestamps and intervals
select ts from moments order by ts offset 19999;
select iv from moments order by iv offset 19999;
-- pgweigh: end

-- pgweigh: step series of timestamps
select count(*) from (select generate_series(ts, ts + '30 days', '1 day'),
                             generate_series(tz, tz + '30 hours', '1 hour')
                      from moments where id <= 3000) s;
-- pgweigh: end

-- pgweigh: step other operators and casts
select sum(num_nonnulls(d - 1, d + iv, d - iv, d + t, d + ttz, t + iv, t - iv, t - t, ttz + iv,
  ttz - iv, tz - iv, tz - tz, -iv, 2 * iv, d::timestamp, d::timestamptz, ts::date, ts::time,
  tz::time, tz::timetz, tz::timestamp, t::interval, iv::time, t::timetz, ttz::time,
  ts::timestamp(0), tz::timestamptz(1), t::time(0), ttz::timetz(0), iv::interval day to minute,
  (ts, ts + iv) overlaps (ts, iv), (t, t) overlaps (t, t), (ttz, ttz) overlaps (ttz, ttz)))
from moments where id <= 8000;
-- pgweigh: end

-- pgweigh: step other functions
select sum(num_nonnulls(age(ts, '2000-01-01'), age(tz, '2000-01-01'), justify_days(iv),
  justify_hours(iv), isfinite(d), isfinite(ts), isfinite(iv), make_date(2000, 1, id % 28 + 1),
  make_time(1, id % 60, 2), make_timestamp(2000, 1, 2, 3, id % 60, 5), make_interval(days => id),
  make_timestamptz(2000, 1, 2, 3, id % 60, 5), make_timestamptz(2000, 1, 2, 3, 4, 5, zone),
  to_timestamp(id), date_trunc('day', iv), date_trunc('day', tz, zone), date_bin('1 day', tz, tz),
  extract(minute from t), extract(timezone from ttz), extract(epoch from iv),
  extract(isoyear from d), date_part('hour', ttz), ttz at time zone 'UTC',
  ttz at time zone interval '2 hours',
  ts at time zone interval '2 hours', tz at time zone interval '2 hours', to_char(iv, 'HH24:MI'),
  to_char(tz, 'J Q RM TZ OF'), to_date('2020-' || id % 50 + 1 || '-3', 'IYYY-IW-ID'), now(),
  current_date, current_time, localtime, localtimestamp(0), clock_timestamp(), timeofday(),
  statement_timestamp(), (ts - ts + iv)::text, (d - 1)::text))
from moments where id <= 3000;
-- pgweigh: end
