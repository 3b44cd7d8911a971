"""Real releases, and one real patched build at -O0, in the default cache."""

import subprocess
import sys
import tempfile

import pytest

from pgweigh import builds, process
from pgweigh.builds import installation
from pgweigh.errors import BadInput
from pgweigh.study.build_model import BuildSpec, Source

EXTENSION = {
    "Makefile": "MODULES = twice\nPGXS := $(shell $(PG_CONFIG) --pgxs)\ninclude $(PGXS)\n",
    "twice.c": '#include "postgres.h"\n#include "fmgr.h"\nPG_MODULE_MAGIC;\n'
    "PG_FUNCTION_INFO_V1(twice);\n"
    "Datum twice(PG_FUNCTION_ARGS) { PG_RETURN_INT32(2 * PG_GETARG_INT32(0)); }\n",
    "twice.o": "left by the user's own make",
}
USE_EXTENSION = "create function f(int) returns int as 'twice', 'twice' language c\nselect f(21)"
NEW_FUNCTION = """--- a/src/backend/catalog/system_functions.sql
+++ b/src/backend/catalog/system_functions.sql
@@ -0,0 +1 @@
+CREATE FUNCTION patched() RETURNS int LANGUAGE sql RETURN 7;
--- a/src/backend/utils/adt/version.c
+++ b/src/backend/utils/adt/version.c
@@ -23 +23 @@
-\tPG_RETURN_TEXT_P(cstring_to_text(PG_VERSION_STR));
+\tPG_RETURN_TEXT_P(cstring_to_text("patched"));
"""


def release(text, **more):
    return BuildSpec(name=text, source=Source(kind="release", text=text), **more)


def ask(build, sql, scratch):
    """The first value that the statements return."""
    data = tempfile.mkdtemp(dir=scratch)
    process.give_to_server_user(data)
    how = {"user": process.server_user(), "env": build.env}
    process.run([build.program("initdb"), "-N", data], **how)
    argv = [build.program("postgres"), "--single", "-F", "-D", data, "postgres"]
    finished = process.run(argv, feed=f"{sql}\n".encode(), **how)
    assert "ERROR" not in finished.errors
    return finished.text.split('"')[1]


@pytest.fixture
def extension(tmp_path):
    for name, text in EXTENSION.items():
        (tmp_path / name).write_text(text)
    return tmp_path


@pytest.mark.parametrize("major", [11, 18])
def test_a_copy_of_a_release_needs_nothing_of_the_original(major, scratch):
    with builds.open_release(str(major), scratch) as build:
        assert (build.major, build.info.origin, build.can_relink) == (major, "prebuilt", False)
        assert build.info.optimized
        assert not build.info.assertions
        copy = installation.copy_build(build, scratch)
    assert copy.info.identity == build.info.identity
    assert not any(str(build.prefix) in v for v in installation.pg_config(copy.prefix).values())
    sql = "select timestamptz '2020-01-01 00:00Z' at time zone 'Asia/Tokyo'"
    assert ask(copy, sql, scratch) == "2020-01-01 09:00:00"


def test_a_cached_release_needs_no_rattler(scratch):
    code = (
        "import sys, pathlib; from pgweigh import builds; sys.modules['rattler'] = None\n"
        "with builds.open_release('18', pathlib.Path(sys.argv[1])) as b: print(b.major)"
    )
    with builds.open_release("18", scratch):
        assert subprocess.check_output([sys.executable, "-c", code, scratch]) == b"18\n"


@pytest.mark.parametrize(("text", "offered"), [("99", "17, 18"), ("16.99", "16.4")])
def test_an_unknown_release_lists_those_that_exist(text, offered):
    with pytest.raises(BadInput, match="no prebuilt release") as failure:
        builds.plan_builds([release(text)])
    assert offered in failure.value.detail


