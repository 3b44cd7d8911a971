"""Compare two builds' output, leaving out what differs by chance."""

from __future__ import annotations

import re
import tempfile
from pathlib import Path

from pgweigh import process

# A bare number may be a result, so an OID is only masked where its neighbours say it is one.
_BY_CHANCE = re.compile(
    r"(?:(?P<name>\bpg_(?:toast_temp|toast|temp)_|\bRI_ConstraintTrigger_[ac]_)\d+"
    r"|(?P<word>\b(?i:oid|relation|index|function|type|constraint|database|process) )\d{4,}"
    r"|(?P<file>\bbase/)\d+/\d+"
    r"|(?P<scratch>pgweigh-work-)[\w/-]+)"
)
_TIMING = re.compile(r"^Time: [\d.]+ ms.*\n", re.MULTILINE)


def masked(text: str) -> str:
    """Without OIDs, pgweigh's temporary paths and the lines of \\timing."""
    return _BY_CHANCE.sub(lambda found: f"{found[found.lastgroup or 0]}N", _TIMING.sub("", text))


def read_output(path: Path) -> str:
    """Bytes that are not UTF-8 are spelt out, so that they still tell two outputs apart."""
    return path.read_bytes().decode(errors="backslashreplace")


def difference(old: str, new: str, old_name: str, new_name: str) -> str:
    """A unified diff, empty if the texts are equal. difflib is too slow for a large dump."""
    if old == new:
        return ""
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(old.encode())
        argv = ["diff", "-a", "-u", f"--label={old_name}", f"--label={new_name}", file.name, "-"]
        finished = process.run(argv, feed=new.encode(), check=False)
    return finished.text or finished.errors


def changed_lines(diff: str) -> list[str]:
    """The lines that one file's diff adds and removes, each with its sign."""
    return [line for line in diff.partition("\n@@")[2].split("\n") if line.startswith(("+", "-"))]
