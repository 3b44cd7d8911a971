"""What a queue and a history have in common: each chooses pairs of builds, and an order."""

from __future__ import annotations

import abc
import re
import shlex
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from pgweigh.builds.cache import digest, file_digest
from pgweigh.builds.git import git
from pgweigh.builds.recipe import compiler_version
from pgweigh.errors import BadInput
from pgweigh.model import Suspect
from pgweigh.series.ledger import Header, Ledger, Reviewed
from pgweigh.series.values import Kind
from pgweigh.study import BuildSpec, Study, input_files

MOST_ENTRIES = 10_000


@dataclass(frozen=True)
class Recheck:
    baseline: str
    commit: str
    suspects: dict[str, Suspect]
    """By the key of each regression or creep."""
    ratios: Callable[[Path], dict[str, float]]
    """Reads them from the run."""


class Planner(abc.ABC):
    def __init__(self, ledger: Ledger, study: Study) -> None:
        """`study` is a review's, with the base as both of its builds."""
        self.ledger, self.study, self.base = ledger, study, study.builds[0]
        self._began = time.time()
        self.compiler = compiler_version(self.base.build_options)
        bare = self.base.model_dump(mode="json", exclude={"name", "source", "extensions"})
        given = study.model_dump(mode="json", exclude={"directory", "builds"})
        for name in ("max_time", "scripts", "setup"):
            del given["options"][name]
        files = sorted(file_digest(path) for path in input_files(study) if path.is_file())
        server = self.base.source.text if self.base.source.kind != "git" else ""
        self.options = digest(bare, given, files, server)[:16]

    def header(self, kind: Kind, title: str, names: tuple[str, ...]) -> Header:
        threshold = self.study.options.threshold or 0.0
        return Header(kind, title, threshold, self.options, self.compiler, names)

    def begin(self, header: Header) -> None:
        self.ledger.save(replace(header, waiting=tuple(self.due())))

    def stands(self, record: Reviewed, tried_with: str) -> bool:
        """Whether nothing but the entry itself could give it another outcome."""
        if record.is_machines_fault:
            return record.finished > self._began
        has_failed = not record.run and record.status != "no code"
        return record.options == self.options and (
            record.tried_with == tried_with or not has_failed
        )

    @abc.abstractmethod
    def due(self) -> list[str]:
        """The names of the entries that need a review, in the order in which to do them."""

    @abc.abstractmethod
    def draft(self, name: str) -> Reviewed:
        """It has a status if that is known without a review."""

    @abc.abstractmethod
    def builds(self, record: Reviewed) -> tuple[BuildSpec, BuildSpec]: ...

    @abc.abstractmethod
    def can_do_without(self, baseline: str) -> bool:
        """Whether other entries can go on if this baseline does not build."""

    def rechecks(self) -> Iterator[Recheck]:
        return iter(())

    def at(self, commit: str, name: str = "") -> BuildSpec:
        """The base at another commit. If it has an extension, the commit is the extension's."""
        base, short = self.base, commit[:10]
        update: dict[str, object] = {"name": name or short}
        if base.extensions:
            *fixed, moving = base.extensions
            moved = {"name": f"{moving.name.partition('@')[0]}@{short}", "commit": commit}
            update["extensions"] = (*fixed, moving.model_copy(update=moved))
        else:
            update["source"] = base.source.model_copy(update={"ref": commit, "text": short})
        return base.model_copy(update=update)

    @property
    def repository(self) -> Path:
        path = self.base.extensions[-1].path if self.base.extensions else self.base.source.path
        assert path
        return path

    def leads_to(self, first: str, last: str) -> bool:
        arguments = "merge-base", "--is-ancestor", first, last
        return git(self.repository, *arguments, check=False).status == 0

    def described(self, commit: str) -> tuple[str, str, str]:
        """Its subject, author and date."""
        form = "--format=%s%x00%an%x00%cI"
        text = git(self.repository, "log", "-1", "--no-show-signature", form, commit, "--").text
        subject, author, date = text.rstrip("\n").rsplit("\0", 2)
        return subject, author, date


def refuse_too_many(number: int, noun: str, hint: str) -> None:
    if number > MOST_ENTRIES:
        raise BadInput(f"there are {number:,} {noun}", f"The limit is {MOST_ENTRIES:,}.", hint)


def command_for(study: Study) -> str:
    """The `pgweigh review` that an entry's reply gives as the way to repeat it."""
    options, base = study.options, study.builds[0]
    given = [
        *(("-b", _spec(build)) for build in study.builds),
        *[("--cflags", base.cflags or "")] * bool(base.cflags),
        *(("--build-option", option) for option in base.build_options),
        *(("-c", f"{name}={value}") for name, value in options.settings.items()),
        *(("--only", topic) for topic in options.topics),
        *(("--with", path.name) for path in options.scripts),
        *(("--setup", path.name) for path in options.setup),
        *[("--seed", str(options.seed))] * bool(options.seed),
        ("--threshold", f"{100 * (options.threshold or 0):g}%"),
    ]
    return shlex.join(["pgweigh", "review", *(word for pair in given for word in pair)])


def _spec(build: BuildSpec) -> str:
    source = re.sub(r"^([0-9a-f]{10})[0-9a-f]{30,}$", r"\1", build.source.ref or build.source.text)
    added = [*(patch.name for patch in build.patches), *(f"ext:{e.name}" for e in build.extensions)]
    settings = (f"{name}={value}" for name, value in build.settings.items())
    return ",".join(["+".join([source, *added]), *settings])
