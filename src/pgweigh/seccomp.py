"""Filters with which the kernel refuses system calls. They need no privilege."""

from __future__ import annotations

import ctypes
import errno
import os
import platform
import struct
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from pgweigh.errors import RunFailed

_GENERIC = {"socket": 198, "connect": 203, "seccomp": 277}
_CALLS = {
    "x86_64": {"socket": 41, "connect": 42, "seccomp": 317},
    "ppc64le": {"socket": 326, "connect": 328, "seccomp": 358},
    **dict.fromkeys(("aarch64", "riscv64", "loongarch64"), _GENERIC),
}
_LOAD, _AND, _IF_EQUAL, _RETURN = 0x20, 0x54, 0x15, 0x06
_ALLOW, _REFUSE = 0x7FFF0000, 0x00050000 | errno.EACCES
_NUMBER_AT, _ARGUMENTS_AT = 0, 16
_INSTRUCTION = struct.Struct("HBBI")
_NO_NEW_PRIVILEGES, _SET_FILTER = 38, 1
_KEEP_SPECULATION = 4
"""Otherwise kernels before 5.16 slow a filtered process down, against Spectre."""


class Argument(NamedTuple):
    position: int
    value: int
    mask: int = 0xFFFFFFFF


def refusing(calls: Mapping[str, Iterable[Argument]]) -> bytes:
    """A filter that refuses each call, unless it has one of the arguments listed for it."""
    program = [(_LOAD, 0, 0, _NUMBER_AT)]
    for name, exceptions in calls.items():
        block = []
        for argument in exceptions:
            block += [
                (_LOAD, 0, 0, _ARGUMENTS_AT + 8 * argument.position),
                (_AND, 0, 0, argument.mask),
                (_IF_EQUAL, 0, 1, argument.value),
                (_RETURN, 0, 0, _ALLOW),
            ]
        program += [(_IF_EQUAL, 0, len(block) + 1, _number(name)), *block, (_RETURN, 0, 0, _REFUSE)]
    return b"".join(_INSTRUCTION.pack(*each) for each in [*program, (_RETURN, 0, 0, _ALLOW)])


def apply_to_this_thread(program: bytes) -> None:
    """For good, and to all that the thread starts."""
    libc, word = ctypes.CDLL(None, use_errno=True), ctypes.c_ulong
    code = ctypes.create_string_buffer(program)
    header = struct.pack("HP", len(program) // _INSTRUCTION.size, ctypes.addressof(code))
    if libc.prctl(_NO_NEW_PRIVILEGES, *map(word, (1, 0, 0, 0))) or libc.syscall(
        *map(word, (_number("seccomp"), _SET_FILTER, _KEEP_SPECULATION)), header
    ):
        raise _unavailable(f"seccomp: {os.strerror(ctypes.get_errno())}")


def _number(name: str) -> int:
    if platform.machine() not in _CALLS:
        raise _unavailable(f"pgweigh does not know the system calls of {platform.machine()}.")
    return _CALLS[platform.machine()][name]


def _unavailable(detail: str) -> RunFailed:
    hint = f"A dump needs Linux 4.17 or later, not emulated, on one of: {', '.join(_CALLS)}."
    return RunFailed("cannot keep the servers from reaching others", detail, hint)
