-- Text search: parsing, dictionaries, matching, ranking and headlines.
create table vocabulary as
select string_to_array('the running rivers carried heavier boats and northern traders were '
  'quickly building stations of national importance while engineers measured every crossing '
  'with remarkable patience because floods had weakened older bridges near growing villages',
  ' ') as w;
create table docs as
select id, body, to_tsvector('english', body) as v
from (select id, (select string_agg(w[(id * g * 31 + g * g + id / 7) % 31 + 1], ' ' order by g)
                  from generate_series(1, 24) g) || ' ref' || id as body
      from vocabulary, generate_series(1, 2000) id) s;
create table long (body text, v tsvector, q tsquery);
alter table long alter body set storage external, alter v set storage external;
insert into long
select string_agg(body, '. ' order by id) filter (where id <= 200),
       to_tsvector('simple', string_agg('ref' || id || ' w' || id % 90, ' ' order by id)),
       string_agg('ref' || id * 7, ' | ' order by id) filter (where id <= 150)::tsquery
from docs;
create text search dictionary spelling
  (template = ispell, dictfile = ispell_sample, afffile = ispell_sample);
create text search dictionary synonyms (template = synonym, synonyms = synonym_sample);
create text search dictionary phrases
  (template = thesaurus, dictfile = thesaurus_sample, dictionary = english_stem);
create text search configuration chained (copy = english);
alter text search configuration chained
  alter mapping for asciiword with phrases, synonyms, spelling, english_stem;
vacuum analyze;
-- pgweigh: snapshot

-- pgweigh: step to_tsvector with stemming
select sum(length(to_tsvector('english', body))) from docs where id <= 600;
-- pgweigh: end

-- pgweigh: step to_tsvector of a long document
select sum(length(to_tsvector('simple', body))) from long, generate_series(1, 3);
-- pgweigh: end

-- pgweigh: step parse addresses numbers and markup
select sum(length(to_tsvector('simple', '<a href="x">Größe</a> &amp; u' || id || '@example.org '
  'https://example.org/a/b?c=1 /usr/share/a.txt well-known-v2 -1.5e3 8.4.1 быстрый <!-- c -->')))
from docs where id <= 1000;
-- pgweigh: end

-- pgweigh: step ispell synonyms and thesaurus
select sum(length(to_tsvector('chained', 'rebookings footballklubber supernovae stars ' || body)))
from docs where id <= 200;
-- pgweigh: end

-- pgweigh: step parse queries
select sum(numnode(to_tsquery('english', 'rivers & (boats | !ref' || id || ':*) <-> crossing:AB'))
  + numnode(websearch_to_tsquery('english', '"older bridges" or floods -ref' || id))
  + numnode(plainto_tsquery('english', left(body, 30)))
  + numnode(phraseto_tsquery('english', left(body, 30))))
from docs where id <= 800;
-- pgweigh: end

-- pgweigh: step tsvector input and output
select sum(length(v::text::tsvector)) from docs;
-- pgweigh: end

-- pgweigh: step match
select count(*) filter (where v @@ 'river & (boat | flood) & !villag'),
       count(*) filter (where v @@ 'ref1:*')
from docs, generate_series(1, 25);
-- pgweigh: end

-- pgweigh: step match phrases
select count(*) filter (where v @@ '(river | boat) <-> (carri | !trader) <2> station')
from docs, generate_series(1, 15);
-- pgweigh: end

-- pgweigh: step match a long query
select count(*) filter (where d.v @@ l.q) from docs d, (select q || q as q from long offset 0) l
where id <= 800;
-- pgweigh: end

-- pgweigh: step rank
select max(ts_rank(v, 'river & boat & flood'))::numeric(6, 3),
       max(ts_rank(v, 'river | bridg', 1))::numeric(6, 3)
from docs, generate_series(1, 9);
-- pgweigh: end

-- pgweigh: step rank by cover density
select max(ts_rank_cd(v, 'river & (boat | flood)'))::numeric(6, 3)
from docs, generate_series(1, 3);
-- pgweigh: end

-- pgweigh: step headline
select sum(length(ts_headline('english', body, 'river & boat'))) from docs where id <= 600;
-- pgweigh: end

-- pgweigh: step headline of a long document
select sum(length(ts_headline('english', body, 'river & ref150', 'MaxFragments=3')))
from long, generate_series(1, 3);
-- pgweigh: end

-- pgweigh: step concatenate long vectors
select sum(length(setweight(v, 'A') || v)) from long, generate_series(1, 100);
-- pgweigh: end

-- pgweigh: step word statistics
select count(*), sum(nentry) from ts_stat('select v from docs, generate_series(1, 5)');
-- pgweigh: end

-- pgweigh: step other functions
select sum(num_nonnulls(strip(v), setweight(v, 'B', '{river}'), ts_delete(v, 'boat'),
  ts_delete(v, '{boat,river}'::text[]), ts_filter(v, '{d}'),
  array_to_tsvector(tsvector_to_array(v)),
  q && q, q <-> q, tsquery_phrase(q, q, 3), !!q, q @> q, q <@ q, querytree(q), q @@ v,
  ts_rewrite(q, 'boat', 'ship | barge'),
  ts_rewrite(q, 'select ''boat''::tsquery, ''ship''::tsquery'),
  left(body, 20) @@ q, left(body, 20) @@ 'river'::text, (select count(*) from unnest(v)),
  to_tsvector('english', j), to_tsvector('english', j::json), ts_headline('english', j, q),
  ts_headline('english', j::json, q), jsonb_to_tsvector('english', j, '"all"'),
  (select count(*) from ts_parse('default', left(body, 20)))))
from (select v, body, ('boat & !ref' || id)::tsquery as q,
             jsonb_build_object('title', left(body, 20)) as j
      from docs where id <= 200 offset 0) s;
-- pgweigh: end
