"""All that a workload has to work with at one point."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from pgweigh import hardware, process
from pgweigh.builds import Build, Layouts
from pgweigh.cluster import Player, Psql, Server, Workspace, copy_datadir
from pgweigh.deadline import Deadline
from pgweigh.errors import BadInput, PgweighError
from pgweigh.model import Note, Point
from pgweigh.script import Script, as_text, is_dump, load_script
from pgweigh.study import BaseWorkload, Study, parse_size, scripts_of
from pgweigh.together import together
from pgweigh.workloads.dumps.reading import Dump, read_dump
from pgweigh.workloads.setup import SetUp
from pgweigh.workloads.snapshots import Snapshots, settings_that_shape_data, setup_group
from pgweigh.workloads.tablespaces import can_be_in_place, with_tablespaces_in_place

T = TypeVar("T")
_MEMORY_SHARE = 0.5


@dataclass(frozen=True)
class Side:
    build: Build
    settings: dict[str, str]
    uncounted: Mapping[str, str] = field(default_factory=dict)
    """The metrics that this build does not count, each with the reason."""

    @property
    def name(self) -> str:
        return self.build.name

    @property
    def buffer_bytes(self) -> int:
        value = self.settings.get("shared_buffers", "128MB").strip()
        try:
            return int(value) * 8192 if value.isdigit() else parse_size(value)
        except PgweighError:
            return 0  # only a guess at memory; the server has accepted the value


@dataclass(frozen=True)
class PointContext:
    study: Study
    point: Point
    spec: BaseWorkload
    """With the point's variables filled in."""
    sides: tuple[Side, ...]
    metrics: tuple[str, ...]
    client: Build
    """The one psql and pgbench for all sides."""
    workspace: Workspace
    snapshots: Snapshots
    layouts: Layouts
    deadline: Deadline
    say: Callable[[str], None]
    old: Build | None = None
    """What the spec's `old_build` names."""
    notes: list[Note] = field(default_factory=list, compare=False)
    """What the set-up has to say."""

    @property
    def buffer_bytes(self) -> int:
        return sum(side.buffer_bytes for side in self.sides)

    @property
    def crowded(self) -> bool:
        """The sides' servers do not fit in memory together."""
        return self.buffer_bytes > _MEMORY_SHARE * hardware.usable_memory()

    @property
    def variables(self) -> dict[str, str]:
        return {name: as_text(value) for name, value in self.point.params}

    def load(self, path: Path) -> Script:
        strings = self.sides[0].settings.get("standard_conforming_strings", "on").lower()
        standard = strings not in ("off", "false", "no", "0")
        script = load_script(path, dict(self.point.params), standard_strings=standard)
        in_place = all(map(can_be_in_place, self._builds))
        return with_tablespaces_in_place(script) if in_place else script

    @property
    def _builds(self) -> list[Build]:
        return [self.client, *(side.build for side in self.sides), *filter(None, [self.old])]

    @functools.cached_property
    def holds_dump(self) -> bool:
        """Also one that a script includes, or that is run as the script."""
        if self.spec.holds_real_data:
            return True
        for path in (*self.spec.setups, *scripts_of(self.spec)):
            with contextlib.suppress(BadInput):  # data for \copy may be binary
                if is_dump(path):
                    return True
        return False

    def read_dump(self, path: Path, *, with_data: bool = True) -> Dump:
        def read(scratch: Path) -> Dump:
            return read_dump(path, scratch, self._builds, self.deadline, with_data=with_data)

        return self.snapshots.derived(setup_group(self.study, self.point), (path, with_data), read)

    def setup_scripts(self) -> list[Script]:
        return [self.load(path) for path in self.spec.setups if not is_dump(path)]

    def on_all_sides(self, action: Callable[[Side], T], *, apart: bool = False) -> dict[str, T]:
        """For untimed work: at once, where the machine has room."""
        if self.crowded or apart:
            return {side.name: action(side) for side in self.sides}
        calls = [lambda side=side: action(side) for side in self.sides]
        results = together(calls, self.deadline)
        return {side.name: result for side, result in zip(self.sides, results, strict=True)}

    @contextlib.contextmanager
    def copy_of(
        self,
        snapshot: Path,
        side: Side,
        deadline: Deadline | None = None,
        launcher: process.Argv = (),
    ) -> Iterator[Server]:
        """A server, not yet started, on a copy that is thrown away afterwards."""
        deadline = deadline or self.deadline
        # Otherwise nearly every file changes, or is left out of memory.
        recycle = not (self.spec.once_a_round or self.spec.cold)
        with (
            self.snapshots.copy(snapshot, deadline, recycle=recycle) as datadir,
            Server(
                side.build, datadir, self.workspace, side.settings, deadline, launcher
            ) as server,
        ):
            if self.holds_dump:
                server.seal()
            yield server

    @contextlib.contextmanager
    def deriving(
        self, source: Path, target: Path, side: Side, *, sealed: bool = False
    ) -> Iterator[Server]:
        """A running server whose data stays in `target`; stopped cleanly unless it has crashed."""
        copy_datadir(source, target, self.deadline)
        with Server(side.build, target, self.workspace, side.settings, self.deadline) as server:
            if sealed or self.holds_dump:
                server.seal()
            server.start()
            yield server
            if not server.crashed_on_purpose:
                server.stop()

    def psql(self, server: Server, script: Script) -> Psql:
        return Psql(self.client, server, directory=script.path.parent, variables=self.variables)

    def play(self, server: Server, script: Script, what: str) -> None:
        """Run a whole script in a session of its own. Nothing in it may fail."""
        with self.psql(server, script) as psql:
            Player(psql, script, self.study.options.seed).play_all(what)

    def reset(self, server: Server) -> None:
        if self.spec.reset:
            self.play(server, self.load(self.spec.reset), "the reset script")

    def set_up(
        self, side: Side, first: Callable[[Server], object] | None = None, key: Hashable = None
    ) -> Path:
        """The snapshot after the extensions, `first` (which `key` stands for) and `setup`."""
        spec, build = self.spec, side.build
        initial = self.snapshots.initial(build)
        if not (spec.setups or spec.database or spec.extensions or build.extensions or first):
            return initial

        plan = self.plan_set_up()

        def make(path: Path) -> None:
            with self.deriving(initial, path, side) as server:
                plan.fill(server, first)

        settings = (
            settings_that_shape_data(side.settings, spec),
            plan.hidden_settings(side.settings),
        )
        identity = (build.info.identity, build.spec.initdb, tuple(build.spec.env.items()))
        # Whether a build's extensions are created depends on the workload's own scripts.
        own = self.point.workload if build.extensions else None
        group = setup_group(self.study, self.point)
        return self.snapshots.get(group, (identity, settings, key, own), make)

    def plan_set_up(self) -> SetUp:
        dumps = {path: self.read_dump(path) for path in self.spec.setups if is_dump(path)}
        seed = self.study.options.seed
        return SetUp(self.spec, dumps, self.client, self.variables, seed, self.load, self._note)

    def _note(self, text: str) -> None:
        if (note := Note(text)) not in self.notes:
            self.notes.append(note)
            self.say(text)
