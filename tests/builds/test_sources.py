import functools
import hashlib
import http.server
import io
import tarfile
import threading

import pytest

from pgweigh import builds
from pgweigh.errors import BadInput, RunFailed
from pgweigh.study.build_model import BuildSpec, Source

ANSWER = "src/backend/answer.c"


def fingerprint(root):
    return {p: (p.stat().st_mtime_ns, p.is_file() and p.read_bytes()) for p in root.rglob("*")}


def pack(project, path):
    with tarfile.open(path, "w:bz2") as archive:
        archive.add(project.root, "postgresql")
    return path


def tarball(path):
    return BuildSpec(name="t", source=Source(kind="tarball", text=path.name, path=path))


def release(text, **more):
    return BuildSpec(name=text, source=Source(kind="release", text=text), **more)


def test_the_same_content_is_one_build_wherever_it_comes_from(tiny, tmp_path):
    tiny.write("src/backend/answer.o", "generated")
    specs = [tarball(pack(tiny, tmp_path / "t.tar.bz2")), tiny.spec()]
    identities = [plan.identity for plan in builds.plan_builds(specs)]
    tiny.commit()
    tiny.git("worktree", "add", "-q", tmp_path / "linked")
    tiny.write("test.sql", "select 1")
    linked = BuildSpec(name="w", source=Source(kind="tree", text="w", path=tmp_path / "linked"))
    plans = builds.plan_builds([tiny.spec(), tiny.spec(ref="main"), linked])
    assert len({*identities, *(plan.identity for plan in plans)}) == 1


def test_a_dirty_tree_is_built_as_it_is_and_left_untouched(tiny_make, output):
    tiny_make.write("src/backend/gone.c", "")
    commit = tiny_make.commit()
    (tiny_make.root / "src/backend/gone.c").unlink()
    tiny_make.write("src/backend/new.h", "#define NEW 7\n")
    tiny_make.write(ANSWER, '#include "new.h"\nint answer(void) { return NEW; }\n')
    tiny_make.write("src/backend/answer.o", "left by a build in place")
    before = fingerprint(tiny_make.root)
    assert output(tiny_make.spec()) == 107
    assert output(tiny_make.spec(ref="HEAD")) == 101
    source = tiny_make.source()
    assert "src/backend/gone.c" not in source.files
    assert source.notes == (f"has uncommitted changes on top of {commit[:10]}",)
    assert fingerprint(tiny_make.root) == before


def test_a_checkout_can_be_edited_while_it_waits_to_be_compiled(tiny):
    tiny.commit()
    tiny.replace(ANSWER, "1", "2")
    source = tiny.source()
    tiny.replace(ANSWER, "2", "3")
    tiny.write("src/include/base.h", "")
    assert b"return 2" in source.read(ANSWER)
    assert b"BASE" in source.read("src/include/base.h")


def test_a_plain_directory_that_changes_meanwhile_is_not_built_under_the_old_key(tiny):
    source = tiny.source()
    tiny.replace(ANSWER, "1", "2")
    with pytest.raises(BadInput, match="changed while"):
        source.read(ANSWER)


def test_generated_files_that_were_committed_are_left_out(tiny):
    tiny.write("src/backend/parser/.gitignore", "/gram.c\n")
    tiny.commit()
    tiny.write("src/backend/parser/gram.c", "stale")
    tiny.git("add", "-f", ".")
    tiny.commit()
    assert tiny.source(ref="HEAD").digest == tiny.source(ref="HEAD^").digest


def test_git_variables_of_a_hook_do_not_redirect_it(tiny, monkeypatch):
    commit = tiny.commit()
    monkeypatch.setenv("GIT_DIR", "/nowhere")
    assert tiny.source(ref="main").commit == commit


@pytest.mark.parametrize("ref", ["nope", "--all"])
def test_an_unknown_ref_is_named(tiny, ref):
    tiny.commit()
    with pytest.raises(BadInput, match=f'no commit "{ref}"'):
        tiny.source(ref=ref)


