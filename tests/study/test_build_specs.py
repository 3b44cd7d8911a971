import os
import subprocess

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pgweigh.errors import BadInput
from pgweigh.study import BuildSpec, parse_build_spec, parse_build_specs


def branch(name):
    subprocess.run(["git", "branch", name], check=True)


def make(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    return path


def test_a_spec_has_a_name_a_source_patches_and_settings(here):
    build = parse_build_spec("new=16.4+b.patch+a.patch,Work_Mem=1GB,auto_explain.log_analyze=on")
    assert (build.name, build.source.kind, build.source.text) == ("new", "release", "16.4")
    assert build.patches == (here / "b.patch", here / "a.patch")
    assert build.settings == {"work_mem": "1GB", "auto_explain.log_analyze": "on"}


def test_a_setting_starts_only_at_a_name_and_an_equals_sign(here):
    build = parse_build_spec("18,search_path=a,b,timezone=UTC+3")
    assert build.settings == {"search_path": "a,b", "timezone": "UTC+3"}


def test_directories_are_told_apart_by_what_they_hold(here):
    make(here / "inst/bin/postgres")
    make(here / "tree/meson.build")
    make(here / "postgresql-18.1.tar.bz2")
    builds = parse_build_specs(["inst", "tree/", "postgresql-18.1.tar.bz2"])
    assert [(each.name, each.source.kind) for each in builds] == [
        ("inst", "installation"),
        ("tree", "tree"),
        ("postgresql-18.1", "tarball"),
    ]


def test_a_bare_number_is_a_release_even_beside_a_directory_and_a_ref(checkout):
    make(checkout / "15/configure")
    branch("15")
    kinds = [parse_build_spec(text).source.kind for text in ("15", "./15", ".@15", ".")]
    assert kinds == ["release", "tree", "git", "tree"]


@pytest.mark.parametrize("ref", ["master", "HEAD", "HEAD~0", "HEAD@{0}", "@"])
def test_refs_come_from_the_checkout_around_the_current_directory(checkout, monkeypatch, ref):
    (checkout / "sub").mkdir()
    monkeypatch.chdir(checkout / "sub")
    source = parse_build_spec(ref).source
    assert (source.kind, source.path, source.ref) == ("git", checkout, ref)


def test_refs_of_another_repository_need_repo_or_a_directory(checkout, monkeypatch):
    monkeypatch.chdir("/")
    assert parse_build_spec("topic", repo=checkout).source.path == checkout
    assert parse_build_spec(f"{checkout}@HEAD@{{0}}").source.ref == "HEAD@{0}"
    with pytest.raises(BadInput, match="--repo"):
        parse_build_spec("topic")


def test_a_word_that_is_both_a_directory_and_a_ref_is_refused(checkout):
    make(checkout / "topic/configure")
    with pytest.raises(BadInput, match="both a directory and a git ref"):
        parse_build_spec("topic+a.patch")
    assert parse_build_spec("./topic").source.kind == "tree"
    assert parse_build_spec(".@topic").source.kind == "git"


def test_the_longest_existing_path_wins_over_splitting(checkout):
    for name in ("pg/configure", "pg+jit/configure", "pg@master/configure", "c", "c++.patch"):
        make(checkout / name)
    build = parse_build_spec("pg+jit+c++.patch+a.patch")
    assert build.source.path == checkout / "pg+jit"
    assert build.patches == (checkout / "c++.patch", checkout / "a.patch")
    assert parse_build_spec("pg@master").source.kind == "tree"


def test_an_equals_sign_may_be_part_of_a_file_name(here):
    patch = make(here / "n=2.patch")
    assert parse_build_spec("18+n=2.patch").patches == (patch,)


def test_globs_expand_in_name_order_wherever_the_directory_is(here):
    names = ["v2-0002.patch", "v2-0010.patch", "v2-0001.patch"]
    for name in names:
        make(here / "[x] é" / name)
    build = parse_build_spec("18+v2-*.patch", directory=here / "[x] é")
    assert [patch.name for patch in build.patches] == sorted(names)


def test_a_tilde_is_the_home_directory(here, monkeypatch):
    monkeypatch.setenv("HOME", str(here))
    build = parse_build_spec("18+~/a.patch+~/b.*", directory=here.parent)
    assert build.patches == (here / "a.patch", here / "b.patch")


def test_default_names_are_short_and_unique(here):
    specs = ["16", "16", f"18+{here}/a.patch", "18,work_mem=1GB", "17", "17=18"]
    assert [build.name for build in parse_build_specs(specs)] == [
        *("16", "16 #2", "18+a.patch", "18,work_mem=1GB", "17 #2", "17")
    ]


def test_two_equal_names_are_refused(here):
    with pytest.raises(BadInput, match='two builds are named "a"'):
        parse_build_specs(["a=16", "a=17"])


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "has no source"),
        ("x=", "has no source"),
        ("+a.patch", "has no source"),
        ("=18", "no name"),
        ("18+", "not followed by a patch"),
        ("18+a.pach", 'Did you mean "a.patch"'),
        ("18+z*.patch", "no patch matches"),
        ("a.patch", "as in 18\\+a.patch"),
        ("pg.tar.gz", "tarball .* does not exist"),
        ("mastr", 'no "mastr" in'),
        ("@{18", "not a release"),
        ("--all", "not a release"),
        ("/", "neither"),
        ("18,port=1", "cannot be changed"),
        ("18,work_mem=1\nport=2", "line break"),
        ("18\0", "zero byte"),
        ("18+\udce9.patch", "not valid UTF-8"),
        ("~nobody-at-all/pg", "not a release"),
        ("x" * 5000, "not a release"),
        ("18" + "+a.patch" * 200, "more than 100"),
    ],
    ids=lambda text: ascii(text[:20]),
)
def test_a_bad_spec_says_what_is_wrong(checkout, text, complaint):
    with pytest.raises(BadInput, match=complaint):
        parse_build_spec(text)


@pytest.mark.parametrize("text", ["pipe.tar.gz", "18+pipe.tar.gz", "18+link.patch", "18+*.patch"])
def test_a_pipe_or_a_dangling_link_is_refused(here, text):
    os.mkfifo("pipe.tar.gz")
    (here / "link.patch").symlink_to("gone")
    with pytest.raises(BadInput, match=r"not a regular file|leads nowhere"):
        parse_build_spec(text)


WORDS = ["18", "master", "a.patch", "work_mem", ".tar.gz", "é", *"+@,=./~*[]{}^:- \\"]


@settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.sampled_from(WORDS), max_size=6).map("".join))
def test_any_text_gives_a_storable_build_or_a_complaint(checkout, text):
    try:
        build = parse_build_spec(text)
    except BadInput as error:
        assert error.message
    else:
        assert build.name
        assert BuildSpec.model_validate_json(build.model_dump_json()) == build
