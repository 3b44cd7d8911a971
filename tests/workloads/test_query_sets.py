import json
import re

import pytest
from support import all_notes, command, steps

import pgweigh
from pgweigh.engine.planning import affordable
from pgweigh.engine.policy import NextRound
from pgweigh.model import Round
from pgweigh.probes.behaviour import Behaviour
from pgweigh.schedules import StepPlan
from pgweigh.workloads import Step

VIEW = """-- using default substitutions\r
\r
create view revenue0 (no, total) as\r
\tselect id % 7, sum(id) from sale group by 1;\r
\r
select no from revenue0 where total = (select max(total) from revenue0);\r
\r
drop view revenue0;\r
"""


@pytest.fixture
def folder(tmp_path):
    (path := tmp_path / "shop").mkdir()
    (path / "schema.sql").write_text("create table sale as select generate_series(1, 999) id;")
    (path / "q2.sql").write_text("select count(*) from sale")
    (path / "q15.sql").write_text(VIEW)
    return path


def run_on(folder, builds=("18", "18"), **options):
    return pgweigh.run(
        folder,
        setup=folder / "schema.sql",
        builds=builds,
        out=folder.parent / "run",
        options=pgweigh.Options(**options),
    )


def test_rows_are_named_after_the_files_and_summed_up(folder, short_rounds):
    run = run_on(folder, rounds=2)
    assert steps(run) == ["q2", "q15"]
    (summary,) = json.loads(run.report("json"))["summary"]
    one, other = (result.ratio for result in run.results)
    assert summary["ratio"] == pytest.approx((one * other) ** 0.5)
    assert sum(summary[word] for word in ("better", "worse", "same", "unclear")) == 2
    assert "Geometric mean" in all_notes(run)
    assert "CREATE" not in run.analysis.plans[1].plans["18"]


def test_a_file_that_fails_or_leaves_a_mess_costs_the_others_nothing(folder, short_rounds):
    (folder / "q1.sql").write_text("\\set ON_ERROR_STOP on\nbegin; select * from missing;")
    (folder / "q3.sql").write_text("set search_path = nowhere; select 1;")
    run = run_on(folder, rounds=2)
    sound = {result.step: bool(result.value) and not result.voided for result in run.results}
    assert sound == {"q1": False, "q2": True, "q3": True, "q15": True}
    assert run.exit_status() == 3


def test_a_query_that_never_ends_gets_a_bound(folder, short_rounds, monkeypatch):
    monkeypatch.setattr("pgweigh.workloads.patience._LEAST_SECONDS", 4)
    (folder / "q1.sql").write_text("select pg_sleep(1000);")
    run = run_on(folder, ["18"], rounds=1)
    assert [(r.step, r.lower_bound, r.voided) for r in run.results if r.value] == [
        ("q1", True, False),
        ("q2", False, False),
        ("q15", False, False),
    ]


def test_a_regression_comes_first_with_its_plan(folder, short_rounds):
    schema = "create table sale as select generate_series(1, 200000) id; create index on sale (id);"
    (folder / "schema.sql").write_text(schema + "vacuum analyze sale;")
    (folder / "q15.sql").write_text(
        "create view v as table sale; select max(id) from v; drop view v;"
    )
    worse = "b=18,enable_indexscan=off,enable_indexonlyscan=off"
    text = run_on(folder, ["a=18", worse], rounds=3).report()
    assert [line.split()[0] for line in text.splitlines() if re.match(r"q\d+ ", line)] == [
        "q15",
        "q2",
    ]
    assert "The plan differs: Index Only Scan" in " ".join(text.split())


@pytest.mark.parametrize("form", [["shop/q*.sql"], ["shop/q2.sql", "shop/q15.sql"], ["s.toml"]])
def test_a_glob_or_several_files_are_a_set_too(folder, form):
    (folder.parent / "s.toml").write_text('[workloads.w]\nscript = "shop/q*.sql"')
    done = command("run", *form, "-b", "18", "--dry-run", cwd=folder.parent)
    assert [line.split()[-1] for line in done.stdout.splitlines() if "step:" in line] == [
        "q2",
        "q15",
    ]


def test_each_file_meets_the_set_up_s_data_and_all_definitions(folder, short_rounds):
    whole = "select 1 / (count(*) = 999)::int from sale where dear(id);"
    (folder / "a-purge.sql").write_text("select purge();")
    (folder / "b-quiet.sql").write_text("select purge() \\gset\nselect 1;")
    (folder / "more").mkdir()
    (folder / "more/q2.sql").write_text(whole)
    (folder / "q15.sql").write_text(whole)
    (folder / "z-helpers.sql").write_text(
        "create function dear(int) returns bool return true;\ncomment on function dear is 'x';\n"
        "create function purge() returns void language sql as 'delete from sale';"
    )
    run = run_on(folder, ["18"], rounds=1)
    assert sorted(steps(run)) == ["a-purge", "b-quiet", "more/q2", "q15", "q2"]
    assert all(result.value and not result.voided for result in run.results)
    assert run.exit_status() == 0


