"""psql's backslash commands: their names, where they end, and their arguments."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

from pgweigh.script.statement import Category
from pgweigh.script.tokens import NAME_CHAR, SPACES, plain_spaces


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_FULL_NAMES = {
    "c": "connect",
    "e": "edit",
    "h": "help",
    "i": "include",
    "ir": "include_relative",
    "o": "out",
    "p": "print",
    "q": "quit",
    "r": "reset",
    "w": "write",
}
CONDITIONALS = _names("if elif else endif")
SENDERS = _names("g gx gset gexec gdesc crosstabview watch parse sendpipeline")
BINDERS = _names("bind bind_named")
_SESSION = _names("set unset pset connect cd encoding setenv getenv out a C f H html t T x")
KNOWN = (
    CONDITIONALS
    | SENDERS
    | BINDERS
    | _SESSION
    | frozenset(_FULL_NAMES.values())
    | _names(
        "close_prepared conninfo copy copyright echo qecho warn ef ev errverbose flush"
        " flushrequest getresults password prompt restrict unrestrict s sf sf+ sv sv+"
        " startpipeline syncpipeline endpipeline timing ! ?"
    )
)
_LISTING = re.compile(r"d[A-Za-z+]*|(?:l|list)[x+]*|z[Sx]*|lo_\w+[x+]*")
_WHOLE_LINE = _names("copy ef ev help sf sf+ sv sv+ unrestrict !")
_PIPES = _names("g gx out write")

_NAME = re.compile(rf"\\([^{SPACES}\\]*+)")
_QUOTED = r"""'(?>[^'\\\n]++|\\[^\n]?|'')*+'?|"[^"\n]*+"?|`[^`\n]*+`?"""
_ARGUMENTS = re.compile(rf"""(?>[^'"`\\\n]++|{_QUOTED})*+""")
_ARGUMENT = re.compile(rf"""(?>[^'"`{SPACES}]++|{_QUOTED})++""")
_PIPE = re.compile(rf"[{SPACES}]*+(?:\([^)\\\n]*+\)[{SPACES}]*+)?\|")
_REST_OF_LINE = re.compile(r"[^\n]*+")
_PART = re.compile(rf""":(['"]?)({NAME_CHAR}+)\1|{_QUOTED}""")
_ESCAPE = re.compile(r"''|\\([0-7]{1,3}|x[0-9A-Fa-f]{1,2}|.)")
_ESCAPED = {"n": "\n", "t": "\t", "b": "\b", "r": "\r", "f": "\f"}
_COPY_SOURCE = re.compile(
    r"""(?:"[^"]*+"|[^"('])*?(?:\([^()]*+\)\s*+)?\bfrom\s*+((?>'[^']*+')++|(?<=\s)[^\s;]++)""", re.I
)


class Meta(NamedTuple):
    name: str
    argument: str
    text: str


def scan_meta(line: str, start: int) -> tuple[Meta, int]:
    """The command whose backslash is at `start`, and where it ends."""
    head = _NAME.match(line, start)
    assert head
    name = "copy" if head[1].lower() == "copy" else _FULL_NAMES.get(head[1], head[1])
    whole_line = (
        name in _WHOLE_LINE
        or not is_known(name)
        or (name in _PIPES and _PIPE.match(line, head.end()))
    )
    rest = (_REST_OF_LINE if whole_line else _ARGUMENTS).match(line, head.end())
    assert rest
    argument = rest[0].strip(SPACES)
    if not argument.isascii():
        argument = re.sub(rf"({_QUOTED})|.", lambda m: m[1] or plain_spaces(m[0]), argument)
    return Meta(name, argument, f"{head[0]} {argument}" if argument else head[0]), rest.end()


def is_known(name: str) -> bool:
    return name in KNOWN or _LISTING.fullmatch(name) is not None


def category(name: str) -> Category:
    if name in ("copy", "lo_import", "lo_export"):
        return Category.WORK
    return Category.SESSION if name in _SESSION else Category.OTHER


def copy_source(argument: str) -> str | None:
    """What a `\\copy` reads: `stdin`, `pstdin`, `program`, or a file's name, perhaps quoted."""
    match = _COPY_SOURCE.match(argument)
    if match and match[1].lower() in ("stdin", "stdout", "pstdin", "pstdout", "program"):
        return match[1].lower().replace("out", "in")
    return match and match[1]


def arguments(argument: str, variables: Mapping[str, str]) -> list[str | None]:
    """Each argument's value; None where only running the script can tell."""
    return [_value(match[0], variables) for match in _ARGUMENT.finditer(argument)]


def parse_boolean(text: str) -> bool | None:
    text = text.lower()
    for value, words in ((True, ("true", "yes", "on", "1")), (False, ("false", "no", "off", "0"))):
        if text not in ("", "o") and any(word.startswith(text) for word in words):
            return value
    return None


def _value(text: str, variables: Mapping[str, str]) -> str | None:
    known = True

    def expand(match: re.Match[str]) -> str:
        nonlocal known
        quote, name = match[1], match[2]
        if name in variables:
            return quote + variables[name].replace(quote, quote * 2) + quote
        if name or match[0][0] == "`":
            known = False
        return _ESCAPE.sub(_unescape, match[0][1:-1]) if match[0][0] == "'" else match[0]

    value = _PART.sub(expand, text)
    return value if known else None


def _unescape(match: re.Match[str]) -> str:
    code = match[1]
    if code is None:
        return "'"
    if code[0] in "01234567" or len(code) > 1:
        byte = int(code[1:], 16) if code[0] == "x" else int(code, 8) % 256
        return bytes([byte]).decode("utf-8", "surrogateescape")
    return _ESCAPED.get(code, code)
