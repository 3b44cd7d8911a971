-- The modules that check and inspect tables, indexes and buffers, and sample rows.
create table items as
select id, md5(id::text) as name, id % 100 as kind from generate_series(1, 20000) id;
create unique index items_id on items (id);
create index items_name on items (name);
create index items_kind on items (kind);
vacuum (freeze, analyze) items;
-- pgweigh: snapshot

-- pgweigh: step check btrees
select count(bt_index_check('items_name')), count(bt_index_parent_check('items_kind'))
from generate_series(1, 7);
-- pgweigh: end

-- pgweigh: step check a table
select count(*) from generate_series(1, 15) g, verify_heapam('items', check_toast => g > 0);
-- pgweigh: end

-- pgweigh: step tuple statistics
select sum((pgstattuple('items')).tuple_count), count(pgstatindex('items_name')),
       count(pgstattuple_approx('items'))
from generate_series(1, 15);
-- pgweigh: end

-- pgweigh: step decode heap pages
select count(t_attrs), count(page_header(page))
from (select get_raw_page('items', g % 100) as page from generate_series(1, 40) g offset 0) p,
     heap_page_item_attrs(page, 'items');
-- pgweigh: end

-- pgweigh: step decode btree pages
select count(data), count(s.type)
from generate_series(1, 80) g, bt_page_stats('items_id', g % 40 + 1) s,
     bt_page_items('items_id', g % 40 + 1);
-- pgweigh: end

-- pgweigh: step page checksums
select count(page_checksum(page, g))
from (select get_raw_page('items', 0) as page offset 0) p, generate_series(1, 12000) g;
-- pgweigh: end

-- pgweigh: step list buffers
select count(*) > 0 from pg_buffercache;
select bool_or(usagecount > 0) from pg_buffercache;
-- pgweigh: end

-- pgweigh: step visibility map
select sum((select count(*) from pg_visibility(r) where not all_visible)
         + (select count(*) from pg_check_frozen(r)) + (select count(*) from pg_check_visible(r)))
from (select 'items'::regclass as r from generate_series(1, 25) offset 0) s;
-- pgweigh: end

-- pgweigh: step sample rows
select count(*) from generate_series(1, 150) g,
  lateral (select from items tablesample system_rows(1000 + g % 2)) s;
-- pgweigh: end
