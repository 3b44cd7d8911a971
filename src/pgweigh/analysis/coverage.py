"""Ties a run to its patches: how much of the changed code its steps executed."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping

from pgweigh.analysis.notes import listed
from pgweigh.analysis.values import Coverage
from pgweigh.model import Manifest, Note, Reach, RunData

_NAMED = 12


def coverage_of(
    manifest: Manifest,
    reached: Mapping[str, Collection[str]],
    lines: Mapping[str, Mapping[str, bool]] | None = None,
) -> tuple[Coverage, ...] | None:
    """`reached` has the builds that were traced."""
    found = []
    for build, changed in manifest.changed_functions.items():
        if changed is None or (changed and build not in reached):
            found.append(Coverage(build, None, None))
        else:
            ran = tuple(name for name in changed if name in reached[build])
            own = (lines or {}).get(build)
            by_line = (
                [] if own is None else [tuple(k for k in own if own[k] is r) for r in (True, False)]
            )
            found.append(Coverage(build, ran, tuple(sorted({*changed} - {*ran})), *by_line))
    comparable = len({build.identity for build in manifest.builds}) == 1 or found
    known = not found or any(each.reached is not None for each in found)
    return tuple(found) if comparable and known else None


def reached_in(data: RunData) -> dict[str, set[str]]:
    reached: dict[str, set[str]] = {}
    for record in data.records:
        if isinstance(record, Reach):
            reached.setdefault(record.build, set()).update(record.functions)
    return reached


def coverage_notes(manifest: Manifest, coverage: tuple[Coverage, ...] | None) -> Iterator[Note]:
    known = {each.build: each for each in coverage or () if each.reached is not None}
    for build, changed in manifest.changed_functions.items():
        if not changed:
            continue
        if not (own := known.get(build)):
            yield Note(f"Whether the steps execute the code that {build} changes is not known.")
        elif not own.reached:
            yield Note(
                f"No measured step executes the code that {build} changes, so this run says "
                f"nothing about its speed: {listed(changed, _NAMED)}.",
                level="warning",
            )
        else:
            rest = f", but not {listed(own.unreached, _NAMED)}" if own.unreached else ""
            count = f"{len(own.reached)} of {len(changed)} function{'s' * (len(changed) > 1)}"
            yield Note(f"The steps executed {count} that {build} changes{rest}.")
