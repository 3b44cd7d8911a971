"""Adds a counter to each basic block of a compiler's assembly; pure.

The instructions themselves stay as they are, so the counts are of the very code that is timed.
"""

from __future__ import annotations

import hashlib
import re
from collections import defaultdict
from dataclasses import dataclass, field

from pgweigh.counting.dialects import Dialect

COUNTERS, BLOCKS = "pgweigh_counters", "pgweigh_blocks"
"""Two sections with an entry for each block, in the same order. counting.h has their types."""

_USED_LABEL = re.compile(r"(?<!\n)(?<!view )\.L[\w.$]+")
_FUNCTION = re.compile(r"^\t\.type\t(\S+), ?[@%]function", re.MULTILINE)
_GLOBAL = re.compile(r"^\t\.globa?l\t(\S+)", re.MULTILINE)
_FILE = re.compile(r'^\t\.file\s+(\d+) (?:"[^"]*" )?"([^"]*)"', re.MULTILINE)
_NAME = re.compile(r"(?<![%\w.])[A-Za-z_.][\w.$]*")
_NUMBERING = re.compile(r"\.\d+")
_SMALL_CONSTANT = re.compile(r"(?:(?<=\$)|(?<=, )|(?<=#))\d{2,5}\b")
_SECTIONS = (".section", ".text", ".data", ".bss")
_NO_CONTENT = (".p2align", ".align", ".cfi_", ".type", ".size", ".glob", ".file", ".ident", ".loca")
_LINES_OF_A_CALL = 40


@dataclass
class Function:
    symbol: str
    """The compiler may make several of one function, such as `f.part.0`."""
    place: tuple[str, int] = ("", 0)
    """The file and line where it begins."""
    fingerprint: int = 0
    """Of its code and the constants that it names, wherever they lie and on whichever line."""
    weights: list[int] = field(default_factory=list)
    """The number of instructions in each block."""


@dataclass
class Unit:
    """What one C file became."""

    functions: list[Function]
    exported: dict[str, int]
    """The fingerprints of the initial values of its global variables."""
    lines: dict[str, dict[int, list[tuple[int, int]]]]
    """By file and line, the blocks that hold it: the function's position, and the block's."""


def instrument(text: str, dialect: Dialect) -> tuple[str, Unit]:
    reader = _Reader(text, dialect)
    for line in text.split("\n"):
        reader.read(line)
    unit = reader.finish()
    table = [
        f"\t.quad {function.fingerprint}, {weight << 32 | number}"
        for function in unit.functions
        for number, weight in enumerate(function.weights)
    ]
    tables = [
        f'\t.section {BLOCKS},"a"\n\t.balign 8',
        *table,
        f'\t.section {COUNTERS},"aw",%nobits\n\t.balign 8',
        f".L{COUNTERS}:\n\t.zero {8 * len(table)}",
    ]
    return dialect.widen("\n".join([*reader.output, *tables * bool(table), ""])), unit


def _fingerprint(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest()) >> 1


