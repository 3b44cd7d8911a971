"""The regression tests of a source tree or an extension, as batches."""

from __future__ import annotations

import contextlib
import re
import tempfile
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from pgweigh.builds.cache import Entry, digest, note_use, read_record, write_record
from pgweigh.builds.source_tree import SourceTree
from pgweigh.cases.batch import RECONNECT, Batch, Part, as_written
from pgweigh.cases.safety import may_run
from pgweigh.cases.statements import is_query, needed_setup, setting_of, subjects, words
from pgweigh.cases.suite import SETTINGS
from pgweigh.errors import BadInput
from pgweigh.script import Statement
from pgweigh.script.splitter import split
from pgweigh.script.tokens import fold

_CORE = "src/test/regress"
_MODULE_TEST = re.compile(r"(src/pl/plpgsql/src|contrib/[^/]+)/sql/[^/]+\.sql")
_DATA_FILE = re.compile(r"data/[\w.]+")
_LOADS_A_FILE = re.compile(r"\\?(copy\s.*?)\sfrom\s+(?::'filename'|'data/)", re.IGNORECASE)
_READER = digest([path.read_text() for path in sorted(Path(__file__).parent.glob("*.py"))])
_TITLE_LENGTH = 60
_SHORTEST_SHARED_NAME = 4
"""Many tests leave a table `a` behind, and no other test means that one."""


@dataclass(frozen=True)
class _Test:
    path: str
    parts: tuple[Part, ...]
    makes: frozenset[str]
    leaves: frozenset[str]
    mentions: frozenset[str]

    @property
    def name(self) -> str:
        return PurePosixPath(self.path).stem


def core_batches(source: SourceTree, changed: Collection[str]) -> Iterator[Batch]:
    """One for each test, with what it needs of the tests that are scheduled before it."""
    schedule = (source.read(f"{_CORE}/parallel_schedule") or b"").decode(errors="replace")
    names = " ".join(re.findall(r"^test:(.*)", schedule, re.MULTILINE)).split()
    scheduled = [f"{_CORE}/sql/{name}.sql" for name in names]
    others = sorted(
        path for path in source.files if path.startswith(f"{_CORE}/sql/") and path in changed
    )
    tests = _read(source, [p for p in dict.fromkeys([*scheduled, *others]) if p in source.files])
    first = next((test for test in tests if test.name == "test_setup"), None)
    common = tuple(part.sql for part in first.parts) if first else ()
    borrowed: dict[tuple[str, frozenset[str]], tuple[Part, ...]] = {}
    indexes: tuple[str, ...] = ()
    for number, test in enumerate(tests):
        prelude: list[Part] = []
        for earlier in (each for each in tests[:number] if each is not first):
            if wanted := (earlier.leaves & test.mentions) - test.makes:
                if (earlier.path, wanted) not in borrowed:
                    borrowed[earlier.path, wanted] = _making(earlier, wanted)
                prelude += borrowed[earlier.path, wanted]
        shared = () if test is first else (*common, *indexes)
        batch = Batch(f"regress/{test.name}", (*prelude, *test.parts), SETTINGS, shared, True)
        yield replace(batch, answers_may_change=_expects_otherwise([test], changed))
        if first and test.name == "create_index":  # no later test names them, but their plans do
            plain = (p.sql for p in test.parts if words(p.sql)[:2] == ("create", "index"))
            indexes = tuple(sql for sql in plain if {*subjects(sql)} <= first.leaves | test.leaves
                            and not first.leaves.isdisjoint(subjects(sql)))  # fmt: skip


def _making(test: _Test, names: Collection[str]) -> tuple[Part, ...]:
    setup = Batch("", (*test.parts, Part("")), builds_on_itself=True).case(len(test.parts)).setup
    needed = needed_setup(setup, " ".join(names))
    return tuple(Part(sql) for sql in needed if subjects(sql))


def module_batches(source: SourceTree, changed: Collection[str]) -> Iterator[Batch]:
    homes = {found[1] for path in source.files if (found := _MODULE_TEST.fullmatch(path))}
    for home in sorted(homes):
        name = "plpgsql" if home.startswith("src/") else home
        yield batch_of_module(name, source, f"{home}/", changed)


