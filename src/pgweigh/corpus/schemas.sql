-- A shop, and a fleet of devices. No table is larger than ANALYZE's sample, and no value is
-- random, so the statistics are the same wherever this runs.
-- Each statement starts at the margin. A paragraph is about one table, but for the foreign keys.

create table countries (id int primary key, code text not null unique, region text not null);
insert into countries select i, chr(65 + i / 26) || chr(65 + i % 26),
  'region ' || i * i % 7 from generate_series(1, 60) i;
vacuum analyze countries;

create table categories (id int primary key, parent_id int, name text not null);
insert into categories select i, nullif(i / 6, 0), left(md5(i::text), 8)
  from generate_series(1, 300) i;
create index on categories (parent_id);
vacuum analyze categories;

create table customers (id int primary key, country_id int not null, city text,
  email text not null, joined date not null, vip boolean not null, referrer_id int);
insert into customers select i, 1 + c ^ 3 / 17000, 'city ' || nullif(c * 4 + i % 4, 0),
  initcap(left(md5(i::text), 9)) || '@example.org', date '2015-01-01' + i / 2, i % 47 = 0,
  case when i % 5 = 0 then 1 + i * 31 % 400 end
  from generate_series(1, 6000) i, lateral (select i * 7919 % 101 % 100) s (c);
create unique index on customers (lower(email));
create index on customers (country_id, city);
create index on customers (email text_pattern_ops);
create index on customers (joined) where vip;
create index on customers (vip, referrer_id);
create statistics customers_places on country_id, city from customers;
vacuum analyze customers;

create table products (id int primary key, category_id int not null, name varchar(40) not null,
  price numeric(8, 2) not null, weight float8, tags int[], details jsonb);
insert into products select i, 1 + (i * 613 % 997) ^ 2 / 3330, 'item ' || md5(i::text),
  1 + 90000 / (10 + i * 389 % 1999), nullif(i * 17 % 50, 0) / 4.0, array[i % 7, 10 + i * i % 90],
  jsonb_build_object('colour', i * i % 11, 'size', i % 4) from generate_series(1, 2000) i;
create index on products (category_id, price desc);
create index on products using gin (tags);
create index on products using gin (details);
create index on products using hash (name);
vacuum analyze products;

create table orders (id bigint primary key, customer_id int not null, placed timestamp not null,
  shipped date, status text not null, total numeric(10, 2) not null, coupon int);
insert into orders select i, 1 + (i * 7919 % 10007) ^ 3 / 1.68e8,
  timestamp '2022-01-01' + i * interval '1 hour',
  case when i < 19000 then date '2022-01-02' + i / 24 + i % 5 end,
  case when i >= 19000 then 'open' when i % 53 = 0 then 'returned' else 'done' end,
  5 + 2e5 / (20 + i * 389 % 4999), case when i % 9 = 0 then i * i % 83 end
  from generate_series(1, 20000) i;
create index on orders (customer_id, placed);
create index on orders (placed);
create index on orders (total) where status = 'open';
create index on orders (coupon) where coupon is not null;
create index on orders (status, shipped) include (total);
vacuum analyze orders;

create table items (order_id bigint, line int, product_id int not null, quantity smallint not null,
  discount int check (discount between 0 and 50), primary key (order_id, line));
insert into items select 1 + i / 3 * 2, 1 + i % 3, 1 + (i * 6007 % 9973) ^ 4 / 4.95e12,
  1 + 20 / (1 + i * 31 % 97), case when i % 4 = 0 then i % 6 * 10 end
  from generate_series(0, 28999) i;
create index on items (product_id);
vacuum analyze items;

create table returns (order_id bigint not null, line int not null, reason text, refund int);
insert into returns select 1 + i * 22, 1 + i % 3, nullif('reason ' || i * i % 13, 'reason 1'),
  i * 37 % 200 from generate_series(1, 800) i;
vacuum analyze returns;

create table devices (id int primary key, customer_id int, model text not null,
  address inet not null, retired boolean not null);
insert into devices select i, case when i % 8 > 0 then 1 + i * i % 5987 end,
  'model ' || 40 / (1 + i * 7 % 40), inet '10.0.0.0' + i * 97, i < 200
  from generate_series(1, 1500) i;
create index on devices (customer_id);
create index on devices using gist (address inet_ops);
vacuum analyze devices;

create table readings (day int, serial int, device_id int not null, sensor smallint not null,
  value float8, primary key (day, serial)) partition by range (day);
create table readings_1 partition of readings for values from (0) to (100);
create table readings_2 partition of readings for values from (100) to (200);
create table readings_3 partition of readings for values from (200) to (300);
create table readings_4 partition of readings for values from (300) to (400);
insert into readings select sqrt(i * 7.9::float8), i, 1 + (i * 7919 % 1009) ^ 2 / 680, i * i % 12,
  nullif(i * 389 % 1000, i % 20) / 10.0 from generate_series(1, 20000) i;
create index on readings (device_id, day);
create index on readings using brin (serial);
vacuum analyze readings;

create table alerts (day int not null, serial int not null, severity int not null,
  note text) partition by range (day);
create table alerts_1 partition of alerts for values from (0) to (100);
create table alerts_2 partition of alerts for values from (100) to (200);
create table alerts_3 partition of alerts for values from (200) to (300);
create table alerts_4 partition of alerts for values from (300) to (400);
insert into alerts select sqrt(i * 7.9::float8), i, 9 / (1 + i % 11),
  case when i % 3 = 0 then 'code ' || i % 41 end from generate_series(7, 20000, 7) i;
create index on alerts (severity, day);
vacuum analyze alerts;

create table visits (customer_id int not null, channel text, seconds int not null,
  product_id int) partition by list (channel);
create table visits_web partition of visits for values in ('web') partition by hash (customer_id);
create table visits_web_0 partition of visits_web for values with (modulus 2, remainder 0);
create table visits_web_1 partition of visits_web for values with (modulus 2, remainder 1);
create table visits_app partition of visits for values in ('phone', 'tablet');
create table visits_other partition of visits default;
insert into visits select 1 + i * i % 5987,
  (array['web', 'web', 'web', 'phone', 'phone', 'tablet', 'mail'])[1 + i % 8],
  3000 / (1 + i * 31 % 499), nullif(i * 13 % 2000, 0) from generate_series(1, 10000) i;
create index on visits (customer_id);
vacuum analyze visits;

create table tickets (id int not null, solved boolean, opened date not null,
  customer_id int) partition by list (solved);
create table tickets_open partition of tickets for values in (false);
create table tickets_new partition of tickets for values in (null);
create table tickets_solved partition of tickets for values in (true) partition by range (opened);
create table tickets_old partition of tickets_solved for values from (minvalue) to ('2023-01-01');
create table tickets_recent partition of tickets_solved default;
insert into tickets select i, case when i < 5800 then i % 10 > 0 end, date '2022-01-01' + i / 8,
  nullif(i * i % 2999, 1) from generate_series(1, 6000) i;
create index on tickets (opened);
vacuum analyze tickets;

alter table categories add foreign key (parent_id) references categories;
alter table customers add foreign key (country_id) references countries;
alter table customers add foreign key (referrer_id) references customers;
alter table products add foreign key (category_id) references categories;
alter table orders add foreign key (customer_id) references customers;
alter table items add foreign key (order_id) references orders;
alter table items add foreign key (product_id) references products;
alter table returns add foreign key (order_id, line) references items;
alter table readings add foreign key (device_id) references devices;
