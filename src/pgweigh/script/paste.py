"""Takes the commands out of text pasted from a terminal or a mail."""

from __future__ import annotations

import re
from collections.abc import Callable

from pgweigh.script.tokens import plain_spaces

QUOTING = "dropped the mail's quoting"
PROMPTS = "dropped pasted prompts"
OUTPUT = "dropped pasted output"

_SQL = re.compile(
    r"\s*+(?:\\|/\*|--|:\w|\$\{|\(+\s*(?:select|with|values)\b|(?:abort|alter|analy[sz]e|begin|call"
    r"|checkpoint|close|cluster|comment|commit|copy|create|deallocate|declare|delete|discard|do"
    r"|drop|end|execute|explain|fetch|grant|import|insert|listen|load|lock|merge|move|notify"
    r"|prepare|reassign|refresh|reindex|release|reset|revoke|rollback|savepoint|security|select"
    r"|set|show|start|table|truncate|unlisten|update|vacuum|values|with)(?=[\s(;*'$]|$))",
    re.IGNORECASE,
)
_NAME = r"[\w.@:/~\[\]()-]{0,80}"
_PROMPT = re.compile(rf"\s{{0,16}}((?:{_NAME} ){{0,3}}{_NAME})=[*!?]?(?:# ?|>(?: |$))")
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

    def __init__(self, peek: Callable[[], str], note: Callable[[str], None]) -> None:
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
        is_sql = _SQL.match(plain) is not None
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
        if is_sql and not plain.lstrip().startswith("--"):
            self._prompted, self._last_start = False, plain[:40]
        return line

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
        return not following.strip() or any(p.match(following) for p in (_SQL, _CERTAIN_OUTPUT))

    def _next_line(self) -> str:
        line = plain_spaces(self._peek())
        return line[_skip_quoting(line, self._quote_depth)[0] :]


def _skip_quoting(line: str, most: int) -> tuple[int, int]:
    """Where up to `most` levels of `>` end, and how many there were."""
    position = depth = 0
    while depth < most and (match := _QUOTE.match(line, position)):
        position, depth = match.end(), depth + 1
    return position, depth
