"""Reading tar, zip and compressed files that may be huge, damaged or hostile."""

from __future__ import annotations

import bz2
import contextlib
import gzip
import io
import lzma
import posixpath
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, NamedTuple, Self

from pgweigh.errors import BadInput

_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], io.BufferedIOBase]] = {
    b"\x1f\x8b": lambda file: gzip.GzipFile(fileobj=file),
    b"BZh": bz2.BZ2File,
    b"\xfd7zXZ": lzma.LZMAFile,
}
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError)


class Member(NamedTuple):
    name: str
    content: bytes
    executable: bool = False


@dataclass
class Allowance:
    """How much one input may unpack to, archives inside it included."""

    where: str
    megabytes: int
    files: int
    _bytes_used: int = 0
    _files_used: int = 0

    def spend(self, size: int) -> None:
        self._bytes_used += size
        self._files_used += 1
        if self.bytes_left < 0 or self._files_used > self.files:
            raise BadInput(
                "input is too large once unpacked",
                detail=f"The limit is {self.megabytes} MB in {self.files} files.",
                hint="Check that this is the right file.",
                where=self.where,
            )

    @property
    def bytes_left(self) -> int:
        return self.megabytes * 2**20 - self._bytes_used


def stays_inside(name: str) -> bool:
    return not name.startswith("/") and ".." not in name.split("/") and "\0" not in name


def unpack(name: str, content: bytes, allowance: Allowance) -> list[Member] | None:
    """One layer of packing removed; None if there is none."""
    file = io.BytesIO(content)
    for magic, decompressor in _DECOMPRESSORS.items():
        if content.startswith(magic):
            with _reporting_damage(allowance.where):
                inner = decompressor(file).read(allowance.bytes_left + 1)
            allowance.spend(len(inner))
            return [Member(name.rpartition(".")[0] or name, inner)]
    if content.startswith(b"PK\x03\x04"):
        return list(_zip_members(file, allowance))
    if content[257:262] == b"ustar":
        with open_tar(file, allowance.where) as archive:
            return list(tar_members(archive, allowance))
    return None


@contextlib.contextmanager
def _reporting_damage(where: str) -> Iterator[None]:
    try:
        yield
    except (*_DAMAGE, RuntimeError) as error:  # zipfile's, for passwords and unknown methods
        raise BadInput(
            "archive cannot be read",
            detail=str(error),
            hint="Download it again. Tar, zip, gzip, bzip2 and xz are understood.",
            where=where,
        ) from None


class _StrictHeader(tarfile.TarInfo):
    """Tarfile takes a damaged header for the archive's end, which would lose files silently."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Self:
        try:
            return super().fromtarfile(archive)
        except tarfile.HeaderError as error:
            if type(error).__name__ == "EOFHeaderError":  # the closing block of zeros
                raise
            raise tarfile.ReadError(str(error)) from None


def open_tar(file: IO[bytes], where: str) -> tarfile.TarFile:
    with _reporting_damage(where):
        return tarfile.open(fileobj=file, tarinfo=_StrictHeader)


def tar_members(archive: tarfile.TarFile, allowance: Allowance) -> Iterator[Member]:
    """The regular files. Links are never made, so nothing can be written through one."""
    with _reporting_damage(allowance.where):
        for member in archive:
            allowance.spend(member.size)
            name = _checked(member.name, allowance)
            if member.issym() or member.islnk():
                folder = posixpath.dirname(name) if member.issym() else ""
                _checked(posixpath.normpath(posixpath.join(folder, member.linkname)), allowance)
            elif member.isfile() and (file := archive.extractfile(member)):
                yield Member(name, file.read(), bool(member.mode & 0o100))


def extract(archive: tarfile.TarFile, allowance: Allowance, root: Path) -> None:
    for member in tar_members(archive, allowance):
        target = root / member.name
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(member.content)
        target.chmod(0o755 if member.executable else 0o644)


def _zip_members(file: IO[bytes], allowance: Allowance) -> Iterator[Member]:
    with _reporting_damage(allowance.where), zipfile.ZipFile(file) as archive:
        for member in archive.infolist():
            allowance.spend(member.file_size)
            name = _checked(member.filename.replace("\\", "/"), allowance)
            if not member.is_dir():
                with archive.open(member) as content:
                    yield Member(name, content.read(member.file_size + 1))


def _checked(name: str, allowance: Allowance) -> str:
    if not stays_inside(name):
        raise BadInput(
            "archive reaches outside its folder",
            detail=f"It names {name!r}.",
            hint="Do not trust it.",
            where=allowance.where,
        )
    return posixpath.normpath(name)


def size_of(path: Path, what: str) -> int:
    """Of a regular file. A pipe or a device is refused, since reading it might never end."""
    if not path.is_file():
        problem = "is not a regular file" if path.exists() else "not found"
        raise BadInput(f"{what} {problem}", hint="Check the path.", where=str(path))
    return path.stat().st_size
