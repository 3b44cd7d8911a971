-- COPY in each format, TOAST and large objects.
\ir ../helpers.sql
create table narrow as
  select i as id, nullif(i % 7, 0) as n, 'row ' || i as s from generate_series(1, 20000) i;
create table quoted as select repeat(E'a "b",\t\\ é\n', 20) as s from narrow limit 3000;
create table long_lines as select repeat('plain text ', 150) as s from narrow limit 700;
call run(1, format($$create table wide as select %s from narrow limit 500$$,
  list('id as c#', ', ', 200)));
create table narrow_in (like narrow);
create table indexed_in (id int primary key, n int, s text, d int default 1);
create table text_in (s text);
create table wide_in (like wide);
create table parted_in (like narrow) partition by hash (id);
call for_each(8, $$
  create table parted# partition of parted_in for values with (modulus 8, remainder ?)$$);
create function file(name text) returns text language sql
  return quote_literal(current_setting('data_directory') || '/' || name);
create procedure load(target text, name text, options text) language plpgsql as $$
begin
  execute format('copy %s from %s (%s)', target, file(name), options);
end $$;
do $$ begin
  execute 'copy narrow to ' || file('narrow.text');
  execute 'copy (table narrow limit 6000) to ' || file('narrow.csv') || ' (format csv, header)';
  execute 'copy narrow to ' || file('narrow.binary') || ' (format binary)';
  execute 'copy quoted to ' || file('quoted.text');
  execute 'copy quoted to ' || file('quoted.csv') || ' (format csv, encoding latin1)';
  execute 'copy long_lines to ' || file('long.text');
  execute 'copy wide to ' || file('wide.text');
end $$;
create table values_in (s text);
create table external_in (s text);
alter table external_in alter s set storage external;
create table compressed as
  select string_agg(repeat(left(md5(id::text), 12), 3), ' ') as s from narrow where id <= 10000
  group by id / 500;
create table external (like external_in including storage);
insert into external select s || '' from compressed;
select lo_from_bytea(5000, convert_to(string_agg(md5(s), ''), 'UTF8')) from narrow;
vacuum analyze narrow, quoted, long_lines, wide;
-- pgweigh: snapshot

-- pgweigh: step text out
call run(3, $$copy narrow to '/dev/null'$$);
-- pgweigh: end

-- pgweigh: step CSV out with quotes
call run(4, $$copy quoted to '/dev/null' (format csv, force_quote *)$$);
-- pgweigh: end

-- pgweigh: step text out with escapes
call run(2, $$copy (table quoted union all table long_lines) to '/dev/null'$$);
-- pgweigh: end

-- pgweigh: step binary out of 200 columns
call run(3, $$copy wide to '/dev/null' (format binary)$$);
-- pgweigh: end

-- pgweigh: step text in
begin;
truncate narrow_in;
call load('narrow_in', 'narrow.text', 'freeze');
rollback;
-- pgweigh: end

-- pgweigh: step CSV in with an index and a default
begin;
truncate indexed_in;
call load('indexed_in (id, n, s)', 'narrow.csv', 'format csv, header');
rollback;
-- pgweigh: end

-- pgweigh: step binary in
begin;
truncate narrow_in;
call load('narrow_in', 'narrow.binary', 'format binary');
rollback;
-- pgweigh: end

-- pgweigh: step text in with escapes and long lines
begin;
truncate text_in;
call load('text_in', 'quoted.text', 'format text');
call load('text_in', 'long.text', 'format text');
rollback;
-- pgweigh: end

-- pgweigh: step CSV in with quotes and conversion
begin;
truncate text_in;
call load('text_in', 'quoted.csv', 'format csv, encoding latin1');
rollback;
-- pgweigh: end

-- pgweigh: step text in of 200 columns
begin;
truncate wide_in;
call load('wide_in', 'wide.text', 'format text');
rollback;
-- pgweigh: end

-- pgweigh: step text into partitions
begin;
truncate parted_in;
call load('parted_in', 'narrow.text', 'format text');
rollback;
-- pgweigh: end

-- pgweigh: step compression
begin;
truncate values_in;
insert into values_in select s || '' from external;
rollback;
-- pgweigh: end

-- pgweigh: step decompression
select answer(30, $$select sum(octet_length(s || '')) from compressed$$);
-- pgweigh: end

-- pgweigh: step store and delete external values
begin;
truncate external_in;
call run(8, $$insert into external_in select s from external; delete from external_in$$);
rollback;
-- pgweigh: end

-- pgweigh: step fetch of external values
select answer(100, $$select sum(octet_length(s || '')) from external$$);
-- pgweigh: end

-- pgweigh: step slices of toasted values
select answer(100, $$
  select count(substr(s, 1, 100)) from (table external union all table compressed) s$$);
-- pgweigh: end

-- pgweigh: step large object reads
do $$ begin
  for i in 1..15 loop
    perform lo_get(5000), lo_get(5000, 300000, 10);
  end loop;
end $$;
-- pgweigh: end

-- pgweigh: step large object writes
begin;
do $$ begin
  for i in 1..40 loop
    perform lo_create(6000), lo_put(6000, 0, lo_get(5000, 0, 20000));
    perform lo_lseek(d, 3000, 0), lowrite(d, 'x'), lo_tell(d), loread(d, 99), lo_truncate(d, 5000),
      lo_close(d) from lo_open(6000, 393216) d;
    perform lo_unlink(6000);
  end loop;
end $$;
rollback;
vacuum (truncate off) pg_largeobject, pg_largeobject_metadata;
-- pgweigh: end
