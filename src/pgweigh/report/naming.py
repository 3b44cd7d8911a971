"""The names that people see: short ones for builds, and whole statements for steps."""

from __future__ import annotations

import dataclasses
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from pgweigh.analysis import Analysis

_SHORT_ENOUGH = 16
_TREES = {".": "worktree", "./": "worktree", "..": "parent-tree"}
_OF_A_SERIES = re.compile(r"(?:v\d+[-_.]?)?\d{4}(?=[-_])|v\d+(?=[-_])")
_ENDING = re.compile(r"(\.(patch|diff|txt|mbox|eml|tar|t?gz|bz2|xz|zip))+$", re.IGNORECASE)
_BUILDS = ("build", "baseline", "name", "failed_on")
_TEXTS = ("notes", "warnings", "message", "detail")
_LEFT_ALONE = ("manifest", "observations", "stacks", "baseline_stacks", "functions", "outlines")


def headings(names: Sequence[str]) -> dict[str, str]:
    """For each build, the shortest name that no other one has."""
    forms = {name: _forms(name) for name in names}
    uses = Counter(form for own in forms.values() for form in set(own))
    return {name: next((f for f in own if uses[f] == 1), name) for name, own in forms.items()}


def _forms(name: str) -> list[str]:
    code, comma, settings = name.partition(",")
    base, *patches = code.split("+")
    base = _TREES.get(base, base)
    plain = "+".join([base, *patches]) + comma + settings
    if len(name) <= _SHORT_ENOUGH or not any(_ENDING.search(patch) for patch in patches):
        return [plain, name]
    stems = [_ENDING.sub("", patch) for patch in patches]
    tags = [found[0] if (found := _OF_A_SERIES.match(stem)) else stem for stem in stems]
    choices = (tags, [base, *tags], stems, [base, *stems])
    return [*("+".join(parts) + comma + settings for parts in choices), name]


def for_people(analysis: Analysis) -> Analysis:
    names = headings([build.name for build in analysis.builds])
    names = {old: new for old, new in names.items() if old != new}
    titles: dict[tuple[str, str], str] = {
        (point.workload, step): title
        for point, outline in analysis.outlines.items()
        if len(set(outline.titles.values())) == len(outline.titles)
        for step, title in outline.titles.items()
    }
    return _Renamer(names, titles).renamed(analysis) if names or titles else analysis


class _Renamer:
    def __init__(self, names: Mapping[str, str], titles: Mapping[tuple[str, str], str]) -> None:
        self._names = names
        self._titles = titles
        choices = "|".join(map(re.escape, sorted(names, key=len, reverse=True))) or "(?!)"
        self._mention = re.compile(rf'(?:(?<=\s)|(?<=\s")|^)(?:{choices})(?=[:,;".]*(?:\s|$))')

    def renamed(self, value: Any, key: str = "") -> Any:
        if isinstance(value, str):
            if key in _TEXTS:
                return self._mention.sub(lambda found: self._names[found[0]], value)
            return self._names.get(value, value) if key in _BUILDS else value
        if isinstance(value, tuple):
            return tuple(self.renamed(item, key) for item in value)
        if isinstance(value, dict) and key == "plans":
            return {self._names.get(build, build): plan for build, plan in value.items()}
        if not dataclasses.is_dataclass(value) or isinstance(value, type):
            return value
        own = (field.name for field in dataclasses.fields(value) if field.name not in _LEFT_ALONE)
        fields = {name: self.renamed(getattr(value, name), name) for name in own}
        if step := fields.get("step"):
            workload = fields["workload"] if "workload" in fields else fields["point"].workload
            fields["step"] = self._titles.get((workload, step), step)
        return dataclasses.replace(value, **fields)
