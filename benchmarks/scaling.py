"""Planning and reports must grow in step with the study."""

import gc
import random
import time
import tracemalloc

import pgweigh
from pgweigh import model
from pgweigh.api import dry_run
from pgweigh.results import RunDirectory


def _cost(work):
    times = []
    for _ in range(3):
        gc.collect()
        started = time.process_time()
        work()
        times.append(time.process_time() - started)
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return min(times), peak


def _planning(directory, cells):
    script = directory / "sweep.sql"
    script.write_text("SELECT :n;\n")
    variables = {"n": list(range(cells))}
    return lambda: dry_run(pgweigh.load_study(script, builds=["17", "18"], variables=variables))


def _reporting(directory, cells, rounds):
    noise = random.Random(0)
    points = tuple(model.Point("w", (("n", n),)) for n in range(cells))
    manifest = model.Manifest(
        tuple(model.BuildInfo(name, "18", name, name) for name in "ab"),
        (model.Metric("time", "s", kind="time"),),
        model.Machine("host", "cpu", 2, 2**30, "Linux"),
        points=points,
    )
    run = RunDirectory.create(directory / f"scaling-{cells}-{rounds}", manifest)
    for point in points:
        run.append(model.Outline(point, ("q",)))
        for index in range(rounds):
            samples = (model.Sample(b, "q", "time", noise.gauss(1, 0.01), "duet") for b in "ab")
            run.append(model.Round(model.RoundSpec(point, index), tuple(samples)))
        run.append(model.Ending(point, "fixed"))
    return lambda: [pgweigh.load(run.path).report(form) for form in ("text", "json")]


def scaling(directory, size):
    small = _cost(_reporting(directory, 200, 6))
    for name, before, after in (
        (
            "planning, 2,000 to 20,000 cells",
            *(_cost(_planning(directory, n)) for n in (2000, 20000)),
        ),
        ("reports, 200 to 2,000 cells", small, _cost(_reporting(directory, 2000, 6))),
        ("reports, 6 to 60 rounds", small, _cost(_reporting(directory, 200, 60))),
    ):
        time_, memory = (new / old for new, old in zip(after, before, strict=True))
        print(f"{name}: {time_:.1f}x the time, {memory:.1f}x the memory")
