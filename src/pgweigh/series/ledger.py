"""The state of a queue or a history: a small file for each thing done, written when it is done."""

from __future__ import annotations

import contextlib
import fcntl
import json
import re
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from pgweigh.analysis import Analysis, analyse
from pgweigh.analysis.masking import masked_run
from pgweigh.builds.cache import digest
from pgweigh.errors import BadInput
from pgweigh.results import RunDirectory, codec
from pgweigh.series.values import Kind, Status
from pgweigh.temporary import remove_tree

T = TypeVar("T")
RUNS = "runs"
FORMAT = 1
_HEADER = "series.json"


@dataclass(frozen=True)
class Header:
    kind: Kind
    title: str
    threshold: float
    options: str
    """A digest of all that a review's findings depend on, but for its two builds' code."""
    compiler: str
    names: tuple[str, ...]
    waiting: tuple[str, ...] = ()
    """Those that have no review, or one that no longer stands."""
    start: str = ""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Reviewed:
    """An entry's latest review, or while `status` is None, the one that it is to have."""

    name: str
    options: str
    revision: str
    """Its commit, or a digest of its files."""
    baseline: str
    tried_with: str
    """A digest of the base and the compiler. A failure stands only while they stay the same."""
    status: Status | None = None
    content: str = ""
    """Of a branch: a digest of its diff, which a rebase leaves alone."""
    subject: str = ""
    author: str = ""
    date: str = ""
    detail: str = ""
    run: str = ""
    has_news: bool = False
    """Its run has findings, problems, or word of earlier findings. No other need be read."""
    earlier_run: str = ""
    """That of its previous version."""
    first_look: bool = False
    settled_at: float | None = None
    """The --max-time that left no time for more than a first look."""
    is_machines_fault: bool = False
    seconds: float = 0.0
    finished: float = 0.0

    @property
    def was_built(self) -> bool:
        return bool(self.run) and self.status != "no code"


@dataclass(frozen=True)
class Rechecked:
    """Some cases of a history, counted again on two of its commits."""

    baseline: str
    commit: str
    ratios: dict[str, float]
    """By the key of each regression or creep. It is 1 where no change was confirmed."""
    run: str = ""
    finished: float = 0.0


def slug_of(name: str) -> str:
    if re.fullmatch("[0-9a-f]{40,64}", name):
        return name[:12]
    words = re.findall(r"[a-z0-9]+", Path(name).name.lower())
    return "-".join([*words, ""])[:40] + digest(name)[:8]


def is_series(directory: Path) -> bool:
    return (directory / RUNS / _HEADER).is_file()


@dataclass
class Ledger:
    directory: Path
    header: Header | None = None
    reviewed: dict[str, Reviewed] = field(default_factory=dict)
    rechecked: list[Rechecked] = field(default_factory=list)
    _analyses: dict[str, Analysis] = field(default_factory=dict)

    @classmethod
    def read(cls, directory: Path) -> Ledger:
        """What has lost its run directory counts as not done."""
        ledger = cls(directory)
        if is_series(directory):
            ledger.header = _read(Header, ledger.path(_HEADER))
        entries = (_read(Reviewed, file) for file in ledger.path("").glob("*.entry.json"))
        checks = (_read(Rechecked, file) for file in ledger.path("").glob("*.recheck.json"))
        ledger.reviewed = {each.name: each for each in entries if ledger._is_whole(each)}
        ledger.rechecked = sorted(filter(ledger._is_whole, checks), key=lambda each: each.finished)
        return ledger

    def _is_whole(self, record: Reviewed | Rechecked) -> bool:
        return not record.run or RunDirectory.exists(self.path(record.run))

    def path(self, name: str) -> Path:
        return self.directory / RUNS / name

    def new_run(self, name: str) -> Path:
        return self.path(f"{slug_of(name)}-{uuid.uuid4().hex[:6]}")

    def analysis(self, run: str) -> Analysis:
        if run not in self._analyses:
            self._analyses[run] = analysis_of(self.path(run))
        return self._analyses[run]

    def save(self, record: Header | Reviewed | Rechecked) -> None:
        if isinstance(record, Header):
            name, self.header = _HEADER, record
        elif isinstance(record, Reviewed):
            name, self.reviewed[record.name] = f"{slug_of(record.name)}.entry.json", record
        else:
            name = f"{uuid.uuid4().hex[:12]}.recheck.json"
            self.rechecked.append(record)
        draft = self.path(f"{name}.new")
        draft.write_bytes(codec.encode({"format": FORMAT}, record, indent=1))
        draft.replace(self.path(name))


def analysis_of(run: Path) -> Analysis:
    return analyse(masked_run(RunDirectory.open(run).read()))


@contextlib.contextmanager
def open_ledger(directory: Path, kind: Kind) -> Iterator[Ledger]:
    """For the one writer. The runs hold paths and passwords, so a web server cannot read them."""
    lock, where = directory / RUNS / "lock", str(directory)
    try:
        if not lock.exists() and any(path.name[0] != "." for path in directory.glob("*")):
            hint = "Choose another with --out."
            raise BadInput(f"the directory is not empty, and holds no {kind}", None, hint, where)
        is_new = not directory.exists()
        lock.parent.mkdir(0o700, parents=True, exist_ok=True)
        file = lock.open("a")
    except OSError as error:
        raise BadInput("cannot write to the directory", error.strerror, where=where) from None
    with file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            message = "another pgweigh is writing to this directory"
            raise BadInput(message, hint="Wait for it to end.", where=where) from None
        ledger = Ledger.read(directory)
        if ledger.header and ledger.header.kind != kind:
            message = f"the directory holds a {ledger.header.kind}"
            raise BadInput(message, hint="Choose another with --out.", where=where)
        try:
            yield ledger
        finally:
            if is_new and not ledger.header:  # its arguments were refused
                remove_tree(directory)


def _read(kind: type[T], file: Path) -> T:
    try:
        raw = json.loads(file.read_bytes())
        if isinstance(raw, dict) and raw.get("format") not in range(FORMAT + 1):
            raise BadInput("a newer pgweigh wrote this", hint="Upgrade pgweigh.", where=str(file))
        return codec.decode(kind, raw)
    except ValueError as error:
        hint = "Delete it, and what it recorded will be done again."
        raise BadInput("the file is damaged", str(error), hint, str(file)) from None
