"""Mutations of the settings under which a statement runs."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from pgweigh.model import Case
from pgweigh.search.mutation import Mutation, always

_SWITCHES = {
    "HashJoin": "enable_hashjoin",
    "MergeJoin": "enable_mergejoin",
    "NestLoop": "enable_nestloop",
    "SeqScan": "enable_seqscan",
    "IndexScan": "enable_indexscan",
    "BitmapHeapScan": "enable_bitmapscan",
    "HashAgg": "enable_hashagg",
    "Sort": "enable_sort",
    "Material": "enable_material",
}
_NO_WORKERS = {"max_parallel_workers": "0"}
"""The leader then executes a parallel plan alone, and so the same way each time."""
_SETTINGS = {
    "work_mem = 64kB": {"work_mem": "'64kB'"},
    "work_mem = 256MB": {"work_mem": "'256MB'"},
    "a parallel plan": {
        "max_parallel_workers_per_gather": "2",
        **dict.fromkeys(("parallel_setup_cost", "parallel_tuple_cost"), "0"),
        "min_parallel_table_scan_size": "0",
        **_NO_WORKERS,
    },
}
_PARTITIONWISE = dict.fromkeys(
    ("enable_partitionwise_join", "enable_partitionwise_aggregate"), "on"
)


def setting_mutations(
    case: Case,
    plan: Sequence[str] | None,
    more: Mapping[str, Sequence[str]],
    given: Collection[str],
) -> Iterator[Mutation]:
    """Those that can matter to this plan, or else all. `more` has values for further settings."""
    names = [*_SWITCHES, "Append"] if plan is None else plan
    nodes = {node.removeprefix("Parallel ").partition(" ")[0] for node in names}
    choices = {f"{name} = off": {name: "off"} for node, name in _SWITCHES.items() if node in nodes}
    if nodes & {"HashJoin", "MergeJoin"}:
        choices["nested loops"] = {"enable_hashjoin": "off", "enable_mergejoin": "off"}
    if nodes & {"SeqScan", "BitmapHeapScan"}:
        choices["index scans"] = {"enable_seqscan": "off", "enable_bitmapscan": "off"}
    if "Append" in nodes:
        choices["partitionwise plans"] = _PARTITIONWISE
    choices |= _SETTINGS if nodes - {"Result", "ProjectSet"} else {}
    choices |= {f"{name} = {value}": {name: value} for name in more for value in more[name]}
    for name, settings in choices.items():
        if settings.keys().isdisjoint(given):
            yield Mutation(name, always(_with(case, settings)), commonness=0.75)


def without_workers(case: Case) -> Case:
    return _with(case, _NO_WORKERS)


def _with(case: Case, settings: Mapping[str, str]) -> Case:
    line = " ".join(f"set {name} = {value};" for name, value in settings.items())
    return replace(case, setup=(*case.setup, line))