class _Reader:
    def __init__(self, text: str, dialect: Dialect) -> None:
        self.output: list[str] = []
        self._dialect = dialect
        self._used = set(_USED_LABEL.findall(text))
        self._symbols = set(_FUNCTION.findall(text))
        self._globals = set(_GLOBAL.findall(text))
        self._files = dict(_FILE.findall(text))
        self._functions: list[Function] = []
        self._contents: dict[str, list[str]] = {}
        """By symbol or label: a function's code, or the directives of some data."""
        self._content: list[str] = []
        self._in_text = self._in_inline = self._is_exclusive = self._is_dead = False
        self._is_statement = True
        self._line = 0
        self._blocks = 0
        self._mnemonics: list[str] | None = None
        """Of the open block."""
        self._counter_at = -1
        self._statements: dict[tuple[str, int], set[tuple[int, int]]] = defaultdict(set)
        self._other_lines: dict[tuple[str, int], set[tuple[int, int]]] = defaultdict(set)

    def read(self, line: str) -> None:
        words = line.split(None, 1)
        first = words[0] if words else self._dialect.comment
        if first == ".loc":
            self._location(words[1].split())
        elif first.startswith(("#", self._dialect.comment)):
            if first.endswith("APP"):
                self._in_inline = not first.endswith("NO_APP")
        elif first[-1] == ":" and not self._in_inline:
            self._label(first[:-1])
        elif first[0] == "." or not self._in_text or not self._functions:
            self._directive(first, line)
        else:
            self._instruction(first, line.partition(self._dialect.comment)[0])

    def _location(self, words: list[str]) -> None:
        if "is_stmt" in words:
            self._is_statement = words[words.index("is_stmt") + 1] == "1"
        self._line = int(words[1])
        if self._functions and self._in_text and self._line and not self._is_dead:
            place, function = (self._files[words[0]], self._line), self._functions[-1]
            if not function.place[1]:
                function.place = place
            if self._mnemonics is None:
                self._mnemonics = []
            lines = self._statements if self._is_statement else self._other_lines
            lines[place].add((len(self._functions) - 1, len(function.weights)))

    def _label(self, name: str) -> None:
        is_local = name.startswith(".L")
        if is_local and name not in self._used:
            return
        if not self._in_text:
            self._content = self._contents[name] = []
        elif name in self._symbols or is_local:
            self._close_block()
            self._is_dead = False
            if not is_local and not (".cold" in name and self._functions):
                self._functions.append(Function(name))
                self._content = self._contents[name] = []
            self._content.append(f"{name}:")
        self.output.append(f"{name}:")

    def _directive(self, name: str, line: str) -> None:
        if name in _SECTIONS and not self._in_inline:
            self._close_block()
            self._in_text = name == ".text" or ".text" in line
            current = self._functions[-1].symbol if self._functions and self._in_text else ""
            self._content = self._contents.get(current, [])
        elif name == ".size":
            self._close_block()
            self._is_dead = True
        elif name == ".set":
            alias, _, value = line.split(None, 1)[1].partition(",")
            self._contents[alias] = [value]
        elif not name.startswith(_NO_CONTENT):
            self._content.append(line)
        if name != ".file" or line.split()[1][0] == '"':
            self.output.append(line)

    def _instruction(self, mnemonic: str, line: str) -> None:
        dialect = self._dialect
        if self._mnemonics is None:
            self._mnemonics = []
        if self._counter_at < 0 and not dialect.stays_first.fullmatch(mnemonic):
            self._counter_at = len(self.output)
            self.output.append("")
        self._mnemonics.append(mnemonic)
        self.output.append(line)
        self._content.append(_SMALL_CONSTANT.sub(self._relative, line) if "mov" in line else line)
        self._is_exclusive ^= bool(dialect.exclusive.fullmatch(mnemonic))
        if not self._in_inline and dialect.ends_block.fullmatch(mnemonic):
            self._close_block()
            self._is_dead = bool(dialect.never_returns.fullmatch(mnemonic))

    def _relative(self, constant: re.Match[str]) -> str:
        """An error report holds its own line number, which moves with any edit above it."""
        distance = int(constant[0]) - self._line
        return f"line{distance:+}" if abs(distance) <= _LINES_OF_A_CALL else constant[0]

    def _close_block(self) -> None:
        if self._mnemonics is None or self._is_exclusive:
            return
        code = self._dialect.increment(f".L{COUNTERS}+{8 * self._blocks}", self._mnemonics)
        if self._counter_at < 0:
            self.output.append(code)
        else:
            self.output[self._counter_at] = code
        self._functions[-1].weights.append(len(self._mnemonics))
        self._blocks += 1
        self._mnemonics, self._counter_at = None, -1

    def finish(self) -> Unit:
        self._close_block()
        known: dict[str, str] = {}
        source = re.search(r'\.file\s+"(.*)"', "\n".join(self.output[:5]))
        for function in self._functions:
            code = self._resolved(function.symbol, {}, known)
            function.fingerprint = _fingerprint(f"{source and source[1]} {code}")
        exported = {
            name: _fingerprint(self._resolved(name, {}, known))
            for name in (self._globals & self._contents.keys()) - self._symbols
            if any(not line.startswith("\t.zero") for line in self._contents[name])
        }
        lines: dict[str, dict[int, list[tuple[int, int]]]] = defaultdict(dict)
        # An instruction may be moved out of its statement, but the statement's beginning is not.
        for (file, line), blocks in (self._other_lines | self._statements).items():
            lines[file][line] = sorted(blocks)
        return Unit(self._functions, exported, dict(lines))

    def _resolved(self, name: str, labels: dict[str, str], known: dict[str, str]) -> str:
        """Its content, with labels numbered afresh and with data in place of their names."""

        def replace(found: re.Match[str]) -> str:
            word = found[0]
            if word in self._contents and word not in self._symbols:
                if word not in known:
                    known[word] = "itself"
                    known[word] = str(_fingerprint(self._resolved(word, labels, known)))
                return known[word] if word[0] == "." else _NUMBERING.sub("", word) + known[word]
            if word.startswith(".L"):
                return labels.setdefault(word, f"L{len(labels)}")
            return _NUMBERING.sub("", word) if "." in word else word

        text = "\n".join(self._contents[name])
        return text if text.startswith(("\t.string", "\t.asci")) else _NAME.sub(replace, text)
