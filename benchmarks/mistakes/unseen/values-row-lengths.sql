-- One INSERT with 10,000 rows in its VALUES list.
create table reading (id int, value int);
-- pgweigh: snapshot
select string_agg(format('(%s, %s)', i, i % 97), ', ') as rows from generate_series(1, 10000) i \gset
-- pgweigh: step insert
begin;
insert into reading values :rows;
rollback;
-- pgweigh: end