def test_some_other_project_is_refused(tiny):
    (tiny.root / "meson.build").unlink()
    with pytest.raises(BadInput, match="not PostgreSQL's source"):
        tiny.source()


@pytest.mark.parametrize(
    ("name", "link"), [("../out", None), ("/tmp/out", None), ("src/link", "../../out")]
)
def test_a_tarball_that_reaches_outside_is_refused(own_cache, tmp_path, name, link):
    member = tarfile.TarInfo(name)
    if link:
        member.type, member.linkname = tarfile.SYMTYPE, link
    with tarfile.open(tmp_path / "t.tar", "w") as archive:
        archive.addfile(member, io.BytesIO())
    with pytest.raises(BadInput, match="outside its folder"):
        builds.plan_builds([tarball(tmp_path / "t.tar")])
    assert builds.list_cache() == []


def test_a_huge_tarball_is_refused_before_it_is_unpacked(own_cache, tmp_path):
    member = tarfile.TarInfo("src/huge")
    member.size = 2**32
    (tmp_path / "t.tar").write_bytes(member.tobuf())
    with pytest.raises(BadInput, match="too large"):
        builds.plan_builds([tarball(tmp_path / "t.tar")])


def test_a_tarball_cut_between_two_files_is_refused(tiny, tmp_path):
    with tarfile.open(tmp_path / "t.tar", "w") as archive:
        archive.add(tiny.root, "postgresql")
        end = archive.offset
    (tmp_path / "t.tar").write_bytes((tmp_path / "t.tar").read_bytes()[:end])
    with pytest.raises(BadInput, match="cannot be read"):
        builds.plan_builds([tarball(tmp_path / "t.tar")])


@pytest.fixture
def site(tiny, tmp_path, monkeypatch):
    """A mirror laid out like postgresql.org's, with releases 98.9 and 98.10."""
    for version in ("98.9", "98.10"):
        directory = tmp_path / "site" / f"v{version}"
        directory.mkdir(parents=True)
        tiny.write("src/version", version)
        file = pack(tiny, directory / f"postgresql-{version}.tar.bz2")
        checksum = hashlib.sha256(file.read_bytes()).hexdigest()
        (directory / f"{file.name}.sha256").write_text(f"{checksum}  {file.name}\n")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("PGWEIGH_SOURCE_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield tmp_path / "site"
        server.shutdown()


def test_if_one_build_compiles_a_release_all_of_its_builds_do(site, tiny):
    patch = tiny.patch("p.patch", ANSWER, "1", "2")
    plans = builds.plan_builds([release("98"), release("98.10"), release("98", patches=[patch])])
    assert [plan.compiled.base.read("src/version") for plan in plans] == [b"98.10"] * 3
    assert plans[0].identity == plans[1].identity != plans[2].identity


def test_a_source_that_is_pruned_after_planning_is_fetched_again(site):
    (plan,) = builds.plan_builds([release("98.9", cflags="-O0")])
    assert builds.prune_cache(max_bytes=0)
    assert plan.compiled.source.read("src/version") == b"98.9"


def test_a_download_with_the_wrong_checksum_is_refused(site):
    (site / "v98.9/postgresql-98.9.tar.bz2").write_bytes(b"something else")
    with pytest.raises(RunFailed, match="wrong checksum"):
        builds.plan_builds([release("98.9", cflags="-O0")])
    assert builds.list_cache() == []


def test_a_release_that_has_no_source_is_bad_input(site):
    with pytest.raises(BadInput, match=r"has no release 98\.3"):
        builds.plan_builds([release("98.3", cflags="-O0")])


def test_describing_builds_fetches_nothing(tiny, own_cache):
    patch = tiny.patch("p.patch", ANSWER, "1", "2")
    specs = [release("97"), release("98"), release("98", patches=[patch])]
    assert [line for _, line in builds.describe_builds(specs)] == [
        "release 97, prebuilt",
        "release 98, compiled",
        "release 98 + p.patch, compiled",
    ]
    assert not own_cache.exists()