def test_an_installations_identity_covers_its_modules(scratch):
    with builds.open_release("18", scratch) as build:
        prefix = installation.copy_build(build, scratch).prefix
    spec = BuildSpec(name="own", source=Source(kind="installation", text="own", path=prefix))
    infos = []
    for _ in range(2):
        with builds.open_builds(builds.plan_builds([spec]), scratch) as (own,):
            infos.append(own.info)
        with (prefix / "lib/plpgsql.so").open("ab") as module:
            module.write(b"changed")
    assert infos[0].sha256 == infos[1].sha256
    assert infos[0].identity != infos[1].identity
    with pytest.raises(BadInput, match="no source to compile"):
        builds.plan_builds([spec.model_copy(update={"cflags": "-O3"})])


def test_an_extension_is_added_to_a_copy_of_a_prebuilt_release(extension, scratch):
    with builds.open_release("18", scratch) as build:
        assert (
            ask(builds.with_extensions(build, [extension], scratch), USE_EXTENSION, scratch) == "42"
        )
        assert not (build.prefix / "lib/twice.so").exists()
        assert {path.name: path.read_text() for path in extension.iterdir()} == EXTENSION
        (extension / "twice.c").write_text("int broken = undeclared;")
        with pytest.raises(builds.CompileFailed, match="undeclared"):
            builds.with_extensions(build, [extension], scratch)


@pytest.mark.timeout(1800)
def test_a_patch_to_18_reaches_the_server_also_when_relinked_or_extended(extension, scratch):
    (scratch / "p.patch").write_text(NEW_FUNCTION)
    plans = builds.plan_builds([release("18", cflags="-O0", patches=[scratch / "p.patch"])])
    with builds.open_builds(plans, scratch) as (build,):
        assert (build.info.origin, build.info.optimized) == ("compiled", False)
        extended = builds.with_extensions(build, [extension], scratch)
        with builds.relink(extended, 1, scratch) as relinked:
            assert relinked.info.sha256 != build.info.sha256
            sql = f"create extension amcheck\n{USE_EXTENSION} || version() || patched()"
            assert ask(relinked, sql, scratch) == "42patched7"


@pytest.mark.slow
@pytest.mark.timeout(3600)
def test_a_release_without_meson_is_built_with_make(scratch):
    plans = builds.plan_builds([release("13", cflags="-O0")])
    with builds.open_builds(plans, scratch) as (build,), builds.relink(build, 1, scratch) as other:
        assert (
            ask(other, "create extension amcheck\nselect version()", scratch)[:13]
            == "PostgreSQL 13"
        )


def test_relinking_moves_the_static_libraries_and_the_modules_too(scratch):
    with builds.open_builds(builds.plan_builds([release("18", cflags="-O0")]), scratch) as (build,):
        places = []
        for seed in (1, 2):
            with builds.relink(build, seed, scratch, ["citext.so"]) as other:
                files = [other.bindir / "postgres", other.prefix / "lib/citext.so"]
                symbols = process.run(["nm", *files]).text.splitlines()
                places.append([s for s in symbols if s.endswith((" pg_qsort", " citext_cmp"))])
    assert len(places[0]) == 2
    assert all(one != other for one, other in zip(*places, strict=True))


@pytest.mark.parametrize("place", ["lib", "lib/postgresql", "lib64", "lib/x86_64-linux-gnu/pgsql"])
def test_modules_are_found_without_pg_config(tmp_path, place):
    (tmp_path / place).mkdir(parents=True)
    (tmp_path / place / "plpgsql.so").touch()
    assert installation.modules_directory(tmp_path) == tmp_path / place


def test_an_extensions_module_is_found_wherever_pg_config_puts_it(tmp_path):
    """Debian's layout, where the shared files lie outside the prefix."""
    prefix, share = tmp_path / "lib/postgresql/18", tmp_path / "share/postgresql/18"
    for folder in (prefix / "bin", prefix / "lib", share / "extension"):
        folder.mkdir(parents=True)
    answer = f"PKGLIBDIR = {prefix}/lib\nSHAREDIR = {share}"
    (prefix / "bin/pg_config").write_text(f"#!/bin/sh\necho '{answer}'\n")
    (prefix / "bin/pg_config").chmod(0o755)
    (share / "extension/intarray.control").write_text("module_pathname = '$libdir/_int'")
    (prefix / "lib/_int.so").touch()
    assert installation.modules_of(prefix, ["intarray", "absent"]) == [prefix / "lib/_int.so"]
