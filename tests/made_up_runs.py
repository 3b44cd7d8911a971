"""Builds runs from made-up values, for the tests of analysis and reports."""

from dataclasses import replace

from pgweigh.model import (
    BuildInfo,
    Ending,
    Machine,
    Manifest,
    Metric,
    Outline,
    Point,
    Round,
    RoundSpec,
    RunData,
    Sample,
)

POINT = Point("test")
MACHINE = Machine("alpha", "Example CPU @ 3.00GHz", 8, 16 * 2**30, "Linux 6.8")
METRICS = (
    Metric("time", "s", kind="time"),
    Metric("tps", "tps", "higher", "time"),
    Metric("latency_p99", "s", kind="time"),
    Metric("instructions", "instructions", method="valgrind"),
    Metric("wal_bytes", "bytes"),
    Metric("balance", "coins", "none"),
)
WOBBLE = (1.002, 0.997, 1.001, 0.999, 1.003, 0.998)


def build(name, **fields):
    usual = {"version": "18.1", "sha256": f"sha-{name}", "identity": name, "origin": "compiled"}
    return BuildInfo(name, **usual | fields)


def manifest(builds=("master", "patch"), **fields):
    infos = tuple(build(b) if isinstance(b, str) else b for b in builds)
    return Manifest(infos, METRICS, MACHINE, **fields)


def near(value):
    return [value * factor for factor in WOBBLE]


def rounds(cells, point=POINT, purpose="timing", first=0, clock="cpu", **fields):
    """`cells` maps a step, or a step and metric, to each build's values; None is no sample."""
    kinds = {metric.name: metric.kind for metric in METRICS}
    schedule = "duet" if clock == "cpu" else "alternate"
    samples = {}
    for cell, sides in cells.items():
        step, metric = (cell, "time") if isinstance(cell, str) else cell
        own_clock = clock if kinds.get(metric, "time") == "time" else None
        for name, values in sides.items():
            for index, value in enumerate(values, first):
                found = samples.setdefault(index, [])
                if value is not None:
                    found.append(Sample(name, step, metric, value, schedule, own_clock))
    return [
        Round(RoundSpec(point, index, purpose), tuple(found), **fields)
        for index, found in samples.items()
    ]


def never_finished(records, *builds):
    """Turns those builds' samples into lower bounds."""

    def bound(sample):
        stopped = replace(sample, lower_bound=True, clock="elapsed")
        return stopped if sample.build in builds else sample

    return [
        replace(r, samples=tuple(map(bound, r.samples))) if isinstance(r, Round) else r
        for r in records
    ]


def finished(cells, point=POINT, notes=(), reason="settled", **fields):
    steps = tuple(dict.fromkeys(cell if isinstance(cell, str) else cell[0] for cell in cells))
    return [Outline(point, steps, notes), *rounds(cells, point, **fields), Ending(point, reason)]


def run(records, builds=("master", "patch"), **fields):
    return RunData(manifest(builds, **fields), tuple(records))
