"""Keeping the compiler's assembly in each object file, so that one compilation gives two builds.

The linker drops the section that holds it, so the build that is timed is what it would have been.
The counting build is made from it later, if one is needed.
"""

from __future__ import annotations

import contextlib
import shutil
import struct
from collections.abc import Iterator
from pathlib import Path

from pgweigh import process
from pgweigh.builds.cache import Entry, Record, digest
from pgweigh.builds.recipe import default_compiler, isolated

_SECTION = ".pgweigh.assembly"
_ASSEMBLER = rf"""#!/bin/sh
work=$(mktemp -d) || exit
trap 'rm -rf "$work"' EXIT
case $* in
*.s) for source; do :; done ;;
*-o\ *) source=$work/piped.s; cat >"$source"; set -- "$@" "$source" ;;
*) "$REAL_AS" "$@"; exit ;;
esac
awk '/^\t\.(section|text|data|bss)/ {{ debug = /\.debug_/ }} !debug' "$source" |
    gzip -1n >"$work/kept"
printf '\n.section {_SECTION},"e"\n.incbin "%s"\n' "$work/kept" >"$work/keep.s"
"$REAL_AS" "$@" "$work/keep.s"
"""
VERSION = digest(_ASSEMBLER)[:12]
_CLANG = {"CCC_OVERRIDE_OPTIONS": "# +-fno-integrated-as"}


@contextlib.contextmanager
def keeping_assembly(compiler: str) -> Iterator[dict[str, str]]:
    """The environment in which the compiler keeps it; empty if the compiler fails in that."""

    def fill(directory: Path) -> Record:
        (directory / "as").write_text(_ASSEMBLER)
        (directory / "as").chmod(0o755)
        return {"description": "the assembler that keeps its input"}

    compiler = compiler if shutil.which(compiler) else default_compiler()
    entry = Entry(f"assembler-{VERSION}")
    with entry.use(fill):
        real = process.run(isolated([compiler, "-print-prog-name=as"], {})).text.strip()
        env = {"COMPILER_PATH": str(entry.path), "REAL_AS": real, **_CLANG}
        trial = isolated([compiler, "-g", "-c", "-xc", "-", "-o", "/dev/null"], env)
        works = not process.run(trial, feed=b"int f(void) { return 0; }", check=False).status
        yield env if works else {}


def kept_in(object_file: Path) -> bytes | None:
    """Gzipped."""
    return elf_section(object_file, _SECTION)


def elf_section(path: Path, name: str) -> bytes | None:
    """A call of objcopy for each of a build's objects would take ten times as long."""
    image = path.read_bytes()
    if not image.startswith(b"\x7fELF\x02\x01"):
        return None
    table, size, count, names = struct.unpack_from("<Q10xHHH", image, 0x28)
    sections = [struct.unpack_from("<I20xQQ", image, table + n * size) for n in range(count)]
    for name_at, start, length in sections:
        if image.startswith(f"{name}\0".encode(), sections[names][1] + name_at):
            return image[start : start + length]
    return None
