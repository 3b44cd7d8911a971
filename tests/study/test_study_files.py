from pathlib import Path

import pytest

from pgweigh.errors import BadInput
from pgweigh.study import (
    Study,
    checks_study,
    custom_metrics_at,
    input_files,
    load_study,
    metric_catalog,
    metrics_for,
    points,
    protected_settings,
    settings_for,
    workload_at,
)

EXAMPLE = (Path(__file__).parent / "example.toml").read_text(encoding="utf-8")


@pytest.fixture
def example(here, load):
    (here / "module").mkdir()
    (here / "module/Makefile").touch()
    return load(EXAMPLE)


def labels(study, workload=""):
    return [str(point) for point in points(study) if point.workload.startswith(workload)]


def test_a_script_is_a_study_of_one_workload(here):
    study = load_study("n.sql", builds=["15", "16"], variables={"n": [1, 2]})
    assert labels(study) == ["n n=1", "n n=2"]
    assert study.workloads["n"].script == here / "n.sql"


def test_paths_are_relative_to_the_study_file(example, here, monkeypatch):
    monkeypatch.chdir("/")
    assert load_study(here) == example


def test_a_study_survives_json_exactly(example):
    assert Study.model_validate(example.model_dump(mode="json")) == example
    assert Study.model_validate_json(example.model_dump_json()) == example


def test_a_workload_is_repeated_only_for_the_variables_that_it_uses(example):
    assert labels(example) == [
        *("select method=hash n=2", "select method=hash n=128"),
        *("select method=range n=2", "select method=range n=128"),
        *("redo n=2", "redo n=128", "redo_script", "upgrade", "restore"),
        *("dump jobs=1", "dump jobs=4"),
    ]


def test_variables_reach_options_and_metrics(example, here):
    point = points(example)[1]
    select = workload_at(example, point)
    assert (select.clients, select.duration, select.background[0].clients) == (128, 120.0, 128)
    assert select.extensions == ("amcheck", here / "module")
    assert custom_metrics_at(example, point)["index_size"].sql.endswith("('t_hash')")
    load = workload_at(example, points(example)[4]).load
    assert (load.builtin, load.transactions) == ("tpcb-like", 2000)
    assert workload_at(example, points(example)[-1]).run == ("pg_dump", "--jobs", "4")


def test_variables_reach_file_names_and_the_files_they_name(load, here):
    study = load(
        """
        sweep = { file = ["plain", "n"], n = [7] }
        workloads.w.script = "${file}.sql"
        """
    )
    assert labels(study) == ["w file=plain n=7", "w file=n n=7"]
    assert input_files(study) == [here / "plain.sql", here / "n.sql"]


def test_a_variable_counts_as_used_in_an_included_script(load, here):
    (here / "outer.sql").write_text("\\ir n.sql\n")
    study = load('sweep.n = [1, 2]\nworkloads.w.script = "outer.sql"')
    assert labels(study) == ["w n=1", "w n=2"]
    assert input_files(study) == [here / "outer.sql", here / "n.sql"]


def test_v_outranks_a_preset_which_outranks_the_sweep(example):
    assert labels(load_study(".", preset="full", only=["redo"])) == [
        *("redo n=2", "redo n=8", "redo n=32")
    ]
    study = load_study(".", preset="full", variables={"n": [5]}, only=["redo"])
    assert labels(study) == ["redo n=5"]


def test_v_replaces_a_variable_in_a_workloads_own_points(load):
    text = """
        [workloads.w]
        script = "both.sql"
        points = [{ method = "a", n = 1 }, { n = 2, method = "a" }, { method = "b", n = 3 }]
        """
    assert labels(load(text)) == ["w method=a n=1", "w method=a n=2", "w method=b n=3"]
    assert labels(load(text, variables={"n": [9]})) == ["w method=a n=9", "w method=b n=9"]


def test_a_new_constant_does_not_take_over_the_rows(load):
    study = load('sweep.n = [1, 2]\nworkloads.w.script = "both.sql"', variables={"method": ["a"]})
    assert labels(study) == ["w method=a n=1", "w method=a n=2"]


