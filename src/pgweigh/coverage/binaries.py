"""Where functions lie in an installed server or module."""

from __future__ import annotations

import re
from collections.abc import Collection
from pathlib import Path

from pgweigh import process
from pgweigh.builds import Build
from pgweigh.builds.link_kit import SERVER

_SYMBOL = re.compile(
    r"^ *\d+: (\w+) +\S+ (FUNC|FILE) +(\w+) +\w+ +(?:\d+|ABS) ?(\S*)", re.MULTILINE
)


def installed(build: Build, name: str) -> Path:
    return build.prefix / ("bin" if name == SERVER else "lib") / name


def function_addresses(binary: Path) -> dict[tuple[str, str], int]:
    """By C file and symbol. The file is empty unless the function is static."""
    addresses, source = {}, ""
    listing = process.run(["readelf", "--wide", "--symbols", binary]).text
    for address, kind, binding, name in _SYMBOL.findall(listing.partition("'.symtab'")[2]):
        if kind == "FILE":
            source = name
        else:
            addresses[source if binding == "LOCAL" else "", name] = int(address, 16)
    return addresses


def functions_at(binary: Path, addresses: Collection[int]) -> dict[int, list[str]]:
    """For each instruction, the function that it is compiled from and those that inline that."""
    feed = "".join(f"{address:#x}\n" for address in addresses).encode()
    argv: process.Argv = ["addr2line", "--addresses", "--functions", "--inlines", "--exe", binary]
    blocks = re.split(r"^0x(\w+)\n", process.run(argv, feed=feed).text, flags=re.MULTILINE)
    return {
        int(address, 16): lines.splitlines()[::2]
        for address, lines in zip(blocks[1::2], blocks[2::2], strict=True)
    }
