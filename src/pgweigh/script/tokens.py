"""SQL's lexical rules as psql has them, and the tokens of one statement."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

ODD_SPACES = "\u00a0\u2002\u2003\u2007\u2009\u200b\u202f\u3000\ufeff"
"""Web archives put these for spaces."""
SPACES = " \t\n\r\f\v" + ODD_SPACES
_NOT_LETTER = rf"\x00-\x23\x25-\x2f\x3a-\x40\x5b-\x5e\x60\x7b-\x7f{ODD_SPACES}"
NAME_CHAR = rf"[^{_NOT_LETTER}$]"
_LETTER = rf"[^{_NOT_LETTER}$0-9]"
WORD = rf"{_LETTER}[^{_NOT_LETTER}]*+"
NUMBER = rf"(?:\$[0-9]++|[0-9]++(?:\.(?!\.)[0-9]*+)?(?:[eE][-+][0-9]++)?)(?:{WORD})?"
DOLLAR_TAG = rf"\$(?:{_LETTER}{NAME_CHAR}*+)?\$"
QUOTE_START = r"(?:[eEbBxXnN]|[uU]&)?'|\""

# Before Python 3.11.5, `*+` after a group loses its place unless the group is atomic, `(?>`.
_STRING_END = re.compile(r"(?>[^']++|'')*+'")
_ESCAPED_STRING_END = re.compile(r"(?>[^'\\]++|''|\\.)*+'", re.DOTALL)
_BITS_END = re.compile(r"[^']*+'")
_NAME_END = re.compile(r'(?>[^"]++|"")*+"')
_COMMENT_EDGE = re.compile(r"/\*|\*/")
_TOKEN = re.compile(
    rf"(?P<space>[{SPACES}]++)|(?P<comment>--[^\n]*+)|(?P<block>/\*)|(?P<quoted>{QUOTE_START})"
    rf"|(?P<word>{WORD})|(?P<dollar>{DOLLAR_TAG})|(?P<variable>:{NAME_CHAR}++)"
    rf"|(?P<other>{NUMBER}|::|\\[;:])|(?P<meta>\\[^\n]*+)|."
)
_TO_SPACE = str.maketrans(dict.fromkeys(ODD_SPACES, " "))


class Token(NamedTuple):
    kind: str
    """space, comment, quoted, dollar, word, variable, meta, other or unclosed."""
    text: str
    start: int


def quote_end(text: str, position: int, opener: str, standard_strings: bool) -> int:
    """Where the quote or dollar quote that `opener` began ends; -1 if not in this text."""
    first = opener[0].lower()
    if first == "$":
        found = text.find(opener, position)
        return found if found < 0 else found + len(opener)
    if first == '"':
        pattern = _NAME_END
    elif first in "bx":
        pattern = _BITS_END
    elif first == "e" or (first != "u" and not standard_strings):
        pattern = _ESCAPED_STRING_END
    else:
        pattern = _STRING_END
    match = pattern.match(text, position)
    return match.end() if match else -1


def comment_end(text: str, position: int, depth: int) -> tuple[int, int]:
    """Scans `depth` nested comments; gives where it stopped and how many are still open."""
    for edge in _COMMENT_EDGE.finditer(text, position):
        depth += 1 if edge[0] == "/*" else -1
        if not depth:
            return edge.end(), 0
    return len(text), depth


def tokens(text: str, standard_strings: bool = True) -> Iterator[Token]:
    position = 0
    while match := _TOKEN.match(text, position):
        kind, end = match.lastgroup or "other", match.end()
        if kind == "block":
            end, depth = comment_end(text, end, 1)
            kind = "unclosed" if depth else "comment"
        elif kind in ("quoted", "dollar"):
            end = quote_end(text, end, match[0], standard_strings)
            if end < 0:
                kind, end = "unclosed", len(text)
        yield Token(kind, text[position:end], position)
        position = end


def solid_tokens(text: str, standard_strings: bool = True) -> Iterator[Token]:
    """The tokens that the server's parser sees."""
    return (t for t in tokens(text, standard_strings) if t.kind not in ("space", "comment", "meta"))


def code_words(text: str, standard_strings: bool = True) -> Iterator[str]:
    """The tokens in lower case, and in place of each dollar quote those of the code in it."""
    for kind, part, _ in solid_tokens(text, standard_strings):
        if kind == "dollar":
            tag = part.index("$", 1) + 1
            yield from code_words(part[tag:-tag], standard_strings)
        else:
            yield part.lower()


def trim(text: str, standard_strings: bool) -> str:
    """Without the comments at its end, which could swallow a terminator."""
    if "--" not in text and "/*" not in text:
        return text.rstrip(SPACES)
    end = 0
    for token in tokens(text, standard_strings):
        if token.kind not in ("space", "comment"):
            end = token.start + len(token.text)
    return text[:end]


def fold(text: str, standard_strings: bool = True) -> str:
    """Without comments, and with one space wherever there was any, except inside quotes."""
    parts: list[str] = []
    for token in tokens(text, standard_strings):
        if token.kind not in ("space", "comment") or token.text.startswith("/*+"):
            parts.append(token.text)
        elif parts and parts[-1] != " ":
            parts.append(" ")
    return "".join(parts).strip(" ")


def plain_spaces(text: str) -> str:
    return text.translate(_TO_SPACE)


def respaced(text: str, standard_strings: bool, has_code: bool) -> str:
    """With plain spaces outside quotes, since the server would refuse the odd ones.

    With `has_code`, dollar quotes hold a routine's body and get them too.
    """
    parts = []
    for kind, part, _ in tokens(text, standard_strings):
        if kind == "space":
            part = plain_spaces(part)
        elif kind == "dollar" and has_code:
            tag = part[: part.index("$", 1) + 1]
            part = tag + respaced(part[len(tag) : -len(tag)], standard_strings, False) + tag
        parts.append(part)
    return "".join(parts)


def unquote(text: str) -> str:
    """The content of a plain string or quoted name; anything else as it is."""
    if len(text) > 1 and text[0] in "'\"":
        return text[1:-1].replace(text[0] * 2, text[0])
    return text
