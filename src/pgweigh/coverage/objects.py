"""An object file's functions and tables, in a form that does not depend on where they lie."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pgweigh import process

_SECTION = re.compile(r"^ *\d+ (\S+) +\w+ +\w+ +\w+ +(\w+) .*CONTENTS", re.MULTILINE)
_SYMBOL = re.compile(r"^(\w{16}) .{6}(.) (\S+)\t(\w+) (?:\.\w+ )?(\S+)$", re.MULTILINE)
_FUNCTION = re.compile(r"^(\w{16}) <(.*)>:\n((?:.+\n)*)", re.MULTILINE)
_INSTRUCTION = re.compile(r"^ *(\w+):\t([^\t\n]*)(?:\t\w+: R_\w+\t(\S+))?", re.MULTILINE)
_PLACE = re.compile(r"(?:# )?\w+ <([^>]*)>")
_DISTANCE = re.compile(r"-?0x\w+(?=\(%rip\))")
_PADDING = re.compile(r"(?:(?:data16|cs) )*(?:nop|xchg +%ax,%ax|int3)")
_NUMBERING = re.compile(r"\.\d+")
_IMMEDIATE = re.compile(r"\$0x(\w+)")


class Instruction(NamedTuple):
    offset: int
    """From the start of its function."""
    text: str


@dataclass
class ObjectFile:
    source: str = ""
    """The name of the C file, without its directory."""
    code: dict[str, list[Instruction]] = field(default_factory=dict)
    """By symbol. The compiler may make several of one function, such as `f.part.0`."""
    data: dict[str, list[bytes]] = field(default_factory=lambda: defaultdict(list))
    """Initial values, by variable; the static ones of several functions may share a name."""

    def symbols_by_function(self) -> dict[str, list[str]]:
        symbols = defaultdict(list)
        for symbol in sorted(self.code):
            symbols[function_of(symbol)].append(symbol)
        return symbols


def function_of(symbol: str) -> str:
    return symbol.partition(".")[0]


def read_object(path: Path) -> ObjectFile:
    """Empty if there is no such file."""
    found = ObjectFile()
    if not path.exists():
        return found
    options = ["--wide", "--section-headers", "--syms", "--disassemble", "--reloc"]
    listing = process.run(["objdump", *options, "--no-show-raw-insn", path]).text
    tables, _, code = listing.partition("\nDisassembly of section")
    content = path.read_bytes()
    starts = {name: int(start, 16) for name, start in _SECTION.findall(tables)}
    constants = {}
    for address, kind, section, size, name in _SYMBOL.findall(tables):
        if kind == "f":
            found.source = found.source or name
        elif section in starts:
            start = starts[section] + int(address, 16)
            if kind == "O" and not name.startswith(("__func__", ".L")):
                found.data[function_of(name)].append(content[start : start + int(size, 16)])
            elif name.startswith(".L"):
                width = re.search(r"\.cst(\d+)", section)
                end = start + int(width[1]) if width else content.index(b"\0", start)
                constants[name] = content[start:end].hex()
    for address, symbol, body in _FUNCTION.findall(code):
        found.code[symbol] = [
            Instruction(int(place, 16) - int(address, 16), _plain(text, target, constants))
            for place, text, target in _INSTRUCTION.findall(body)
            if not _PADDING.match(text)
        ]
    return found


def _plain(text: str, target: str, constants: dict[str, str]) -> str:
    """`target` is what the linker is to fill in, if anything."""
    if not target:
        return (
            _NUMBERING.sub("", _PLACE.sub(r"\1", _DISTANCE.sub("", text))) if "<" in text else text
        )
    name = re.split(r"[-+]", target)[0]
    if name.startswith("."):  # a literal, or some offset in a section
        target = constants.get(name, name)
    return f"{_PLACE.sub('', text)} {_NUMBERING.sub('', target)}"


def same_code(
    old: list[Instruction], new: list[Instruction], moved_lines: Container[tuple[int, int]]
) -> bool:
    """But for the line numbers that error reports hold."""

    def alike(before: str, after: str) -> bool:
        numbers = [_IMMEDIATE.search(text) for text in (before, after)]
        return (
            _IMMEDIATE.sub("", before) == _IMMEDIATE.sub("", after)
            and tuple(int(number[1], 16) for number in numbers if number) in moved_lines
        )

    return len(old) == len(new) and all(
        a.text == b.text or alike(a.text, b.text) for a, b in zip(old, new, strict=True)
    )
