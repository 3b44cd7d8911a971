"""The statements of the source's own regression tests, read at run time and made harmless."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from pgweigh.builds.source_tree import SourceTree
from pgweigh.coverage import Change
from pgweigh.errors import BadInput
from pgweigh.reviewing.suite import as_written
from pgweigh.script import Statement
from pgweigh.script.splitter import split

COMMON_SETUP = "src/test/regress/sql/test_setup.sql"
_TEST = re.compile(r"(src/test/regress|src/pl/plpgsql/src|contrib/[^/]+)/sql/[^/]+\.sql")
_REACHES_OUT = re.compile(
    r"\b(?:program|server|subscription|tablespace|database|dblink\w*|\w+_fdw|lo_(?:ex|im)port"
    r"|pg_sleep\w*|pg_terminate_backend|pg_file_\w+|alter\s+system|prepare\s+transaction"
    r"|statement_timeout|client_encoding)\b|\bcopy\b[^;]*\b(?:to|from)\s+[E:]?'",
    re.IGNORECASE,
)
"""A test may connect to other servers, run programs or write files. Those parts are left out."""
_DATA_FILE = re.compile(r"data/[\w.]+")


@dataclass(frozen=True)
class TestFile:
    path: str
    text: str
    known: str | None
    """Its text before the patch, if the patch changes it."""

    @property
    def name(self) -> str:
        return PurePosixPath(self.path).stem

    @property
    def module(self) -> str | None:
        return self.path.split("/")[1] if self.path.startswith("contrib/") else None


def ranked_tests(before: SourceTree, after: SourceTree, change: Change) -> list[TestFile]:
    """The patch's own first, then those of changed modules, then by the words that they share."""
    changed = [path for path, file in after.files.items() if before.files.get(path) != file]
    homes = {str(PurePosixPath(path).parent) for path in changed if not path.startswith("src/test")}
    names = " ".join([*change.files, *change.functions[:100]])
    words = {word.lower() for word in re.findall(r"[A-Z]?[a-z]{3,}", names)}
    paths = [
        path
        for path in after.files
        if (home := _TEST.fullmatch(path))
        and (
            path in changed
            or home[1] in homes
            or (path.startswith("src/") and {"postgres", "plpgsql.so"} & change.binaries)
        )
    ]
    tests = [
        TestFile(
            path,
            content.decode(errors="replace"),
            (before.read(path) or b"").decode(errors="replace") if path in changed else None,
        )
        for path, content in after.contents(paths)
    ]
    lowered = {test.path: test.text.lower() for test in tests}
    rarity = {word: 1 / (1 + sum(word in text for text in lowered.values())) for word in words}

    def rank(test: TestFile) -> tuple[bool, bool, float]:
        text = lowered[test.path]
        score = sum(r * (min(20, text.count(w)) + 50 * (w in test.name)) for w, r in rarity.items())
        return test.known is None, test.path.partition("/sql/")[0] not in homes, -score

    return sorted(tests, key=rank)


def statements_of(test: TestFile, source: SourceTree, scratch: Path) -> Iterator[str]:
    """Each ends in a semicolon or COPY's data, and needs no variable, file or temporary table."""
    (file := scratch / "test.sql").write_text(test.text)
    home, data_file = test.path.partition("/sql/")[0], None
    with contextlib.suppress(BadInput):
        for item in split(file):
            if not isinstance(item, Statement):
                continue
            named = _DATA_FILE.search(item.text)
            data_file = f"{home}/{named[0]}" if named else data_file
            loading = re.match(r"\\?(copy\s.*?)\sfrom\s+(?::'filename'|'data/)", item.text, re.I)
            if loading and (data := source.read(data_file or "")):
                rows = data.decode(errors="replace").rstrip("\n")
                yield f"{loading[1]} from stdin;\n{rows}\n\\."
            elif (
                item.kind == "sql" and item.terminator == ";" and not _REACHES_OUT.search(item.text)
            ):
                text = re.sub(
                    r"(?i)^(create\s+(?:or replace\s+)?)temp(?:orary)?\s+", r"\1", as_written(item)
                )
                yield text
