"""pgbench's command lines for one set of options, and runs that go straight to their end."""

from __future__ import annotations

import re
from pathlib import Path

from pgweigh import process
from pgweigh.cluster import Server
from pgweigh.cluster.psql import encode
from pgweigh.errors import BadInput, RunFailed
from pgweigh.script import substitute
from pgweigh.study.model import PgbenchOptions
from pgweigh.textfile import read_text
from pgweigh.workloads.context import PointContext, Side
from pgweigh.workloads.pgbench.arguments import parse_arguments

_CANNOT_PAUSE = re.compile(r"^\s*(\\(?:sleep|shell|setshell))\b", re.MULTILINE | re.IGNORECASE)
_WEIGHTED = re.compile(r"(.*?)(@\d+)?", re.DOTALL)
_VARIABLE_NAME = re.compile(r"[^\W\d]\w*")
_CHATTER = re.compile(r"(?m)^(pgbench: setting random.*\n|pgbench \(.*\n|transaction type:(?s:.*))")


class PgbenchProgram:
    """The context's one pgbench, with options whose variables are already filled in."""

    def __init__(self, context: PointContext, options: PgbenchOptions) -> None:
        self.context = context
        self.options = options
        self.clients = options.clients
        self.arguments = parse_arguments(options.args)
        self._scripts: dict[Path, Path] = {}
        """The user's file, by its copy in UTF-8 with `${name}` replaced."""
        self._script_words: list[str] = []
        self.script_text = ""
        self.unpausable = self.arguments.by_the_clock
        """The options and commands that a pause would falsify."""
        for part in options.parts:
            if part.script:
                self._add_script(part.script, f"@{part.weight}")
            else:
                self._script_words.append(f"--builtin={part.builtin}@{part.weight}")
        for value in self.arguments.values("file"):
            weighted = _WEIGHTED.fullmatch(value)
            assert weighted
            self._add_script(context.study.directory / weighted[1], weighted[2] or "")

    def _add_script(self, path: Path, weight: str) -> None:
        text = substitute(read_text(path), dict(self.context.point.params))
        self.script_text += f"{text}\n"
        self.unpausable += _CANNOT_PAUSE.findall(text)
        copy = self.context.workspace.new_path("pgbench-script")
        copy.touch(mode=0o600)
        copy.write_bytes(encode(text))
        self._scripts[copy] = path
        # Always with a weight, or an "@" in the path would be taken for one.
        self._script_words.append(f"--file={copy}{weight or '@1'}")

    @property
    def _runs_builtin(self) -> bool:
        named = any(part.builtin for part in self.options.parts)
        return named or self.arguments.name_builtins or not self._scripts

    def set_up(self, side: Side) -> Path:
        """The snapshot with pgbench's own tables, if they are asked for, and then `setup`."""
        if self._runs_builtin or self.options.scale or self.arguments.words(for_tables=True):
            words = ("--initialize", "--quiet", *self._table_words())
            return self.context.set_up(side, lambda server: self._run(server, list(words)), words)
        return self.context.set_up(side)

    def _table_words(self) -> list[str]:
        return [f"--scale={self.options.scale or 1}", *self.arguments.words(for_tables=True)]

    def run_transactions(self, server: Server, each: int) -> None:
        """Run `each` seeded transactions for each client."""
        self._run(server, [*self.words(), f"--transactions={each}"])

    def _run(self, server: Server, words: list[str]) -> None:
        finished = process.run(
            [self.path, *words],
            env=self.environment(server),
            cwd=self.context.study.directory,
            deadline=server.deadline,
            check=False,
        )
        if finished.status != 0:
            raise self.failure(server, finished.status, finished.errors)

    @property
    def path(self) -> Path:
        return self.context.client.program("pgbench")

    def environment(self, server: Server) -> dict[str, str]:
        return {**self.context.client.env, **server.client_environment()}

    def words(self, salt: int = 0) -> list[str]:
        """The arguments for a run, less its length. Another `salt` gives other random numbers."""
        options = self.options
        words = [
            "--no-vacuum",
            f"--client={self.clients}",
            f"--jobs={options.threads}",
            f"--protocol={options.protocol}",
            f"--random-seed={(self.context.study.options.seed * 1009 + salt) % 2**63}",
            *self._script_words,
        ]
        if options.scale and not self._runs_builtin:
            words.append(f"--scale={options.scale}")
        if self.context.client.major >= 17:
            words.append("--exit-on-abort")
        words += [
            f"--define={name}={value}"
            for name, value in self.context.variables.items()
            if value and _VARIABLE_NAME.fullmatch(name)  # pgbench refuses all others
        ]
        return [*words, *self.arguments.words(for_tables=False)]

    def with_own_names(self, output: str) -> str:
        for copy, path in reversed(self._scripts.items()):
            output = output.replace(str(copy), str(path))
        return output

    def failure(self, server: Server, status: int, output: str) -> RunFailed | BadInput:
        """Why pgbench ended badly. A server that has crashed is raised instead."""
        server.check_alive(grace_seconds=3.0 if "backend died" in output else 0.0)
        output = self.with_own_names(output)
        detail = process.tail(_CHATTER.sub("", output), 8)
        build = server.build.name
        if "too many clients" in output:
            hint = "Raise max_connections under [settings]."
            return RunFailed(f'pgbench could not connect to build "{build}"', detail, hint)
        if status == 2:
            hint = "Correct the script. A rate measured without that client would be wrong."
            return RunFailed(f'a pgbench client aborted on build "{build}"', detail, hint)
        if any(f"error: {p}:" in output or f'"{p}"' in output for p in self._scripts.values()):
            return BadInput("pgbench cannot read its script", detail)
        return RunFailed(f'pgbench failed on build "{build}" with exit status {status}', detail)
