import shutil
import sys
from pathlib import Path

import pytest

from pgweigh.builds.recipe import search_path
from pgweigh.study import parse_build_spec

ANSWER = "src/backend/answer.c"


def test_files_that_the_user_ignores_and_tags_leave_a_tree_clean(tiny, tmp_path, monkeypatch):
    tiny.commit()
    (tmp_path / "git").mkdir()
    (tmp_path / "git/ignore").write_text("*.swp\n")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", "/dev/null")
    tiny.write(".git/info/exclude", "notes.txt\n")
    for name in ("tags", "src/notes.txt", "src/backend/.main.c.swp"):
        tiny.write(name, "mine")
    (tiny.root / "src/backend/tags").symlink_to("../../tags")
    source = tiny.source()
    assert (source.notes, source.held) == ((), {})
    assert source.digest == tiny.source(ref="HEAD").digest


def test_a_commit_of_digits_alone_is_no_release_even_under_a_hook(tiny, monkeypatch):
    tiny.commit()
    tiny.git("tag", "6784655")
    monkeypatch.setenv("GIT_DIR", "/nowhere")
    monkeypatch.setenv("GIT_OBJECT_DIRECTORY", "/nowhere")
    kinds = [parse_build_spec(text, repo=tiny.root).source.kind for text in ("6784655", "18")]
    assert kinds == ["git", "release"]


@pytest.mark.parametrize("name", ["CPATH", "C_INCLUDE_PATH", "SOMETHING_UNHEARD_OF"])
def test_no_variable_reaches_the_compiler_but_through_the_key(tiny_make, output, monkeypatch, name):
    tiny_make.replace("src/backend/Makefile", "-I../", f"-DEXTRA=0$({name}) -I../")
    tiny_make.write(ANSWER, "int answer(void) { return EXTRA; }")
    monkeypatch.setenv(name, "5")
    assert output(tiny_make.spec()) == 100
    assert output(tiny_make.spec(build_options=[f"{name}=5"])) == 105


def test_a_moved_pgweigh_keeps_its_work_tree(tiny, output, tmp_path, monkeypatch):
    said, meson = [], shutil.which("meson", path=search_path())
    ninja = shutil.which("ninja", path=search_path())
    for number, place in enumerate((tmp_path / "old", tmp_path / "new"), 1):
        place.mkdir()
        shutil.copy(meson, place)
        (place / "ninja").symlink_to(ninja)
        monkeypatch.setattr(sys, "executable", str(place / "python"))
        tiny.write(ANSWER, f"int answer(void) {{ return {number}; }}")
        assert output(tiny.spec(), said.append) == 100 + number
        assert Path(shutil.which("meson", path=search_path())).parent == place
        shutil.rmtree(place)
    assert said[1:] == ["compiling tiny: 1 file changed"]


def test_a_full_compile_says_why(tiny_make, output):
    said = []
    output(tiny_make.spec(), said.append)
    output(tiny_make.spec(cflags="-O1"), said.append)
    tiny_make.replace("contrib/Makefile", "all", "all more")
    output(tiny_make.spec(), said.append)
    reasons = ["no work tree of 15", "another compiler, flags", "change of contrib/Makefile"]
    assert all(reason in line for reason, line in zip(reasons, said, strict=True))
