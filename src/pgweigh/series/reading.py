"""From a ledger to what its queue or history has found."""

from __future__ import annotations

from dataclasses import replace

from pgweigh.series.ledger import Ledger, Reviewed, slug_of
from pgweigh.series.timeline import Timeline
from pgweigh.series.values import Entry, Series


def series_of(ledger: Ledger, timeline: Timeline | None = None) -> Series:
    header = ledger.header
    assert header
    done = ledger.reviewed.keys() - header.waiting
    series = Series(
        *(header.kind, header.title, ledger.directory, header.threshold),
        entries=tuple(
            _entry(ledger, ledger.reviewed[name]) for name in header.names if name in done
        ),
        waiting=tuple(name for name in header.names if name not in done),
        start=header.start,
        notes=header.notes,
    )
    if header.kind == "queue":
        return series
    fixed, tracks, creeps = (timeline or Timeline(ledger)).outcome()
    entries, unbuilt = [], list[str]()
    for entry in series.entries:
        if ledger.reviewed[entry.name].was_built:
            entry = replace(entry, fixed_by=fixed.get(entry.name, {}), includes=tuple(unbuilt))
            unbuilt.clear()
        elif entry.status == "failed":
            unbuilt.append(entry.name)
        entries.append(entry)
    return replace(series, entries=tuple(entries), tracks=tracks, creeps=creeps)


def _entry(ledger: Ledger, record: Reviewed) -> Entry:
    assert record.status
    entry = Entry(
        *(record.name, slug_of(record.name), record.status, record.subject, record.author),
        *(record.date, record.baseline, record.detail),
        run=ledger.path(record.run) if record.run else None,
        first_look=record.first_look and record.was_built,
        seconds=record.seconds,
        finished=record.finished,
    )
    if not (record.has_news and (review := ledger.analysis(record.run).review)):
        return entry
    return replace(entry, findings=review.findings, problems=review.problems, since=review.since)
