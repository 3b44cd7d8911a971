"""Each check that needs a source passes a good patch, and fails a bad one for its own reason.

The slow ones compile PostgreSQL 18 at -O0 with assertions; the findings stay in the cache.
"""

import difflib
import json
import re

import psutil
import pytest

from pgweigh.builds import BuildPlan, plan_builds
from pgweigh.study import parse_build_specs

pytestmark = pytest.mark.timeout(3600)

TYPES = "src/backend/utils/adt/format_type.c"
BOOL = "src/backend/utils/adt/bool.c"
HEADER = "src/include/utils/help_config.h"
REGRESS = "src/test/regress"
BOOLEAN = '\t\t\tbuf = pstrdup("boolean");\n'
TEST = "SELECT format_type(16, NULL) AS name;\n"


def after(line, more):
    return lambda text: replace(line, line + more)(text)


def replace(old, new):
    def edit(text):
        assert old in text
        return text.replace(old, new, 1)

    return edit


def append(more):
    return lambda text: text + more


# The base has flaws of its own, for which no patch may be blamed, and a short schedule.
BASE = {
    TYPES: append("\nstatic int   old_flaw;\n"),
    HEADER: append("extern int\ttemplate;\n"),
    f"{REGRESS}/parallel_schedule": lambda _: "test: boolean comments\ntest: type_name\n",
    f"{REGRESS}/sql/type_name.sql": append(TEST),
    f"{REGRESS}/expected/type_name.out": append(
        f"{TEST}  name   \n---------\n boolean\n(1 row)\n\n"
    ),
}
GOOD = {
    TYPES: after('#include "postgres.h"\n', "\n/* This moves every line. */\n"),
    HEADER: replace("#ifndef", "/* So does this. */\n#ifndef"),
}
BAD = {
    TYPES: replace(
        BOOLEAN,
        "\t\t\t{\n\t\t\t\tint\t\t\tonly_asserted = 1;\n\n\t\t\t\tAssert(only_asserted);\n"
        '\t\t\t\tbuf=pstrdup("bool");\n\t\t\t}\n',
    ),
    HEADER: append("static int\tnever_used;\nextern int\tclass;\n"),
    "src/backend/catalog/indexing.c": replace(
        "if (!indexInfo->ii_ReadyForInserts)",
        "if (!indexInfo->ii_ReadyForInserts || RelationGetRelid(index) == 3455)",
    ),
    "src/bin/pg_controldata/pg_controldata.c": lambda text: re.sub(
        r'(no data directory specified"\);.*?exit\()1', r"\g<1>0", text, count=1, flags=re.DOTALL
    ),
}
TRAP = {BOOL: replace("\tstr = in_str;\n", "\tstr = in_str;\n\tAssert(false);\n")}
MUTANTS = {
    "own-test": {TYPES: replace(BOOLEAN, BOOLEAN.replace("boolean", "bool"))},
    "other-test": {BOOL: replace("invalid input syntax", "bad syntax")},
    "harmless": {TYPES: after(BOOLEAN, "\t\t\t/* no test sees this */\n")},
    "garbled": {TYPES: replace(BOOLEAN, "\t\t\tbuf = ;\n")},
}


@pytest.fixture(scope="module")
def patches(tmp_path_factory):
    """Made against the source at hand, so that they apply to any minor release."""
    folder = tmp_path_factory.mktemp("patches")
    source = plan_builds(parse_build_specs(["18"]))[0].twin().compiled.source

    def write(name, edits, earlier):
        files, diff = dict(earlier), []
        for path, edit in edits.items():
            old = files.get(path) or (source.read(path) or b"").decode()
            files[path] = edit(old)
            assert files[path] != old
            sides = (old.splitlines(keepends=True), files[path].splitlines(keepends=True))
            diff += difflib.unified_diff(*sides, f"a/{path}" if old else "/dev/null", f"b/{path}")
        (folder / f"{name}.patch").write_text("".join(diff))
        return files

    base = write("base", BASE, {})
    write("bad", BAD, base)
    write("trap", TRAP, base)
    good = write("good", GOOD, base)
    for name, edits in MUTANTS.items():
        write(name, edits, good)
    write("stale", {TYPES: replace("gone", "away")}, {TYPES: "long gone\n"})
    return folder


@pytest.fixture
def judge(check, patches, log_of):
    """The outcome, line and log of one check on each build but the first."""

    def run(table, builds=("base", "good", "bad"), cassert=True, **files):
        study = ""
        for name in builds:
            own = dict.fromkeys(["base", name.removesuffix("_too")])
            study += f"""
                [builds.{name}]
                source = "18"
                patches = {json.dumps([str(patches / f"{each}.patch") for each in own])}
                cflags = "-O0"
                build_options = {json.dumps(["-Dcassert=true"] * cassert)}
            """
        run = check(f"{study}\n[checks]\n{table}", (), **files)
        assert not psutil.Process().children(recursive=True)
        return [(c.passed, c.detail, c.log and log_of(run, c)) for c in run.checks]

    return run


