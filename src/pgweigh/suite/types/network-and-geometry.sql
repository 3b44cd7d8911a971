-- Network addresses and geometric types: input, output, operators and functions.
create table hosts as
select id, '10.0.0.0'::inet + id * 7919 % 1000003 as v4,
       '2001:db8::'::inet + id * 7919::int8 * 104729 as v6,
       network(set_masklen('10.0.0.0'::inet + id * 4099, 12 + id % 16)) as net,
       left(md5(id::text), 12)::macaddr as mac, left(md5(id::text), 16)::macaddr8 as mac8
from generate_series(1, 10000) id;
create table shapes as
select id, p, q, box(p, q) as b, lseg(p, q) as s, line(p, q) as l, circle(p, id % 40 + 1) as c,
       polygon(6, circle(q, 30)) as g, popen(path(polygon(4, circle(p, 20)))) as h
from (select id, point(id * 37 % 101, id * 53 % 103) as p,
             point(id * 11 % 107 + 0.5, id * 29 % 109 + 0.25) as q
      from generate_series(1, 5000) id) x;
create table outlines as
select polygon(150, circle '<(50,50),45>') as outer_ring,
       polygon(150, circle '<(52,50),30>') as inner_ring;
vacuum analyze;
-- pgweigh: snapshot

-- pgweigh: step address input and output
select count(v4::text::inet), count(v6::text::inet), count(net::text::cidr)
from hosts;
-- pgweigh: end

-- pgweigh: step subnet tests
select count(*) filter (where v4 << net or v4 <<= net or net >> v6 or net >>= v6 or net && v4)
from hosts, generate_series(1, 6);
-- pgweigh: end

-- pgweigh: step sort addresses
select v4 from hosts order by v4 offset 9999;
select v6 from hosts order by v6 offset 9999;
select net from hosts order by net offset 9999;
select mac from hosts order by mac offset 9999;
-- pgweigh: end

-- pgweigh: step other address functions
select sum(num_nonnulls(abbrev(v6), abbrev(net), broadcast(net), family(v4), host(v4),
  hostmask(net), masklen(net),
  netmask(net), network(v4), set_masklen(v4, 8), set_masklen(net, 8), v4::cidr,
  inet_merge(v4, net), inet_same_family(v4, v6), ~v4, v4 & net, v4 | net, v6 + 5, v6 - 5, v4 - net,
  trunc(mac), ~mac, mac & mac, mac | mac, trunc(mac8), ~mac8, mac8 & mac8, mac8 | mac8,
  mac::macaddr8::macaddr, macaddr8_set7bit(mac8)))
from hosts;
-- pgweigh: end

-- pgweigh: step shape input and output
select count(p::text::point), count(b::text::box), count(g::text::polygon), count(c::text::circle)
from shapes where id <= 2000;
-- pgweigh: end

-- pgweigh: step points and boxes
select round(max(p <-> q)), round(max(p <-> b)), count(*) filter (where b && box '(9,9),(0,0)'),
       count(*) filter (where b @> point '(50,50)' or b <@ box '(90,90),(10,10)')
from shapes, generate_series(1, 10);
-- pgweigh: end

-- pgweigh: step points in a large polygon
select count(*) from shapes, outlines where id <= 1200 and outer_ring @> p;
-- pgweigh: end

-- pgweigh: step two large polygons
select count(outer_ring @> inner_ring), count(outer_ring && inner_ring)
from outlines;
-- pgweigh: end

-- pgweigh: step distances and intersections
select sum(num_nonnulls(p <-> l, l <-> p, q <-> s, s <-> q, b <-> p, p <-> h, h <-> p, p <-> g,
  g <-> p, q <-> c, c <-> q, s <-> l, l <-> s, s <-> b, b <-> s, l <-> l, s <-> s, b <-> b, c <-> c,
  c <-> g, g <-> c, h <-> h, p ## l, p ## s, p ## b, l ## s, s ## b,
  s ## lseg '(0,0),(1,7)', s # lseg '(0,0),(99,70)', l # line '{1,2,3}', b # b, s ?# s, s ?# l,
  s ?# b, l ?# l, l ?# b, b ?# b, h ?# h))
from shapes where id <= 400;
-- pgweigh: end

-- pgweigh: step relative positions
select sum(num_nonnulls(p << q, p >> q, p <<| q, p |>> q, p ~= q, p <> q, p ?- q, p ?| q, b << b,
  b >> b, b &< b, b &> b, b <<| b, b |>> b, b &<| b, b |&> b, b <^ b, b >^ b, b ~= b, b @> b, b = b,
  b < b, b > b, b <= b, b >= b, c << c, c >> c, c &< c, c &> c, c <<| c, c |>> c, c &<| c, c |&> c,
  c ~= c, c @> c, c <@ c, c && c, c = c, c <> c, c < c, c > c, c <= c, c >= c, g << g, g >> g,
  g &< g, g &> g, g <<| g, g |>> g, g &<| g, g |&> g, g ~= g, s = s, s <> s, s < s, s > s, s <= s,
  s >= s, s ?|| s, s ?-| s, ?- s, ?| s, l = l, l ?|| l, l ?-| l, ?- l, ?| l, h = h, h < h, h > h,
  h <= h, h >= h, p <@ b, p <@ s, p <@ l, p <@ h, p <@ g, q <@ c, c @> q, h @> p, s <@ b, s <@ l))
from shapes;
-- pgweigh: end

-- pgweigh: step other shape functions
select sum(num_nonnulls(p + q, p - q, p * q, p / q, b + p, b - p, b * p, b / q, c + p, c - p, c * p,
  c / q, h + h, h + p, h - p, h * p, h / q, area(b), area(c), area(pclose(h)), center(b), center(c),
  @@ s, @@ g, @-@ s, @-@ h, # h, # g, diagonal(b), diameter(c), radius(c), height(b), width(b),
  isopen(h), isclosed(h), popen(h), slope(p, q), bound_box(b, b), box(p), box(p, q), box(c), box(g),
  circle(b), circle(g), circle(p, 2), polygon(b), polygon(c), polygon(pclose(h)), path(g),
  lseg(p, q), line(p, q), point(id, id), p[0], g <@ polygon(b)))
from shapes where id <= 2500;
-- pgweigh: end
