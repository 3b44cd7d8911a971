import os
import shutil
import signal
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from pgweigh import builds
from pgweigh.builds.meter import Meter
from pgweigh.errors import BadInput

ANSWER = "src/backend/answer.c"
HEADER = "src/include/base.h"


def kinds():
    return sorted(item.kind for item in builds.list_cache() if item.kind in ("build", "tree"))


@pytest.mark.parametrize("project", ["tiny", "tiny_make"])
def test_one_work_tree_goes_to_a_patch_and_back_without_keeping_any_of_it(project, request, output):
    project = request.getfixturevalue(project)
    header = project.patch("header.patch", HEADER, "100", "200")
    code = project.patch("code.patch", ANSWER, "1", "2")
    said = []
    assert output(project.spec(header), said.append) == 201
    assert output(project.spec(code), said.append) == 102
    assert output(project.spec(header), said.append) == 201
    assert said[1:] == ["compiling tiny: 2 files changed"]
    assert kinds() == ["build", "build", "tree"]


def test_make_starts_over_when_a_makefile_changes_the_flags(tiny_make, output):
    flags = tiny_make.patch("flags.patch", "src/backend/Makefile", "-I../", "-DEXTRA=5 -I../")
    tiny_make.write(
        ANSWER, "#ifndef EXTRA\n#define EXTRA 0\n#endif\nint answer(void){return EXTRA;}"
    )
    assert output(tiny_make.spec()) == 100
    assert output(tiny_make.spec(flags)) == 105


def test_a_compile_error_shows_the_compilers_words_and_spoils_nothing(tiny, output):
    with pytest.raises(builds.CompileFailed) as failure:
        output(tiny.spec(tiny.patch("bad.patch", ANSWER, "1", "undeclared")))
    assert failure.value.detail.startswith(f"{ANSWER}:4:")
    log = failure.value.hint.removeprefix("The whole log is ").removesuffix(".")
    with open(log) as file:  # noqa: PTH123
        assert "undeclared" in file.read()
    assert kinds() == ["tree"]
    assert output(tiny.spec()) == 101


def test_a_work_tree_that_was_edited_behind_its_back_is_put_right(tiny_make, output, own_cache):
    output(tiny_make.spec())
    (own_cache / "entries/tree-1/files/source" / HEADER).write_text("#define BASE 999\n")
    assert output(tiny_make.spec(tiny_make.patch("p.patch", ANSWER, "1", "2"))) == 102


def test_flags_in_the_environment_do_not_reach_a_build(tiny_make, output, monkeypatch):
    monkeypatch.setenv("MAKEFLAGS", "CPPFLAGS=-Werror=no-such-warning")
    assert output(tiny_make.spec()) == 101


def test_the_work_trees_path_does_not_reach_the_code(tiny_make, output):
    tiny_make.write(ANSWER, "int answer(void) { return sizeof __FILE__; }")
    rule = "answer.o: answer.c\n\t$(CC) -c $(CURDIR)/answer.c\ninstall:"
    tiny_make.replace("src/backend/Makefile", "install:", rule)
    assert output(tiny_make.spec()) == 100 + len(f"../source/{ANSWER}\0")


def test_two_runs_that_want_one_build_compile_it_once(tiny_make, output):
    said = []
    with ThreadPoolExecutor(2) as pool:
        results = [pool.submit(output, tiny_make.spec(), said.append) for _ in range(2)]
    assert [result.result() for result in results] == [101, 101]
    assert sum(line.startswith("compiling") for line in said) == 1


def test_a_killed_build_is_not_mistaken_for_a_finished_one(tiny_make, output, tmp_path):
    hold, reached = tmp_path / "hold", tmp_path / "reached"
    hold.touch()
    stall = f"\t@while [ -e {hold} ]; do touch {reached}; sleep 0.1; done\n"
    tiny_make.replace("contrib/Makefile", "all install:\n", f"all:\ninstall:\n{stall}")
    code = (
        "import sys; from pgweigh import builds; from pgweigh.study.model import BuildSpec\n"
        "plans = builds.plan_builds([BuildSpec.model_validate_json(sys.argv[1])])\n"
        "builds.open_builds(plans, None).__enter__()"
    )
    with subprocess.Popen([sys.executable, "-c", code, tiny_make.spec().model_dump_json()]) as run:
        while not reached.exists():
            assert run.poll() is None
            time.sleep(0.05)
        run.send_signal(signal.SIGKILL)
    assert builds.plan_builds([tiny_make.spec()])[0].needs_compiling
    assert "unfinished" in [item.description for item in builds.list_cache()]
    hold.unlink()
    assert output(tiny_make.spec()) == 101


