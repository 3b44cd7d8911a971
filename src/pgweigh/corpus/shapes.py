"""Whole queries, in the shapes for which the planner has something special."""

from __future__ import annotations

from collections.abc import Callable

from pgweigh.corpus.clauses import Body, Neighbour, Source, Writer, where

_RANKS = ("row_number()", "rank()", "dense_rank()", "ntile(50)", "percent_rank()", "cume_dist()")
_OF_OTHER_ROWS = ("lag({})", "lead({}, 2)", "first_value({})", "last_value({})", "nth_value({}, 2)")


def _alone(source: Source) -> Body:
    return Body([source], str(source))


def _matching(w: Writer, near: Neighbour, *numbers: int) -> str:
    """FROM and WHERE of a correlated subquery."""
    return f"from {near.source}{where([near.on, *w.conditions(near.source, *numbers)])}"


def _limit(w: Writer) -> str:
    return f"limit {w.pick(1, 1, 10, 10, 100, 1000)}" + w.pick("", "", "", " offset 50")


def _named(keys: list[str]) -> str:
    return ", ".join(f"{key} as k{number}" for number, key in enumerate(keys))


def scan(w: Writer) -> str:
    body = w.body(1, filters=(1, 1, 2, 2, 3))
    return f"select {w.pick(w.outputs(body), w.outputs(body), w.aggregate(body))} {body}"


def join(w: Writer) -> str:
    body = w.body(2, 2, 2, 2, 3, 3, 4, 5, filters=(1, 1, 2, 2, 3))
    return f"select {w.pick(w.outputs(body), w.outputs(body), w.aggregate(body))} {body}"


def large_join(w: Writer) -> str:
    body = w.body(6, 7, 9, filters=(2, 3, 4))
    return f"select {w.aggregate(body)} {body}"


def self_join(w: Writer) -> str:
    one = w.source()
    other = w.source(one.table)
    keys = one.table.unique_keys
    key = w.pick(*keys) if keys and w.maybe(0.8) else (w.column(one.table),)
    on = " and ".join(f"{one.of(each)} = {other.of(each)}" for each in key)
    conditions = [*w.conditions(one, 1, 1, 2), *w.conditions(other, 0, 1)]
    body = Body([one, other], f"{one} {w.pick('join', 'join', 'left join')} {other} on {on}")
    return f"select {w.outputs(body)} {body}{where(conditions)}"


def removable_join(w: Writer) -> str:
    body = w.body(1, 1, 2)
    outputs, known = w.outputs(body), w.pick(*body.sources)
    for _ in range(w.pick(1, 1, 2)):
        near = w.neighbour(known, multiplies=w.maybe(0.3))
        joined, known = str(near.source), near.source
        if near.link.multiplies:
            keys = f"{near.inner} from {joined}"
            unique = w.pick(f"distinct {keys}", f"{keys} group by {near.inner}")
            joined, known = f"(select {unique}) {near.source.alias}", near.known
        body.tables += f" left join {joined} on {near.on}"
    return f"select {w.pick(outputs, 'count(*)')} {body}"


def _sublink(w: Writer, known: Source, depth: int = 0) -> str:
    near = w.neighbour(known)
    inner = w.conditions(near.source, 0, 1, 1)
    if not depth and w.maybe(0.2):
        inner.append(_sublink(w, near.source, 1))
    rows = f"from {near.source}{where(inner)}"
    exists = (
        f"exists (select from {near.source}{where([near.on, *inner])}{w.pick('', '', ' limit 1')})"
    )
    return w.pick(
        *(exists, f"not {exists}") * 2,
        *[f"({near.outer}) in (select {near.inner} {rows})"] * 2,
        f"({near.outer}) not in (select {near.inner} {rows})",
        f"({near.outer}) in (select {near.inner} {rows} group by {near.inner} having count(*) > 1)",
        f"({near.outer}) in (select {near.inner} from {near.source}{where([near.on, *inner])})",
        f"({exists} or {w.condition(known)})",
    )