def test_the_wal_that_a_server_writes_on_a_timer_does_not_stop_a_query_being_repeated(
    folder, short_rounds
):
    (folder / "q15.sql").write_text("select pg_log_standby_snapshot() is null")
    (folder / "q2.sql").write_text("select pg_logical_emit_message(false, 'a', 'b') is null")
    run = run_on(folder, ["18"], rounds=1)
    (round_,) = (record for record in run.data.records if isinstance(record, Round))
    assert {sample.step for sample in round_.samples if sample.executions > 1} == {"q15"}


def test_queries_on_empty_tables_get_no_verdict(folder, short_rounds):
    (folder / "schema.sql").write_text(
        "create table sale as select 1 id; create table shop (id int primary key);\n"
        "insert into shop values (1); delete from shop;\n"
        "create function shops() returns bigint language plpgsql as\n"
        "$$ begin return (select count(*) from shop); end $$;"
    )
    files = {"q15": "table shop", "q3": "select shops()", "q4": "select from shop, sale"}
    for name, text in {**files, "q5": "explain table shop"}.items():
        (folder / f"{name}.sql").write_text(text)
    run = run_on(folder, ["18"], rounds=1)
    assert {result.step for result in run.results if result.voided} == {"q3", "q15"}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("select pg_terminate_backend(pg_backend_pid());", "terminating connection"),
        ("copy (select 1) to program 'kill -9 $PPID';", "terminated by signal 9"),
    ],
)
def test_a_file_that_ends_its_backend_or_server_costs_only_itself(
    folder, short_rounds, text, words
):
    (folder / "q1.sql").write_text(text)
    run = run_on(folder, ["18"], rounds=1)
    assert {r.step: bool(r.value) for r in run.results} == {"q1": False, "q2": True, "q15": True}
    assert words in " ".join(str(run.errors[0]).split())


def test_a_crash_that_comes_only_after_the_rehearsal_costs_one_file_too(folder, short_rounds):
    (folder / "q1.sql").write_text(
        "\\set late `test -e ran && echo true || echo false; touch ran`\n"
        "create function f(late bool) returns void language plpgsql as $$ begin\n"
        "if late then copy (select 1) to program 'kill -9 $PPID'; end if; end $$;\nselect f(:late);"
    )
    run = pgweigh.run(
        folder,
        setup=folder / "schema.sql",
        builds=["18"],
        metrics=["rows_read", "wal_bytes", "wal_records"],
        out=folder.parent / "run",
        options=pgweigh.Options(rounds=1),
    )
    assert {r.step: r.value for r in run.results if r.metric == "rows_read"}["q2"] == 999
    assert {r.step for r in run.results if r.value is None} == {"q1"}


def test_a_file_that_would_starve_the_others_waits_for_them():
    def rows(seconds, left, first):
        steps = [
            Step(name, behaviour={"a": Behaviour(each, each)}) for name, each in seconds.items()
        ]
        plans = [StepPlan(step, "duet") for step in steps]
        return set(affordable(plans, NextRound("timing", seconds, 1), left, first=first).rows)

    hogs = {"a": 0.01, "b": 4, "c": 4, "z": 0.1}
    assert rows(hogs, 20, first=True) == rows(hogs, float("inf"), first=False) == set(hogs)
    assert rows(hogs, 20, first=False) == rows(hogs, 10, first=True) == {"a", "z"}
    assert rows({"a": 4, "b": 4, "c": 4}, 20, first=False) == {"a", "b", "c"}


def test_of_a_large_set_the_files_that_changed_or_cannot_be_planned_are_timed(folder, weigh):
    (folder / "schema.sql").write_text(
        "create table sale as select generate_series(1, 9999) id; create index on sale (id);"
        "analyze;"
    )
    (folder / "a.sql").write_text("create view every as table sale;")
    for number in range(100, 140):
        (folder / f"q{number}.sql").write_text(f"set work_mem = {number}; select {number}; -- end")
    (folder / "changed.sql").write_text("select max(id) from every")
    (folder / "broken.sql").write_text("select 1 / (id - id) from sale")
    study = '[workloads.shop]\nscript = "shop"\nsetup = "shop/schema.sql"\nfiles = {}'
    builds = "18", "b=18,enable_indexscan=off,enable_indexonlyscan=off"
    run = weigh(study.format(4), builds, name="study.toml")
    assert set(steps(run)) > {"broken", "changed", "q15"}
    assert [r.step for r in run.results if r.voided or not r.value] == ["broken"]
    assert "Of the 44 files, 43 were planned and 43 executed once." in all_notes(run)
    run = weigh(study.format(1), builds, name="study.toml")
    assert steps(run) == ["changed"]
    assert "cannot be planned: broken and q15" in " ".join(run.results[0].warnings)