def batch_of_module(name: str, source: SourceTree, home: str, changed: Collection[str]) -> Batch:
    """Its tests share a database, in the order in which its makefile names them."""
    own = [path for path in source.files if path.startswith(home)]
    makefiles = [path for path in own if path.removeprefix(home) in ("Makefile", "GNUmakefile")]
    makefile = b"".join(text for _, text in source.contents(makefiles)).decode(errors="replace")
    order = re.findall(r"[\w.-]+", makefile.partition("REGRESS")[2])
    expected = {PurePosixPath(path).stem for path in own if path.endswith(".out")}
    paths = {
        stem: path
        for path in sorted(own)
        if re.search(r"(^|/)sql/[^/]+\.sql$", path)
        and (stem := PurePosixPath(path).stem) in expected
    }
    tests = _read(
        source, [paths[stem] for stem in dict.fromkeys([*order, *paths]) if stem in paths]
    )
    loaded = re.findall(r"--load-extension[= ]([\w-]+)", makefile)
    parts = [Part(f'create extension if not exists "{each}" cascade;') for each in loaded]
    parts += [part for test in tests for part in (Part(RECONNECT), *test.parts)]
    files = source.contents(path for path in own if path.endswith(".conf") and "/test" not in path)
    lines = b"\n".join(text for _, text in files).decode(errors="replace")
    settings = dict(
        re.findall(r"^(wal_level|max_\w+|shared_preload\w+) *= *'?([\w,]+)", lines, re.M)
    )
    batch = Batch(name, tuple(parts), SETTINGS | settings, builds_on_itself=True)
    return replace(batch, answers_may_change=_expects_otherwise(tests, changed))


def _expects_otherwise(tests: Iterable[_Test], changed: Collection[str]) -> bool:
    outputs = (re.sub(r"sql/([^/]+)\.sql$", r"expected/\1", test.path) for test in tests)
    pattern = re.compile(rf"({'|'.join(map(re.escape, outputs))})(_\d)?\.out")
    return any(map(pattern.fullmatch, changed))


def _read(source: SourceTree, paths: list[str]) -> list[_Test]:
    """Splitting all of a tree's tests takes many seconds, so each is split once."""
    data = digest([source.files[path] for path in sorted(source.files) if "/data/" in f"/{path}"])
    with Entry(f"tests-{_READER[:12]}").use_as_folder("regression tests, split") as folder:
        files = {path: folder / digest(path, source.files[path], data)[:24] for path in paths}
        for path, content in source.contents(p for p in paths if not files[p].exists()):
            write_record(files[path], _outline(list(_statements(path, content, source))))
        for file in files.values():
            note_use(file)
        records = [read_record(files[path]) or {} for path in paths]
    return [
        _Test(path, tuple(map(Part._make, each["parts"])), *map(frozenset, each["names"]))
        for path, each in zip(paths, records, strict=True)
    ]


def _outline(statements: list[str]) -> dict[str, object]:
    makes, leaves = set[str](), set[str]()
    for statement in statements:
        start = words(statement)[:3]
        if start[:1] == ("drop",):
            leaves.difference_update(subjects(statement))
        elif start[:1] in [("create",), ("select",)] and not is_query(statement):
            makes.update(subjects(statement)[:1])
            if {"temp", "temporary", "schema", "."}.isdisjoint(words(statement)[:5]):
                leaves.update(subjects(statement)[:1])
    text = "\n".join(each[:2000] for each in statements).lower()
    lasting = [name for name in leaves if len(name) >= _SHORTEST_SHARED_NAME]
    names = [sorted(makes), sorted(lasting), sorted(set(re.findall(r"\w+", text)))]
    return {"parts": [(sql, _title(sql)) for sql in statements], "names": names}


def _title(sql: str) -> str:
    verb = words(sql)[:1]
    controls = verb in [(each,) for each in ("begin", "start", "rollback", "abort", "savepoint")]
    if controls or setting_of(sql) or not (verb or is_query(sql)):
        return ""
    text = " ".join(fold(sql[:600].partition("\n\\.")[0]).rstrip(";").split())
    return text if len(text) <= _TITLE_LENGTH else f"{text[: _TITLE_LENGTH - 3]}..."


def _statements(path: str, content: bytes, source: SourceTree) -> Iterator[str]:
    """Those that may run, with the files that they load written into them."""
    home, data_file = path.rpartition("sql/")[0], ""
    with tempfile.NamedTemporaryFile(suffix=".sql") as file, contextlib.suppress(BadInput):
        Path(file.name).write_bytes(content)
        for item in split(Path(file.name)):
            if not isinstance(item, Statement):
                continue
            named = _DATA_FILE.search(item.text)
            data_file = f"{home}{named[0]}" if named else data_file
            if (loading := _LOADS_A_FILE.match(item.text)) and (data := source.read(data_file)):
                rows = data.decode(errors="surrogateescape").rstrip("\n")
                yield f"{loading[1]} from stdin;\n{rows}\n\\."
            elif item.command == "connect" and not item.argument.strip("- "):
                yield RECONNECT
            elif may_run(item) and "abs_srcdir" not in item.text:
                yield as_written(item)
