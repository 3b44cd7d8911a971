"""Finding and replacing the parts of a case's SQL."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from pgweigh.cases.statements import is_in_transaction, is_query, words
from pgweigh.model import Case
from pgweigh.script.tokens import Token, solid_tokens

Span = tuple[int, int]
_CONTROL = {"begin", "rollback", "commit", "set", "reset", "savepoint", "release", "deallocate"}
_STATEMENTS = ("select", "with", "insert", "update", "delete", "merge", "explain", "values")
_LONGEST_SQL = 5000
_OPENS = re.compile(r"begin|start|(select string_agg\(format\(')?savepoint", re.IGNORECASE)
CLAUSE_ENDS = {"group", "order", "limit", "having", "union", "window", "offset", "returning"}
CLAUSE_ENDS |= {"except", "intersect", "for", "fetch", ")", ";"}
GSET = "\\gset"
COPY_END = "\n\\."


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


def spliced(text: str, span: Span, middle: str) -> str:
    return f"{text[: span[0]]}{middle}{text[span[1] :]}"


@dataclass(frozen=True)
class Place:
    """A statement of a case, to be read and rewritten."""

    case: Case
    position: int | None = None
    """In the set-up; None for the case's main statement."""

    @cached_property
    def _whole(self) -> str:
        return self.case.sql if self.position is None else self.case.setup[self.position]

    @cached_property
    def _span(self) -> Span:
        is_plain = len(self._whole) < _LONGEST_SQL and COPY_END not in self._whole
        return main_span(self._whole) if is_plain else (0, 0)

    @cached_property
    def text(self) -> str:
        """Empty if there is nothing to mutate."""
        return self._whole[slice(*self._span)]

    @cached_property
    def tokens(self) -> list[Token]:
        return list(solid_tokens(self.text))

    def word(self, at: int) -> str:
        return self.tokens[at].text.lower() if 0 <= at < len(self.tokens) else ""

    @property
    def label(self) -> str:
        """Tells it from the other places, wherever later mutations move it."""
        return "" if self.position is None else " ".join(words(self.text)[:4])

    @property
    def has_variables(self) -> bool:
        return any(token.kind == "variable" for token in self.tokens)

    def variable(self, number: int = 0) -> str:
        """An unused name for a variable of psql's. Long SQL is made so, to keep scripts short."""
        made = " ".join(each for each in self.case.setup if each.endswith(GSET))
        used = max(map(int, re.findall(r" as part(\d+)", made)), default=0)
        return f"part{used + 1 + number}"

    def rewritten(self, text: str, *values: str, source: str = "") -> Case:
        """`values` are expressions for the variables that `text` uses, over this FROM item."""
        whole, setup = spliced(self._whole, self._span, text), list(self.case.setup)
        columns = ", ".join(f"{value} as {self.variable(n)}" for n, value in enumerate(values))
        making = [f"select {columns}{f' from {source}' * bool(source)} {GSET}"] * bool(values)
        if self.position is None:
            return replace(self.case, setup=(*setup, *making), sql=whole)
        setup[self.position : self.position + 1] = [*making, whole]
        return replace(self.case, setup=tuple(setup))

    def replaced(self, span: Span, text: str, *values: str, source: str = "") -> Case:
        return self.rewritten(spliced(self.text, span, text), *values, source=source)


def literal(text: str) -> str:
    tag = next(tag for n in itertools.count() if (tag := f"${'q' * n}$") not in f"{text}$")
    return f"{tag}{text}{tag}" if "'" in text else f"'{text}'"


def unquoted(token: Token) -> str | None:
    """The content of a plain or dollar-quoted string."""
    if token.kind == "dollar":
        return token.text[token.text.index("$", 1) + 1 : token.text.rindex("$", 0, -1)]
    return token.text[1:-1].replace("''", "'") if token.text[0] == "'" else None


