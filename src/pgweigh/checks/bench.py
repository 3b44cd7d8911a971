"""All that a check has to work with."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from pgweigh.builds import Build, BuildPlan, CompileFailed, Tree, open_tree
from pgweigh.builds.meter import Status, show_nothing
from pgweigh.builds.preloading import ByHand, to_preload, with_preloads
from pgweigh.checks.verdict import Broken
from pgweigh.cluster import Server, Workspace, copy_datadir, remove_tree
from pgweigh.deadline import Deadline
from pgweigh.errors import RunFailed
from pgweigh.model import Point
from pgweigh.study import Settings, Study, points
from pgweigh.study.document import Place
from pgweigh.study.substitution import fill, placeholders
from pgweigh.workloads import PointContext
from pgweigh.workloads.snapshots import Snapshots

T = TypeVar("T")


@dataclass(frozen=True)
class Subject:
    """A build of the run, and the plan from which its assert-enabled twin can be made."""

    plan: BuildPlan
    build: Build

    @property
    def name(self) -> str:
        return self.build.name

    @property
    def key(self) -> object:
        """Stands for the installation in a cache key."""
        return (self.build.info.identity, self.build.spec.initdb, self.build.spec.env)

    @functools.cached_property
    def twin_key(self) -> object:
        """Stands for the twin and its source, without compiling them."""
        return (self.plan.twin().identity, self.build.spec.initdb, self.build.spec.env)


@dataclass
class Bench:
    study: Study
    baseline: Subject
    client: Build
    workspace: Workspace
    snapshots: Snapshots
    at: Callable[[Point, Deadline], PointContext]
    say: Callable[[str], None]
    status: Status = show_nothing
    _holding: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)
    _held: tuple[object, Tree] | None = None
    _uncompilable: dict[object, CompileFailed] = field(default_factory=dict)

    def tree(self, subject: Subject, mutant: Path | None = None) -> Tree:
        """The twin's compiled tree, good until another is asked for: builds share one."""
        wanted = (subject.name, mutant)
        if wanted in self._uncompilable:
            raise self._uncompilable[wanted]
        if self._held is None or self._held[0] != wanted:
            self.release_tree()
            opening = open_tree(
                subject.plan,
                extra_patches=(mutant,) if mutant else (),
                scratch=self.workspace.path,
                say=self.say,
                status=self.status,
            )
            try:
                self._held = (wanted, self._holding.enter_context(opening))
            except CompileFailed as error:
                self._uncompilable[wanted] = error
                raise
        return self._held[1]

    def release_tree(self) -> None:
        self._held = None
        self._holding.close()

    def require_baseline(self, subject: Subject) -> None:
        if subject is self.baseline:
            raise RunFailed("it needs a second build to compare with")

    def both(self, subject: Subject, observe: Callable[[Subject], T]) -> tuple[T, T]:
        """The baseline's and the subject's."""
        self.require_baseline(subject)
        before = observe(self.baseline)
        with self.blaming(subject, lambda _: before):
            return before, observe(subject)

    @contextlib.contextmanager
    def blaming(self, subject: Subject, control: Callable[[Subject], object]) -> Iterator[None]:
        """A failure within is the subject's fault, if `control` works on the baseline."""
        try:
            yield
        except RunFailed as error:
            if subject is self.baseline:
                raise
            control(self.baseline)
            raise Broken(*error.args) from error

    def own_settings(self, subject: Subject) -> Settings:
        """A build's own, which may be what turns its patch on."""
        return self._at_first_point(subject.build.spec.settings)

    def script_settings(self, subject: Subject) -> Settings:
        study = self.study
        shared = self._at_first_point(study.settings | study.options.settings)
        return shared | self.own_settings(subject)

    def _at_first_point(self, settings: Settings) -> Settings:
        variables = next((dict(point.params) for point in points(self.study)), {})
        known = {k: v for k, v in settings.items() if set(placeholders(v)) <= set(variables)}
        return fill(known, variables, Place())

    @contextlib.contextmanager
    def directory(self, name: str, *, for_server: bool = False) -> Iterator[Path]:
        make = self.workspace.server_directory if for_server else self.workspace.client_directory
        path = make(name)
        try:
            yield path
        finally:
            remove_tree(path)

    @contextlib.contextmanager
    def server(self, build: Build, settings: Mapping[str, str]) -> Iterator[Server]:
        """A running server on a new cluster."""
        with self.directory("data", for_server=True) as datadir:
            copy_datadir(self.snapshots.initial(build), datadir)
            preloads = to_preload(build, (), ByHand.of([settings], ()))
            settings = with_preloads({"fsync": "off", **settings}, preloads)
            with Server(build, datadir, self.workspace, settings, Deadline()) as server:
                server.start()
                yield server
