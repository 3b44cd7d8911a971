"""Whether two compiled builds hold the same code, whatever their debug information."""

from __future__ import annotations

import filecmp
import tempfile
from pathlib import Path

from pgweigh import process
from pgweigh.builds.build import Build

_NEVER_RUN = {"include", "pgxs", "pkgconfig", "bitcode", "doc"}


def same_machine_code(one: Build, other: Build) -> bool:
    """Of programs and modules, and also of catalog scripts, which a patch may change instead."""
    files = _files(one.prefix)
    if files != _files(other.prefix):
        return False
    server_first = sorted(files, key=lambda path: path.name != "postgres")
    return all(same_file(one.prefix / path, other.prefix / path) for path in server_first)


def _files(prefix: Path) -> set[Path]:
    paths = (path.relative_to(prefix) for path in prefix.rglob("*") if path.is_file())
    return {path for path in paths if not _NEVER_RUN & set(path.parts) and path.suffix != ".a"}


def same_file(one: Path, other: Path) -> bool:
    if filecmp.cmp(one, other, shallow=False):
        return True
    image = _loaded_image(one)
    return bool(image) and image == _loaded_image(other)


def _loaded_image(path: Path) -> bytes:
    """Empty if it is no program."""
    with tempfile.TemporaryDirectory() as directory:
        image = Path(directory, "image")
        options = ["--output-target=binary", "--remove-section=.note.gnu.build-id"]
        process.run(["objcopy", *options, path, image], check=False)
        return image.read_bytes() if image.exists() else b""
