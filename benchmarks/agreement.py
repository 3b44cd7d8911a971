"""A duet's CPU time beside elapsed time, on real changes."""

from pathlib import Path

import pgweigh

ROOT = Path(__file__).parent.parent
CHECK_CACHE = ROOT / "studies/check-cache"
CASES = (
    (ROOT / "examples/distinct.sql", ["15", "16"]),
    (ROOT / "examples/distinct.sql", ["13", "18"]),
    (CHECK_CACHE / "routed-insert.sql", ["18", f"18+{CHECK_CACHE}/cache-parsed-checks.patch"]),
)


def agreement(directory, size):
    print("| Builds | Step | Ratio in a duet | Ratio of elapsed times |\n|---|---|---|---|")
    for number, (script, builds) in enumerate(CASES):
        duet, elapsed = (
            pgweigh.run(
                script,
                out=directory / f"agreement-{number}-{schedule}",
                builds=builds,
                options=pgweigh.Options(schedule=schedule, rounds=6 * size.trials, layouts="off"),
            ).results
            for schedule in ("duet", "alternate")
        )
        for pair in zip(duet, elapsed, strict=True):
            cells = " | ".join(
                f"{each.ratio:.3f} ({each.interval[0]:.3f} to {each.interval[1]:.3f})"
                for each in pair
            )
            print(f"| {pair[0].baseline}, {pair[0].build} | `{pair[0].step}` | {cells} |")