NUMBER = "\0"
"""In a template, it stands for the number of the copy."""


def formatted(template: str, number: str = "g") -> str:
    """An SQL expression for one copy."""
    if NUMBER not in template:
        return literal(template)
    mark = "%s" if template.count(NUMBER) == 1 else "%1$s"
    return f"format({literal(template.replace('%', '%%').replace(NUMBER, mark))}, {number})"


def joined(template: str, joint: str, number: str = "g") -> str:
    """An SQL expression for all copies, over `series`."""
    return f"string_agg({formatted(template, number)}, {literal(joint)})"


def series(count: int) -> str:
    return f"generate_series(1, {count}) g"


def for_each(template: str, count: int) -> str:
    """A statement that executes each copy."""
    return loop(f"execute {formatted(template)};", count)


def loop(body: str, count: int, declaration: str = "") -> str:
    declare = f"declare {declaration};\n" * bool(declaration)
    return f"do $do$ {declare}begin for g in 1..{count} loop\n  {body}\nend loop; end $do$"


def numbered(text: str) -> str:
    """A template whose copies differ in numbers and strings, since duplicates are often dropped."""
    integers = r"(?<![\w.$])(?<!\w-)\d+(?![\w.]|-\w)"
    ends = r"(?<=[a-z])(?<!null)(?<!true)(?<!false)(?<![\da-f]{8})(?=['\"](?!\w))"
    return re.sub(f"{integers}|{ends}", NUMBER, text)


def _is_for_the_session(statement: str) -> bool:
    return words(statement)[:1] == ("set",) or statement.endswith(GSET)


def split_setup(case: Case) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """What other cases can share, and then the settings and variables that are its own."""
    own = len([*itertools.takewhile(_is_for_the_session, reversed(case.setup))])
    shared = case.setup[: len(case.setup) - own]
    earlier = (each for each in shared if words(each)[:1] == ("set",) and "role" not in words(each))
    return shared, (*earlier, *case.setup[len(shared) :])


def with_data(case: Case, *statements: str) -> Case:
    """They go after the rest of the set-up's data, and before what only shapes the session."""
    at = len(case.setup)
    while at and (_is_for_the_session(last := case.setup[at - 1]) or _OPENS.match(last)):
        at -= 1
    return replace(case, setup=(*case.setup[:at], *statements, *case.setup[at:]))


def repeatable(case: Case) -> Case:
    """What writes is rolled back."""
    own = words(case.sql)
    if is_query(case.sql) or own.count(";") > 1 or not own or COPY_END in case.sql:
        return case
    if is_in_transaction(case.setup):
        return replace(case, sql=f"savepoint s;\n{case.sql}\nrollback to s;\nrelease s;")
    return replace(case, sql=f"begin;\n{case.sql}\nrollback;")


def unwrapped(case: Case) -> Case | None:
    """With the statement that the case hands to a function or a loop, in place of that."""
    main = Place(case)
    inner = [(unquoted(token) or "").strip() for token in main.tokens if token.kind == "dollar"]
    if len(inner) != 1 or not inner[0].lower().startswith(_STATEMENTS):
        return None
    return repeatable(main.rewritten(inner[0]))


def until(tokens: Sequence[Token], ends: set[str]) -> list[Token]:
    """The tokens up to the first of these words that is not within parentheses."""
    found, depth = [], 0
    for token in tokens:
        if not depth and token.text.lower() in ends:
            break
        depth += (token.text in "([") - (token.text in ")]")
        found.append(token)
    return found


def span_of(tokens: Sequence[Token]) -> Span:
    return tokens[0].start, end_of(tokens[-1])


def items(tokens: Sequence[Token], ends: set[str]) -> list[list[Token]]:
    """Of a list with commas that starts with these tokens."""
    found = []
    rest = until(tokens, ends)
    while item := until(rest, {","}):
        found.append(item)
        rest = rest[len(item) + 1 :]
    return found
