-- metric: wal_bytes
create table ticket (id int, status text, body text) with (fillfactor = 45);
insert into ticket select i, 'new', repeat(md5(i::text), 3) from generate_series(1, 10000) i;
vacuum analyze ticket;
-- pgweigh: snapshot
-- Keep the full-page images out of the step.
update ticket set status = 'open';
vacuum ticket;
-- pgweigh: step update repeat=1
update ticket set status = 'assigned';
-- pgweigh: end
