import subprocess

import pytest

import pgweigh

SOURCE = """
#include "postgres.h"
#include "fmgr.h"
#include "miscadmin.h"
PG_MODULE_MAGIC;
static bool preloaded;
void _PG_init(void) { preloaded = process_shared_preload_libraries_in_progress; }
PG_FUNCTION_INFO_V1(work);
Datum work(PG_FUNCTION_ARGS) {
    for (volatile int i = 0; i < %d; i++) {}
    PG_RETURN_BOOL(preloaded);
}
"""
FILES = {
    "Makefile": "MODULES = e\nEXTENSION = e\nDATA = e--1.sql\nPG_CONFIG = pg_config\n"
    "PGXS := $(shell $(PG_CONFIG) --pgxs)\ninclude $(PGXS)\n",
    "e.control": "default_version = '1'\nmodule_pathname = '$libdir/e'\n",
    "e--1.sql": "create function work() returns bool language c as 'MODULE_PATHNAME';",
}


def git(folder, *arguments):
    identity = ["-c", "user.name=t", "-c", "user.email=t@example.org"]
    return subprocess.check_output(["git", "-C", folder, *identity, *arguments], text=True).strip()


def commit(folder, passes, message):
    (folder / "e.c").write_text(SOURCE % passes)
    git(folder, "add", ".")
    git(folder, "commit", "-qm", message)


@pytest.fixture
def extension(tmp_path):
    (folder := tmp_path / "e").mkdir()
    for name, text in FILES.items():
        (folder / name).write_text(text)
    git(folder, "init", "-qb", "main")
    commit(folder, 1_000_000, "first")
    return folder


@pytest.mark.parametrize("prefix", ["", "create extension e;\n"])
def test_a_ref_is_weighed_against_uncommitted_work(weigh, extension, prefix):
    (extension / "e.c").write_text(SOURCE % 30_000_000)
    before = git(extension, "status", "--short", "--ignored")
    builds = [f"old=17+ext:{extension}@main", f"new=17+ext:{extension}"]
    preload = {"shared_preload_libraries": "e"}
    run = weigh(f"{prefix}select 1 / work()::int;", builds, settings=preload, rounds=2)
    (result,) = run.results
    assert result.ratio > 4
    assert result.over_layouts
    assert not any("same build" in text for text in run.analysis.notes)
    assert git(extension, "status", "--short", "--ignored") == before


def test_two_extensions_of_one_name_are_refused(weigh, extension):
    with pytest.raises(pgweigh.BadInput, match='two extensions named "e"'):
        weigh("select 1;", [f"18+ext:{extension}@main+ext:{extension}"])


@pytest.mark.parametrize(
    ("spec", "words"),
    [("18+ext:{}@nope", 'no commit "nope"'), ("18+ext:{}x", "does not exist"), ("18+{}", "+ext:")],
)
def test_a_wrong_spec_says_what_was_meant(weigh, extension, spec, words):
    with pytest.raises(pgweigh.BadInput) as caught:
        weigh("select 1;", [spec.format(extension)])
    assert words in f"{caught.value.message} {caught.value.hint}"
