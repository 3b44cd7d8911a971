"""Runs SQL on a patched build to see which changed functions it executes."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from pgweigh import hardware
from pgweigh.builds import Build
from pgweigh.cluster import Psql, Server
from pgweigh.cluster.psql import encode
from pgweigh.coverage import CannotTrace, Trace, Tracer
from pgweigh.deadline import Deadline
from pgweigh.engine.context import RunContext
from pgweigh.errors import RunFailed
from pgweigh.model import Topic

SETUP_SECONDS = 120.0
STEP_SECONDS = 15.0
_MOST_SERVERS = 16


@dataclass(frozen=True)
class Execution:
    failed: bool
    reached: frozenset[str]


class TracedSession:
    def __init__(self, run: RunContext, server: Server, trace: Trace, deadline: Deadline) -> None:
        self._client = run.client
        self._server = server
        self._trace = trace
        self._deadline = deadline
        self._stack = contextlib.ExitStack()
        self._planted = False
        self.connect()

    def connect(self, database: str | None = None) -> None:
        self.close()
        self.psql = self._stack.enter_context(Psql(self._client, self._server, database=database))
        self._server.deadline = Deadline(STEP_SECONDS, parent=self._deadline)
        self.psql.command("SELECT;")
        self._planted = False

    def close(self) -> None:
        self._stack.close()

    def cpu_seconds(self) -> float:
        return self._server.cpu_seconds()

    def execute(self, sql: str, patience: float = STEP_SECONDS) -> Execution:
        """Raises RunFailed if the server crashes or the patience runs out."""
        self._server.deadline = Deadline(patience, parent=self._deadline)
        if not self._planted:
            self._trace.restart(self._server)
        reply = self.psql.send([encode(sql)], "a traced step")
        if reply.ended:
            raise RunFailed("a traced session ended")
        reached = frozenset(self._trace.reached())
        self._planted = not reached
        return Execution(bool(reply.errors), reached)


@contextlib.contextmanager
def traced_session(
    run: RunContext, build: Build, tracer: Tracer, settings: Mapping[str, str], deadline: Deadline
) -> Iterator[TracedSession]:
    settings = {**settings, **run.study.options.settings, **build.spec.settings}
    trace = tracer.new_trace()
    with (
        run.snapshots.copy(run.snapshots.initial(build), deadline, recycle=True) as datadir,
        Server(build, datadir, run.workspace, settings, deadline, trace.launcher) as server,
    ):
        server.start()
        with contextlib.closing(TracedSession(run, server, trace, deadline)) as session:
            yield session


def trace_topics(
    run: RunContext, build: Build, tracer: Tracer, topics: Sequence[Topic], deadline: Deadline
) -> list[Topic]:
    """With the `reaches` of each step that could be traced in time and did not fail."""
    trace = functools.partial(_trace_topic, run, build, tracer, deadline)
    traced: list[Topic] = []
    with ThreadPoolExecutor(min(hardware.usable_cpus(), _MOST_SERVERS)) as pool:
        try:
            for topic in pool.map(trace, topics):
                traced.append(topic)
                run.progress.status(f"tracing {build.name}: {len(traced)} of {len(topics)} topics")
        except BaseException:
            deadline.cancel()
            raise
    return traced


def _trace_topic(
    run: RunContext, build: Build, tracer: Tracer, deadline: Deadline, topic: Topic
) -> Topic:
    steps = list(topic.steps)
    try:
        deadline.check("tracing")
        with traced_session(run, build, tracer, topic.settings, deadline) as session:
            if session.execute("\n".join(topic.setup), SETUP_SECONDS).failed:
                return topic
            for number, step in enumerate(steps):
                done = session.execute(step.sql)
                if done.reached and not done.failed:  # it may only have filled a cache
                    done = session.execute(step.sql)
                if done.failed:
                    session.execute("ROLLBACK;")
                else:
                    reaches = {**step.reaches, build.name: tuple(sorted(done.reached))}
                    steps[number] = replace(step, reaches=reaches)
    except CannotTrace:
        raise
    except RunFailed:
        pass  # the screening runs what is not traced, and tells what went wrong
    return replace(topic, steps=tuple(steps))
