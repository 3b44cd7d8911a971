"""What a patch does to the text of C files; pure."""

from __future__ import annotations

import bisect
import difflib
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

_LITERAL_OR_COMMENT = re.compile(
    r"""("(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')|/\*.*?\*/|//[^\n]*""", re.DOTALL
)
_DIRECTIVE = re.compile(r"^[ \t]*#(?:.*\\\n)*.*", re.MULTILINE)
_ENDS_A_DECLARATION = re.compile(r"[{};]")


@dataclass
class Edits:
    functions: dict[str, tuple[str, range]] = field(default_factory=dict)
    """The path and lines of each function whose text differs, comments and white space aside."""
    elsewhere: bool = False
    """Something outside the functions of `.c` files differs: a macro, a type, a header."""
    lines: dict[tuple[str, int], str] = field(default_factory=dict)
    """The new or changed lines, by path and number."""
    removed: list[str] = field(default_factory=list)

    @property
    def change_code(self) -> bool:
        return bool(self.functions) or self.elsewhere


def find_edits(versions: Iterable[tuple[str, str, str]]) -> Edits:
    """`versions` are each file's path, old text and new text."""
    edits = Edits()
    for path, *texts in versions:
        old, new = (_LITERAL_OR_COMMENT.sub(_blank_comment, text) for text in texts)
        (old_functions, old_rest, _), (new_functions, new_rest, spans) = map(_outline, (old, new))
        edited = [name for name, text in new_functions.items() if old_functions.get(name) != text]
        edits.functions |= {name: (path, spans[name]) for name in edited}
        edits.elsewhere |= old_rest != new_rest or (bool(edited) and not path.endswith(".c"))
        edits.elsewhere |= bool(old_functions.keys() - new_functions.keys())
        before, after = ([" ".join(s.split()) for s in text.split("\n")] for text in (old, new))
        for verb, *bounds, start, end in difflib.SequenceMatcher(None, before, after).get_opcodes():
            if verb != "equal":
                edits.removed += before[slice(*bounds)]
                edits.lines |= {(path, n + 1): after[n] for n in range(start, end) if after[n]}
    return edits


def _blank_comment(found: re.Match[str]) -> str:
    return found[1] or " " + "\n" * found[0].count("\n")


def _outline(code: str) -> tuple[dict[str, list[str]], list[str], dict[str, range]]:
    """The words of each function, those of all the rest, and each function's lines."""
    skeleton = code
    for pattern in (_LITERAL_OR_COMMENT, _DIRECTIVE):
        skeleton = pattern.sub(lambda found: " " * len(found[0]), skeleton)
    functions: dict[str, list[str]] = defaultdict(list)
    rest: list[str] = []
    spans: dict[str, range] = {}
    breaks = [found.start() for found in re.finditer("\n", code)]
    depth = start = opened = 0
    for found in _ENDS_A_DECLARATION.finditer(skeleton):
        if found[0] == "{":
            opened = opened if depth else found.start()
            depth += 1
            continue
        # Both branches of an #if may open a block, but only a function's end stands at the margin.
        at_margin = found[0] == "}" and skeleton[found.start() - 1] == "\n"
        depth = 0 if at_margin else max(0, depth - (found[0] == "}"))
        if depth:
            continue
        head = skeleton[start:opened] if found[0] == "}" else ""
        if name := _function_name(head):
            begins = start + len(head) - len(head.lstrip())
            rest += code[start:begins].split()
            functions[name] += code[begins : found.end()].split()
            first = spans[name].start if name in spans else bisect.bisect(breaks, begins) + 1
            spans[name] = range(first, bisect.bisect(breaks, found.start()) + 2)
        else:
            rest += code[start : found.end()].split()
        start = found.end()
    return functions, rest + code[start:].split(), spans


def _function_name(head: str) -> str | None:
    depth = 0
    head = head.rstrip()
    for place in reversed(range(len(head) if head.endswith(")") else 0)):
        depth += (head[place] == ")") - (head[place] == "(")
        if not depth:
            name = re.search(r"(\w+)\s*$", head[max(0, place - 200) : place])
            return name[1] if name else None
    return None