def semi_join(w: Writer) -> str:
    body = w.body(1, 1, 1, 2, filters=(0, 1, 1))
    body.conditions += [_sublink(w, w.pick(*body.sources)) for _ in range(w.pick(1, 1, 1, 2))]
    return f"select {w.pick(w.outputs(body), w.outputs(body), 'count(*)')} {body}"


def anti_join(w: Writer) -> str:
    body = w.body(1, 1, 2, filters=(0, 1))
    near = w.neighbour(w.pick(*body.sources))
    body.tables += f" left join {near.source} on "
    body.tables += " and ".join([near.on, *w.conditions(near.source, 0, 1)])
    missing = w.pick(near.link.other_columns[0], w.pick(*near.source.table.scalars))
    body.conditions.append(f"{near.source.of(missing)} is null")
    return f"select {w.outputs(body)} {body}"


def subquery(w: Writer) -> str:
    body = w.body(1, 1, 2, filters=(1, 2))
    known = w.pick(*body.sources)
    near, column, twin = w.neighbour(known), w.column(known.table), w.source(known.table)
    value = f"(select {w.aggregate(_alone(near.source))} {_matching(w, near, 0, 0, 1)})"
    count = f"(select count(*) {_matching(w, near, 0, 1)})"
    rows = f"select {twin.of(column)} from {twin} where {w.condition(twin)}"
    if w.maybe(0.4):
        return f"select {w.outputs(body)}, {value} {body}"
    tests = (
        f"= any (array({rows}))",
        f"> ({rows} order by 1 limit 1)",
        f">= all ({rows} limit 20)",
    )
    body.conditions.append(w.pick(f"{count} > 1", f"{known.of(column)} {w.pick(*tests)}"))
    return f"select {w.outputs(body)} {body}"


def lateral_join(w: Writer) -> str:
    body = w.body(1, 1, 2, filters=(0, 1, 1, 2))
    near = w.neighbour(w.pick(*body.sources))
    inner, rows = _alone(near.source), _matching(w, near, 0, 0, 1)
    query = w.pick(
        f"{w.aggregate(inner)} {rows}",
        f"{w.any_column(inner)} {rows} order by {w.order(w.keys(inner, 2))} limit {w.pick(1, 3)}",
        f"{w.any_column(inner)}, {w.any_column(body)} {rows}{w.pick('', ' offset 0')}",
        f"{w.any_column(inner)} {rows} union all select null",
    )
    body.tables += f" {w.pick('join', 'left join')} lateral (select {query}) s (v) on true"
    return f"select {w.pick(f'{w.any_column(body)}, s.v', 'count(s.v)')} {body}"


def joined_aggregate(w: Writer) -> str:
    body = w.body(1, 1, 2)
    near = w.neighbour(w.pick(*body.sources), multiplies=True)
    rows = f"from {near.source}{where(w.conditions(near.source, 0, 0, 1))} group by {near.inner}"
    query = f"select {near.inner}, {w.aggregate(_alone(near.source))} as v {rows}"
    body.tables += f" {w.pick('join', 'left join')} ({query}) {near.source.alias} on {near.on}"
    return f"select {w.any_column(body)}, {near.source.alias}.v {body}"


def function_join(w: Writer) -> str:
    body = w.body(1, 1, 2, filters=(0, 1))
    source = w.pick(*body.sources)
    column = w.column(source.table)
    values = [f"{w.value(column)}::{column.type}" for _ in range(w.pick(1, 3, 8))]
    choices = [f"unnest(array[{', '.join(values)}])", f"(values ({'), ('.join(values)}))"]
    choices += [f"generate_series(1, {w.pick(5, 100, 3000)})"] * 2 * column.is_exact_number
    body.tables += f" join {w.pick(*choices)} s (v) on s.v = {source.of(column)}"
    return f"select {w.outputs(body)} {body}"