@pytest.mark.parametrize("cassert", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_regress_names_the_test_that_the_patch_breaks(judge, monkeypatch, cassert):
    if not cassert:  # shares the other tests' work tree, which saves a full compile
        twin = BuildPlan.twin
        monkeypatch.setattr(
            BuildPlan, "twin", lambda plan, **more: twin(plan, **more | {"assertions": False})
        )
    good, bad = judge("regress = true", cassert=cassert)
    assert good == (True, "3 of 3", None)
    assert bad[:2] == (False, "2 of 3; failed: type_name")
    assert "- boolean\n" in bad[2]


@pytest.mark.slow
def test_a_failure_that_the_baseline_has_too_is_not_blamed_on_the_patch(judge):
    regress, world = judge(
        'regress = true\nworld.suites = ["pg_controldata", "tsm_system_rows"]', ("bad", "bad_too")
    )
    assert regress[:2] == (True, "2 of 3; as on bad: type_name")
    assert world[:2] == (True, "1 of 2; as on bad: pg_controldata/001_pg_controldata")


@pytest.mark.slow
def test_world_runs_the_named_suites_and_finds_the_tap_test_that_breaks(judge):
    good, bad = judge('world.suites = ["pg_controldata", "tsm_system_rows"]')
    assert good == (True, "2 of 2", None)
    assert bad[:2] == (False, "1 of 2; failed: pg_controldata/001_pg_controldata")
    assert re.search(r"not ok \d+ - pg_controldata without arguments fails", bad[2])


@pytest.mark.slow
def test_world_does_not_run_with_a_misspelt_suite(judge):
    (result,) = judge('world.suites = ["recovry"]', ("base", "good"))
    assert result[:2] == (None, 'there is no suite "recovry" (did you mean "recovery"?)')


@pytest.mark.slow
def test_warnings_are_new_ones_only_and_include_those_of_a_build_without_assertions(judge):
    good, bad = judge("warnings = true")
    assert good == (True, "none new in 3 files with gcc and clang", None)
    assert bad[:2] == (False, "new: 2 with gcc, 1 with clang, in help_config.h, format_type.c")
    assert re.search(r"help_config.h:\d+: warning: .*never_used", bad[2])
    for said in bad[2].split("=== clang"):
        assert re.search(r"format_type.c:\d+: warning: .*only_asserted", said)
    assert "old_flaw" not in bad[2]


@pytest.mark.slow
def test_headers_finds_what_is_new_in_c_and_in_cplusplus(judge):
    good, bad = judge("headers = true")
    assert good == (True, "no new lines for 1 header, as C and as C++", None)
    assert bad[0] is False
    in_c, in_cplusplus = bad[2].split("=== cpluspluscheck")
    assert "never_used" in in_c
    assert "class" in in_cplusplus
    assert "template" not in bad[2]


@pytest.mark.slow
def test_indent_blames_only_the_lines_that_the_patch_wrote(judge):
    good, bad = judge("indent = true")
    assert good == (True, "2 files clean, but for lines that base has too", None)
    assert bad[:2] == (False, "pgindent would change format_type.c")
    assert '+\t\t\t\tbuf = pstrdup("bool");' in bad[2]
    assert "old_flaw" not in bad[2]


@pytest.mark.slow
def test_differential_accepts_the_same_failures_and_no_other(judge):
    good, bad = judge(
        'differential.except = ["comm*"]\n'
        'differential.settings = {ignore_system_indexes = "on", search_path = "none"}'
    )
    assert good[:2] == (True, "2 tests, 1 failure with the same diffs as base")
    assert bad[:2] == (False, "2 tests; unlike base: type_name")
    assert "=== type_name on base\ndid not fail" in bad[2]


@pytest.mark.slow
def test_upgrade_finds_a_changed_schema_and_a_corrupt_catalog_index(judge):
    good, bad = judge(
        'upgrade = {from = ["17"], setup = "schema.sql"}', schema_sql="CREATE TABLE t (b boolean);"
    )
    assert good[0] is True
    assert bad[:2] == (
        False,
        "from 17: the schema differs from base's; "
        "from 17: amcheck faults pg_class_tblspc_relfilenode_index",
    )
    assert "-    b boolean\n+    b bool\n" in bad[2]
    assert "lacks matching index tuple" in bad[2]


def mutants(patches, *names):
    return f"mutants.patches = {json.dumps([str(patches / f'{name}.patch') for name in names])}"


@pytest.mark.slow
def test_mutants_pass_when_all_are_killed_and_need_a_build_that_passes_its_tests(judge, patches):
    good, bad = judge(mutants(patches, "own-test", "other-test"))
    assert good[:2] == (True, "2 of 2 killed")
    assert re.search(r"own-test.*type_name.out.*other-test.*boolean.out", good[2], re.DOTALL)
    assert bad[:2] == (None, "the tests fail without any mutant: type_name")


@pytest.mark.slow
def test_a_survivor_is_listed_and_a_mutant_that_does_not_compile_is_no_kill(judge, patches):
    (result,) = judge(
        mutants(patches, "own-test", "harmless", "garbled", "stale"), ("base", "good")
    )
    assert result[:2] == (
        False,
        "1 of 4 killed; survived: harmless; did not compile: garbled; did not apply: stale",
    )
    assert "expected expression" in result[2]


@pytest.mark.slow
def test_an_assertion_that_stops_initdb_is_a_failure_and_not_a_check_that_could_not_run(judge):
    regress, query = judge(
        'regress = true\nquery.sql = "SELECT 1"', ("base", "trap"), cassert=False
    )
    assert regress[:2] == (False, 'initdb of build "trap" failed')
    assert "exited with exit code 134" in regress[2]
    assert query[0] is True
