"""Patches and git histories of PostgreSQL with slowdowns of a known size planted in them."""

import difflib
from pathlib import Path

from pgweigh.builds.git import git
from pgweigh.builds.source_tree import is_executable
from pgweigh.builds.upstream import release_source

FILE = "src/backend/utils/adt/int.c"
_FUNCTION = "int4mod(PG_FUNCTION_ARGS)\n{\n"
SCRIPT = "SELECT sum(g % 7) FROM generate_series(1, 200) g;\n"
"""Nearly all of its time goes to the loop that `with_work` adds to the % operator."""


def with_work(text, steps):
    """int.c with a chain of `steps` dependent multiplications in each call of int4mod."""
    start = text.index(_FUNCTION)
    loop = (
        "\t{\n\t\tuint64 x = arg1;\n\n"
        f"\t\tfor (int i = 0; i < {steps}; i++)\n"
        '\t\t{\n\t\t\tx *= x | 3;\n\t\t\t__asm__ volatile("" : "+r"(x));\n\t\t}\n\t}\n'
    )
    place = text.index("\t/* No overflow is possible */", start)
    return text[:place] + loop + text[place:]


def write_patch(path: Path, change, name=FILE):
    """A patch to 18 that turns a file's text into `change(text)`."""
    old = release_source("18", print).read(name).decode()
    lines = (old.splitlines(True), change(old).splitlines(True))
    path.write_text("".join(difflib.unified_diff(*lines, f"a/{name}", f"b/{name}")))
    return path


def start_history(directory: Path):
    """A repository with the source of 18, and no commit yet."""
    source = release_source("18", print)
    for name, content in source.contents(source.files):
        path = directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        path.chmod(0o755 if is_executable(source.files[name]) else 0o644)
    git(directory, "init", "-q")
    git(directory, "-c", "core.compression=0", "add", "-f", ".")


def commit_all(directory: Path, subject):
    identity = ["-c", "user.name=pgweigh", "-c", "user.email=", "-c", "gc.auto=0"]
    git(directory, *identity, "commit", "-aq", "--no-gpg-sign", "-m", subject)
    return git(directory, "rev-parse", "HEAD").text.strip()


def make_history(directory: Path, steps_by_commit, broken=(), salt=0):
    """One commit for each number of steps; returns their ids. Each changes the compiled code.

    With another `salt`, none of them is in the cache.
    """
    start_history(directory)
    original = (directory / FILE).read_text()
    commits = []
    for number, steps in enumerate(steps_by_commit):
        function = f"int step{number}(void)"
        extra = f"\nextern {function};\n{function} {{ return {number + salt}; }}\n"
        if number in broken:
            extra += "this does not compile\n"
        (directory / FILE).write_text(with_work(original, steps) + extra)
        commits.append(commit_all(directory, f"Step {number}"))
    return commits
