"""Scripts for a mail: in ASCII and folded to its width, with their meaning left alone."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator, Mapping

from pgweigh.report.columns import WIDTH
from pgweigh.script.tokens import Token, tokens

_MOST_LINES = 40
_LONGEST_LINE = 200
"""What cannot be folded may pass the margin by so much."""
_COPY_DATA = re.compile(r"(?ims)(?<=\bstdin)(\b[^;\n]*;?[^\n]*\n.*?(?:^\\\.$|\Z))")
_OTHER_LANGUAGE = re.compile(r"(?i)\blanguage\s+(?!'?(?:plpg)?sql\b)")
_LITERAL_PIECE = re.compile(r"(?:[^']|''){1,48}(?:(?<= )|$)|(?:[^']|''){1,48}")


def short_scripts(scripts: Mapping[str, str]) -> Iterator[list[str]]:
    """As many as make a short listing, the later ones first, since set-ups come before them."""
    shown: dict[str, list[str]] = {}
    for name, text in reversed(list(scripts.items())):
        lines = (mailable(text, is_sql=not name.endswith(".c")) or "").splitlines()
        if lines and len(lines) + sum(map(len, shown.values())) <= _MOST_LINES:
            shown[name] = lines
    return ([f"{name}:", "", *shown[name]] for name in scripts if name in shown)


def mailable(script: str, *, is_sql: bool = True) -> str | None:
    """None if no mail could carry it. It must not be indented, which would change its strings."""
    parts = _COPY_DATA.split(script.strip("\n")) if is_sql else ["", script.strip("\n")]
    has_bodies = not _OTHER_LANGUAGE.search(script)
    text = "".join(part if n % 2 else _folded(part, has_bodies) for n, part in enumerate(parts))
    is_plain = re.fullmatch(r"[ -~\t\n]*", text)
    return text if is_plain and max(map(len, text.split("\n"))) <= _LONGEST_LINE else None


def _folded(sql: str, has_bodies: bool) -> str:
    lines, indent = [""], ""
    for space, word in _words(sql, has_bodies):
        if "\n" in space:
            *ends, indent = space.split("\n")
            lines += [*[""] * (len(ends) - 1), indent]
        elif lines[-1].strip() and len(lines[-1] + space + word.partition("\n")[0]) > WIDTH:
            # A mark belongs to the line that it is on.
            lines += [f"{lines.pop()}{space}" if "pgweigh:" in word else f"{indent[:20]}  "]
        else:
            lines[-1] += space
        if word.startswith("--") and "pgweigh:" not in word and len(lines[-1] + word) > WIDTH:
            own = textwrap.wrap(word[2:], WIDTH - len(indent[:20]) - 5, break_long_words=False)
            word = f"\n{indent[:20]}".join(f"-- {line.strip()}" for line in own)
        first, *rest = word.split("\n")
        lines[-1:] = [lines[-1] + first, *rest]
    return "\n".join(lines)


def _words(sql: str, has_bodies: bool) -> Iterator[tuple[str, str]]:
    """What must stay on one line, each with the space before it."""
    space, word = "", ""
    for is_space, text in _pieces(sql, has_bodies):
        if is_space and word:
            yield space, word
            space, word = "", ""
        space, word = space + text * is_space, word + text * (not is_space)
    yield space, word


def _pieces(sql: str, has_bodies: bool) -> Iterator[tuple[bool, str]]:
    """The tokens, with whether a line may end in their place."""
    before = Token("space", "", 0)
    for token in tokens(sql):
        kind, text, _ = token
        if kind == "dollar" and has_bodies and before.text.lower() in ("do", "as"):
            tag = text[: text.index("$", 1) + 1]
            yield from [(False, tag), *_pieces(text[len(tag) : -len(tag)], False), (False, tag)]
        elif text[0] == "'" and kind == "quoted" and before.text != ":" and "\n" not in text:
            yield from _literal(text)
        elif text == ",":
            yield from [(False, text), (True, "")]
        else:
            yield kind == "space", text
        before = before if kind == "space" else token


def _literal(quoted: str) -> Iterator[tuple[bool, str]]:
    """SQL joins strings that only a line end separates."""
    if not quoted.isascii():
        inside = map(_escaped, quoted.replace("\\", "\\\\"))
        is_text = not re.search("[\ud800-\udfff]", quoted)
        yield from [(True, " "), (False, f"U&{''.join(inside)}" if is_text else quoted)]
    elif len(quoted) > WIDTH - 4 and "\\" not in quoted:
        yield False, "\n  ".join(f"'{piece}'" for piece in _LITERAL_PIECE.findall(quoted[1:-1]))
    else:
        yield False, quoted


def _escaped(character: str) -> str:
    code = ord(character)
    return character if code < 0x80 else f"\\{code:04X}" if code <= 0xFFFF else f"\\+{code:06X}"
