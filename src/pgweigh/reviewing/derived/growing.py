"""The suite's own steps on more data, where deep indexes and quadratic loops show; pure."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pgweigh.model import Topic
from pgweigh.reviewing.slicing import needed_setup

FACTOR = 6
_MOST_STEPS = 16
_SERIES = re.compile(r"(generate_series\(1, )(\d{2,})(?=\))")


def with_more_data(suite: Sequence[Topic], build: str) -> Iterator[Topic]:
    """Only where so few steps execute the change that there is time."""
    reaching = [(topic, [s for s in topic.steps if s.reaches.get(build)]) for topic in suite]
    if sum(len(steps) for _, steps in reaching) > _MOST_STEPS:
        return
    for topic, steps in reaching:
        setup = needed_setup(topic.setup, "\n".join(step.sql for step in steps))
        grown = tuple(_SERIES.sub(lambda m: f"{m[1]}{FACTOR * int(m[2])}", each) for each in setup)
        if steps and grown != setup:
            own = (replace(s, name=f"{s.name}, {FACTOR} times the data", reaches={}) for s in steps)
            yield replace(topic, setup=grown, steps=tuple(own), derived=True)
