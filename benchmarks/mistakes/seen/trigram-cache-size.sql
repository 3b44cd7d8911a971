-- A similarity search through a GiST trigram index.
create extension pg_trgm;
create table title as select md5(i::text) as name from generate_series(1, 30000) i;
create index on title using gist (name gist_trgm_ops);
vacuum analyze title;
-- pgweigh: snapshot
set enable_seqscan = off;
-- pgweigh: step query
select count(*) from generate_series(1, 4) i, title where name % left(md5(i::text), 20);
-- pgweigh: end