def common_table(w: Writer) -> str:
    inner = w.source()
    outer = Source("c", inner.table)
    near = w.neighbour(outer)
    rows = f"select * from {inner}{where(w.conditions(inner, 0, 1))}"
    body = Body([outer], "c", w.conditions(outer, 0, 1, 1))
    if w.maybe(0.6):
        body = Body([outer, near.source], f"c join {near.source} on {near.on}", body.conditions)
    if w.maybe(0.3):
        again = Source("d", inner.table)
        keys = again.all_of(near.link.columns)
        body.conditions.append(
            f"({near.outer}) in (select {keys} from c d where {w.condition(again)})"
        )
    how = w.pick("", "", "materialized ", "not materialized ")
    return f"with c as {how}({rows}) select {w.outputs(body)} {body}"


def recursion(w: Writer) -> str:
    start = w.source()
    near = w.neighbour(start)
    own, step = near.link.columns[0], near.source.of(near.link.other_columns[0])
    onward = [c for c in near.source.table.scalars if c.type == own.type]
    value = near.source.of(w.pick(*onward)) if onward else "r.v"
    first = f"select {start.of(own)}::{own.type}, 1 from {start} where {w.condition(start)}"
    rest = f"select {value}::{own.type}, r.n + 1 from r join {near.source} on {step} = r.v"
    rest += " where r.n < 3"
    return f"with recursive r (v, n) as ({first} union {rest}) select count(*) from r"


def set_operation(w: Writer) -> str:
    first = w.source()
    near, columns = w.neighbour(first), (w.column(first.table),)
    arms = [(first, near.link.columns), (near.source, near.link.other_columns)]
    if w.maybe(0.5):
        arms = [(first, columns), *((w.source(first.table), columns) for _ in range(w.pick(1, 2)))]
    operator = w.pick(*["union", "union all"] * 2, "intersect", "except", "except all")
    query = f" {operator} ".join(
        f"select {arm.all_of(own)} from {arm}{where(w.conditions(arm, 0, 1, 1))}"
        for arm, own in arms
    )
    test = w.comparison("s.v", arms[0][1][0]) if arms[0][1][0].is_scalar else "s.v is null"
    return w.pick(
        query,
        f"{query} order by 1{w.pick('', f' {_limit(w)}')}",
        f"select count(*) from ({query}) s (v){w.pick('', f' where {test}')}",
    )


def distinct(w: Writer) -> str:
    body = w.body(1, 1, 2, filters=(0, 0, 1, 2))
    keys = w.keys(body)
    listed, other = ", ".join(keys), w.any_column(body)
    return w.pick(
        *[f"select distinct {listed} {body}"] * 2,
        f"select distinct {listed} {body} order by {w.order(keys)} {_limit(w)}",
        f"select distinct on ({listed}) {listed}, {other} {body} order by {listed}, {other} desc",
    )


def grouping(w: Writer) -> str:
    body = w.body(1, 1, 1, 2, 2, 3, filters=(0, 0, 1, 1, 2))
    keys, source = w.keys(body), body.sources[0]
    column = w.column(source.table)
    having = w.pick("", "", "", " having count(*) > 2")
    if w.maybe(0.15):
        keys = list(dict.fromkeys([*keys, source.of(column)]))
        having = f" having {w.comparison(source.of(column), column)}"
    aggregates = ", ".join(dict.fromkeys(w.aggregate(body) for _ in range(w.pick(1, 1, 2))))
    order = f" order by {w.order(keys[:: w.pick(1, -1)])}"
    end = w.pick("", "", "", order, f"{order} {_limit(w)}", " order by count(*) desc limit 10")
    listed = ", ".join(keys)
    return f"select {listed}, {aggregates} {body} group by {listed}{having}{end}"


def grouping_sets(w: Writer) -> str:
    body = w.body(1, 1, 2)
    listed = ", ".join(dict.fromkeys([*w.keys(body, 2), w.any_column(body)]))
    sets = w.pick(f"rollup ({listed})", f"cube ({listed})", f"grouping sets ({listed}, ())")
    having = w.pick("", "", " having count(*) > 2")
    return f"select {listed}, {w.aggregate(body)} {body} group by {sets}{having}"


