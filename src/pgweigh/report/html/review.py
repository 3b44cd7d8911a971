"""A review's blocks in sections, and the files with which a reader can repeat it."""

from __future__ import annotations

import base64
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from pgweigh.engine.packing import Enclosure
from pgweigh.report.review import Block, Text

_LONGEST_SHOWN_PATCH = 100_000


@dataclass
class Section:
    heading: str
    groups: list[list[Block]] = field(default_factory=lambda: [[]])
    """Each finding starts a group."""
    items: int = 0

    @property
    def id(self) -> str:
        return "-".join(re.findall("[a-z]+", self.heading.lower())) or "opening"


def sections(blocks: Iterable[Block]) -> list[Section]:
    found = [Section("")]
    for block in blocks:
        if isinstance(block, Text):
            if block.kind == "heading":
                found.append(Section(block.text))
                continue
            if block.kind == "finding":
                found[-1].groups.append([])
            found[-1].items += len(block.items)
        found[-1].groups[-1].append(block)
    return [section for section in found if any(section.groups)]


@dataclass(frozen=True)
class Attachment:
    name: str
    content: bytes

    @property
    def address(self) -> str:
        """In short lines, which mail leaves alone and a browser joins."""
        return f"data:application/octet-stream;base64,{base64.encodebytes(self.content).decode()}"

    @property
    def text(self) -> str:
        """Empty for an archive, or a patch that is too long to read in a page."""
        is_readable = len(self.content) <= _LONGEST_SHOWN_PATCH and b"\0" not in self.content
        return self.content.decode(errors="replace") if is_readable else ""


def attachments(enclosure: Enclosure) -> Iterator[Attachment]:
    """The bundle first."""
    yield Attachment("review.tar.gz", enclosure.bundle)
    yield from (Attachment(*patch) for patch in enclosure.patches)
