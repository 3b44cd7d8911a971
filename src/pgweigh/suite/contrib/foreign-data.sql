-- file_fdw, and postgres_fdw connected to this same server through its socket.
create table items as
select id, 'item ' || id as name, id % 100 as kind, id * 0.25 as price
from generate_series(1, 10000) id;
alter table items add primary key (id);
create table kinds as select id, 'kind ' || id as label from generate_series(0, 99) id;
-- What is written to this view is discarded.
create view sink as select * from items;
create rule discard as on insert to sink do instead nothing;

select format('copy items to %L (format csv)', current_setting('data_directory') || '/items.csv')
\gexec
create server files foreign data wrapper file_fdw;
create foreign table file_items (id int, name text, kind int, price numeric)
  server files options (filename 'items.csv', format 'csv');

select current_setting('unix_socket_directories') as host, current_setting('port') as port,
       current_database() as db, current_user as role \gset own_
create server loopback foreign data wrapper postgres_fdw
  options (host :'own_host', port :'own_port', dbname :'own_db');
create user mapping for current_user server loopback options (user :'own_role');
create schema remote;
create foreign table remote.items (id int, name text, kind int, price numeric)
  server loopback options (schema_name 'public', fetch_size '1000');
create foreign table remote.kinds (id int, label text)
  server loopback options (schema_name 'public');
create foreign table remote.sink (id int, name text, kind int, price numeric)
  server loopback options (schema_name 'public', batch_size '100');

-- Each copy of the cluster has another socket. Altering the server drops its connection, so this
-- does it only once.
create procedure find_socket() language plpgsql as $$
declare
  host text := current_setting('unix_socket_directories');
  port text := current_setting('port');
begin
  if not exists (select from pg_foreign_server
                 where srvoptions @> array['host=' || host, 'port=' || port]) then
    execute format('alter server loopback options (set host %L, set port %L)', host, port);
  end if;
end $$;
vacuum analyze items, kinds;
-- pgweigh: snapshot

-- pgweigh: step read a file
select count(name), sum(price) from file_items;
select count(*) from file_items where kind = 7;
select sum((select id from file_items where id >= g % 5 limit 1)) from generate_series(1, 100) g;
-- pgweigh: end

-- pgweigh: step fetch remote rows
call find_socket();
select count(name), sum(price) from (select * from remote.items offset 0) s;
-- pgweigh: end

-- pgweigh: step many remote lookups
call find_socket();
select max((select name from remote.items where id = g)) from generate_series(1, 80) g;
-- pgweigh: end

-- pgweigh: step plan remote joins and aggregates
call find_socket();
do $$ begin
  for i in 1..50 loop
    execute 'explain (verbose) select label, sum(price), count(*) filter (where name like ''a%'')
      from remote.items i join remote.kinds k on k.id = i.kind
        left join remote.items j using (name, price)
      where i.id = any (''{1,2,3}'') and abs(j.id) > 1 and label is not null
      group by label having count(*) > 1 order by label limit 5';
  end loop;
end $$;
-- pgweigh: end

-- pgweigh: step remote inserts in batches
call find_socket();
insert into remote.sink select * from items;
-- pgweigh: end

-- pgweigh: step remote updates and deletes
call find_socket();
do $$ begin
  for i in 1..30 loop
    update remote.items set kind = kind + 1 where id = -i;
    delete from remote.items where id = -i and random() < 2;
  end loop;
end $$;
-- pgweigh: end