@pytest.mark.parametrize("umask", [0o000, 0o077])
def test_the_cache_has_the_same_permissions_under_any_umask(tiny_make, output, own_cache, umask):
    before = os.umask(umask)
    try:
        output(tiny_make.spec())
    finally:
        os.umask(before)
    private = own_cache / "entries/logs-compile/files", own_cache / "entries/ccache-objects/files"
    for path in own_cache.rglob("*"):
        if not path.is_symlink() and not set(path.parents) & set(private):
            assert not path.stat().st_mode & (stat.S_IWGRP | stat.S_IWOTH), path
    (postgres,) = own_cache.glob("entries/build-*/install/bin/postgres")
    for path in (postgres, *postgres.parents[:5]):
        assert stat.S_IMODE(path.stat().st_mode) == 0o755


def test_relinking_works_after_the_work_tree_is_gone(tiny_make, scratch):
    with builds.open_builds(builds.plan_builds([tiny_make.spec()]), scratch) as (build,):
        builds.prune_cache(max_bytes=0)
        assert kinds() == ["build"]
        hashes = []
        for seed in (0, 0, 1):
            with builds.relink(build, seed, scratch) as other:
                assert subprocess.check_output([other.program("postgres")]) == b"101\n"
                assert other.info.identity == build.info.identity
                hashes.append(other.info.sha256)
            assert not other.prefix.exists()
    assert hashes[0] == hashes[1] != hashes[2]


def test_the_twin_has_assertions_and_two_trees_can_be_held_at_once(tiny):
    patch = tiny.patch("p.patch", ANSWER, "1", "2")
    base, patched = builds.plan_builds([tiny.spec(), tiny.spec(patch, name="p")])
    assert patched.twin().touched_files == (ANSWER,)
    assert patched.twin().compiled.recipe.options["cassert"] == "true"
    assert patched.twin().identity == patched.twin().twin().identity != patched.identity
    with builds.open_tree(base) as one, builds.open_tree(base, extra_patches=[patch]) as two:
        assert one.build.info.assertions
        assert not one.build.info.optimized
        assert "return 1" in (one.source / ANSWER).read_text()
        assert "return 2" in (two.source / ANSWER).read_text()


def test_a_misspelt_setting_is_found_in_the_patched_source_before_compiling(tiny):
    patch = tiny.patch("p.patch", "src/backend/utils/misc/guc_tables.c", "work_mem", "new_mem")
    (plan,) = builds.plan_builds([tiny.spec(patch)])
    assert plan.unknown_settings(["new_mem", "datestyle", "my.own", "work_mem"]) == ["work_mem"]


@pytest.mark.parametrize(
    ("cflags", "expected"),
    [(None, "-O2 -g"), ("-O0", "-O0 -g1"), ("-O1 -DX -O3", "-O3 -g -DX"), ("-g0", "-O2 -g0")],
)
def test_cflags_add_to_the_default_optimisation(tiny, cflags, expected):
    (plan,) = builds.plan_builds([tiny.spec(cflags=cflags)])
    assert plan.compiled.recipe.cflags.removesuffix(" -std=gnu17") == expected


def test_either_spelling_of_an_option_works_with_either_build_system(tiny, tiny_make):
    for project, spelt in ((tiny, "-Dcassert=true"), (tiny_make, "--enable-cassert")):
        for option in ("-Dcassert=true", "--enable-cassert"):
            (plan,) = builds.plan_builds([project.spec(build_options=[option])])
            assert plan.compiled.recipe.arguments() == [spelt]


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"build_options": ["--enable-casert"]}, 'Did you mean "cassert"'),
        ({"build_options": ["nonsense"]}, "is not understood"),
        ({"build_options": ["CC=no-such-cc"]}, "compiling needs no-such-cc"),
        ({"cflags": "-fno-such-flag"}, "refuses the flags"),
        ({"cflags": "-nostdinc"}, "libc6-dev"),
        ({"cflags": "-DX='a"}, "unclosed quote"),
    ],
)
def test_bad_options_are_refused_before_compiling(tiny, tiny_make, more, message):
    for project in (tiny, tiny_make):
        with pytest.raises(BadInput, match=message):
            builds.plan_builds([project.spec(**more)])


def test_a_missing_tool_is_named_with_its_package(tiny_make, tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    for name in ("gcc", "git", "env", "setpriv", "make", "ar", "flex", "perl"):
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))
    monkeypatch.setattr("pgweigh.builds.recipe.search_path", lambda: str(tmp_path / "bin"))
    with pytest.raises(BadInput, match="Install the package bison"):
        builds.plan_builds([tiny_make.spec()])


def test_a_compile_tells_how_far_it_has_come(tmp_path):
    (log := tmp_path / "log").write_text("[9/9] an earlier step\n")
    meter = Meter("master", log, 0)
    assert meter.reading() == ("compiling master, 0 s into this step", None)
    log.write_text(log.read_text() + "[1/200] Compiling a.c\n[50/200] Compiling b.c\n")
    text, seconds_left = meter.reading()
    assert (text, seconds_left > 0) == ("[#####...............] 25% of compiling master", True)
