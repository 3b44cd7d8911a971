"""A query's plan, and in what way two plans differ."""

from __future__ import annotations

import contextlib
import itertools
import re
from collections.abc import Iterator, Sequence

from pgweigh.cluster import Psql, StatementFailed
from pgweigh.probes.base import Unreadable
from pgweigh.probes.uncounted_queries import rolled_back
from pgweigh.script import Statement

Shape = tuple[str, ...]
"""A plan's nodes with their tables and indexes, in the order in which rows pass through."""

_EXPLAINED_PER_STEP = 10
_SHOWN_NODES = 6
_NAME = r'(?:"(?:[^"]|"")*"|\S)+'
# Aliases are left out: they change between releases while the plan does not.
_NODE = re.compile(rf"(.*?)( using {_NAME})?(?:( on {_NAME})(?: .*)?)?")
_SAMPLED_TABLES = """
    SELECT DISTINCT c.oid::pg_catalog.regclass FROM pg_catalog.pg_class c
      JOIN pg_catalog.pg_statistic s ON s.starelid = c.oid
     WHERE c.oid >= 16384 AND c.relkind IN ('r', 'm', 'p') AND c.reltuples > 300
"""


def explain(psql: Psql, statements: Sequence[Statement]) -> str:
    """Plain EXPLAIN runs nothing, so a statement's effects still happen once."""
    plans = []
    for statement, settings in itertools.islice(_with_settings(statements), _EXPLAINED_PER_STEP):
        block = rolled_back(psql) if settings else contextlib.nullcontext()
        # It may need what an earlier statement of its step creates.
        with contextlib.suppress(StatementFailed, Unreadable), block:
            for setting in settings:
                with psql.aside():
                    psql.command(f"{setting.body}\n;")
            rows = psql.ask(f"EXPLAIN (COSTS OFF) {statement.explained_body}")
            plans.append("\n".join(row[0] for row in rows))
    return "\n\n".join(plans)


def _with_settings(statements: Sequence[Statement]) -> Iterator[tuple[Statement, list[Statement]]]:
    """Each statement that has a plan, with its step's SETs and RESETs that are then in force."""
    settings: list[Statement] = []
    at_begin = 0
    for each in statements:
        if each.is_explainable:
            yield each, settings
        elif each.command in ("SET", "RESET") and (each.changes or each.settings_reset):
            settings = [*settings, each]
        elif each.command in ("BEGIN", "START"):
            at_begin = len(settings)
        elif each.command in ("COMMIT", "END"):
            settings = [s for s in settings if all(c.scope == "session" for c in s.changes)]
        elif each.command in ("ROLLBACK", "ABORT") and not re.search(r"(?i)\bto\b", each.body):
            settings = settings[:at_begin]


def analyze_again(psql: Psql) -> bool:
    """Draw new samples of the tables that have statistics. False if there are none."""
    try:
        tables = psql.ask(_SAMPLED_TABLES)
    except StatementFailed:
        return False
    for (table,) in tables:
        psql.ask(f"ANALYZE {table}")
    return bool(tables)


def shape(plan: str) -> Shape:
    nodes: list[str] = []
    for one in plan.split("\n\n"):
        open_nodes: list[tuple[int, str]] = []
        for number, line in enumerate(one.splitlines()):
            text = line.lstrip()
            if number and not text.startswith("->"):
                continue
            depth = len(line) - len(text)
            while open_nodes and open_nodes[-1][0] >= depth:
                nodes.append(open_nodes.pop()[1])
            match = _NODE.fullmatch(text.removeprefix("->").strip())
            assert match
            open_nodes.append((depth, "".join(match.groups(""))))
        nodes += [node for _, node in reversed(open_nodes)]
    return tuple(nodes)


def describe_change(before: Shape, after: Shape) -> str:
    """As in "Seq Scan > Sort became Index Scan"; names appear only where they alone differ."""
    kinds = [tuple(re.split(" using | on ", node)[0] for node in side) for side in (before, after)]
    old, new = kinds if kinds[0] != kinds[1] else (before, after)
    # One node stays on each side, so that a node that went away is shown in its place.
    while min(len(old), len(new)) > 1 and old[-1] == new[-1]:
        old, new = old[:-1], new[:-1]
    while min(len(old), len(new)) > 1 and old[0] == new[0]:
        old, new = old[1:], new[1:]
    return f"{_chain(old)} became {_chain(new)}"


def _chain(nodes: Shape) -> str:
    runs = [(node, len(list(same))) for node, same in itertools.groupby(nodes)]
    words = [node if count == 1 else f"{count} x {node}" for node, count in runs]
    return " > ".join(words if len(words) <= _SHOWN_NODES else [*words[:_SHOWN_NODES], "..."])
