"""From a compressed dump or an archive to plain SQL, and the refusal of one that is not whole."""

from __future__ import annotations

import os
import re
import shutil
import tarfile
from pathlib import Path

from pgweigh import process
from pgweigh.builds import Build
from pgweigh.deadline import Deadline
from pgweigh.errors import BadInput
from pgweigh.script.dumps import is_tar

_ENDS_EARLY = re.compile(
    r"end of (?:file|input)|ends unexpectedly|premature end|unfinished stream|truncated"
    r"|could not open input file|could not find (?:file|block)|could not close (?:data|LO) file"
    r"|could not uncompress data: \(null\)|invalid line in large object",
    re.IGNORECASE,
)


def cut_short(original: Path, detail: str | None = None) -> BadInput:
    return BadInput("the dump was cut short", detail, "Copy it or make it again.", str(original))


def decompress(program: str, path: Path, target: Path, build: Build, deadline: Deadline) -> None:
    search = f"{os.environ.get('PATH', os.defpath)}:{build.bindir}"
    if not shutil.which(program, path=search):
        hint = f"Install {program}, or unpack the file first."
        raise BadInput(f"the dump is compressed with {program}", hint=hint, where=str(path))
    argv: process.Argv = ["sh", "-c", 'exec "$0" -dc <"$1" >"$2"', program, path, target]
    finished = process.run(argv, env={"PATH": search}, deadline=deadline, check=False)
    if finished.status:
        raise _failure(program, finished.errors, path)


def check_tar(archive: Path, original: Path) -> None:
    """pg_restore waits for ever for the rest of one."""
    if not is_tar(archive):
        return
    try:
        with tarfile.open(archive, "r:") as tar:
            end = max(member.offset_data + member.size for member in tar)
    except tarfile.TarError:
        raise cut_short(original) from None
    # tarfile takes the end of the file for the empty blocks that close an archive.
    if archive.stat().st_size < end + -end % tarfile.BLOCKSIZE + 2 * tarfile.BLOCKSIZE:
        raise cut_short(original)


def pg_restore(
    options: process.Argv, archive: Path, original: Path, build: Build, deadline: Deadline
) -> bytes:
    argv = [build.program("pg_restore"), *options, "--", archive]
    finished = process.run(argv, env=build.env, deadline=deadline, check=False)
    if "unsupported version" in finished.errors:
        raise BadInput(
            "the dump is from a newer release than any build",
            detail=process.tail(finished.errors, 3),
            hint=f"Make it again with the pg_dump of {build.major}.",
            where=str(original),
        )
    if finished.status:
        raise _failure("pg_restore", finished.errors, original)
    return finished.stdout


def _failure(program: str, errors: str, original: Path) -> BadInput:
    detail = process.tail(errors, 3)
    if reasons := [line for line in errors.splitlines() if _ENDS_EARLY.search(line)]:
        return cut_short(original, reasons[0][:400])
    return BadInput(f"{program} cannot read the dump", detail, "Make it again.", str(original))