def window(w: Writer) -> str:
    body = w.body(1, 1, 1, 2, filters=(0, 1, 1))
    source = body.sources[0]
    column, keys = w.column(source.table), w.keys(body, 2)
    partition = w.pick("", f"partition by {source.of(column)} ")
    value = source.of(w.pick(*source.table.scalars))
    function = w.pick(*_RANKS, "row_number()", "count(*)", f"count({value})")
    frame = w.pick(
        "",
        "",
        "",
        " rows between 2 preceding and current row",
        " rows unbounded preceding",
        " range between unbounded preceding and unbounded following",
    )
    calls = f"{function} over ({partition}order by {w.order(keys)}{frame}) as n"
    if w.maybe(0.3):
        other = w.pick(w.extreme(source), w.pick(*_OF_OTHER_ROWS).format(value))
        own = w.pick(f"partition by {w.any_column(body)}", f"{partition}order by {keys[0]}")
        calls += f", {other} over ({own}) as m"
    query = f"select {_named([source.of(column)])}, {calls} {body}"
    test = w.pick("n = 1", "n <= 3", "n < 20", "n > 5", w.comparison("k0", column))
    return w.pick(
        *[f"select {w.pick('*', 'k0', 'count(*)')} from ({query}) s where {test}"] * 3,
        f"{query} order by {w.order(keys)} {_limit(w)}",
        f"select max(n) from ({query}) s",
    )


def extremes(w: Writer) -> str:
    body = w.body(1, 1, 1, 1, 2, filters=(0, 1, 1))
    calls = dict.fromkeys(w.extreme(body.sources[0]) for _ in range(w.pick(1, 1, 2)))
    return f"select {', '.join(calls)} {body}"


def first_rows(w: Writer) -> str:
    body = w.body(1, 1, 1, 2, 2, 3)
    if w.maybe(0.1):
        body.conditions.append(_sublink(w, body.sources[0]))
    order = f"order by {w.order(w.keys(body))}"
    end = w.pick(*[f"{order} {_limit(w)}"] * 5, order, _limit(w))
    return f"select {w.outputs(body)} {body} {end}"


def partitions(w: Writer) -> str:
    tables = [table for table in w.schema.tables if table.partition_key]
    if not tables:
        return join(w)
    source = w.source(w.pick(*tables))
    body, key = _alone(source), source.table.partition_key[0]
    body.conditions += [w.comparison(source.of(key), key)] * w.maybe(0.6)
    body.conditions += w.conditions(source, 0, 0, 1)
    alike = [link for link in w.schema.links[source.table] if link.other.partition_key]
    if w.maybe(0.5):
        link = w.pick(*(alike or w.schema.links[source.table]))
        near = Neighbour(source, w.source(link.other), link)
        body.sources.append(near.source)
        body.tables += (
            f" {w.pick('join', 'join', 'left join', 'full join')} {near.source} on {near.on}"
        )
    by = w.pick(source.of(key), source.of(key), w.any_column(body))
    return w.pick(
        f"select {w.aggregate(body)} {body}",
        f"select {by}, {w.aggregate(body)} {body} group by {by}",
        f"select {w.outputs(body)} {body} order by {w.order([by])} {_limit(w)}",
    )


SHAPES: dict[Callable[[Writer], str], float] = {
    scan: 14,
    extremes: 3,
    first_rows: 10,
    join: 16,
    large_join: 0.5,
    self_join: 2,
    removable_join: 3,
    function_join: 2,
    semi_join: 10,
    anti_join: 2,
    subquery: 4,
    lateral_join: 4,
    common_table: 3,
    recursion: 0.5,
    set_operation: 5,
    distinct: 4,
    joined_aggregate: 2,
    grouping: 8,
    grouping_sets: 2,
    window: 6,
    partitions: 5,
}
"""With their weights. Neighbours run much the same code of the planner."""
