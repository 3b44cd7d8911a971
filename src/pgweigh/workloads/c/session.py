"""One build's backend, with the microbenchmark loaded."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from pgweigh.builds.build import Link
from pgweigh.builds.installation import new_directory
from pgweigh.builds.linking import link_shuffled
from pgweigh.cluster import Psql, remove_tree
from pgweigh.cluster.clock import Span
from pgweigh.cluster.psql import encode, quote_literal
from pgweigh.errors import OutOfTime, RunFailed
from pgweigh.model import Note
from pgweigh.workloads.base import RoundContext, Session, Step, Work
from pgweigh.workloads.context import PointContext, Side

_FUNCTIONS = {"pgweigh_begin": "() RETURNS text", "pgweigh_loop": "(text, bigint) RETURNS void"}


class StepFailed(RunFailed):
    """The user's code raised an error, or crashed."""

    def __init__(self, what: str, build: str, how: str, cause: str) -> None:
        super().__init__(f'{what} {how} on build "{build}"', cause, "Correct the C file.")
        self.summary = f"{how}: {cause}"


class CSession(Session):
    def __init__(
        self,
        context: PointContext,
        side: Side,
        round_: RoundContext,
        snapshot: Path,
        link: Link,
        batches: Mapping[str, int],
    ) -> None:
        """`batches` are the calls in one execution, for each step that works on this build."""
        super().__init__(context, side, round_)
        self._snapshot = snapshot
        self._link = link
        self._batches = batches

    def begin(self) -> None:
        folder = new_directory(self.context.workspace.path, "module")
        self.stack.callback(remove_tree, folder)
        module = folder / "steps.so"
        link_shuffled(self._link, self.round.layout or 0, module, self.side.build.prefix / "lib")
        module.chmod(0o755)
        self.server = self.copy_of(self._snapshot, flush=False)
        self.server.start()
        self._psql = self.stack.enter_context(Psql(self.context.client, self.server))
        self.group.clients.append(self._psql.process)
        self._backend = int(self._psql.ask_value("SELECT pg_catalog.pg_backend_pid()"))
        file = quote_literal(str(module))
        for name, signature in _FUNCTIONS.items():
            create = f"CREATE FUNCTION public.{name}{signature} LANGUAGE c AS {file};"
            self._send(create, "loading the C file")
        self._send("SELECT public.pgweigh_begin();", "PGWEIGH_SETUP")
        self.names = self._psql.printed().split()

    def loop(self, name: str, calls: int) -> Span:
        query = f"SELECT public.pgweigh_loop({quote_literal(name)}, {calls});"
        return self._send(query, f'step "{name}"')

    def _send(self, query: str, what: str) -> Span:
        try:
            reply = self._psql.send([encode(query)], what)
        except RunFailed as error:
            if isinstance(error, OutOfTime) or self.server.pid:
                raise
            lines = (error.detail or "").splitlines()
            cause = next((e for e in lines if "TRAP" in e or "terminated by" in e), error.message)
            raise StepFailed(
                what, self.side.name, "crashed", cause.split("LOG:")[-1].strip()
            ) from None
        if reply.errors or reply.ended:
            cause = next(iter(reply.errors), "the backend exited")
            raise StepFailed(what, self.side.name, "failed", cause)
        return reply.span

    def run(self, step: Step, executions: int) -> Work:
        if not (calls := executions * self._batches.get(step.label, 0)):
            return Work(0)
        try:
            return Work(calls, [self.loop(step.label, calls)])
        except StepFailed as error:
            if self._psql.ended:
                raise
            self._batches = {**self._batches, step.label: 0}
            self.notes.append(
                Note(
                    f"The step {error.summary}",
                    step.label,
                    None,
                    self.side.name,
                    "voids",
                    failed=True,
                )
            )
            self.failed_steps.append(f"{self.side.name}: {step.label} {error.summary}")
            return Work(0)

    @property
    def psql(self) -> Psql:
        return self._psql

    @property
    def backend_pid(self) -> int:
        return self._backend
