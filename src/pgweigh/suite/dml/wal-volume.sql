-- Writes of which an optimisation keeps most out of the WAL.
create table roomy (id int, state text, body text, last int) with (fillfactor = 30);
insert into roomy select i, 'new', repeat(md5(i::text), 6), 0 from generate_series(1, 3000) i;
create table documents (id int, body text) with (fillfactor = 40);
alter table documents alter body set storage external;
insert into documents select i, repeat(md5(i::text), 150) from generate_series(1, 1000) i;
create table summarized (id int, at int, body text) with (fillfactor = 40);
insert into summarized select i, i, 'x' from generate_series(1, 4000) i;
create index on summarized (id);
create index on summarized using brin (at);
create table sparse (id int) with (fillfactor = 10);
insert into sparse select generate_series(1, 6000);
create table wordy (id int, body text);
create sequence counter;
vacuum (freeze, analyze);
-- pgweigh: snapshot

-- pgweigh: step update of the first column
update roomy set id = -id;
vacuum roomy;
-- pgweigh: end

-- pgweigh: step update of the last column
update roomy set last = 1 - last;
vacuum roomy;
-- pgweigh: end

-- pgweigh: step update that changes a length
update roomy set state = case state when 'new' then 'assigned' else 'new' end;
vacuum roomy;
-- pgweigh: end

-- pgweigh: step update beside an external value
update documents set id = -id;
update documents set id = -id;
vacuum documents;
-- pgweigh: end

-- pgweigh: step update of a column under BRIN
update summarized set at = -at;
vacuum summarized;
-- pgweigh: end

-- pgweigh: step images of nearly empty pages
checkpoint;
begin;
select count(*) from (select from sparse for update) s;
rollback;
-- pgweigh: end

-- pgweigh: step rows locked again
begin;
select count(*) from (select from summarized for update) s;
select count(*) from (select from summarized for share) s;
select count(*) from (select from summarized for update) s;
rollback;
-- pgweigh: end

-- pgweigh: step values that compress
begin;
truncate wordy;
insert into wordy select i, repeat('word ' || i, 400) from generate_series(1, 600) i;
rollback;
-- pgweigh: end

-- pgweigh: step values of a sequence logged ahead
select count(nextval('counter')) from generate_series(1, 40000);
-- pgweigh: end
