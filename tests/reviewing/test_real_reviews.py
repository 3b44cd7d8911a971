"""Real patches to 18, at -O0 and with gross effects, so that a busy machine passes."""

import json
import signal
from pathlib import Path

import pytest
from planted import SCRIPT, with_work, write_patch
from support import command, start

import pgweigh
from pgweigh.cases import tree_tests
from pgweigh.cases.batch import Batch, Part
from pgweigh.cases.scripts import marked_script
from pgweigh.cluster import Psql
from pgweigh.cluster.psql import encode
from pgweigh.model import Case, Survey, Suspect
from pgweigh.probes.instructions import instruction_method
from pgweigh.reviewing.planning import Planned
from pgweigh.reviewing.surveying import Surveyed

MODULO = "\t/* No overflow is possible */\n\n\tPG_RETURN_INT32(arg1 % arg2);"
SLOW_VIEW = """CREATE VIEW pg_cursors AS SELECT * FROM pg_cursor() AS C
    WHERE (SELECT count(*) FROM generate_series(1, 50000)) > 0;"""
VARLENA = "src/backend/utils/adt/varlena.c"
VOWELS = Path(__file__).parent / "vowels"


@pytest.fixture
def review(tmp_path, short_rounds, monkeypatch):
    """With a suite of these steps. Only if `tests` names some of the tree's are cases derived."""
    monkeypatch.setattr("pgweigh.reviewing.surveying._GENERATIONS", 1)
    monkeypatch.setattr("pgweigh.reviewing.searching._GENERATION_WORK", 3 * 10**9)
    monkeypatch.setattr("pgweigh.reviewing.surveying.plan_corpus", lambda *_: Planned())

    def run(change, steps, file="src/backend/utils/adt/int.c", tests=(), out="run", **choices):
        parts = (
            Part("create table t ();"),
            *(Part(sql.strip(), name) for name, sql in steps.items()),
        )
        suite = [Batch("tiny", parts, {"fsync": "off"}, kind="suite")]
        for module in ("surveying", "review"):
            monkeypatch.setattr(f"pgweigh.reviewing.{module}.load_suite", lambda only: suite)
        for name in ("core_batches", "module_batches"):
            whole = getattr(tree_tests, name)
            few = lambda *given, whole=whole: (b for b in whole(*given) if b.origin in tests)  # noqa: E731
            monkeypatch.setattr(tree_tests, name, few)
        patch = write_patch(tmp_path / f"{out}.patch", change, file)
        return pgweigh.review(
            ["18", f"p=18+{patch}"],
            cflags="-O0",
            out=tmp_path / out,
            options=pgweigh.Options(rounds=4, threshold=0.5, layouts="off"),
            only=() if tests else ["tiny"],
            **choices,
        )

    return run


def words(run, form="text"):
    return " ".join(run.report(form).split())


def test_a_regression_is_found_shown_again_and_later_seen_to_be_fixed(review, tmp_path):
    unused = "\nint unused(void);\nint\nunused(void)\n{\n\treturn 1;\n}\n"
    steps = {"modulo": SCRIPT, "again": SCRIPT.replace("200", "300"), "other": "select 1;"}
    run = review(lambda text: with_work(text, 30000) + unused, steps)
    report = json.loads(run.report("json"))
    (coverage,), (finding,) = report["coverage"], report["review"]["findings"]
    assert (coverage["reached"], coverage["unreached"]) == (["int4mod"], ["unused"])
    assert (len(coverage["reached_lines"]) > 2, len(coverage["unreached_lines"])) == (True, 3)
    assert (finding["kind"], finding["function"]["name"]) == ("time", "int4mod")
    assert (finding["function"]["file"], len(finding["alike"])) == (
        "src/backend/utils/adt/int.c",
        1,
    )
    assert (run.exit_status(), run.exit_status(fail_if_slower=True)) == (0, 1)
    for form in ("text", "markdown", "html"):
        assert "times slower" in words(run, form)
    assert "no case executed ---" in words(run)
    again = pgweigh.run(
        run.directory / run.results[0].reproducer,
        builds=["18", f"18+{tmp_path / 'run.patch'}"],
        cflags="-O0",
        options=pgweigh.Options(rounds=2, layouts="off"),
        out=tmp_path / "again",
    )
    assert again.results[0].ratio > 3
    assert (again.coverage[0].reached, again.coverage[0].unreached) == (("int4mod",), ("unused",))
    later = review(lambda text: text + unused, steps, out="later", since=run.directory)
    since, found = later.analysis.review.since, later.analysis.review
    assert (since.fixed, since.remain, since.new) == ((finding["title"],), (), ())
    assert (found.suspects, found.screened, found.unexamined) == (0, 0, ())


