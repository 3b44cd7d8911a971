"""A reduced case's title: what it does and on how much, such as `avg(numeric) on 500 rows`."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from dataclasses import replace

from pgweigh.analysis.notes import listed
from pgweigh.cases.statements import is_query, names_in
from pgweigh.model import Case
from pgweigh.script.tokens import solid_tokens
from pgweigh.search.lists import NOT_FUNCTIONS
from pgweigh.search.mutation import Mutant, Step
from pgweigh.search.rows import rows_in
from pgweigh.search.sizes import sizes_in
from pgweigh.search.tables import all_tables, tables_of
from pgweigh.search.text import COPY_END, GSET, Place, unquoted

_CLAUSES = {
    "grouping sets": "GROUPING SETS",
    "with recursive": "WITH RECURSIVE",
    "on conflict": "ON CONFLICT",
    "lateral": "a lateral join",
    "full join": "a full join",
    "left join": "a left join",
    "join": "a join",
    "not exists": "NOT EXISTS",
    "exists (": "EXISTS",
    "not in ( select": "NOT IN with a subquery",
    "in ( select": "IN with a subquery",
    "union": "UNION",
    "distinct on": "DISTINCT ON",
    "group by": "GROUP BY",
    "over (": "a window",
    "distinct": "DISTINCT",
    "order by": "ORDER BY",
    "in (": "an IN list",
}
_AGGREGATES = {"sum", "avg", "min", "max"}
_BEFORE_A_NAME = {"into", "table", "on", "as", "using", "copy", "view", "::", ")", "analyze"}
_BEFORE_A_NAME |= {"function", "procedure", "with", "recursive", "references", "execute", "exists"}
_OPERATOR = re.compile(r"[-+*/<>=|]*[~@#%^&?][-+*/<>=~!@#%^&|?]*|<->|->>?|<<|>>")
_QUERIES = ("select", "with", "(", "values", "table")
_MODIFIERS = ("or", "replace", "temp", "temporary", "unique", "unlogged")
_KEYWORDS = {"table", "index", "view", "materialized", "function", "functions", "procedure", "type"}
_KEYWORDS |= {"domain", "sequence", "schema", "role", "trigger", "rule", "policy", "statistics"}
_KEYWORDS |= {"extension", "aggregate", "operator", "publication", "foreign", "concurrently"}
_KEYWORDS |= {"all", "on", "tables", "full", "freeze", "first", "last", "backward", "owned"}
_ACTIONS = {"add", "alter", "attach", "detach", "drop", "inherit", "rename", "set", "validate"}
_OF_PLANNING = ("the query executed", "EXPLAIN")
_MOST_FEATURES = 2
_TESTS = re.compile(r".*/.*|plpgsql|tests of .*")
"""The origins whose cases have only their statement for a title."""
_CAUGHT = "exception when others then null"
_OF_ROWS = re.compile(
    r"(?:more rows|rows|copies of its rows)(?! of VALUES)(.*?)(?: in (?!no )\S+)?"
)
_REWORDED = {
    r"(\S+) repetitions in (a value|each of .*)": r"\2 repeated \1 times",
    r"(.*) in a value": r"a value of \1",
    r"(.*) in each of (two .*)": r"\2 of \1",
    r"(\S+) copies of its rows": r"\1 more rows",
    r"its tables' cache entries rebuilt": "a cold relcache",
}
_SINGULARS = {"ies": "y", "xes": "x", "children": "child", "s": ""}


def titled(mutant: Mutant, case: Case) -> Case:
    """`case` is what is left of the mutant, and the title claims nothing that it has lost."""
    text = "\n".join(each for each in (*case.setup, case.sql) if COPY_END not in each)
    is_test = bool(_TESTS.fullmatch(case.origin)) and not case.sql.startswith("\\")
    subject = _described(mutant.seed, case, text) if is_test else _with_topic(case)
    steps = [step for step in mutant.steps if _is_untold(step, subject, text)]
    steps = [step for step in steps if not (is_test and step.key[0] in _OF_PLANNING)]
    if not re.search(r"\d rows\b", subject) and (sizes := _table_sizes(case)):
        told = [s for s in steps if _OF_ROWS.fullmatch(s.key[0]) and not _has(case.sql, s.size)]
        tables = "tables of " if sizes[1:] else "" if is_query(case.sql) else "a table of "
        subject += f" on {tables}{listed(f'{n:,}' for n in sizes)} row{'s' * (sizes != [1])}"
        subject += next(filter(None, map(_spread, told)), "")
        steps = [step for step in steps if step not in told]
    phrases = [*dict.fromkeys(_phrase(step.size, step.key[0]) for step in steps)]
    if exponents := re.findall(r"(?i)\b\de(\d{3,6})\b", text):
        phrases.append(f"numbers of {max(map(int, exponents)) + 1:,} digits")
    if not re.search(r"\b\d", " ".join([subject, *phrases])) and (own := sizes_in(case)):
        phrases.insert(0, _phrase(*max(own.items())))
    if _CAUGHT in mutant.seed.sql:
        phrases.append("its error caught")
    return replace(case, title=subject + f", with {listed(phrases)}" * bool(phrases))


def _has(text: str, number: int) -> bool:
    return bool(re.search(rf"(?<!\w){number}\b", text))


def _is_untold(step: Step, subject: str, text: str) -> bool:
    if step.size:
        return _has(text, step.size) and not (step.is_own and _has(subject, step.size))
    return True


def _spread(step: Step) -> str:
    found = _OF_ROWS.fullmatch(step.key[0])
    return found[1] if found else ""


def _phrase(size: int, phrase: str) -> str:
    if size == 1 and (plural := re.search(r"\b(children|\w+[^sa]s)\b", phrase)):
        ending = next(each for each in _SINGULARS if plural[0].endswith(each))
        phrase = phrase.replace(plural[0], plural[0].removesuffix(ending) + _SINGULARS[ending], 1)
    phrase = f"{size:,} {phrase}" if size else phrase
    for pattern, template in _REWORDED.items():
        if found := re.fullmatch(pattern, phrase):
            return found.expand(template)
    return phrase


def _with_topic(case: Case) -> str:
    """A word or two, such as `recursion`, mean something only within their topic."""
    is_terse = re.fullmatch(r"(?!an? |select )[\w-]+( [\w-]+)?", case.title, re.IGNORECASE)
    return f"{case.origin.replace('-', ' ')}: " * bool(is_terse) + case.title


def _table_sizes(case: Case) -> list[int]:
    """Of the tables that the statement names; none unless all are known."""
    named = names_in(" ".join([case.sql, *(s for s in case.setup if s.endswith(GSET))]))
    sizes = [rows_in(case, table) for table in all_tables(case) if table in named]
    return [] if None in sizes else sorted(set(filter(None, sizes)))


def _described(seed: Case, case: Case, text: str) -> str:
    main, left = _statement(seed), f" {' '.join(_code(text))} "
    own = [main.word(at) for at in range(len(main.tokens))]
    is_planned = "explain" in names_in(case.sql) and "analyze" not in names_in(case.sql)
    if own[:1] == ["explain"]:
        verbs = (*_QUERIES[:2], "insert", "update", "delete", "merge", "execute", "create")
        own = own[next((at for at, word in enumerate(own) if word in verbs), 0) :]
    if not own:
        return seed.title
    clauses = (
        name
        for phrase, name in _CLAUSES.items()
        if f" {phrase} " in f" {' '.join(own)} " and f" {phrase} " in left
    )
    calls = [*dict.fromkeys(_calls(main, case, text))]
    features = [*calls, *filter(None, [next(clauses, "")])][:_MOST_FEATURES]
    tables = [
        word for word in dict.fromkeys(own) if word in names_in(text) and _is_table(word, case)
    ]
    if own[0] not in _QUERIES:
        subject = _command(own) + f" with {listed(features)}" * bool(features)
    else:
        joint = " and " if calls[1:] else " with "
        subject = joint.join(features) or ("a join" if len(tables) > 1 else "a query")
        if not (calls or _table_sizes(case)) and tables:
            subject += f" over {listed(tables[:_MOST_FEATURES])}"
    return "planning " * is_planned + subject


def _code(text: str) -> list[str]:
    """Its words and parentheses, also those within strings."""
    return re.findall(r"\w+|\(", text.lower())


def _is_table(word: str, case: Case) -> bool:
    return word in all_tables(case) or word.startswith("pg_")


def _statement(seed: Case) -> Place:
    """The one that a loop executes, if that is all that the seed has."""
    main = Place(seed)
    if main.word(0) == "do" and (body := unquoted(main.tokens[-1])):
        inside = list(solid_tokens(body))
        for before, token in itertools.pairwise(inside):
            if before.text.lower() == "execute" and (sql := unquoted(token)):
                return Place(replace(seed, sql=sql))
    return main


def _command(own: list[str]) -> str:
    rest = (word for word in own[1:] if word not in _MODIFIERS)
    keywords = [own[0], *itertools.takewhile(_KEYWORDS.__contains__, rest)]
    if own[0] == "alter" and (action := next(filter(_ACTIONS.__contains__, own[2:]), None)):
        keywords += ["...", action]
    return "a DO block" if own[0] == "do" else " ".join(keywords).removesuffix(" on").upper()


def _calls(main: Place, case: Case, text: str) -> Iterator[str]:
    """Functions, and then the rarer operators. Each has its argument's type if that is plain."""
    types = {name: kind for own in tables_of(case).values() for name, kind in own if kind}
    for at in range(1, len(main.tokens)):
        word = main.word(at)
        is_call = word.isidentifier() and main.word(at + 1) == "(" and f"{word}(" in text.lower()
        is_telling = word not in NOT_FUNCTIONS or word in _AGGREGATES
        if is_call and is_telling and main.word(at - 1) not in _BEFORE_A_NAME:
            kind = types.get(main.word(at + 2), "") if main.word(at + 3) == ")" else ""
            yield f"{word}({kind})"
    for at, token in enumerate(main.tokens[1:], 1):
        found = token.kind == "other" and _OPERATOR.match(main.text, token.start)
        before = main.tokens[at - 1]
        if (
            found
            and found[0] not in ("%", "^")
            and found[0] in text
            and before.text not in "<>=@~&|-#?"
        ):
            kind = types.get(before.text.lower(), "")
            yield " ".join(filter(None, ["the", kind, "operator", found[0]]))
