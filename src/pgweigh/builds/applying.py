"""Applying a patch to a snapshot: every hunk or an error, and a note for each liberty taken."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from pgweigh.builds import archives, git
from pgweigh.builds.diffs import FileDiff, Hunk, Line
from pgweigh.builds.patches import Patch
from pgweigh.builds.source_tree import SOURCE_DIRECTORIES, SourceTree, is_executable
from pgweigh.errors import BadInput

MERGED = "by a three-way merge"
_MOST_FUZZ = 2
_REBASE = "Rebase the patch, or choose the base that it was made for."


class DoesNotApply(BadInput):
    """The patch is sound, but not for this source."""


def apply_patch(snapshot: SourceTree, patch: Patch) -> SourceTree:
    liberties: dict[str, list[str]] = {}
    before = snapshot
    for diff in patch.files:
        edit = _Edit(snapshot, before, patch, diff)
        snapshot = edit.apply()
        for liberty in edit.liberties:
            liberties.setdefault(liberty, []).append(edit.path.rpartition("/")[2])
    notes = [*patch.notes, *_base_warning(snapshot, patch)]
    for liberty, names in liberties.items():
        names = list(dict.fromkeys(names))
        more = f" and {len(names) - 3} more" if len(names) > 3 else ""
        notes.append(f"{patch.name} applied {liberty} in {', '.join(names[:3])}{more}")
    return snapshot.with_notes(notes)


def _base_warning(snapshot: SourceTree, patch: Patch) -> list[str]:
    if not patch.base_commit or (snapshot.commit or "").startswith(patch.base_commit):
        return []
    return [f"{patch.name} has base-commit {patch.base_commit[:10]}, not {snapshot.label}"]


class _Mismatch(Exception):
    def __init__(self, number: int, already_applied: bool) -> None:
        self.number, self.already_applied = number, already_applied


@dataclass
class _Edit:
    """One file's part of a patch."""

    snapshot: SourceTree
    before: SourceTree
    """As it was before the whole patch, which is what git's copies and renames refer to."""
    patch: Patch
    diff: FileDiff
    path: str = ""
    liberties: list[str] = field(default_factory=list)

    def failure(self, problem: str, hint: str = _REBASE, line: int | None = None) -> BadInput:
        if self.patch.name.startswith("revert:"):
            line, commit = None, self.patch.name.partition(":")[2]
            hint = (
                "The source lacks that commit, or later ones conflict with its revert. "
                f"Revert those first, or compare -b {commit}^ -b {commit}."
            )
        return DoesNotApply(
            f"patch does not apply to {self.snapshot.label}: {problem}",
            detail="\n".join(_base_warning(self.snapshot, self.patch)) or None,
            hint=hint,
            where=f"{self.patch.name}:{line}" if line else self.patch.name,
        )

    def apply(self) -> SourceTree:
        diff, snapshot = self.diff, self.snapshot
        moves = "rename from" in diff.git or "copy from" in diff.git
        paths = [self.locate(name) for name in (diff.old, diff.new) if name]
        if not paths:
            raise self.failure("it names no file")
        # Outside git the two names are the same file, of which one may be `file.orig`.
        present = [path for path in paths if path in snapshot.files]
        self.path = paths[-1] if moves or not present else present[-1]
        origin, source = (paths[0], self.before) if moves else (self.path, snapshot)
        old = source.read(origin)
        creates = diff.old is None or (old is None and _only_adds(diff))
        if (creates or moves) and snapshot.read(self.path):
            raise self.failure(f"{self.path} exists already")
        if old is None and not creates:
            raise self.failure(f"there is no file {origin}")
        mode = diff.git.get("new mode") or diff.git.get("new file mode")
        if mode and not mode.startswith("100"):
            raise self.failure(f"{self.path} is a link or submodule", "Make it an ordinary file.")

        if diff.new is None:
            if diff.hunks and self.new_content(old):
                raise self.failure(f"{self.path}, which it deletes, has other content")
            return snapshot.without([self.path])
        if "rename from" in diff.git and snapshot.files.get(origin) == source.files[origin]:
            snapshot = snapshot.without([origin])
        executable = mode == "100755" if mode else is_executable(source.files.get(origin, ""))
        return snapshot.with_file(self.path, self.new_content(old), executable)

    def locate(self, name: str) -> str:
        """The path within the source, whatever the diff's author had in front of it."""
        parts = [part for part in name.split("/") if part not in ("", ".")]
        tops = [i for i, part in enumerate(parts[:-1]) if part in SOURCE_DIRECTORIES]
        moved = "rename from" in self.diff.git or "copy from" in self.diff.git
        levels = [0] if moved else tops or ([1, 0] if len(parts) > 1 else [0])
        choices = ["/".join(parts[level:]) for level in levels]
        path = next((choice for choice in choices if choice in self.snapshot.files), choices[0])
        if not path or not archives.stays_inside(path):
            raise self.failure(f"{name} is outside the source tree", "Do not trust this patch.")
        return path

    def new_content(self, old: bytes | None) -> bytes:
        blobs = self.diff.git.get("index", "").partition(" ")[0]
        if self.diff.binary:
            if (content := git.apply_binary(old, blobs, self.diff.binary)) is None:
                raise self.failure(f"binary file {self.path} has other content")
            return content
        hunks, old = self.diff.hunks, old or b""
        try:
            return _apply_hunks(old, hunks, self.liberties, lenient=False)
        except _Mismatch as mismatch:
            if mismatch.already_applied:
                raise self.mismatch(mismatch) from None
        self.liberties.clear()
        if (merged := self.three_way(old, blobs.partition("..")[0])) is not None:
            self.liberties.append(MERGED)
            return merged
        try:
            return _apply_hunks(old, hunks, self.liberties, lenient=True)
        except _Mismatch as mismatch:
            raise self.mismatch(mismatch) from None

    def mismatch(self, mismatch: _Mismatch) -> BadInput:
        hunk = self.diff.hunks[mismatch.number - 1]
        place = f"hunk {mismatch.number} of {self.path} (at line {hunk.start + 1})"
        if mismatch.already_applied:
            hint = "Leave the patch out, or choose an earlier base."
            return self.failure(f"{place} is applied already", hint, hunk.position)
        return self.failure(f"{place} does not match", line=hunk.position)

    def three_way(self, ours: bytes, blob: str) -> bytes | None:
        repository = self.snapshot.repository
        if not repository or not re.fullmatch(r"[0-9a-f]{7,64}", blob):
            return None
        if (base := git.find_blob(repository, blob)) is None:
            return None
        try:
            merged = git.merge(ours, base, _apply_hunks(base, self.diff.hunks, [], lenient=False))
        except _Mismatch:
            return None
        return None if merged == ours else merged


