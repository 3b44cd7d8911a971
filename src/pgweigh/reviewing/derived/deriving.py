"""Finds statements that execute changed code, and tries them out as steps."""

from __future__ import annotations

import contextlib
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from pgweigh.builds import Build, BuildPlan
from pgweigh.deadline import Deadline
from pgweigh.engine.context import RunContext
from pgweigh.errors import RunFailed
from pgweigh.model import Topic, TopicStep
from pgweigh.reviewing.derived import catalog
from pgweigh.reviewing.derived.choosing import chosen
from pgweigh.reviewing.derived.tree_tests import COMMON_SETUP, TestFile, ranked_tests, statements_of
from pgweigh.reviewing.derived.weighing import COUNT, Draft, Example, drafts
from pgweigh.reviewing.slicing import needed_setup, subjects
from pgweigh.reviewing.traced import TracedSession, traced_session

_SEARCH_SECONDS = 20.0
_TRIAL_SECONDS = 15.0
_STEP_SECONDS = 0.012
_MOST_PASSES = 1_000_000
_WIDESPREAD_STEPS = 100
_EVERYWHERE = 0.3
"""A function that this share of all statements executes is the suite's business."""
_CAN_BE_A_STEP = re.compile(
    r"(?!.*\bfrom\s+stdin)"
    r"(?:select|with|values|insert|update|delete|merge|create|alter|drop"
    r"|explain|do|call|analyze|truncate|reindex|cluster|refresh)\b",
    re.I | re.S,
)
_SHAPES_THE_SESSION = re.compile(
    r"(?:re)?set\s"
    r"|create\s+(?:extension|schema|operator|cast|text search|statistics|rule|collation)",
    re.I,
)


def derive_topics(
    run: RunContext,
    plan: BuildPlan,
    build: Build,
    reached: Counter[str],
    settings: Mapping[str, str],
    deadline: Deadline,
) -> list[Topic]:
    """`reached` counts the suite's steps that execute each changed function and branch."""
    run.progress.status(f"deriving steps for {build.name}")
    deriver = _Deriver(run, plan, build, dict(settings))
    searching = Deadline(min(_SEARCH_SECONDS, deadline.remaining() / 2), deadline)
    deriver.call_functions(searching)
    deriver.run_tests(reached, searching)
    examples = chosen(deriver.examples, deriver.functions, reached)
    return deriver.try_out(examples, Deadline(_TRIAL_SECONDS, deadline))


