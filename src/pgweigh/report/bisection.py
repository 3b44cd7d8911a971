"""What a bisection found, as text for a mail or as JSON."""

from __future__ import annotations

import dataclasses
import json

from pgweigh.analysis import Result
from pgweigh.bisect import Commit, Outcome, Probe
from pgweigh.errors import BadInput
from pgweigh.report import figures
from pgweigh.report.columns import wrap
from pgweigh.report.prose import describe_point


def render_bisection(outcome: Outcome, format: str) -> str:
    if format == "text":
        return "\n".join(_text(outcome)) + "\n"
    if format == "json":
        return json.dumps(_document(outcome), indent=2) + "\n"
    raise BadInput(
        f"a bisection has no {format} report",
        hint="Use text or json. Each run inside its directory has all formats.",
    )


def _named(commit: Commit) -> str:
    return f"{commit.short} {commit.subject}"


def _change(result: Result) -> str:
    return " ".join([*figures.change(result), figures.verdict_word(result)])


def _how(probe: Probe) -> str:
    untimed = {"counts": "by its instructions", "same code": "with the same code as another"}
    return untimed.get(probe.weighed_by or "", f"timed in {probe.rounds} rounds")


def _text(outcome: Outcome) -> list[str]:
    ends = outcome.ends
    lines = [
        *wrap(f"{ends.metric} of {ends.step} ({describe_point(ends.point)})", "Followed: "),
        *wrap(_named(outcome.good), "Good:     "),
        *wrap(_named(outcome.bad), "Bad:      "),
        f"Change:   {_change(ends)}",
        "",
    ]
    if outcome.probes:
        lines.append("Commit      Share of the change")
        for probe in outcome.probes:
            found = f"skipped: {probe.skipped_because}"
            if probe.progress is not None:
                found = f"{round(probe.progress * 100):>4}%  {_how(probe)}"
            lines += (
                wrap(found, f"{probe.commit.short}  ")
                if probe.skipped_because
                else [f"{probe.commit.short}  {found}"]
            )
        lines.append("")
    if outcome.timed_because:
        lines += [*wrap(f"The search was by timing, since {outcome.timed_because}."), ""]
    if not (outcome.culprit_result.changed and outcome.share > 0):
        lines += wrap("No one commit was confirmed. The change is half way in at:")
    elif outcome.culprit is None:
        lines += wrap("The culprit is one of these, since some could not be weighed:")
    else:
        lines.append("The change passes half way at:" if outcome.spread else "The culprit is:")
    for commit in outcome.suspects:
        lines += wrap(_named(commit), "  ")
    lines += wrap(
        f"Against {outcome.parent.short}: {_change(outcome.culprit_result)}, which is "
        f"{outcome.share:.0%} of the change between the ends."
    )
    if outcome.spread:
        lines += wrap("The change is spread over several commits. Bisect each side of this one.")
    for note in outcome.culprit_result.notes:
        lines += wrap(note, "Note: ")
    return lines


def _comparison(result: Result) -> dict[str, object]:
    keys = ("workload", "step", "params", "metric", "baseline", "build", "ratio", "interval")
    return {key: getattr(result, key) for key in (*keys, "rounds", "verdict", "notes")}


def _document(outcome: Outcome) -> dict[str, object]:
    return {
        "format": 1,
        "good": outcome.good.id,
        "bad": outcome.bad.id,
        "culprit": outcome.culprit.id if outcome.culprit else None,
        "suspects": [commit.id for commit in outcome.suspects],
        "parent": outcome.parent.id,
        "share": outcome.share,
        "spread": outcome.spread,
        "timed_because": outcome.timed_because,
        "ends": _comparison(outcome.ends),
        "culprit_result": _comparison(outcome.culprit_result),
        "probes": [
            dataclasses.asdict(probe) | {"commit": probe.commit.id} for probe in outcome.probes
        ],
    }
