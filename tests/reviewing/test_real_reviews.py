"""Real patches to 18, at -O0 and with gross effects, so that a busy machine passes."""

import json
import platform
import signal

import pytest
from planted import SCRIPT, with_work, write_patch
from support import command, start, wait_for

import pgweigh
from pgweigh.model import Topic, TopicStep

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="tracing takes x86-64")
MODULO = "\t/* No overflow is possible */\n\n\tPG_RETURN_INT32(arg1 % arg2);"


@pytest.fixture
def review(tmp_path, short_rounds, monkeypatch):
    """With a suite of these steps alone."""

    def run(change, steps, file="src/backend/utils/adt/int.c", **choices):
        suite = [
            Topic("tiny", ("create table t ();",), tuple(TopicStep(*s) for s in steps.items()))
        ]
        monkeypatch.setattr("pgweigh.reviewing.candidates.load_suite", lambda only: suite)
        patch = write_patch(tmp_path / "my.patch", change, file)
        options = pgweigh.Options(rounds=4, threshold=0.5)
        builds = ["18", f"p=18+{patch}"]
        return pgweigh.review(
            builds, cflags="-O0", out=tmp_path / "run", options=options, **choices
        )

    return run


@pytest.fixture
def suite_alone(monkeypatch):
    monkeypatch.setattr("pgweigh.reviewing.candidates.derive_topics", lambda *_: [])


def words(run, form="text"):
    return " ".join(run.report(form).split())


def test_a_regression_is_found_and_its_script_shows_it_again(review, suite_alone, tmp_path):
    unused = "\nint unused(void);\nint\nunused(void)\n{\n\treturn 1;\n}\n"
    steps = {"modulo": SCRIPT, "again": SCRIPT.replace("200", "300"), "other": "select 1;"}
    run = review(lambda text: with_work(text, 30000) + unused, steps)
    report = json.loads(run.report("json"))
    assert report["coverage"] == [{"build": "p", "reached": ["int4mod"], "unreached": ["unused"]}]
    assert {r["step"]: r["verdict"] for r in report["results"]} == {
        "modulo": "worse",
        "again": "worse",
    }
    assert (run.exit_status(), run.exit_status(fail_if_slower=True)) == (0, 1)
    for form in ("text", "markdown", "html"):
        assert "Found 1 regression in 2 steps" in words(run, form)
    assert "no step executed ---" in words(run)
    again = pgweigh.run(
        run.directory / run.results[0].reproducer,
        builds=["18", f"18+{tmp_path / 'my.patch'}"],
        cflags="-O0",
        options=pgweigh.Options(rounds=2, layouts="off"),
        out=tmp_path / "again",
    )
    assert again.results[0].ratio > 3
    assert (again.coverage[0].reached, again.coverage[0].unreached) == (("int4mod",), ("unused",))


def test_what_goes_wrong_on_the_patched_side_comes_first_and_a_leak_is_found(review, suite_alone):
    faults = (
        '\tif (arg2 == 11)\n\t\tabort();\n\tif (arg2 == 12)\n\t\telog(ERROR, "planted");\n'
        "\tif (arg2 == 13)\n\t\targ1++;\n"
        "\tif (arg2 == 14)\n\t\tmemset(malloc(50000), 1, 50000);\n"
    )
    names = {"crash": 11, "error": 12, "different": 13, "leak": 14}
    steps = {name: SCRIPT.replace("% 7", f"% {n}") for name, n in names.items()}
    steps["newer"] = "select no_such_function(1 % 2);"
    run = review(lambda text: text.replace(MODULO, faults + MODULO), steps)
    found = run.analysis.review
    assert {(p.step, p.kind) for p in found.problems} == {(k, k) for k in names if k != "leak"}
    assert all((run.directory / problem.reproducer).is_file() for problem in found.problems)
    assert [problem.step for problem in found.skipped] == ["newer"]
    assert ("leak", "memory", "worse") in {(r.step, r.metric, r.verdict) for r in run.results}
    assert words(run).index("p crashes in tiny: crash") < words(run).index("Regressions")
    assert run.exit_status() == 3


@pytest.mark.slow
def test_a_module_that_the_suite_lacks_gets_derived_steps_in_fresh_layouts(review):
    def slow(text):
        start = text.index("{", text.index("\n_soundex(const char *instr, char *outstr)\n")) + 1
        return f"{text[:start]}\n\tfor (volatile int i = 0; i < 20000; i++);{text[start:]}"

    run = review(slow, {"other": "select 1;"}, "contrib/fuzzystrmatch/fuzzystrmatch.c")
    (finding,) = run.analysis.review.findings
    assert (finding.verdict, finding.changed_functions) == ("worse", ("_soundex",))
    assert finding.results[0].over_layouts
    assert run.analysis.review.derived == run.analysis.review.screened > 0


def test_a_patch_to_comments_ends_at_once_with_nothing_compiled(tmp_path):
    patch = write_patch(tmp_path / "p.patch", lambda text: "/* one\n two */\n" + text)
    flags = "--cflags=-DNEVER_COMPILED"
    done = command("review", "-b", "18", "-b", f"p=18+{patch}", flags, "--out", tmp_path / "run")
    assert (done.returncode, "compiling" in done.stderr) == (0, False)
    assert "p changes no compiled code" in done.stdout


def test_a_run_that_never_enters_the_patch_says_so_loudly(tmp_path, short_rounds):
    patch = write_patch(tmp_path / "p.patch", lambda text: with_work(text, 30000))
    (script := tmp_path / "q.sql").write_text("create table t as select 5 % 2 a;\nselect * from t;")
    options = pgweigh.Options(rounds=1, layouts="off")
    builds = ["18", f"18+{patch}"]
    run = pgweigh.run(script, builds=builds, cflags="-O0", options=options, out=tmp_path / "run")
    assert any("No measured step executes" in w and "int4mod" in w for w in run.analysis.warnings)


def test_a_review_of_two_releases_can_be_interrupted_and_resumed(tmp_path):
    out = tmp_path / "run"
    parts = ["--only", "sql-functions", "--only", "plan-cache", "--threshold", "90%"]
    child = start("review", "-b", "17", "-b", "18", *parts, "--out", out)
    records = out / "records.jsonl"
    wait_for(lambda: child.poll() or (records.exists() and '"ending"' in records.read_text()))
    child.send_signal(signal.SIGINT)
    assert "unfinished" in child.communicate()[0]
    report = json.loads(command("resume", out, "--format", "json").stdout)
    assert {result["workload"] for result in report["results"]} == {"sql-functions", "plan-cache"}
    assert (report["coverage"], report["review"]["left_out"]) == (None, [])
    assert not any("unfinished" in text for text in report["warnings"])


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("-b 18", "needs two builds"),
        ("v3.patch -b 18", "-b master+v3.patch"),
        ("-b 17 -b 18 --only planer", 'Did you mean "planner"'),
        ("-b 17 -b 18 -m tps", 'cannot observe "tps"'),
    ],
)
def test_bad_input_is_refused(arguments, complaint):
    done = command("review", *arguments.split())
    assert (done.returncode, complaint in done.stderr) == (2, True)