def test_a_quadratic_cost_that_no_case_shows_is_searched_out(review, server, monkeypatch):
    def quadratic(text):
        place = text.index("\tchar\t   *dst;", text.index("\ntext_reverse(PG_FUNCTION_ARGS)"))
        loop = (
            "\tif (len > 40)\n\t\tfor (int i = 0; i < len; i += 2)\n\t\t\tmemmove(copy, p, len);\n"
        )
        return f"{text[:place]}\tchar *copy = palloc(len);\n{loop}{text[place:]}"

    monkeypatch.setattr("pgweigh.reviewing.surveying._GENERATIONS", 7)
    run = review(quadratic, {"reverse": "select reverse('word');"}, VARLENA)
    found = run.analysis.review
    growth = found.findings[0].growth
    assert (found.findings[0].verdict, growth.baseline_exponent, growth.exponent) == ("worse", 1, 2)
    assert (growth.dimension.endswith("in a value"), found.limits) == (True, (40,))
    assert "the work is linear on 18 and quadratic on p" in words(run)
    with Psql(server.build, server) as psql:
        assert not psql.send([encode(found.findings[0].script)], "the finding's script").errors


def test_what_goes_wrong_on_the_patched_side_comes_first_and_a_leak_is_found(review):
    faults = {
        "crash": "abort()",
        "error": 'elog(ERROR, "planted")',
        "different": "arg1++",
        "order": "arg1 = 1000 - arg1",
        "leak": "MemoryContextAlloc(TopMemoryContext, 1000)",
    }
    code = "".join(f"\tif (arg2 == {n})\n\t\t{c};\n" for n, c in enumerate(faults.values(), 11))
    steps = {name: SCRIPT.replace("% 7", f"% {n}") for n, name in enumerate(faults, 11)}
    steps["order"] = "select g from generate_series(1, 5) g order by g % 14;"
    steps["newer"] = "select no_such_function(1 % 2);"
    steps["varies"] = "select 1 % 2, clock_timestamp();"
    steps["place"] = "select 1 % 2, current_setting('data_directory');"
    steps["crash"] = steps.pop("crash")  # nothing after it is counted
    include = '#include "utils/builtins.h"\n'
    run = review(
        lambda text: text.replace(MODULO, code + MODULO).replace(
            include, f'{include}#include "utils/memutils.h"\n'
        ),
        steps,
    )
    found = run.analysis.review
    kinds = {"crash": "crash", "error": "error", "different": "different", "order": "different"}
    assert {problem.step: problem.kind for problem in found.problems} == kinds
    assert all((run.directory / problem.reproducer).is_file() for problem in found.problems)
    assert all(steps[problem.step].strip() in problem.script for problem in found.problems)
    assert [problem.step for problem in found.skipped] == ["newer"]
    (leak,) = (finding.leak for finding in found.findings if finding.kind == "leak")
    assert (leak.context, leak.bytes >= 1000) == ("TopMemoryContext", True)
    assert words(run).index('"crash" (tiny) crashes on p') < words(run).index("Regressions")
    assert ([check.passed for check in run.checks], run.exit_status()) == ([False], 1)


def test_a_module_that_the_suite_lacks_is_reviewed_by_its_tests_and_functions(review, server):
    def slow(text):
        start = text.index("{", text.index("\n_soundex(const char *instr, char *outstr)\n")) + 1
        return f"{text[:start]}\n\tfor (volatile int i = 0; i < 20000; i++);{text[start:]}"

    tests = ("contrib/fuzzystrmatch", "regress/boolean")
    run = review(slow, {"other": "select 1;"}, "contrib/fuzzystrmatch/fuzzystrmatch.c", tests)
    found = run.analysis.review
    (finding,) = found.findings
    assert (finding.verdict, finding.changed_functions) == ("worse", ("_soundex",))
    assert {name.partition(":")[0] for name in finding.alike} == {
        tests[0],
        "functions of fuzzystrmatch",
    }
    assert (found.derived, found.mutants > 0) == (found.screened, True)
    with Psql(server.build, server) as psql:
        assert not psql.send([encode(finding.script)], "the finding's script").errors


def test_a_change_to_an_installed_script_is_reviewed_though_no_code_changes(review, tmp_path):
    def slow(text):
        return text.replace(
            "CREATE VIEW pg_cursors AS\n    SELECT * FROM pg_cursor() AS C;", SLOW_VIEW
        )

    (own := tmp_path / "mine.sql").write_text("select count(*) from pg_cursors;")
    run = review(
        slow, {"other": "select 1;"}, "src/backend/catalog/system_views.sql", scripts=[own]
    )
    (finding,) = run.analysis.review.findings
    assert (finding.verdict, finding.kind, finding.results[0].workload) == ("worse", "plan", "mine")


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