class _Deriver:
    def __init__(self, run: RunContext, plan: BuildPlan, build: Build, settings: dict[str, str]):
        change, baseline = run.code.changes[build.name], run.plans[0].compiled
        assert change and baseline and plan.compiled
        self._run, self._build, self._settings = run, build, settings
        self._source = plan.compiled.source
        self.functions = change.functions
        self._changed = {*change.functions, *change.branches}
        self._tests = ranked_tests(baseline.source, self._source, change)
        self._extensions = tuple(
            f'create extension if not exists "{control.stem}" cascade;'
            for control in sorted(build.prefix.glob("share/extension/*.control"))
            if any(
                f"$libdir/{name.removesuffix('.so')}'" in control.read_text()
                for name in change.binaries
            )
        )
        self.examples: list[Example] = []

    def _session(self, deadline: Deadline) -> contextlib.AbstractContextManager[TracedSession]:
        settings = {**self._settings, "statement_timeout": "2s"}
        tracer = self._run.code.tracers[self._build.name]
        return traced_session(self._run, self._build, tracer, settings, deadline)

    def call_functions(self, deadline: Deadline) -> None:
        found: list[Example] = []
        tried = 0
        values = catalog.literals_in([test.text for test in self._tests if test.module])
        with contextlib.suppress(RunFailed), self._session(deadline) as session:
            session.execute("\n".join(self._extensions))
            for name, statements in catalog.calls(session.psql, self._changed, values):
                tried += 1
                for sql in statements:
                    if not (done := self._execute(session, sql, "calls", self._extensions, name)):
                        continue
                    found += [done] if done.reached else []
                    break
        self._keep(found, tried)

    def _execute(
        self, session: TracedSession, sql: str, origin: str, setup: tuple[str, ...], name: str
    ) -> Example | None:
        done = session.execute(f"{sql};")
        return (
            None if done.failed else Example(origin, setup, sql, done.reached & self._changed, name)
        )

    def _keep(self, found: list[Example], tried: int) -> None:
        counts = Counter(name for example in found for name in example.reached)
        common = {name for name, count in counts.items() if count > max(100, _EVERYWHERE * tried)}
        self.examples += [example for example in found if example.reached - common]

    def run_tests(self, reached: Counter[str], deadline: Deadline) -> None:
        """The patch's and its modules' tests, and others for as long as something is unreached."""
        # Where much of the suite must be screened, there is no time to look for single branches.
        widespread = any(steps > _WIDESPREAD_STEPS for steps in reached.values())
        wanted = set(self.functions) if widespread else self._changed
        for test in self._tests:
            missing = wanted.difference(reached, *(e.reached for e in self.examples))
            if deadline.remaining() <= 0 or not (missing or test.module or test.known is not None):
                return
            with contextlib.suppress(RunFailed), self._session(deadline) as session:
                self._run_test(test, session)

    def _run_test(self, test: TestFile, session: TracedSession) -> None:
        scratch = self._run.workspace.client_directory("test")
        own = list(statements_of(test, self._source, scratch))
        before: Sequence[str] = self._extensions
        if not test.module and test.path != COMMON_SETUP:
            text = (self._source.read(COMMON_SETUP) or b"").decode(errors="replace")
            common = statements_of(TestFile(COMMON_SETUP, text, None), self._source, scratch)
            before = needed_setup([s for s in common if subjects(s)], test.text)
        history = [statement for statement in before if not session.execute(statement).failed]
        hits: list[tuple[str, frozenset[str], tuple[str, ...]]] = []
        begun = len(history)
        try:
            for statement in own:
                done = session.execute(statement)
                if re.match(r"begin|start\s", statement, re.I):
                    begun = len(history)
                elif re.match(r"(?:rollback|abort)\s*;", statement, re.I):
                    del history[begun:]
                elif not done.failed:
                    if done.reached & self._changed and _CAN_BE_A_STEP.match(statement):
                        hits.append((statement, done.reached & self._changed, tuple(history)))
                    if subjects(statement) or _SHAPES_THE_SESSION.match(statement):
                        history.append(re.sub(r"(?i)^set\s+local\s", "set ", statement))
        finally:
            hits.sort(key=lambda hit: hit[0] in (test.known or ""))
            found = [
                Example(f"test-{test.name}", setup, sql.rstrip(";"), reached, _label(sql))
                for sql, reached, setup in hits
            ]
            self._keep(found, len(own))

    def try_out(self, examples: Sequence[Example], deadline: Deadline) -> list[Topic]:
        by_setup: dict[tuple[str, tuple[str, ...]], list[Draft]] = defaultdict(list)
        for draft in (draft for example in examples for draft in drafts(example)):
            by_setup[draft.example.origin, draft.setup].append(draft)
        topics = []
        for (origin, setup), own in by_setup.items():
            steps: dict[str, TopicStep] = {}
            with contextlib.suppress(RunFailed), self._session(deadline) as session:
                for draft in () if session.execute("\n".join(setup)).failed else own:
                    name = ", ".join(filter(None, [draft.example.name, draft.shape]))
                    if name not in steps and (sql := _sized(session, draft)):
                        steps[name] = TopicStep(name, sql)
            if steps:
                topics.append(
                    Topic(origin, setup, tuple(steps.values()), self._settings, derived=True)
                )
        return topics


def _label(sql: str) -> str:
    """Plain words, which a step's mark can hold."""
    return " ".join(re.findall(r"[A-Za-z_]\w*", sql, re.ASCII))[:44].strip()


def _sized(session: TracedSession, draft: Draft) -> str | None:
    """None unless it works, again and again, and still executes what its example did."""
    count, warm = 2, False
    while True:
        sql = draft.template.replace(COUNT, str(count))
        before = session.cpu_seconds()
        done = session.execute(sql)
        seconds = max(1e-5, session.cpu_seconds() - before)
        if done.failed or not done.reached & draft.example.reached:
            session.execute("rollback;\ndeallocate all;")
            return None
        if seconds > 20 * _STEP_SECONDS:
            return draft.template.replace(COUNT, str(max(1, int(count * _STEP_SECONDS / seconds))))
        if warm and (seconds > _STEP_SECONDS / 2 or count >= _MOST_PASSES):
            return sql
        count, warm = max(count, int(count * min(30, _STEP_SECONDS / seconds))), True
