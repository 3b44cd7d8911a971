"""The front page."""

from __future__ import annotations

import math
from typing import Any

from pgweigh.report.site.contents import Contents, percent
from pgweigh.report.site.templates import fill, visible

_TICKS = 4
_METRICS = {
    "extension_instructions": "Own instructions",
    "memory": "Peak memory",
    "kept_bytes": "Memory kept",
    "wal_bytes": "WAL bytes",
}


def render_index(contents: Contents) -> str:
    series, censor = contents.series, contents.censor
    entries = series.entries[::-1] if series.kind == "history" else series.entries
    tracks, drawing = _charts(contents)
    return fill(
        "index",
        contents=contents,
        series=series,
        regressions=[change for change in contents.changes if change.verdict == "worse"],
        gains=[change for change in contents.changes if change.verdict == "better"],
        troubled=[
            (entry, contents.mention(entry.name), contents.troubles(entry))
            for entry in entries
            if entry.problems or entry.status in ("failed", "does not apply")
        ],
        revised=[
            (contents.mention(entry.name), censor.throughout(entry.since))
            for entry in entries
            if entry.since and (entry.since.fixed or entry.since.remain or entry.since.new)
        ],
        rows=[(each, contents.mention(each.name), contents.outcome(each)) for each in entries],
        is_measured=any(each.status in ("regression", "gain", "nothing found") for each in entries),
        first_looks=sum(entry.first_look for entry in entries),
        waiting=[contents.mention(name).label for name in series.waiting],
        notes=[censor.prose(note) for note in series.notes],
        tracks=tracks,
        drawing=drawing,
    )


def _charts(contents: Contents) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    """The captions, and what charts.js draws. It knows a commit by its place after the start."""
    series = contents.series
    places = {entry.name: place for place, entry in enumerate(series.entries, 1)}
    commits = [contents.mention(name) for name in (series.start, *places)]
    tracks: list[dict[str, Any]] = []
    for track in series.tracks:
        level, place, steps = 1.0, 0, []
        for step in track.steps:
            if math.isfinite(level * step.ratio):
                level, place = level * step.ratio, places.get(step.commit, place)
                steps.append((place, round(level, 5), round(step.ratio, 5)))
        metric = _METRICS.get(track.metric, track.metric.replace("_", " ").capitalize())
        title, origin = map(contents.censor.verbatim, (track.title, track.origin))
        tracks.append(
            {
                "title": title,
                "origin": origin,
                "metric": metric,
                "now": percent(level),
                "steps": steps,
            }
        )
    used = {place for track in tracks for place, _, _ in track["steps"]}
    ticks = sorted({math.ceil(len(places) * (n + 0.5) / _TICKS) for n in range(_TICKS)})
    days = [commits[place].day for place in ticks]
    by_day = all(days) and len(set(days)) == len(days)
    return tracks, {
        "tracks": [track["steps"] for track in tracks],
        "length": len(places),
        "commits": {place: [*map(visible, commits[place][:3])] for place in sorted(used)},
        "ticks": {n: commits[n].day if by_day else commits[n].label[:7] for n in ticks},
    }
