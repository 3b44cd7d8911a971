"""How soon a change is ready to measure, and whether reusing objects changes the machine code.

    python benchmarks/builds.py [--release 18] [--cflags=-O0]

The release and its patches are built in the usual cache, in a work tree that has held other
patches. One clean build of the last patch follows, in an empty cache. Its time is the denominator
of every ratio, and its code is what the incremental build is compared with. ccache is off
throughout. Exits with status 1 if a target is missed.
"""

import argparse
import difflib
import os
import secrets
import shutil
import sys
import tempfile
import time
from pathlib import Path

from pgweigh import builds, process
from pgweigh.study.build_model import BuildSpec, Source

EXECUTOR = "src/backend/executor/execMain.c"
PLANNER = "src/backend/optimizer/plan/planner.c"
HEADER = "src/include/executor/nodeAgg.h"
CATALOG = "src/include/catalog/pg_proc.dat"
FUNCTION = "{ oid => '9876', proname => 'weigh', prorettype => 'text', proargtypes => '',\n"
FUNCTION += "  prosrc => 'pgsql_version' },\n"
SHARE_OF_CLEAN_BUILD = 1 / 20
UNCHANGED_SECONDS = 1.0


def new_function(text):
    """Code that no cache has seen."""
    name = f"weigh_{secrets.token_hex(4)}"
    return f"{text}\nextern int {name}(void);\nint {name}(void) {{ return 1; }}\n"


def wider_struct(text):
    """Moves every field, so that an object that was not compiled again would show."""
    start = "typedef struct AggStatePerTransData\n{\n"
    assert start in text
    return text.replace(start, f"{start}\tlong weigh_{secrets.token_hex(4)}[3];\n")


def new_catalog_row(text):
    return text[: text.rindex("]")] + FUNCTION + "]\n"


def write_patch(path, source, edits):
    with path.open("w") as patch:
        for name, edit in edits.items():
            old = source.read(name).decode()
            sides = old.splitlines(keepends=True), edit(old).splitlines(keepends=True)
            patch.writelines(difflib.unified_diff(*sides, f"a/{name}", f"b/{name}"))
    return path


def make_checkout(root, source):
    for name, content in source.contents(source.files):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
        (root / name).chmod(0o755 if source.files[name].endswith("x") else 0o644)
    git = ["git", "-C", root, "-c", "user.name=benchmark", "-c", "user.email=b@example.org"]
    for command in (["init"], ["add", "-Af"], ["-c", "gc.auto=0", "commit", "-m", "release"]):
        process.run([*git, *command])


def ready(spec, scratch):
    """Seconds from the spec to a runnable build, and the build."""
    start = time.monotonic()
    plans = builds.plan_builds([spec], say=progress)
    with builds.open_builds(plans, scratch, progress) as (build,):
        return time.monotonic() - start, build


def progress(message):
    print(message, file=sys.stderr)


def installed_code(prefix, scratch):
    """Each file's content; for programs and modules, all that is loaded, less the build id."""
    files = {}
    for path in prefix.rglob("*"):
        if path.is_file() and not path.is_symlink() and path.suffix != ".a":
            content = path.read_bytes()
            if content.startswith(b"\x7fELF"):
                strip = ["objcopy", "--strip-all", "--remove-section=.note.gnu.build-id"]
                process.run([*strip, path, scratch / "stripped"])
                content = (scratch / "stripped").read_bytes()
            files[path.relative_to(prefix)] = content
    return files


def differences(one, other):
    # Makefile.global records where the work tree was.
    names = (name for name in one.keys() | other.keys() if name.name != "Makefile.global")
    return sorted(str(name) for name in names if one.get(name) != other.get(name))


def incremental_builds(base, scratch):
    """Seconds for each small change, seconds for each unchanged build, and the last patch."""
    source = builds.plan_builds([base], say=progress)[0].compiled.source

    def patched(name, edits):
        patch = write_patch(scratch / f"{name}.patch", source, edits)
        return base.model_copy(update={"name": name, "patches": (patch,)})

    ready(patched("warm-up", {PLANNER: new_function}), scratch)
    patch = patched("code", {EXECUTOR: new_function})
    changed = {"new .c patch, after another": ready(patch, scratch)[0]}
    unchanged = {"unchanged patch": ready(patch, scratch)[0]}

    root = scratch / "checkout"
    make_checkout(root, source)
    tree = base.model_copy(
        update={"name": "tree", "source": Source(kind="tree", text=".", path=root)}
    )
    for _ in range(2):
        (root / EXECUTOR).write_text(new_function((root / EXECUTOR).read_text()))
        changed["next edit of a dirty tree"] = ready(tree, scratch)[0]
    unchanged["unchanged dirty tree"] = ready(tree, scratch)[0]
    return changed, unchanged, patched("header", {HEADER: wider_struct, CATALOG: new_catalog_row})


def clean_build(spec, scratch):
    """In an empty cache that has only the sources, so that no download is timed."""
    cache = scratch / "cache"
    cache.mkdir(0o755)
    for entry in builds.cache_dir().glob(f"entries/source-{spec.source.text}*"):
        shutil.copytree(entry, cache / "entries" / entry.name)
    shutil.copytree(builds.cache_dir() / "newest", cache / "newest")
    os.environ["PGWEIGH_CACHE"] = str(cache)
    return ready(spec, scratch)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--release", default="18", help="a major release")
    parser.add_argument("--cflags", default="-O2")
    arguments = parser.parse_args()
    os.environ["CCACHE_DISABLE"] = "1"
    source = Source(kind="release", text=arguments.release)
    with tempfile.TemporaryDirectory() as directory:
        scratch = Path(directory)
        scratch.chmod(0o755)
        base = BuildSpec(name="base", source=source, cflags=arguments.cflags)
        changed, unchanged, last = incremental_builds(base, scratch)
        header_seconds, build = ready(last, scratch)
        incremental = installed_code(build.prefix, scratch)
        clean_seconds, build = clean_build(last, scratch)
        differing = differences(incremental, installed_code(build.prefix, scratch))

    def row(name, seconds, met=None):
        verdict = {None: "", True: "met", False: "MISSED"}[met]
        print(f"{name:30}{seconds:8.2f} s   1/{clean_seconds / seconds:<7.0f}{verdict}")
        return met is not False

    print(f"PostgreSQL {build.info.version}, {build.info.compiler}, {build.info.cflags}")
    results = [row("clean build", clean_seconds), row("header and catalog patch", header_seconds)]
    results += [row(n, s, s <= clean_seconds * SHARE_OF_CLEAN_BUILD) for n, s in changed.items()]
    results += [row(name, s, s <= UNCHANGED_SECONDS) for name, s in unchanged.items()]
    print(f"incremental against clean: {len(differing)} of {len(incremental)} files differ")
    print(*differing, sep="\n")
    return 0 if all(results) and not differing else 1


if __name__ == "__main__":
    sys.exit(main())
