"""The generator, against a real server's catalogs and planner."""

from collections import Counter

import pytest

from pgweigh.cluster import Psql
from pgweigh.cluster.psql import encode
from pgweigh.corpus import description, queries, schemas, statistics
from pgweigh.corpus.plans import Plan, alike, ways

AWKWARD = r"""
create schema "Odd place";
create type mood as enum ('sad', 'it''s fine');
create domain positive as int check (value > 0);
create table "Odd place"."select" ("Id" positive primary key, "a:b" text, m mood, u uuid, j json,
  p point, r int4range, words text[], c char(4), money money, lower text, span interval);
insert into "Odd place"."select" select i, (array['o''k', 'back\slash', E'a\nb', '%:x'])[1 + i % 4],
  (enum_range(null::mood))[1 + i % 2], md5(i::text)::uuid, '{}', point(i, i), int4range(i, i + 5),
  array['a "b', 'c,' || i % 3], i % 7, i, 'x' || i, i * interval '1 day'
  from generate_series(1, 400) i;
create index on "Odd place"."select" (lower(lower), ("Id" + 1)) where "a:b" <> 'lower';
create index on "Odd place"."select" using gin (words);
create table child (select_id int, n numeric, f real);
insert into child select i % 400 + 1, -i / 3.0, 1.0 / i from generate_series(1, 900) i;
create table lonely as select i % 5 as a from generate_series(1, 50) i;
create table empty (a int); create table bare ();
analyze;
create foreign data wrapper far; create server far foreign data wrapper far;
create foreign table remote () inherits (lonely) server far;
create table alone as table only lonely; analyze alone;
"""


@pytest.fixture
def psql(server):
    with Psql(server.build, server) as session:
        session.command("drop database if exists corpus; create database corpus;")
    with Psql(server.build, server, database="corpus") as session:
        yield session


def planned(psql, query):
    psql.command("\n".join(["reset all;", *query.settings]))
    psql.command(f"explain {query.sql}")
    return Plan(psql.printed())


def test_the_corpus_is_large_seeded_sound_and_reaches_the_planners_special_cases(psql):
    psql.command("\n".join(schemas.set_up()))
    schema = description.read_schema(psql.ask_value(description.QUERY))
    corpus = queries.generate(schema, 1, fixed=["work_mem"])
    assert len({(query.sql, query.settings) for query in corpus}) >= 5000
    assert corpus == queries.generate(schema, 1, fixed=["work_mem"]) != queries.generate(schema, 2)
    assert not any("work_mem" in each for query in corpus for each in query.settings)
    plans = [planned(psql, query) for query in corpus[::5]]
    seen = sum((plan.kinds() + plan.clauses() for plan in plans), Counter())
    wanted = "Memoize, Merge Join, Merge Append, Incremental Sort, BitmapOr, Run Condition, Gather"
    assert seen.keys() >= {*wanted.split(", "), "MixedAggregate", "Recursive Union", "CTE Scan"}
    before = psql.ask_value(statistics.FINGERPRINT)
    psql.command("analyze;")
    assert psql.ask_value(statistics.FINGERPRINT) == before


def test_a_querys_own_set_up_has_only_its_tables_and_the_keys_between_them():
    script = "\n".join(schemas.set_up(["orders", "customers"]))
    assert (script.count("create table"), script.count("foreign key")) == (2, 2)


def test_queries_over_awkward_names_and_types_run_and_leave_foreign_tables_alone(psql, monkeypatch):
    monkeypatch.setattr(queries, "SIZE", 600)
    psql.command(AWKWARD)
    schema = description.read_schema(psql.ask_value(description.QUERY))
    links = {t.name: [link.other.name for link in schema.links[t]] for t in schema.tables}
    odd = '"Odd place"."select"'
    assert links == {odd: ["child"], "alone": ["alone"], "child": [odd]}
    corpus = queries.generate(schema, 0)
    reply = psql.send([encode(f"explain {query.laid_out}\n") for query in corpus], "the corpus")
    assert (len(corpus), reply.errors) == (600, ())


def test_exported_statistics_undo_another_sample(psql):
    psql.command(AWKWARD)
    psql.command(
        """create table large as select i, i % 977 a, to_tsvector(i % 50 || ' word') t
           from generate_series(1, 3000) i;
           create index on large (a) where i % 3 = 0; create statistics on i, a from large;
           set default_statistics_target = 1;"""
    )
    psql.command(statistics.GATHER)
    script = "\n".join(row[0] for row in psql.ask(statistics.EXPORT))
    before = psql.ask_value(statistics.FINGERPRINT)
    psql.command("analyze public.child, public.large;")
    assert psql.ask_value(statistics.FINGERPRINT) != before
    psql.command(script)
    assert psql.ask_value(statistics.FINGERPRINT) == before


def plan(*lines, cost=1):
    costs = f"  (cost=0.00..{cost}.00 rows={cost} width=4)"
    return Plan("\n".join(line + costs * (":" not in line) for line in lines))


def test_costs_and_new_remarks_are_no_change_of_plan_but_a_lost_condition_is():
    lines = "Index Scan using i on t", "  Index Cond: (a = 1)"
    assert plan(*lines).is_like(plan(*lines, "  Remark: new", cost=7), to_the_letter=True)
    filtered = plan(lines[0], "  Filter: (a = 1)")
    assert not plan(*lines).is_like(filtered, to_the_letter=True)
    assert ways(plan(*lines), filtered) == ["Index Cond became Filter"]


def test_plans_are_grouped_by_what_their_changes_have_in_common():
    scan, index = "  ->  Seq Scan on t", "  ->  Index Scan using i on t"
    changes = {
        "plain": ways(plan("Hash Join", scan), plan("Nested Loop", scan)),
        "outer": ways(plan("Hash Right Join", scan), plan("Nested Loop Left Join", index)),
        "other": ways(plan("Limit", index), plan("Limit", index.replace(" i ", " j "))),
    }
    assert list(alike({name: (own, 1) for name, own in changes.items()})) == [
        ("Hash Join became Nested Loop", ["plain", "outer"]),
        ("another index is used", ["other"]),
    ]
