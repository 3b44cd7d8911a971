"""Finding and replacing the parts of a case's SQL."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pgweigh.cases.statements import is_in_transaction, is_query, needs_its_session, words
from pgweigh.model import Case
from pgweigh.script.tokens import Token, solid_tokens

Span = tuple[int, int]
_CONTROL = {"begin", "rollback", "commit", "set", "reset", "savepoint", "release", "deallocate"}
_STATEMENTS = ("select", "with", "insert", "update", "delete", "merge", "explain", "values")
CLAUSE_ENDS = {"group", "order", "limit", "having", "union", "window", "offset", "returning"}
CLAUSE_ENDS |= {"except", "intersect", "for", "fetch", ")", ";"}


def end_of(token: Token) -> int:
    return token.start + len(token.text)


def _statement_spans(sql: str) -> Iterator[Span]:
    for is_end, group in itertools.groupby(solid_tokens(sql), lambda token: token.text == ";"):
        if not is_end:
            tokens = list(group)
            yield tokens[0].start, end_of(tokens[-1])


def statements_in(sql: str) -> list[str]:
    return [sql[start:end] for start, end in _statement_spans(sql)]


def main_span(sql: str) -> Span:
    """Of the longest statement that does some work, without its semicolon."""
    spans = (span for span in _statement_spans(sql) if words(sql[slice(*span)])[0] not in _CONTROL)
    return max(spans, key=lambda span: span[1] - span[0], default=(0, 0))


def main_of(case: Case) -> str:
    return case.sql[slice(*main_span(case.sql))]


def with_main(case: Case, statement: str) -> Case:
    return replace(case, sql=spliced(case.sql, main_span(case.sql), statement))


def spliced(text: str, span: Span, middle: str) -> str:
    return f"{text[: span[0]]}{middle}{text[span[1] :]}"


def with_data(case: Case, *statements: str) -> Case:
    """They go after the rest of the set-up's data, and before a transaction that it leaves open."""
    at = len(case.setup)
    while at and (is_in_transaction(case.setup[:at]) or words(case.setup[at - 1])[:1] == ("set",)):
        at -= 1
    return replace(case, setup=(*case.setup[:at], *statements, *case.setup[at:]))


def repeatable(case: Case) -> Case:
    """What writes is rolled back."""
    own = words(case.sql)
    if is_query(case.sql) or own.count(";") > 1 or not own or "\n\\." in case.sql:
        return case
    if is_in_transaction(case.setup):
        return replace(case, sql=f"savepoint s;\n{case.sql}\nrollback to s;\nrelease s;")
    return replace(case, sql=f"begin;\n{case.sql}\nrollback;")


def unwrapped(case: Case) -> Case | None:
    """With the statement that the case hands to a function or a loop, in place of that."""
    quoted = [token.text for token in solid_tokens(main_of(case)) if token.kind == "dollar"]
    inner = [text[text.index("$", 1) + 1 : text.rindex("$", 0, -1)].strip() for text in quoted]
    if len(inner) != 1 or not inner[0].lower().startswith(_STATEMENTS):
        return None
    return repeatable(with_main(case, inner[0]))


def until(tokens: Sequence[Token], ends: set[str]) -> list[Token]:
    """The tokens up to the first of these words that is not within parentheses."""
    found, depth = [], 0
    for token in tokens:
        if not depth and token.text.lower() in ends:
            break
        depth += (token.text in "([") - (token.text in ")]")
        found.append(token)
    return found


def items(tokens: Sequence[Token], ends: set[str]) -> list[Span]:
    """Of a list with commas that starts with these tokens."""
    spans: list[Span] = []
    rest = until(tokens, ends)
    while item := until(rest, {","}):
        spans.append((item[0].start, end_of(item[-1])))
        rest = rest[len(item) + 1 :]
    return spans


def numbered(text: str, count: int, first: int = 1) -> Iterator[str]:
    """Copies that differ in their numbers and strings, since duplicates are often dropped."""
    place = re.compile(r"(?<![\w.$])\d+(?![\w.])|(?<=[a-z])(?<!null)(?<!true)(?<!false)(?=['\"])")
    for number in itertools.islice(itertools.count(first), count):
        yield place.sub(lambda found: str(int(found[0] or 0) + number), text)  # noqa: B023


def stored_part(case: Case) -> tuple[str, ...]:
    """The set-up without its settings, if nothing else of it lives in the session."""
    rest = tuple(each for each in case.setup if words(each)[:1] != ("set",))
    has_order = any(map(needs_its_session, rest)) or any("role" in words(s) for s in case.setup)
    return case.setup if has_order else rest
