-- Many lookups by a primary key of type text.
create table part (code text primary key, weight int);
insert into part select 'part' || i, i % 10 from generate_series(1, 10000) i;
create table wanted as select 'part' || i * 7919 % 10000 as code from generate_series(1, 30000) i;
vacuum analyze part, wanted;
-- pgweigh: snapshot
-- pgweigh: step query
select sum((select weight from part where code = wanted.code)) from wanted;
-- pgweigh: end