def test_instructions_are_counted_with_neither_counter_nor_valgrind(tmp_path, monkeypatch):
    def no_counter():
        raise pgweigh.RunFailed("this machine has no such counter")

    monkeypatch.setattr("pgweigh.probes.instructions.counting_user", no_counter)
    monkeypatch.setattr("pgweigh.engine.observe.instruction_method", instruction_method.__wrapped__)
    patches = [
        write_patch(tmp_path / f"{n}.patch", lambda t, n=n: with_work(t, n)) for n in (30000, 30300)
    ]
    (script := tmp_path / "q.sql").write_text(SCRIPT)
    run = pgweigh.run(
        script,
        builds=[f"18+{patch}" for patch in patches],
        cflags="-O0",
        metrics=["instructions"],
        options=pgweigh.Options(rounds=1, layouts="off"),
        out=tmp_path / "run",
    )
    (result,) = (each for each in run.results if each.metric == "instructions")
    assert (result.method, result.ratio) == ("counted", pytest.approx(1.01, abs=0.001))


def test_an_extension_is_reviewed_by_its_own_tests_and_functions(
    tmp_path, short_rounds, monkeypatch
):
    monkeypatch.setattr("pgweigh.reviewing.surveying._GENERATIONS", 2)
    monkeypatch.setattr("pgweigh.reviewing.searching._GENERATION_WORK", 3 * 10**9)
    builds = [f"{name}=18+ext:{VOWELS / name}" for name in ("old", "new")]
    options = pgweigh.Options(rounds=4, threshold=0.3, layouts="off")
    run = pgweigh.review(builds, options=options, out=tmp_path / "run")
    review, (coverage,) = run.analysis.review, run.analysis.coverage
    finding = review.findings[0]
    assert (finding.verdict, finding.kind, finding.function.name) == (
        "worse",
        "time",
        "count_vowels",
    )
    assert (finding.function.file, coverage.unreached_lines) == ("myext.c", ())
    assert review.derived == review.screened > 0


def test_a_review_of_two_releases_can_be_interrupted_and_given_more_time(tmp_path):
    out = tmp_path / "run"
    parts = ["--only", "sql-functions", "--only", "plan-cache", "--threshold", "90%"]
    child = start("review", "-b", "17", "-b", "18", *parts, "--out", out)
    assert any("Saving the review" in line for line in child.stderr)
    child.send_signal(signal.SIGINT)
    interrupted = child.communicate()[0]
    assert interrupted.startswith("This review is unfinished.")
    assert "time limit" not in interrupted
    report = json.loads(command("resume", out, "--max-time", "10m", "--format", "json").stdout)
    review = report["review"]
    assert (report["coverage"], review["left_out"], review["finished"]) == (None, [], True)
    assert review["screened"] == review["suite_steps"] > 10


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("-b 18", "needs two builds"),
        ("v3.patch -b 18", "-b master+v3.patch"),
        ("-b 17 -b 18 --only planer", 'Did you mean "planner"'),
        ("-b 17 -b 18 --with missing.sql", "missing.sql"),
        ("-b 17 -b 18 --since missing", "run directory not found"),
        ("-b 17 -b 18 -m tps", 'cannot observe "tps"'),
    ],
)
def test_bad_input_is_refused(arguments, complaint):
    done = command("review", *arguments.split())
    assert (done.returncode, complaint in done.stderr) == (2, True)


def test_a_suspect_whose_set_up_outlasts_the_time_stays_undecided(tmp_path, monkeypatch):
    def suspect(title):
        case = Case("origin", title, ("select pg_sleep(60);",), "select 1;")
        return Suspect(title, case, "18", {"instructions": (1, 2)})

    found = Surveyed(Survey(counted=2), [suspect("a"), suspect("b")])
    monkeypatch.setattr("pgweigh.reviewing.review.survey", lambda *_: found)
    run = pgweigh.review(["17", "18"], options=pgweigh.Options(max_time=2), out=tmp_path / "run")
    review = run.analysis.review
    assert ([each.step for each in review.undecided], review.finished) == (["a", "b"], True)
    assert run.exit_status() == 0


def test_a_command_of_psql_can_be_timed_as_a_case(weigh):
    (result,) = weigh(marked_script(Case("origin", "list", (), "\\df pg_catalog.s*"), 2)).results
    assert result.value > 0


def test_a_resumed_review_does_not_forget_what_it_had_counted(tmp_path, monkeypatch):
    surveys = iter([Survey(counted=9, unexamined=("a",)), Survey(counted=4, left_out={"o": 5})])
    monkeypatch.setattr("pgweigh.reviewing.review.survey", lambda *_: Surveyed(next(surveys)))
    run = pgweigh.review(["17", "18"], out=tmp_path / "run")
    review = pgweigh.resume(run.directory, max_time=5).analysis.review
    assert (review.screened, review.left_out, list(surveys)) == (9, (), [])
