"""Takes the commands out of text pasted from a terminal or a mail."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from pgweigh.script.prose import FENCE, SQL_START, is_prose
from pgweigh.script.tokens import plain_spaces

QUOTING = "dropped the mail's quoting"
PROMPTS = "dropped pasted prompts"
OUTPUT = "dropped pasted output"
PROSE = "dropped text that is not SQL"
_LONGEST_PARAGRAPH = 200

_NAME = r"[\w.@:/~\[\]()-]{0,80}"
_PROMPT = re.compile(rf"\s{{0,16}}((?:{_NAME} ){{0,3}}{_NAME})=[*!?]?(?:# ?|>(?: |$))")
_FIRST_PROMPT = re.compile(r"\w[\w.@:-]*=[*!?]?[#>] (?=\\|[A-Za-z])")
_TITLE_RULER = re.compile(r"-{3,}\+[-+]*\s*$|─{3,}┼[─┼]*\s*$")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_QUOTE = re.compile(r" {0,3}> ?")
_ATTRIBUTION = re.compile(r"\w[^;]{3,200} (?:wrote|writes):\s*$")
_RULER = re.compile(r"\s*(?:-{3,}[-+]*|─{3,}[─┼]*)\s*$")
_TABLE_END = re.compile(r"\s*(?:\(\d+ \w+\)\s*)?$")
_CERTAIN_OUTPUT = re.compile(
    r"\s*+(?:Time: \d[\d.,]* ms|Timing is o(?:n|ff)\.|\(\d+ rows?\)\s*$|psql \(\d|\$ psql\b"
    r"|Type \"help\" for help|(?:NOTICE|ERROR|WARNING|DETAIL|HINT|INFO): "
    r"|(?:INSERT \d+|UPDATE|DELETE|MERGE|COPY) \d+\s*$)"
)
_COMMAND_TAG = re.compile(
    r"\s*+(?:(?:SELECT|FETCH|MOVE) \d+|(?:CREATE|DROP|ALTER)(?: [A-Z]+){1,3}"
    r"|(?:TRUNCATE|LOCK) TABLE|(?:DECLARE|CLOSE) CURSOR|(?:START|PREPARE) TRANSACTION"
    r"|(?:DISCARD|DEALLOCATE|SET) [A-Z]+|REFRESH MATERIALIZED VIEW|[A-Z]+)\s*$"
)
_DATA_BANNER = ("Enter data to be copied", "End with a backslash and a period")


class PasteFilter:
    """Sees each line of one file in turn. Plain SQL passes unchanged."""

    def __init__(self, peek: Callable[[int], str], note: Callable[[str], None]) -> None:
        """`peek` gives the line so many after the next, with its newline."""
        self._peek = peek
        self._note = note
        self._quote_depth = 0
        self._prompt: re.Pattern[str] | None = None
        self._prompted = False
        """Whether the latest statement stood after a prompt."""
        self._in_table = False
        self._last_start = ""

    @property
    def changes_data(self) -> bool:
        return self._prompted or self._quote_depth > 0

    def first_line(self, line: str) -> str:
        """What to run of a line that comes between statements."""
        if line.lstrip("> ").startswith("\x1b"):
            line = _COLOUR.sub("", line)
        plain = line if line.isascii() else plain_spaces(line)
        start = 0
        if _QUOTE.match(plain):
            self._note(QUOTING)
            start, self._quote_depth = _skip_quoting(plain, len(plain))
        elif plain.strip():
            self._quote_depth = 0
        line, plain = line[start:], plain[start:]
        is_sql = SQL_START.match(plain) is not None
        if not is_sql and (prompt := _PROMPT.match(plain)):
            self._note(PROMPTS)
            name = re.sub(r"\d+", r"\\d+", re.escape(prompt[1]))
            self._prompt = re.compile(rf"""\s{{0,16}}{name}[-=('"$*][*!?]?(?:# ?|>(?: |$))""")
            self._prompted, self._in_table = True, False
            return line[prompt.end() :]
        if self._is_output(plain, is_sql):
            if plain.strip():
                self._note(QUOTING if _ATTRIBUTION.match(plain) else OUTPUT)
            return ""
        if plain.strip() and is_prose(plain, self._rest_of_paragraph()):
            self._note(PROSE)
            return ""
        if is_sql and not plain.lstrip().startswith("--"):
            self._prompted, self._last_start = False, plain[:40]
        return line

    def prompt_follows(self) -> bool:
        """Whether the next line has the prompt that psql shows only when its buffer is empty."""
        line = _COLOUR.sub("", self._next_line())
        if known := self._prompt and self._prompt.match(line):
            return re.search(r"=[*!?]?[#>] ?$", known[0]) is not None
        return bool((first := _FIRST_PROMPT.match(line)) and SQL_START.match(line, first.end()))

    def fence_follows(self) -> bool:
        return FENCE.match(self._next_line()) is not None

    def later_line(self, line: str) -> str:
        """What to run of a line inside a statement or comment."""
        if self._quote_depth:
            line = line[_skip_quoting(plain_spaces(line), self._quote_depth)[0] :]
        if self._prompt and line.startswith("\x1b"):
            line = _COLOUR.sub("", line)
        if self._prompt and (prompt := self._prompt.match(plain_spaces(line))):
            return line[prompt.end() :]
        return line

    def data_line(self, line: str) -> str:
        line = self.later_line(line)
        if self._prompted:
            return "" if line.startswith(_DATA_BANNER) else re.sub(r"^(?:>> )+", "", line)
        return line

    def _is_output(self, line: str, is_sql: bool) -> bool:
        if self._in_table:
            # A table that was cut short must not swallow the statements after it.
            if is_sql and line[0] != " " and not _RULER.match(line) and "[ RECORD" not in line:
                self._in_table = False
            else:
                self._in_table = not _TABLE_END.match(line)
                return True
        if _CERTAIN_OUTPUT.match(line):
            return True
        if line.startswith(" ") and line.rstrip().endswith('"') and self._is_title():
            return True
        if not is_sql:
            if not line.strip():
                return False
            self._in_table = _RULER.match(self._next_line()) is not None
            return self._in_table or self._prompted or _ATTRIBUTION.match(line) is not None
        if self._prompted:
            self._in_table = line[0] == " " and _RULER.match(self._next_line()) is not None
            self._in_table &= ";" not in line and not line.lstrip().startswith("--")
            return self._in_table or _COMMAND_TAG.match(line) is not None
        return _COMMAND_TAG.match(line) is not None and self._answers_last_statement(line)

    def _answers_last_statement(self, tag: str) -> bool:
        """Without prompts, `CREATE TABLE` alone on a line may also begin a statement."""
        first = tag.split()[0]
        if first in ("SELECT", "EXPLAIN", "WITH") or "VIEW" in tag:
            return False
        if self._last_start.upper().replace(";", " ").split()[:1] != [first]:
            return False
        following = self._next_line()
        if following.lstrip().startswith(("--", "/*", ":", "$")) or following[:1] in (" ", "\t"):
            return False
        return not following.strip() or any(
            p.match(following) for p in (SQL_START, _CERTAIN_OUTPUT)
        )

    def _is_title(self) -> bool:
        """As `Table "public.t"` is, above a header and a ruler."""
        return _TITLE_RULER.match(self._next_line(1)) is not None

    def _rest_of_paragraph(self) -> Iterator[str]:
        for skipped in range(_LONGEST_PARAGRAPH):
            line = self._next_line(skipped)
            if not line.strip() or _FIRST_PROMPT.match(line):
                return
            yield line

    def _next_line(self, skipped: int = 0) -> str:
        line = self._peek(skipped)
        line = line if line.isascii() else plain_spaces(line)
        return line[_skip_quoting(line, self._quote_depth)[0] :]


def _skip_quoting(line: str, most: int) -> tuple[int, int]:
    """Where up to `most` levels of `>` end, and how many there were."""
    position = depth = 0
    while depth < most and (match := _QUOTE.match(line, position)):
        position, depth = match.end(), depth + 1
    return position, depth