def _only_adds(diff: FileDiff) -> bool:
    return len(diff.hunks) == 1 and diff.hunks[0].start == 0 and not _side(diff.hunks[0].lines, "-")


def _side(lines: list[Line], sign: str) -> list[str]:
    return [text for mark, text in lines if mark in (" ", sign)]


def _apply_hunks(content: bytes, hunks: list[Hunk], liberties: list[str], lenient: bool) -> bytes:
    lines = re.findall(r"[^\n]*\n|[^\n]+", content.decode(errors="surrogateescape"))
    result: list[str] = []
    done = offset = 0
    for number, hunk in enumerate(hunks, 1):
        expected = hunk.start + offset
        old, new = _side(hunk.lines, "-"), _side(hunk.lines, "+")
        places = _find(lines, old, done) if old else [expected] * (done <= expected <= len(lines))
        # With context on one side only, an addition would match again where it already is.
        one_sided = old and len(new) > len(old) and "+" in (hunk.lines[0][0], hunk.lines[-1][0])
        if (one_sided or not places) and new and _find(lines, new, done):
            nearest = min(_find(lines, new, done), key=lambda place: abs(place - expected))
            if not places or any(0 <= place - nearest < len(new) for place in places):
                raise _Mismatch(number, already_applied=True)
        body, skipped = hunk.lines, 0
        if places:
            place = min(places, key=lambda place: abs(place - expected))
            if place != hunk.start:
                ambiguous = len(places) > 1 and place != expected
                liberties.append(
                    "at the nearest of several matches" if ambiguous else "with offsets"
                )
        elif lenient and not hunk.cut_short and (loose := _find_loosely(lines, hunk.lines, done)):
            place, skipped, body, liberty = loose
            liberties.append(liberty)
        else:
            raise _Mismatch(number, already_applied=False)
        result += lines[done:place]
        done, offset = place, place - skipped - hunk.start
        for mark, text in body:
            if mark != "-":
                result.append(text if mark == "+" else lines[done])
            done += mark != "+"
    return "".join(result + lines[done:]).encode(errors="surrogateescape")


def _find(
    lines: list[str], wanted: list[str], start: int, key: Callable[[str], str] | None = None
) -> list[int]:
    if key:
        lines, wanted = list(map(key, lines)), list(map(key, wanted))
    return [
        place
        for place in range(start, len(lines) - len(wanted) + 1)
        if lines[place] == wanted[0] and lines[place : place + len(wanted)] == wanted
    ]


def _find_loosely(
    lines: list[str], body: list[Line], start: int
) -> tuple[int, int, list[Line], str] | None:
    """The only place that matches but for white space or the outermost lines of context."""
    changes = [index for index, (mark, _) in enumerate(body) if mark != " "] or [0]
    spare_before, spare_after = max(changes[0] - 1, 0), max(len(body) - changes[-1] - 2, 0)
    for fuzz in range(_MOST_FUZZ + 1):
        skipped = min(fuzz, spare_before)
        part = body[skipped : len(body) - min(fuzz, spare_after)]
        old = _side(part, "-")
        if not re.search(r"\w", "".join(old)):  # braces and blank lines identify no place
            return None
        places = _find(lines, old, start, key=lambda line: " ".join(line.split()))
        if len(places) == 1:
            liberty = "with less context (fuzz)" if fuzz else "ignoring white space"
            return places[0], skipped, part, liberty
    return None
