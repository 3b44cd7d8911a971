"""`indent`: pgindent would change nothing that the patch has written."""

from __future__ import annotations

import re
import shutil
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from pgweigh import process
from pgweigh.builds import Tree
from pgweigh.checks.bench import Bench, Subject
from pgweigh.checks.comparing import changed_lines, difference, read_output
from pgweigh.checks.memory import remembered
from pgweigh.checks.sources import GENERATED, changed_files
from pgweigh.checks.verdict import Verdict, counted, listed
from pgweigh.errors import RunFailed
from pgweigh.study import IndentCheck

_TOOLS = "src/tools/pgindent"
_GAVE_UP = re.compile(r"^Failure in (\S+): (.*)", re.MULTILINE)


def check(bench: Bench, spec: IndentCheck, subject: Subject) -> Verdict:
    files = sorted(n for n in changed_files(bench, subject) if not n.startswith(GENERATED))
    if not files:
        return Verdict(True, "no C file changed")
    after = _corrections(bench, subject, files)
    before = _corrections(bench, bench.baseline, sorted(after)) if after else {}
    new = {file: new_hunks(before.get(file, ""), diff) for file, diff in after.items()}
    if wrong := [file for file, diff in new.items() if diff]:
        names = listed(Path(file).name for file in wrong)
        return Verdict(False, f"pgindent would change {names}", "".join(new.values()))
    but = f", but for lines that {bench.baseline.name} has too" if after else ""
    return Verdict(True, f"{counted(len(files), 'file')} clean{but}")


def new_hunks(before: str, after: str) -> str:
    """The hunks of pgindent's diff that hold a correction which the baseline does not need."""
    spare = Counter(changed_lines(before))
    head, *hunks = re.split(r"^(?=@@)", after, flags=re.MULTILINE)
    new = []
    for hunk in hunks:
        lines = Counter(changed_lines(f"\n{hunk}"))
        if lines <= spare:
            spare -= lines
        else:
            new.append(hunk)
    return head + "".join(new) if new else ""


def _corrections(bench: Bench, subject: Subject, files: Sequence[str]) -> dict[str, str]:
    """The diff of each file that pgindent changes. It works on copies."""

    def observe() -> dict[str, str]:
        tree = bench.tree(subject)
        present = [file for file in files if (tree.source / file).exists()]
        if not present:
            return {}
        with bench.directory("indent") as folder:
            shutil.copytree(tree.source / _TOOLS, folder / _TOOLS)
            (folder / "pg_bsd_indent").symlink_to(_indenter(tree))  # pgindent does not quote it
            for file in present:
                (folder / file).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(tree.source / file, folder / file)
            options = ["--indent=./pg_bsd_indent", f"--typedefs={_TOOLS}/typedefs.list"]
            # Its list of exceptions expects a slash before some names.
            names = [f"./{file}" for file in present]
            argv = ["perl", f"{_TOOLS}/pgindent", *options, *names]
            finished = process.run(argv, cwd=folder, check=False)
            gave_up = dict(_GAVE_UP.findall(finished.errors + finished.text))
            if finished.status != 0 and not gave_up:
                raise RunFailed(f"pgindent failed: {process.tail(finished.errors, 1)}")
            diffs = {}
            for file, name in zip(present, names, strict=True):
                written, indented = read_output(tree.source / file), read_output(folder / file)
                if name in gave_up:
                    indented += f"pg_bsd_indent gave up: {re.sub('@[0-9]+', '', gave_up[name])}\n"
                diffs[file] = difference(written, indented, f"a/{file}", f"b/{file}")
            return {file: diff for file, diff in diffs.items() if diff}

    return remembered(dict[str, str], ("indent", subject.twin_key, files), observe)


def _indenter(tree: Tree) -> Path:
    built = tree.build_dir / "src/tools/pg_bsd_indent/pg_bsd_indent"
    if built.exists():
        return built
    if found := shutil.which("pg_bsd_indent"):
        return Path(found).absolute()
    raise RunFailed("pg_bsd_indent is neither built with this source nor in PATH")
