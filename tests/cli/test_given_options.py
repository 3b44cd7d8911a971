"""An option that is given takes effect, or is refused."""

from pathlib import Path

import pytest

import pgweigh
from pgweigh import Options, api
from pgweigh.cli import main

REVIEW = Path(__file__).parents[1] / "results/format-2"
STUDY = '[workloads.w]\nscript = "q.sql"\nschedule = "solo"\n'


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    Path("q.sql").write_text("select 1;")
    Path("solo.toml").write_text(STUDY)
    Path("checks.toml").write_text("[checks.regress]\n")
    Path("bisection").mkdir()
    Path("bisection/bisect.json").write_text("{}")


def status(line):
    with pytest.raises(SystemExit) as ended:
        main(line.split())
    return ended.value.code


def test_a_repeated_run_takes_default_values_that_are_given_and_keeps_the_rest(short_rounds):
    line = "run q.sql -b 18 --rounds 1 --schedule solo --layouts off --seed 7 --out first"
    assert status(line) == 0
    assert status("run first --schedule auto --layouts auto --seed 0 --out second") == 0
    options = api.experiment("second")[0].options
    assert (options.schedule, options.layouts, options.seed) == ("auto", "auto", 0)
    assert options.rounds == 1
    assert api.experiment("first", options=Options(rounds=2))[0].options.seed == 7


@pytest.mark.parametrize(("options", "left"), [(None, "solo"), (Options(schedule="auto"), "auto")])
def test_a_given_schedule_outranks_that_of_a_workload(options, left):
    study = pgweigh.load_study("solo.toml", builds=["18"], options=options)
    assert study.workloads["w"].schedule == left


@pytest.mark.parametrize("builds", [[], ["17"]])
def test_new_flags_replace_those_of_the_earlier_run_and_leave_its_other_ones(builds):
    first = pgweigh.load_study("q.sql", builds=["18"], cflags="-O1", build_options=["--with-icu"])
    (build,) = pgweigh.load_study(first, builds=builds, cflags="-O3").builds
    assert (build.cflags, build.build_options) == ("-O3", ("--with-icu",))


def test_repeated_flags_and_clients_add_up(capfd):
    line = "run --pgbench select-only -b 18 --cflags=-O3 --cflags=-g --clients 1 --clients 4"
    assert status(f"{line} --dry-run") == 0
    printed = capfd.readouterr().out
    assert "-O3 -g" in printed
    assert "2 points" in printed


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("review -b 17 -b 18 --each-patch", "no build has patches"),
        ("run q.sql -b 17 -b 18 --each-patch", "no build has patches"),
        ("run q.sql -b 18,work_mem=1MB -b 18,work_mem=2MB -c work_mem=3MB", "its own value"),
        ("run q.sql -b 18 --no-vacuum", "there is no set-up"),
        ("run q.sql -b 18 --fail-if-slower", "compared with nothing"),
        ("run q.sql -b 18 --layouts on", "cannot be linked again"),
        ("run checks.toml -b 18 --rounds 3", "--rounds would have no effect"),
        ("run checks.toml -b 18 --scheduler nowhere", "--scheduler would have no effect"),
        ("run --pgbench select-only -b 18 --scale 1 --scale 2", "only once"),
        ("bisect q.sql a b -b 17+ext:. -b 18+ext:.", "only once"),
        ("resume bisection --rounds 0 --fail-if-slower", "no --rounds or --fail-if-slower"),
        (f"report {REVIEW} --with-data", "goes with --bundle"),
    ],
)
def test_an_option_that_would_change_nothing_is_refused(line, words, capfd):
    assert status(line) == 2
    assert words in capfd.readouterr().err