def test_a_preset_can_replace_one_workloads_points(load):
    text = """
        workloads.v = { script = "n.sql", sweep.n = [1] }
        workloads.w = { script = "n.sql", sweep.n = [2] }
        presets.full.workloads.w.points = [{ n = 20 }]
        """
    assert labels(load(text, preset="full")) == ["v n=1", "w n=20"]


def test_settings_rank_study_workload_c_build(load):
    study = load(
        """
        sweep.n = [4]
        settings = { a = "study", b = "study", c = "study", d = "study", work_mem = "${n}MB" }
        workloads.w = { script = "plain.sql", settings = { b = "w", c = "w", d = "w" } }
        """,
        builds=["18", "x=18,d=build"],
        settings={"C": "-c", "d": "-c"},
    )
    (point,) = points(study)
    assert settings_for(study, point, study.builds[1]) == {
        "a": "study",
        "b": "w",
        "c": "-c",
        "d": "build",
        "work_mem": "4MB",
    }
    assert protected_settings(study, point) == {
        "work_mem": "the sweep over n",
        "c": "-c c=-c",
        "d": 'build "x"',
    }


def test_booleans_and_dotted_names_become_settings(example):
    assert example.settings == {"autovacuum": "off", "auto_explain.log_analyze": "on"}


def test_b_replaces_builds_whose_patches_are_not_at_hand(load):
    text = 'builds.x = { source = "topic", patches = ["gone"] }\nworkloads.w.script = "plain.sql"'
    assert [build.name for build in load(text, builds=["17"]).builds] == ["17"]


def test_m_adds_a_metric_to_the_workloads_that_can_give_it(example):
    study = load_study(".", metrics=["latency_p99", "buffers", "planning"])
    assert metrics_for(study, "select") == ("tps", "index_size", "latency", "buffers", "planning")
    assert metrics_for(study, "restore") == ("time", "buffers")
    assert metrics_for(study, "upgrade") == ("time",)
    with pytest.raises(BadInput, match='no workload can give the metric "tps"'):
        load_study(".", metrics=["tps"], only=["upgrade", "restore"])


def test_a_studys_own_metric_is_a_time_if_its_unit_is(example):
    catalog = {metric.name: metric for metric in metric_catalog(example)}
    assert (catalog["planning"].kind, catalog["index_size"].kind) == ("time", "count")
    assert catalog["index_size"].threshold == 0.02


def test_input_files_are_scripts_patches_and_extension_sources(example, here):
    names = {"both.sql", "plain.sql", "a.patch", "b.patch", "module/Makefile"}
    assert set(input_files(example)) == {here / name for name in names}


def test_checks_are_typed(example, here):
    checks = load_study(".", checks=["headers", "mutants"]).checks
    assert list(checks) == ["regress", "upgrade", "mutants", "differential", "headers"]
    assert [build.name for build in checks["upgrade"].old] == ["14", "15"]
    assert checks["mutants"].patches == (here / "a.patch", here / "b.patch")
    assert checks["differential"].excepted == ("stats",)


def test_check_runs_those_named_else_the_studys_else_the_defaults(example):
    assert list(checks_study(["18"]).checks) == ["regress", "warnings", "indent"]
    assert checks_study([], path=".").checks == example.checks
    named = checks_study([], None, ["mutants"], path=".")
    assert (list(named.checks), named.workloads) == (["mutants"], example.workloads)


def test_a_study_may_hold_only_checks(load):
    study = load("checks.regress = true")
    assert (points(study), list(study.checks)) == ([], ["regress"])


@pytest.mark.parametrize(
    "saved",
    [
        EXAMPLE.encode("utf-8-sig"),
        EXAMPLE.replace("\n", "\r\n").encode(),
        EXAMPLE.replace(" ", "\N{NO-BREAK SPACE}").encode(),
    ],
    ids=["BOM", "CRLF", "web archive"],
)
def test_a_study_reads_the_same_however_it_was_saved(example, here, saved):
    (here / "study.toml").write_bytes(saved)
    assert load_study(".") == example


def test_a_non_breaking_space_that_is_only_in_a_string_is_kept(load):
    assert load('title = "8\u00a0kB"\nchecks.regress = true').title == "8\u00a0kB"
