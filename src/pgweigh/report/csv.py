"""The CSV report: a row for each result, and a column for each sweep variable."""

from __future__ import annotations

import csv
import io
import re

from pgweigh.analysis import Analysis, Result

_CELL = (
    "workload",
    "step",
    "metric",
    "unit",
    "clock",
    "baseline",
    "build",
)
_VALUES = ("baseline_value", "value", "ratio")
_BOUNDS = ("baseline_lower_bound", "lower_bound")
_AFTER_INTERVAL = ("rounds", "schedule", "verdict", "changed", "threshold")


def render_csv(analysis: Analysis) -> str:
    variables = list(dict.fromkeys(name for r in analysis.results for name in r.params))
    header = [*_CELL, *_VALUES, "interval_low", "interval_high", *_AFTER_INTERVAL, "notes"]
    header += [*_BOUNDS, *(f"params.{name}" for name in variables), "sql", "calls", "cure"]
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(map(_field, header))
    writer.writerows(map(_field, _row(result, analysis, variables)) for result in analysis.results)
    return out.getvalue()


def _row(result: Result, analysis: Analysis, variables: list[str]) -> list[object]:
    return [
        *(getattr(result, name) for name in _CELL),
        *_values(result),
        *(result.interval or (None, None)),
        *(getattr(result, name) for name in _AFTER_INTERVAL),
        # CSV has no other place for the run's warnings.
        " | ".join(dict.fromkeys([*analysis.warnings, *result.notes])),
        *(getattr(result, name) for name in _BOUNDS),
        *(result.params.get(name) for name in variables),
        result.sql,
        result.calls,
        result.cure,
    ]


def _values(result: Result) -> list[object]:
    """A bound has its sign, so that a spreadsheet cannot take it for a measurement."""
    before, after = result.baseline_lower_bound, result.lower_bound
    signs = (">" * before, ">" * after, ">" * after + "<" * before)
    values = (getattr(result, name) for name in _VALUES)
    return [
        f"{sign}{value}" if sign and value is not None else value
        for sign, value in zip(signs, values, strict=True)
    ]


def _field(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str):
        return value
    text = re.sub(r"\r\n?", "\n", value)
    # A spreadsheet would run such text as a formula.
    is_formula = re.match(r"\s*[=+@-]|\t", text) and not re.fullmatch(r"-\d+(\.\d+)?", text)
    return f"'{text}" if is_formula else text
