"""What instrumenting needs to know of each processor's assembly; pure."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Dialect:
    comment: str
    ends_block: re.Pattern[str]
    """Of a mnemonic, as are the next three."""
    never_returns: re.Pattern[str]
    stays_first: re.Pattern[str]
    """A landing pad for indirect jumps."""
    exclusive: re.Pattern[str]
    """Opens or closes a sequence that would never succeed with a store in it."""
    increment: Callable[[str, Sequence[str]], str]
    """Code that adds one to a counter, given the mnemonics that follow it."""
    widen: Callable[[str], str]
    """Lets all jumps reach as far as the longer code needs."""


_SETS_FLAGS = re.compile(r"(cmp|test|add|sub|and|or|xor|neg)[bwlq]|callq?|retq?")
_IGNORES_FLAGS = re.compile(r"mov.*|lea[lq]|pushq|popq|cltq|nop|leave")


def _increment_x86(counter: str, following: Sequence[str]) -> str:
    deciding = next((each for each in following if not _IGNORES_FLAGS.fullmatch(each)), "")
    if _SETS_FLAGS.fullmatch(deciding):
        return f"\tincq {counter}(%rip)"
    # The flags may be in use, and so may the 128 bytes below the stack pointer.
    return (
        f"\tleaq -128(%rsp),%rsp; pushq %rax; movq {counter}(%rip),%rax; leaq 1(%rax),%rax; "
        f"movq %rax,{counter}(%rip); popq %rax; leaq 128(%rsp),%rsp"
    )


def _increment_arm(counter: str, _: Sequence[str]) -> str:
    place = f"[x16,#:lo12:{counter}]"
    return (
        f"\tstp x16,x17,[sp,#-16]!; adrp x16,{counter}; ldr x17,{place}; add x17,x17,#1; "
        f"str x17,{place}; ldp x16,x17,[sp],#16"
    )


_ARM_WIDENINGS = [
    # A test of one bit reaches 32 kB.
    (r"\ttbz\t(.*), (\.L\w+)", r"\ttbnz \1, .+8; b \2"),
    (r"\ttbnz\t(.*), (\.L\w+)", r"\ttbz \1, .+8; b \2"),
    # Jump tables of one or two bytes, as gcc and as clang write them.
    (
        r"\tldr[bh]\t(w\d+), \[(\w+),(\w+),uxtw.*\n(\tadr\t.*\.Lrtx.*\n\tadd\t.*sxt)[bh]",
        r"\tldr\t\1, [\2,\3,uxtw #2]\n\4w",
    ),
    (
        r"(\tadr\t.*\.LBB.*\n)\tldr[bh]\t(w\d+), \[(\w+), (\w+).*",
        r"\1\tldr\t\2, [\3, \4, lsl #2]",
    ),
    (r"\t\.(?:byte|2byte|hword)\t(\(\.L\w+ ?- ?\.L(?:rtx|BB))", r"\t.word\t\1"),
    (r"\n(\.LJTI)", r"\n\t.p2align 2\n\1"),
]


def _widen_arm(text: str) -> str:
    for pattern, replacement in _ARM_WIDENINGS:
        text = re.sub(pattern, replacement, text)
    return text


_NONE = re.compile("(?!)")
DIALECTS = {
    "x86_64": Dialect(
        comment="#",
        ends_block=re.compile(r"j\w+|retq?|notrack|ud2"),
        never_returns=re.compile(r"jmpq?|retq?|notrack|ud2"),
        stays_first=re.compile("endbr64"),
        exclusive=_NONE,
        increment=_increment_x86,
        widen=str,
    ),
    "aarch64": Dialect(
        comment="//",
        ends_block=re.compile(
            r"br?|ret\w*|[ct]bn?z|b\.?(eq|ne|c[sc]|h[si]|l[oste]|mi|pl|v[sc]|g[et])"
        ),
        never_returns=re.compile(r"br?|ret\w*"),
        stays_first=re.compile("bti|hint|paci[ab]sp"),
        exclusive=re.compile(r"lda?x[rp][bh]?|stl?x[rp][bh]?"),
        increment=_increment_arm,
        widen=_widen_arm,
    ),
}
