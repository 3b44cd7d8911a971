-- Exporting addresses, which contain commas, as CSV.
create table contact as select i as id, i || ' Long Street, Springfield, ' || md5(i::text) as address
from generate_series(1, 100000) i;
vacuum analyze contact;
-- pgweigh: snapshot
-- pgweigh: step export
copy contact to '/dev/null' (format csv);
-- pgweigh: end
