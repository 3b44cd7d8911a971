"""Limits that the kernel puts on a thread, and on all programs that it starts."""

from __future__ import annotations

import ctypes
import errno
import os
import platform
import struct
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from pgweigh.errors import RunFailed

SHARED_MEMORY = "/dev/shm"
_NEW_MOUNTS, _RECURSIVE_SLAVE = 0x20000, 0x84000
_GENERIC = {"socket": 198, "connect": 203, "seccomp": 277, "keyctl": 219}
_CALLS = {
    "x86_64": {"socket": 41, "connect": 42, "seccomp": 317, "keyctl": 250},
    "ppc64le": {"socket": 326, "connect": 328, "seccomp": 358, "keyctl": 271},
    **dict.fromkeys(("aarch64", "riscv64", "loongarch64"), _GENERIC),
}
_LOAD, _AND, _IF_EQUAL, _RETURN = 0x20, 0x54, 0x15, 0x06
_ALLOW, _REFUSE = 0x7FFF0000, 0x00050000 | errno.EACCES
_NUMBER_AT, _ARGUMENTS_AT = 0, 16
_INSTRUCTION = struct.Struct("HBBI")
_NO_NEW_PRIVILEGES, _SET_FILTER = 38, 1
_KEEP_SPECULATION = 4
"""Otherwise kernels before 5.16 slow a filtered process down, against Spectre."""


@dataclass(frozen=True)
class Confinement:
    system_call_filter: bytes = b""
    """From `refusing`. It needs no privilege."""
    own_shared_memory: bool = False
    """Only if the thread may mount, which root in a container may not."""
    disks: frozenset[int] = frozenset()
    """Those that must be visible. A thread that was confined earlier may not see a new mount."""

    def apply_to_this_thread(self) -> None:
        libc = ctypes.CDLL(None, use_errno=True)
        if self.own_shared_memory:
            _mount_shared_memory(libc)
        if self.system_call_filter:
            _filter_system_calls(libc, self.system_call_filter)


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


def _mount_shared_memory(libc: ctypes.CDLL) -> None:
    word = ctypes.c_ulong
    # As a slave, it passes none of its mounts on to the machine.
    if not (
        libc.unshare(_NEW_MOUNTS) or libc.mount(None, b"/", None, word(_RECURSIVE_SLAVE), None)
    ):
        libc.mount(b"tmpfs", SHARED_MEMORY.encode(), b"tmpfs", word(0), b"mode=1777")


def _filter_system_calls(libc: ctypes.CDLL, program: bytes) -> None:
    word = ctypes.c_ulong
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
