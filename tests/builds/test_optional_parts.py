"""A change is compiled, or is said not to be; and what else differs between builds is said."""

import pytest

from pgweigh import builds
from pgweigh.builds import parts
from pgweigh.engine import build_remarks
from pgweigh.errors import BadInput
from pgweigh.study import parse_build_specs
from pgweigh.study.compiling import with_flags

ANSWER = "src/backend/answer.c"
GUARDED = """int plain;
#ifdef USE_ICU
int with_icu;
#if FOO
int nested;
#endif
#else
int without_icu;
#endif
#ifndef USE_LZ4
int without_lz4;
#else
int with_lz4;
#endif
#if defined(A) && defined(USE_ZSTD) /* both */
int with_zstd;
#elif defined(USE_OPENSSL) || defined(B)
int either;
#endif
#ifdef WIN32
int windows;
#endif
"""


@pytest.mark.parametrize(
    ("word", "touched", "compiled"),
    [
        *((word, set(), True) for word in ("plain", "without_icu", "without_lz4", "either")),
        ("with_icu", {"icu"}, False),
        ("nested", {"icu"}, False),
        ("with_lz4", {"lz4"}, False),
        ("with_zstd", {"zstd"}, False),
        ("windows", set(), False),
    ],
)
def test_a_change_belongs_to_the_part_that_guards_it(tiny, word, touched, compiled):
    before = tiny.source().with_file(ANSWER, GUARDED.encode(), False)
    after = before.with_file(ANSWER, GUARDED.replace(f"{word};", "changed;").encode(), False)
    assert parts.touched(before, after) == touched
    assert parts.uncompiled(before, after, ()) == [ANSWER] * (not compiled)
    assert parts.uncompiled(before, after, touched) == [ANSWER] * (word == "windows")


def test_a_new_file_that_only_the_makefile_names_is_not_compiled(tiny):
    before = tiny.source()
    after = before.with_file("src/backend/new.c", b"int a;", False)
    after = after.with_file("src/backend/Makefile", b"OBJS = new.o", False)
    assert parts.uncompiled(before, after, ()) == ["src/backend/new.c"]
    named = after.with_file("src/backend/meson.build", b"files('new.c')", False)
    assert parts.uncompiled(before, named, ()) == []


@pytest.mark.parametrize(
    ("text", "needed"),
    [
        ("jit=on", {"llvm"}),
        ("SET jit_above_cost TO 0", {"llvm"}),
        ("jit=off jit_above_cost=-1 SET xmloption = content", set()),
        ("wal_compression=zstd io_method=io_uring", {"zstd", "liburing"}),
        ('create table t (a text compression lz4 collate "de-x-icu")', {"lz4", "icu"}),
        ("create extension pgcrypto", {"ssl"}),
    ],
)
def test_settings_and_scripts_name_the_parts_that_they_need(text, needed):
    assert parts.needed_by(text) == needed


@pytest.fixture
def icu_patch(tiny, monkeypatch):
    monkeypatch.setattr("pgweigh.builds.requirements._check_part", lambda *_: None)
    tiny.write(ANSWER, GUARDED)
    return tiny.patch("p.patch", ANSWER, "with_icu", "changed")


def test_all_builds_get_the_part_that_a_patch_or_an_edit_touches(tiny, icu_patch):
    tiny.commit()
    patched = builds.plan_builds([tiny.spec(), tiny.spec(icu_patch)])
    tiny.replace(ANSWER, "with_icu", "changed")
    edited = builds.plan_builds([tiny.spec(ref="HEAD"), tiny.spec()])
    for plan in (*patched, *edited, patched[0].twin()):
        assert "icu" in plan.compiled.recipe.enabled


def test_a_part_that_the_user_turned_off_stays_off_with_a_warning(tiny, icu_patch):
    off = {"build_options": ["--without-icu"]}
    plans = builds.plan_builds([tiny.spec(**off), tiny.spec(icu_patch, **off)])
    (note,) = build_remarks.unmeasured_change(*plans, shares_client=True)
    assert (f"{ANSWER} is not compiled" in note.text, note.level) == (True, "warning")


def test_a_missing_library_is_named_with_its_package(tiny, monkeypatch):
    absent = parts.Part("ICU", "USE_ICU", header="no/such.h", packages="libicu-dev libicu-devel")
    monkeypatch.setitem(parts.PARTS, "icu", absent)
    with pytest.raises(BadInput, match=r"(?s)with ICU needs.*libicu-dev"):
        builds.plan_builds([tiny.spec()], needed=["icu"])


def test_a_patch_to_a_client_gets_a_warning(tiny):
    tiny.write("src/bin/psql/common.c", "int a;\n")
    patch = tiny.patch("p.patch", "src/bin/psql/common.c", "a", "b")
    plans = builds.plan_builds([tiny.spec(), tiny.spec(patch)])
    (note,) = build_remarks.unmeasured_change(*plans, shares_client=True)
    assert "changes psql, which is not measured" in note.text
    assert not list(build_remarks.unmeasured_change(*plans, shares_client=False))


@pytest.mark.parametrize(
    ("new", "identical"), [("/* why */\n\treturn 1", True), ("return 2", False)]
)
def test_identical_machine_code_gets_a_warning(tiny_make, scratch, new, identical):
    patch = tiny_make.patch("p.patch", ANSWER, "return 1", new)
    plans = builds.plan_builds([tiny_make.spec(), tiny_make.spec(patch, name="p")])
    with builds.open_builds(plans, scratch) as (base, patched):
        assert base.info.sha256 != patched.info.sha256
        assert bool(list(build_remarks.identical_code(base, patched))) == identical


def test_a_ref_that_lacks_commits_of_the_baseline_is_given_the_merge_base(tiny):
    fork = tiny.commit()
    for branch, count in (("topic", 1), ("newer", 2)):
        tiny.git("checkout", "-qb", branch, fork)
        for number in range(count):
            tiny.write(f"src/{branch}{number}.h", "")
            tiny.commit()
    newer, topic, old = builds.plan_builds(
        [tiny.spec(name=r, ref=r) for r in ("newer", "topic", "main")]
    )
    (note,) = build_remarks.lacking_commits(newer, topic)
    assert "topic lacks 2 commits of newer" in note.text
    assert f"-b {fork[:10]}" in note.hint
    assert not list(build_remarks.lacking_commits(old, topic))


@pytest.mark.parametrize(
    ("specs", "flagged"),
    [(["17", "18"], [True, True]), (["17", "18", "18.6+{patch}"], [False, True, True])],
)
def test_flags_go_to_the_compiled_builds_or_else_to_all_releases(tmp_path, specs, flagged):
    (tmp_path / "p.patch").touch()
    parsed = parse_build_specs([spec.format(patch=tmp_path / "p.patch") for spec in specs])
    found = with_flags(parsed, "-O3", ["--with-lz4"])
    assert [(b.cflags, b.build_options) == ("-O3", ("--with-lz4",)) for b in found] == flagged
