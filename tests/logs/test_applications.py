import json
import re
import tarfile
from pathlib import Path

import pytest
from support import all_notes

import pgweigh
from pgweigh.errors import BadInput

HERE = Path(__file__).parent
WITH_JIT = sorted(Path("/usr/lib/postgresql").glob("*/lib/llvmjit.so"))
ITEM = """
create table item (id int primary key, kind text not null, price numeric not null);
insert into item select g, 'kind ' || g % 12, g % 50 from generate_series(1, 60000) g;
create function bump() returns int language sql as 'insert into item values (0, 1, 1) returning 1';
vacuum analyze item;
"""


@pytest.fixture
def run_on(tmp_path, short_rounds):
    (setup := tmp_path / "item.sql").write_text(ITEM)

    def run(path, *builds, rounds=1, **more):
        options = pgweigh.Options(rounds=rounds, **more)
        setups = () if path.suffix == ".toml" else setup
        return pgweigh.run(path, setup=setups, builds=builds, out=tmp_path / "run", options=options)

    return run


def log_of(tmp_path, *statements):
    lines = (
        f"2026-03-02 10:15:01 UTC [7] LOG:  duration: 1.0 ms  statement: {s}\n" for s in statements
    )
    (path := tmp_path / "postgresql.log").write_text("".join(lines))
    return path


def test_statistics_give_a_total_weighted_by_calls_and_a_cure(run_on):
    builds = "18", "b=18,enable_indexscan=off,enable_bitmapscan=off"
    # On a busy machine, only CPU time shows a change in so short a statement.
    run = run_on(HERE / "statements.csv", *builds, rounds=6, schedule="duet")
    by_calls = {result.calls: result for result in run.results}
    assert by_calls.keys() == {880000, 12000, 5200, 40}
    assert (by_calls[880000].cure, by_calls[5200].cure) == ("enable_indexscan=on", None)
    (summary,) = run.analysis.summary
    assert summary.total == pytest.approx(sum(r.calls * r.value for r in run.results))
    text = all_notes(run)
    assert text.startswith("From 18 to b, weighted by calls, the application's total time goes")
    assert 'that total: "SELECT * FROM item WHERE id = $1" +' in text
    assert "Not run: BEGIN (under 0.1% of the logged time), since it only controls" in text
    assert "Values from the data: $1 = '24'; $1 = '49'." in text
    assert run.exit_status() == 0


def test_writes_are_rolled_back_failures_are_listed_and_a_bundle_holds_no_value(run_on, tmp_path):
    log = log_of(
        tmp_path,
        "select bump()",
        "insert into item values (1, 'taken', 1)",
        "insert into item values (-1, 'secret one', 1)",
        "select 'secret two', version() from item where kind = 'secret\n\tthree' or id = 5",
        "select 'secret four'::int",
        "select uuidv7()",
    )
    run = run_on(log, "17", "18")
    assert [(result.calls, bool(result.value)) for result in run.results].count((1, True)) == 2
    assert run.exit_status() == 0
    text = all_notes(run)
    assert "2 calls. Values from the log: $1 = 1, $2 = 'secret one', $3 = 1." in text
    assert "::int (16.7% of the logged time), since it fails: invalid input syntax" in text
    assert (
        "WARNING: Not run: select uuidv7() (16.7% of the logged time), since it fails only on 17"
        in text
    )

    def holds_secrets(**choices):
        run.bundle(tmp_path / "b.tar.gz", **choices)
        with tarfile.open(tmp_path / "b.tar.gz") as bundle:
            return {m.name for m in bundle if b"secret" in bundle.extractfile(m).read()}

    assert "pgweigh-run/inputs/postgresql.log" in holds_secrets(with_data=True)
    assert not holds_secrets()
    assert [r.calls for r in pgweigh.load(tmp_path / "b.tar.gz").results] == [
        r.calls for r in run.results
    ]


def test_of_many_shapes_the_heaviest_and_those_with_another_plan_are_timed(run_on, tmp_path):
    light = (f"select {n} as c{n}" for n in range(30))
    log_of(tmp_path, *["select 0 as heavy"] * 9, *light, "select kind from item where id = 9")
    (study := tmp_path / "study.toml").write_text(
        '[workloads.w]\nkind = "application"\nlog = "*.log"\nsetup = "item.sql"\nshapes = 1\n'
    )
    run = run_on(study, "18", "18,enable_indexscan=off")
    assert [r.step for r in run.results] == [
        "select kind from item where id = $1",
        "select $1 as heavy",
    ]
    assert "2 shapes with 25.0% of the logged time" in all_notes(run)
    assert "30 lighter shapes with no change of plan (75.0% of the logged time)" in all_notes(run)
    assert len(json.loads(run.report("json"))["application"]) == 32


def test_a_regression_in_any_query_set_gets_its_cause_and_a_cure(run_on, tmp_path):
    (folder := tmp_path / "queries").mkdir()
    (folder / "a.sql").write_text(
        "select * from item where id in (select id from item order by id limit 3)"
    )
    (folder / "broken.sql").write_text("select 1 / 0")
    run = run_on(folder, "18", "b=18,enable_indexscan=off,work_mem=5MB", rounds=4)
    assert [r.cure for r in run.results] == ["enable_indexscan=on", None]
    assert (run.results[0].calls, run.exit_status()) == (None, 3)
    assert "On b, it has another plan" in all_notes(run)


def test_a_wrong_estimate_is_named_as_a_cause(run_on, tmp_path):
    (tmp_path / "item.sql").write_text(
        """create table skewed as select id, case when id % 20 < 9 then 0 when id % 20 < 13 then 1
             else id end kind from generate_series(1, 20000) id;
           create index on skewed (id); create index on skewed (kind); vacuum analyze skewed;"""
    )
    (folder := tmp_path / "queries").mkdir()
    (folder / "estimate.sql").write_text("select * from skewed where kind = 1 order by id limit 90")
    (result,) = run_on(folder, "18", "b=18,default_statistics_target=1", rounds=4).results
    cause = r"its estimate of the rows from .* is \d+, and there are 4,000"
    assert re.search(cause, " ".join(result.notes))


@pytest.mark.skipif(not WITH_JIT, reason="a release would have to be compiled with LLVM")
def test_jit_is_named_as_a_cause_and_cured(run_on, tmp_path):
    (folder := tmp_path / "queries").mkdir()
    (folder / "a.sql").write_text("select sum(g % 7) from generate_series(1, 100) g")
    prefix = WITH_JIT[-1].parents[1]
    (result,) = run_on(folder, f"a={prefix}", f"b={prefix},jit_above_cost=0", rounds=4).results
    assert "On b, JIT compiles it" in " ".join(result.notes)
    assert result.cure == "jit_above_cost=100000"


@pytest.mark.parametrize("text", ["name,age\nBob,3\n", "Dec 1 host app[1]: started; ok;\n"])
def test_a_file_that_is_neither_sql_nor_a_log_is_refused_by_name(tmp_path, text):
    (path := tmp_path / "other.log").write_text(text)
    with pytest.raises(BadInput, match=r"other\.log: this file is neither SQL"):
        pgweigh.run(path, builds=["18"], out=tmp_path / "run")


def test_a_log_does_not_go_with_a_script(tmp_path):
    (script := tmp_path / "q.sql").write_text("select 1")
    with pytest.raises(BadInput, match=r'q\.sql" is not a log'):
        pgweigh.run([HERE / "slow.log", script], builds=["18"])
