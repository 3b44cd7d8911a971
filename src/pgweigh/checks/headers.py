"""`headers`: what headerscheck and cpluspluscheck newly say of the headers that can differ."""

from __future__ import annotations

import re
import shutil
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path, PurePath

from pgweigh import process
from pgweigh.builds import Tree
from pgweigh.checks.bench import Bench, Subject
from pgweigh.checks.diagnostics import Diagnostic, added, distinct, parse_diagnostics
from pgweigh.checks.memory import remembered
from pgweigh.checks.parallel import on_all_cpus
from pgweigh.checks.sources import GENERATED, c_files, changed_files, name_of
from pgweigh.checks.verdict import Verdict, counted, listed
from pgweigh.deadline import Deadline
from pgweigh.errors import RunFailed
from pgweigh.study import HeadersCheck

_TOOLS = ("headerscheck", "cpluspluscheck")
_INCLUDE = re.compile(rb'^[ \t]*#[ \t]*include[ \t]*["<]([^">]+)', re.MULTILINE)
_ALWAYS_INCLUDED = {"src/include/postgres.h", "src/include/postgres_fe.h", "src/include/c.h"}
_LIST_OF_HEADERS = "find src contrib -name '*.h' -print"
_CXX_PRINTF = "PG_CXX_PRINTF_ATTRIBUTE"
_Said = dict[str, list[Diagnostic]]


def check(bench: Bench, spec: HeadersCheck, subject: Subject) -> Verdict:
    if not shutil.which("g++"):
        return Verdict(None, "g++ is not installed")
    changed = sorted(name for name in changed_files(bench, subject) if name.endswith(".h"))
    if not changed:
        return Verdict(True, "no header changed")
    headers = remembered(
        list[str],
        ("affected headers", subject.twin_key, changed),
        lambda: affected_headers(_includes(bench.tree(subject)), changed),
    )
    after = _run_tools(bench, subject, headers)
    before = _run_tools(bench, bench.baseline, headers) if any(after.values()) else after
    new = {tool: added(before[tool], after[tool]) for tool in _TOOLS}
    if not any(new.values()):
        return Verdict(True, f"no new lines for {counted(len(headers), 'header')}, as C and as C++")
    counts = ", ".join(f"{len(said)} from {tool}" for tool, said in new.items())
    files = listed(Path(each.file).name for said in new.values() for each in said)
    log = "".join(f"=== {tool}\n{''.join(map(str, said))}" for tool, said in new.items() if said)
    return Verdict(False, f"new: {counts}, in {files}", log)


def _includes(tree: Tree) -> dict[str, list[str]]:
    return {
        name_of(tree, path): [
            n.decode(errors="replace") for n in _INCLUDE.findall(path.read_bytes())
        ]
        for path in c_files(tree, (".h",))
    }


def affected_headers(includes: Mapping[str, Sequence[str]], changed: Collection[str]) -> list[str]:
    """The changed headers and all that include them. A name alike is enough to count."""
    includers = defaultdict(set)
    for header, names in includes.items():
        for name in names:
            includers[PurePath(name).name].add(header)
    reached, waiting = set(changed), list(changed)
    while waiting:
        more = includers[PurePath(waiting.pop()).name] - reached
        reached |= more
        waiting += more
    if reached & _ALWAYS_INCLUDED:
        reached = set(includes)
    return sorted(header for header in reached if not header.startswith(GENERATED))


def _run_tools(bench: Bench, subject: Subject, headers: Sequence[str]) -> _Said:
    def observe() -> _Said:
        tree = bench.tree(subject)
        present = [header for header in headers if (tree.source / header).exists()]

        def run(tool: str, deadline: Deadline) -> list[Diagnostic]:
            # A tool that cannot work would say the same on both builds, and so pass.
            if complaint := _run_tool(bench, tree, tool, ["src/include/c.h"], deadline):
                raise RunFailed(f"{tool} does not work on {subject.name}, even on c.h", complaint)
            said = parse_diagnostics(tree, _run_tool(bench, tree, tool, present, deadline))
            return distinct(said)

        return dict(zip(_TOOLS, on_all_cpus(run, _TOOLS), strict=True))

    version = process.run(["g++", "--version"]).text
    return remembered(_Said, ("headers", subject.twin_key, version, headers), observe)


def _run_tool(
    bench: Bench, tree: Tree, tool: str, headers: Sequence[str], deadline: Deadline
) -> str:
    """The tree's own script, made to read its list of headers from a file."""
    script, options = tree.source / "src/tools/pginclude" / tool, []
    if not script.exists():  # from 17 on, one script does both
        script, options = script.with_name("headerscheck"), ["--cplusplus"]
    text = script.read_text() if script.exists() else ""
    if _LIST_OF_HEADERS not in text:
        raise RunFailed(f"the source's {tool} is missing, or is a version that pgweigh cannot run")
    # Meson only defines this if the build itself needs a C++ compiler.
    configured = (
        f"#define {_CXX_PRINTF}" in (tree.build_dir / "src/include/pg_config.h").read_text()
    )
    flags = "" if configured else f"-D{_CXX_PRINTF}=gnu_printf"
    with bench.directory("headers") as folder:
        (folder / "list").write_text("".join(f"{header}\n" for header in headers))
        (folder / tool).write_text(text.replace(_LIST_OF_HEADERS, 'cat "$HEADER_LIST"'))
        finished = process.run(
            ["sh", folder / tool, *options, tree.source, tree.build_dir],
            env={"HEADER_LIST": str(folder / "list"), "EXTRAFLAGS": flags},
            cwd=folder,
            deadline=deadline,
            check=False,
        )
    # Each header is included from a file in a directory with a random name.
    return re.sub(rf"/tmp/{tool}\.\w+/", "/", finished.errors + finished.text)
