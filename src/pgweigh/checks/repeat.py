"""`repeat`: a script many times beside a background session, and how its output varies."""

from __future__ import annotations

import contextlib
import threading
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pgweigh.checks.bench import Bench, Subject
from pgweigh.checks.memory import remembered
from pgweigh.checks.scripts import script_key, script_output
from pgweigh.checks.verdict import Verdict
from pgweigh.cluster import Player, Psql, Server
from pgweigh.errors import RunFailed
from pgweigh.script import load_script
from pgweigh.study import RepeatCheck

_LONGEST_QUOTE = 24
_OUTPUTS_SHOWN = 3


def check(bench: Bench, spec: RepeatCheck, subject: Subject) -> Verdict:
    def observe(each: Subject) -> dict[str, int]:
        settings = bench.script_settings(each)
        scripts = (script_key(spec.script), script_key(spec.background))
        key = ("repeat", each.key, settings, scripts, spec.times)
        return remembered(dict[str, int], key, lambda: _count_outputs(bench, spec, each))

    if subject is bench.baseline:
        counts = {subject.name: observe(subject)}
        passed = len(counts[subject.name]) == 1
    else:
        before, after = bench.both(subject, observe)
        counts = {bench.baseline.name: before, subject.name: after}
        passed = after.keys() <= before.keys()
    return Verdict(passed, *_describe(counts, spec.times))


def _count_outputs(bench: Bench, spec: RepeatCheck, subject: Subject) -> dict[str, int]:
    with (
        bench.server(subject.build, bench.script_settings(subject)) as server,
        _looping(bench, server, spec.background) if spec.background else contextlib.nullcontext(),
    ):
        outputs = Counter(
            script_output(bench, server, spec.script, "-At") for _ in range(spec.times)
        )
    return dict(outputs.most_common())


@contextlib.contextmanager
def _looping(bench: Bench, server: Server, path: Path) -> Iterator[None]:
    """The first pass runs alone and must succeed. Later ones may lose a race."""
    script = load_script(path)
    done = threading.Event()
    with Psql(bench.client, server, directory=path.parent) as psql, ThreadPoolExecutor(1) as pool:
        player = Player(psql, script, seed=0)
        player.play_all("the background script")

        def loop() -> None:
            while not (done.is_set() or psql.ended):
                player.position = 0
                player.failures.clear()
                player.advance(len(script.statements))

        looping = pool.submit(loop)
        try:
            yield
            if looping.done():
                looping.result()
                raise RunFailed(
                    f'the background session ended early on build "{server.build.name}"',
                    detail=player.messages,
                )
        finally:
            done.set()
            server.deadline.cancel()  # it may be in a long statement


def _describe(counts: dict[str, dict[str, int]], times: int) -> tuple[str, str]:
    """The line and the log."""
    outputs = list(dict.fromkeys(output for each in counts.values() for output in each))
    names = {output: _name(output, number) for number, output in enumerate(outputs, 1)}
    parts = []
    for build, each in counts.items():
        shown = [f"{names[output]} {count} of {times}" for output, count in each.items()]
        if len(shown) > _OUTPUTS_SHOWN:
            shown = [f"{len(shown)} outputs in {times} runs"]
        parts.append(f"{build}: {', '.join(shown)}")
    log = "".join(
        f"=== output {number}: "
        + ", ".join(f"{each.get(output, 0)} of {times} on {b}" for b, each in counts.items())
        + f"\n{output}\n"
        for number, output in enumerate(outputs, 1)
    )
    return "; ".join(parts), log


def _name(output: str, number: int) -> str:
    text = output.strip()
    if len(text) <= _LONGEST_QUOTE and text.isprintable():
        return f'"{text}"'
    return f"output {number}" + " (an error)" * ("ERROR: " in text)
