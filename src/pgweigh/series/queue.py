"""A queue: each patch on one base, and each branch against its own merge base."""

from __future__ import annotations

import contextlib
import email.parser
import email.policy
import email.utils
import functools
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pgweigh.builds.cache import digest, file_digest
from pgweigh.builds.git import git, items, resolve
from pgweigh.builds.patches import read_patches
from pgweigh.errors import BadInput
from pgweigh.series.ledger import Ledger, Reviewed
from pgweigh.series.planner import Planner, refuse_too_many
from pgweigh.study import BuildSpec, Study, paths

_VERSION = re.compile(r"(?<![a-z0-9])v(\d+)(?![a-z0-9])|(?<=\d)_(\d{1,3})$", re.IGNORECASE)
"""As in v3-0001-name.patch, name-v3 and t12345_3."""
_MAIL_HEAD_BYTES = 1 << 16
_FEWER = "Give each part of them a directory of its own."


class Queue(Planner):
    def __init__(
        self, ledger: Ledger, study: Study, patches: Sequence[str], refs: Sequence[str]
    ) -> None:
        super().__init__(ledger, study)
        refuse_too_many(len(patches), "patches", _FEWER)
        self._commit = self._base_commit()
        self._tried_with = digest(self._commit, self.compiler)[:16]
        self._patches = {name: paths.absolute(name, Path.cwd()) for name in patches}
        self._revisions = {name: _digest_of(path) for name, path in self._patches.items()}
        self._revisions |= {name: tip for each in refs for name, tip in self._branches(each)}
        refuse_too_many(len(self._revisions), "entries", _FEWER)
        self._leads_to_base = functools.cache(lambda commit: self.leads_to(commit, self._commit))
        self._in_headers: set[str] = set()
        self.begin(self.header("queue", self.base.name, tuple(self._revisions)))

    def _base_commit(self) -> str:
        """It is fixed now, since a fetch may move the ref while the queue runs."""
        source = self.base.source
        if self.base.extensions:
            return self.base.extensions[-1].commit or ""
        return resolve(self.repository, source.ref or "") if source.kind == "git" else ""

    def _branches(self, pattern: str) -> list[tuple[str, str]]:
        if not self._commit:
            hint = "Write it like -b master, or for an extension like -b 18+ext:.@main."
            raise BadInput("--refs needs a base that is a git ref", hint=hint)
        homes = ("", "refs/", "refs/heads/", "refs/remotes/", "refs/tags/")
        form = "--format=%(refname:short) %(objectname) %(symref)"
        listing = git(
            self.repository, "for-each-ref", "--sort=version:refname", form, "--",
            *(home + pattern for home in homes),
        )  # fmt: skip
        refs = [line.split(" ") for line in listing.text.split("\n") if line]
        if not (found := [(name, tip) for name, tip, target in refs if not target]):
            hint = "Fetch them, and quote the pattern, as in --refs 'cfbot/cf/*'."
            raise BadInput(f'no ref in {self.repository} matches "{pattern}"', hint=hint)
        return found

    def due(self) -> list[str]:
        return [name for name in self._order if not self._is_current(name)]

    def _is_current(self, name: str) -> bool:
        record = self.ledger.reviewed.get(name)
        return (
            record is not None and record.revision == self._revisions[name] and self._holds(record)
        )

    def _holds(self, record: Reviewed) -> bool:
        """A base may move on, but another branch is another base."""
        is_other = self._commit and record.run and not self._leads_to_base(record.baseline)
        return self.stands(record, self._tried_with) and not is_other

    @functools.cached_property
    def _drafts(self) -> dict[str, Reviewed]:
        names = (name for name in self._revisions if not self._is_current(name))
        return {name: self._first_draft(name) for name in names}

    @functools.cached_property
    def _order(self) -> list[str]:
        """Each base is compiled once, from the one before. A header's long compile comes last."""
        bases = {
            draft.baseline for name, draft in self._drafts.items() if name not in self._patches
        }
        dates = {base: self.described(base)[2] for base in bases if base}
        slow = {lineage(name)[0] for name in self._in_headers}

        def place(name: str) -> tuple[str, str, bool, int]:
            base, (stem, version) = self._drafts[name].baseline, lineage(name)
            return dates.get(base, ""), base, stem in slow, version

        return sorted(self._drafts, key=place)

    def draft(self, name: str) -> Reviewed:
        draft = self._drafts[name]
        return draft if draft.status else replace(draft, earlier_run=self._earlier_run(name))

    def _earlier_run(self, name: str) -> str:
        stem, version = lineage(name)
        own = (
            (lineage(each.name)[1], each.finished, each.run or each.earlier_run)
            for each in self.ledger.reviewed.values()
            if lineage(each.name)[0] == stem and (each.run or each.earlier_run)
        )
        run = max((each for each in own if each[0] <= version), default=(0, 0, ""))[2]
        return run if run and self.ledger.path(run).exists() else ""

    def _first_draft(self, name: str) -> Reviewed:
        draft = Reviewed(name, self.options, self._revisions[name], "", self._tried_with)
        try:
            return self._of_patch(draft) if name in self._patches else self._of_branch(draft)
        except BadInput as error:
            return replace(draft, status="does not apply", detail=error.message)

    def _of_patch(self, draft: Reviewed) -> Reviewed:
        path = self._patches[draft.name]
        diffs = (diff for patch in read_patches([path]) for diff in patch.files)
        if any((diff.new or "").endswith((".h", ".dat")) for diff in diffs):
            self._in_headers.add(draft.name)
        subject, author = _heading(path)
        return replace(
            draft, baseline=self._commit or self.base.name, subject=subject, author=author
        )

    def _of_branch(self, draft: Reviewed) -> Reviewed:
        tip, repository = resolve(self.repository, draft.revision), self.repository
        if not (base := git(repository, "merge-base", self._commit, tip, check=False).text.strip()):
            raise BadInput(f"it shares no commit with {self.base.name}")
        diff = git(repository, "diff-tree", "-p", "--full-index", base, tip).stdout
        content = git(repository, "patch-id", "--stable", feed=diff).text.partition(" ")[0]
        known = self.ledger.reviewed.get(draft.name)
        if known and known.run and known.content == content and self._holds(known):
            return replace(known, revision=draft.revision)
        changed = items(git(repository, "diff-tree", "-r", "-z", "--name-only", base, tip))
        if any(path.endswith((".h", ".dat")) for path in changed):
            self._in_headers.add(draft.name)
        own = git(repository, "rev-list", "--no-merges", f"{base}..{tip}").text.split()
        subject, author, date = self.described(own[-1] if own else tip)
        draft = replace(draft, baseline=base, content=content, subject=subject, author=author)
        return replace(draft, date=date, status=None if changed else "no code")

    def builds(self, record: Reviewed) -> tuple[BuildSpec, BuildSpec]:
        if not (path := self._patches.get(record.name)):
            tip = resolve(self.repository, record.revision)
            return self.at(record.baseline), self.at(tip, record.name)
        base = self.base
        if base.source.kind == "git" and not base.extensions:
            pinned = base.source.model_copy(update={"ref": record.baseline})
            base = base.model_copy(update={"source": pinned})
        name = path.name if path.name != base.name else f"{base.name}+{path.name}"
        return base, base.model_copy(update={"name": name, "patches": (*base.patches, path)})

    def can_do_without(self, baseline: str) -> bool:
        return not self._patches and baseline != self._commit


