"""Topics as files that `pgweigh run` accepts, and as the study of one stage."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path

from pgweigh.model import Stage, Topic
from pgweigh.study import Study
from pgweigh.workloads.sql.workload import SqlSpec

_WARM_UP = 2


def script_of(topic: Topic) -> str:
    parts = ["\n".join([*topic.setup, "-- pgweigh: snapshot"])]
    for step in topic.steps:
        repeat = f" repeat={step.repeat}" if step.repeat else ""
        parts.append(f"-- pgweigh: step {step.name}{repeat}\n{step.sql}\n-- pgweigh: end")
    return "\n\n".join(parts) + "\n"


def write_script(topic: Topic, path: Path) -> Path:
    path.write_text(script_of(topic), "utf-8", "surrogateescape")
    return path


def write_reproducer(topic: Topic, path: Path, settings: Mapping[str, str]) -> None:
    """A study file at `path`, with its script beside it."""

    def quoted(value: object) -> str:
        return json.dumps(value, ensure_ascii=False)

    path.parent.mkdir(exist_ok=True)
    script = write_script(topic, path.with_suffix(".sql"))
    lines = [
        f"[workloads.{quoted(topic.name.partition('/')[0])}]",
        f"script = {quoted(script.name)}",
        f"metrics = {quoted(topic.metrics or ['time'])}",
        f"warmup = {_warm_up(topic)}",
        "\n[settings]",
        *(f"{quoted(name)} = {quoted(v)}" for name, v in {**topic.settings, **settings}.items()),
    ]
    path.write_text("\n".join(lines) + "\n", "utf-8", "surrogateescape")


def _warm_up(topic: Topic) -> int:
    return min(_WARM_UP, *(step.repeat or 1 for step in topic.steps))


def stage_study(study: Study, stage: Stage, directory: Path, seconds: float | None) -> Study:
    workloads = {
        topic.name: SqlSpec(
            kind="sql",
            script=write_script(topic, directory / f"{stage.name}-{number}.sql"),
            settings=topic.settings,
            metrics=topic.metrics,
            warmup=_warm_up(topic),
        )
        for number, topic in enumerate(stage.topics)
    }
    layouts = "off" if study.options.layouts == "off" else "on"
    options = {"stage": stage.name, "max_time": seconds, "layouts": layouts, "profile": False}
    return study.model_copy(
        update={
            "directory": directory,
            "workloads": workloads,
            "checks": {},
            "options": study.options.model_copy(update=options),
        }
    )
