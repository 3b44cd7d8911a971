"""Run the tests that a tree's meson files describe, without writing in the tree.

`meson test` would have to write there, and as the user who may run servers.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import signal
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import psutil

from pgweigh import process
from pgweigh.builds import Tree
from pgweigh.checks.comparing import changed_lines, masked, read_output
from pgweigh.checks.suite import split_diffs
from pgweigh.cluster import Workspace, remove_tree
from pgweigh.cluster.psql import quote_argument
from pgweigh.deadline import Deadline
from pgweigh.errors import BadInput, RunFailed

_SLOWNESS = 4
"""The tests' time limits were chosen for optimised builds."""
_FAILURE = re.compile(r"^not ok\b[ \d]*(?!.*# TODO)(.*?)(?: +\d+ ms)?$", re.MULTILINE)
_ALL_SKIPPED = re.compile(r"^1\.\.0 # skip", re.MULTILINE | re.IGNORECASE)


@dataclass(frozen=True)
class Outcome:
    status: Literal["passed", "failed", "skipped"]
    symptoms: tuple[str, ...] = ()
    """What went wrong, in words that do not change from run to run."""
    log: str = ""

    def fails_like(self, other: Outcome) -> bool:
        return other.status == "failed" and set(self.symptoms) <= set(other.symptoms)


def _described(tree: Tree) -> dict[str, dict[str, Any]]:
    path = tree.build_dir / "meson-info/intro-tests.json"
    if not path.exists():
        raise RunFailed("it needs a source that builds with meson")
    return {test["name"]: test for test in json.loads(path.read_bytes())}


def list_tests(tree: Tree) -> list[str]:
    """The long ones first. Those for a running server repeat the others."""
    tests = sorted(_described(tree).values(), key=lambda test: -test["priority"])
    return [t["name"] for t in tests if "/" in t["name"] and "-running/" not in t["name"]]


class MesonTests:
    """Installs the tree with its test modules under `folder`, where all output goes too."""

    def __init__(
        self, tree: Tree, folder: Path, workspace: Workspace, settings: Mapping[str, str]
    ) -> None:
        if not all(map(process.server_user_can_read, (tree.source, tree.build_dir))):
            raise RunFailed(
                f"the user who runs servers cannot read {tree.source}",
                hint="Set PGWEIGH_CACHE to a directory that it can enter.",
            )
        self._tree, self._folder, self._workspace = tree, folder, workspace
        self._tests = _described(tree)
        # What the tests need and a plain build leaves out, readable as the rest of the tree is.
        prepare = ["sh", "-c", "umask 022 && exec ninja testprep"]
        process.run(prepare, env=tree.env, cwd=tree.build_dir)
        for name in ("tmp_install", "install_test_files"):
            argv, env = self._command(name)
            process.run(argv, env={**tree.env, **env}, cwd=tree.build_dir)
        lines = [f"{name} = {quote_argument(value)}\n" for name, value in settings.items()]
        (folder / "settings").write_text("".join(lines))
        process.give_to_server_user(folder)
        if "initdb_cache" in self._tests:
            (_, _, _, template, *initdb), env = self._command("initdb_cache")
            process.run([*initdb, template], env=env, user=process.server_user())

    @staticmethod
    def extra_tests() -> str:
        """Tests that open TCP ports or take very long only run if this names them."""
        return os.environ.get("PG_TEST_EXTRA", "")

    def _command(self, name: str) -> tuple[list[str], dict[str, str]]:
        def moved(text: str) -> str:
            for part in ("tmp_install", "testrun"):
                text = text.replace(f"{self._tree.build_dir}/{part}", f"{self._folder}/{part}")
            return text

        test = self._tests[name]
        env = {variable: moved(value) for variable, value in test["env"].items()}
        if "PATH" in env:
            env["PATH"] += f":{os.environ.get('PATH', os.defpath)}"
        env |= {"LC_ALL": "", "LANG": "C.UTF-8", "top_builddir": str(self._folder)}
        return [moved(word) for word in test["cmd"]], {**self._tree.build.spec.env, **env}

    def run(self, name: str, deadline: Deadline) -> Outcome:
        wrapped, env = self._command(name)
        output = self._folder / "testrun" / name
        user = process.server_user()
        process.run(["mkdir", "-p", output], user=user)
        sockets = self._workspace.socket_directory()
        env |= {
            "TESTDATADIR": str(output / "data"),
            "TESTLOGDIR": str(output / "log"),
            "TEMP_CONFIG": str(self._folder / "settings"),
            "TMPDIR": str(sockets),
            "HOME": str(output),
            "PG_TEST_EXTRA": self.extra_tests(),
        }
        seconds = str(self._tests[name]["timeout"] * _SLOWNESS)
        try:
            # `timeout` passes the signal of pgweigh's death on to its whole process group.
            finished = process.run(
                ["timeout", "--kill-after=30", seconds, *wrapped[wrapped.index("--") + 1 :]],
                env=env,
                cwd=Path(wrapped[wrapped.index("--srcdir") + 1]),
                user=user,
                log=output / "printed",
                deadline=deadline,
                check=False,
                death_signal=signal.SIGTERM,
            )
            return _outcome(finished.status, output)
        finally:
            _stop_servers(output)
            remove_tree(output)
            remove_tree(sockets)


def _outcome(status: int, output: Path) -> Outcome:
    printed = read_output(output / "printed")
    symptoms = [re.sub(r"\d+", "N", masked(line)) for line in _FAILURE.findall(printed)]
    if status == 0 and not symptoms:
        return (
            Outcome("skipped", log=printed) if _ALL_SKIPPED.search(printed) else Outcome("passed")
        )
    if "Can't locate IPC/Run.pm" in printed:
        raise BadInput("the TAP tests need Perl's module IPC::Run")
    log = printed
    for path in output.glob("regression.diffs"):
        for diff in split_diffs(read_output(path)).values():
            symptoms.append("\n".join(changed_lines(masked(diff))))
            log += diff
    for path in sorted(output.glob("log/*")):
        log += f"\n--- the end of {path.name}\n{process.tail_of_file(path, 100)}\n"
    return Outcome("failed", (*symptoms, f"exit status {status}"), log)


def _stop_servers(output: Path) -> None:
    """Those that a test started with pg_ctl have left its process group."""
    for pid_file in output.rglob("postmaster.pid"):
        with contextlib.suppress(OSError, ValueError, psutil.Error):
            postmaster = psutil.Process(int(pid_file.read_text().partition("\n")[0]))
            if any(str(output) in word for word in postmaster.cmdline()):
                postmaster.send_signal(signal.SIGQUIT)
                postmaster.wait(10)