@functools.cache
def lineage(name: str) -> tuple[str, int]:
    """What all versions of a patch have in their names, and this one's number."""
    numbers = [int(first or second) for first, second in _VERSION.findall(name)]
    return " ".join(re.findall(r"[^\W_]+", _VERSION.sub("", name))), numbers[-1] if numbers else 1


def _files(path: Path) -> list[Path]:
    return sorted(filter(Path.is_file, path.iterdir())) if path.is_dir() else [path]


def _digest_of(path: Path) -> str:
    if not paths.exists(path):
        raise paths.missing(path, "patch")
    try:
        return digest([(file.name, file_digest(file)) for file in _files(path) if file.is_file()])
    except OSError:
        return ""  # reading it as a patch will tell why


def _heading(path: Path) -> tuple[str, str]:
    """The subject and the author, if it is a mail, as `git format-patch` writes them."""
    for file in filter(Path.is_file, _files(path)):
        with file.open("rb") as stream, contextlib.suppress(ValueError, IndexError):
            parser = email.parser.BytesHeaderParser(policy=email.policy.default)
            mail = parser.parsebytes(stream.read(_MAIL_HEAD_BYTES))
            if subject := re.sub(r"^(\[[^]]*\]\s*)+", "", str(mail["Subject"] or "").strip()):
                return subject, email.utils.parseaddr(str(mail["From"] or ""))[0]
    return "", ""
