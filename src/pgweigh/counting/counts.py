"""What each part of a batch cost, read from the output of its session; pure."""

from __future__ import annotations

import json
import re
import zlib
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Literal

Block = tuple[int, int]
"""A function's fingerprint, and the block's number in it."""
MARK = "\x1epgweigh part "
_MARK = re.compile(rf"{MARK}(\d+)\n".encode())
_RECORD = re.compile(rb"\x1epgweigh(\{.*)\n")
_CODE = re.compile(rb'"code":[][\d,]*\]')
_MESSAGE = re.compile(rb"^psql:[^\n]*?:\d+: ((?:ERROR|FATAL|PANIC|error): )?(.*)\n", re.MULTILINE)
_TIMING = re.compile(rb"^Time: ([\d.]+) ms.*\n", re.MULTILINE)
_SUMMED: tuple[str, ...] = (
    "instructions",
    "changed",
    "copied",
    "cpu",
    "held",
    "kept",
    "buffers",
    "reads",
    "writes",
    "wal_bytes",
)
_SUMMED += ("locks", "lwlocks", "syncs", "estimate")
_MOST_KEPT_BYTES = 4 << 20
_BYTES_AN_INSTRUCTION = 8


@dataclass(slots=True)
class Counts:
    """Of one execution, with its parallel workers."""

    instructions: int = 0
    changed: int = 0
    """Those of them in changed functions."""
    copied: int = 0
    """The bytes that it had the C library copy, fill or measure."""
    cpu: int = 0
    """In nanoseconds, and noisy. It stands in where the server's code has no counters."""
    memory: int = 0
    """The most bytes that were live in one process's memory contexts, over those at the start."""
    held: int = 0
    """The sum of that for each name of a context, in which a few leaked bytes show at once."""
    kept: int = 0
    """The bytes that stayed afterwards."""
    buffers: int = 0
    reads: int = 0
    writes: int = 0
    wal_bytes: int = 0
    locks: int = 0
    lwlocks: int = 0
    syncs: int = 0
    workers: int = 0
    estimate: int = 0
    """The rows that its plans expected."""
    context: str = ""
    """The memory context that grew most."""
    keeper: str = ""
    """The one that kept most."""
    plan: tuple[str, ...] = ()
    answer: tuple[int, int] = (0, 0)
    """Checksums of its lines in their order, and in any order."""
    trouble: Literal["", "error", "endless", "crash"] = ""
    message: str = ""
    blocks: dict[Block, int] | None = None
    """Those of changed functions: in detail all, otherwise those new to the session."""
    functions: dict[int, int] | None = None
    """In detail only, as is the next: instructions by fingerprint."""
    output: bytes = b""

    @property
    def work(self) -> int:
        """Its instructions, and about as many as would take the time that the copying does."""
        return self.instructions + self.copied // _BYTES_AN_INSTRUCTION


@dataclass
class BatchCounts:
    parts: dict[int, Counts] = field(default_factory=dict)
    """By position. Those that psql never got to are missing."""
    functions: set[int] = field(default_factory=set)
    """All that were executed, by the set-up too."""
    blocks: set[Block] = field(default_factory=set)
    """The same for the blocks of changed functions."""

    @property
    def failed(self) -> set[int]:
        return {number for number, counts in self.parts.items() if counts.trouble}


def read_counts(output: bytes, detail: Collection[int] = ()) -> BatchCounts:
    """A mark comes before each part, and one with the number of parts after the last."""
    found = BatchCounts()
    start, *pieces = _MARK.split(output)
    _read_part(start, found, detail=False)
    for number, text in zip(pieces[::2], pieces[1::2], strict=True):
        is_wanted = int(number) in detail
        own = text if is_wanted or not detail else _CODE.sub(b'"code":[]', text)
        found.parts[int(number)] = _read_part(own, found, detail=is_wanted)
    return found


def _read_part(text: bytes, batch: BatchCounts, *, detail: bool) -> Counts:
    counts, plan = Counts(), []
    functions: Counter[int] = Counter()
    blocks: Counter[Block] = Counter()
    for record in map(json.loads, _RECORD.findall(text)):
        for name in _SUMMED:
            setattr(counts, name, getattr(counts, name) + record.get(name, 0))
        if record["memory"] > counts.memory:
            counts.memory, counts.context = record["memory"], record["context"]
        counts.workers += "buffers" not in record
        counts.keeper = record["keeper"] or counts.keeper
        counts.trouble = "endless" if record["stopped"] else counts.trouble
        plan += record["plan"][:-1]
        for entry in record["code"][:-1]:
            if len(entry) == 2:
                functions[entry[0]] += entry[1]
            else:
                blocks[entry[0], entry[1]] += entry[2]
    counts.kept = max(0, counts.kept)
    batch.functions.update(functions)
    batch.blocks.update(blocks)
    text = _RECORD.sub(b"", text)
    if b"psql:" in text:
        if error := next((found for found in _MESSAGE.finditer(text) if found[1]), None):
            counts.trouble = counts.trouble or "error"
            counts.message = (error[1] + error[2][:300]).decode(errors="replace")
        text = _MESSAGE.sub(b"", text)
    if not counts.cpu:
        counts.cpu = int(1e6 * sum(map(float, _TIMING.findall(text))))
        text = _TIMING.sub(b"", text)
    counts.plan, counts.blocks = tuple(plan), dict(blocks) or None
    counts.answer = zlib.crc32(text), zlib.crc32(b"\n".join(sorted(text.split(b"\n"))))
    if detail:
        counts.functions, counts.output = dict(functions), text[:_MOST_KEPT_BYTES]
    return counts
