"""What a patch does to the text of C files; pure."""

from __future__ import annotations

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
    functions: dict[str, str] = field(default_factory=dict)
    """The path of each function whose text differs, comments and white space aside."""
    elsewhere: bool = False
    """Something outside the functions of `.c` files differs: a macro, a type, a header."""
    moved_lines: set[tuple[int, int]] = field(default_factory=set)
    """Old and new numbers, which reach the machine code through `__LINE__`."""

    @property
    def change_code(self) -> bool:
        return bool(self.functions) or self.elsewhere


def find_edits(versions: Iterable[tuple[str, str, str]]) -> Edits:
    """`versions` are each file's path, old text and new text."""
    edits = Edits()
    for path, old, new in versions:
        (old_functions, old_rest), (new_functions, new_rest) = _outline(old), _outline(new)
        edited = [name for name, text in new_functions.items() if old_functions.get(name) != text]
        edits.functions |= dict.fromkeys(edited, path)
        edits.elsewhere |= old_rest != new_rest or (bool(edited) and not path.endswith(".c"))
        edits.elsewhere |= bool(old_functions.keys() - new_functions.keys())
        matcher = difflib.SequenceMatcher(None, old.split("\n"), new.split("\n"))
        for before, after, size in matcher.get_matching_blocks():
            if before != after:
                edits.moved_lines.update((before + n, after + n) for n in range(1, size + 1))
    return edits


def _outline(text: str) -> tuple[dict[str, list[str]], list[str]]:
    """The words of each function, and those of all the rest."""
    code = _LITERAL_OR_COMMENT.sub(lambda found: found[1] or " ", text)
    skeleton = code
    for pattern in (_LITERAL_OR_COMMENT, _DIRECTIVE):
        skeleton = pattern.sub(lambda found: " " * len(found[0]), skeleton)
    functions: dict[str, list[str]] = defaultdict(list)
    rest: list[str] = []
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
        else:
            rest += code[start : found.end()].split()
        start = found.end()
    return functions, rest + code[start:].split()


def _function_name(head: str) -> str | None:
    depth = 0
    head = head.rstrip()
    for place in reversed(range(len(head) if head.endswith(")") else 0)):
        depth += (head[place] == ")") - (head[place] == "(")
        if not depth:
            name = re.search(r"(\w+)\s*$", head[max(0, place - 200) : place])
            return name[1] if name else None
    return None
