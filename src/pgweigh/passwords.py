"""Masks passwords in SQL, settings, connection strings and commands. The SQL stays valid."""

from __future__ import annotations

import re

MASK = "********"
_SECRET = (
    r"(?:password|passwd|passphrase(?:_command)?|secret|(?<![a-z])pwd?"
    r"|(?:api|secret|access)_?key|(?:api|auth|access)_?token)"
)
_SECRET_NAME = re.compile(rf"[\w.-]*{_SECRET}", re.IGNORECASE)
_LITERAL = (
    r"''(?P<nested>[^'\s,;)](?:[^'\n]|'''')*+)"  # a literal within a literal
    r"|\\'(?P<conninfo>[^'\\\n]++)"
    r"|e'(?P<escaped>(?:[^'\\\n]|''|\\.)++)"
    r"|(?:n|u&)?'(?P<plain>(?:[^'\n]|'')++)"
    r"|(?P<tag>\$\w*\$)(?P<dollar>.+?)(?=(?P=tag)|$)"
)
_BARE = r"(?P<bare>[^\s'\"$:(][^\s'\"&;(]*+)(?!\()"
_QUOTED = re.compile(
    rf"{_SECRET}(?:\"?\s*(?::?=|=>)\s*|\"?\s+(?:to\s+)?|(?=\$))(?:{_LITERAL})"
    rf"|{_SECRET}\"?\s*[=:]\s*\"(?P<double>(?:[^\"\\\n]|\\.)++)",
    re.IGNORECASE | re.MULTILINE,
)
_ASSIGNED = re.compile(rf"{_SECRET}(?P<sign> *= *| +to +){_BARE}", re.IGNORECASE)
_ELSEWHERE = [
    re.compile(pattern, re.IGNORECASE | re.MULTILINE)
    for pattern in (
        rf"set_config\s*\(\s*'[\w.]*{_SECRET}'\s*,\s*(?:{_LITERAL})",
        rf"(?:\\set(?:env)? +\w*|(?<!\S)--(?!no-)[\w-]*){_SECRET} +(?!-){_BARE}",
        r"://[^\s:/@']*:(?P<bare>[^\s/']+)@",
        r"(?P<bare>SCRAM-SHA-256\$\d+:[\w+/=$:]+|\bmd5[0-9a-f]{32}\b)",
    )
]
_WORTH_A_LOOK = re.compile(r"pass|secret|pw|key|token|://|scram|md5", re.IGNORECASE)
_CONNECTION = re.compile(r"\b(?:host|hostaddr|dbname|user|port) *=", re.IGNORECASE)
_SET = re.compile(r"\bset +(?:local +|session +)?\w+\.\w*$", re.IGNORECASE)
_EXPRESSION = re.compile(r"\b(?:select|set|where|on|and|or|when)\s", re.IGNORECASE)
_MASKED = re.compile(rf"{re.escape(MASK)}\d*[.,:)]*")
_LINE = 500


def names_a_password(name: str) -> bool:
    return bool(_SECRET_NAME.fullmatch(name))


class Passwords:
    """Each password has its own mask, so texts that differed still do, and equal ones match."""

    def __init__(self) -> None:
        self._masks: dict[str, str] = {}

    def mask(self, password: str) -> str:
        if not password or _MASKED.fullmatch(password):
            return password
        number = len(self._masks) + 1
        return self._masks.setdefault(password, MASK + str(number) * (number > 1))

    def masked(self, text: str) -> str:
        if not _WORTH_A_LOOK.search(text):
            return text
        text = _QUOTED.sub(lambda m: m[0] if _ends_a_string(m) else self._hidden(m), text)
        text = _ASSIGNED.sub(lambda m: self._hidden(m) if _is_a_value(m) else m[0], text)
        for pattern in _ELSEWHERE:
            text = pattern.sub(self._hidden, text)
        return text

    def _hidden(self, match: re.Match[str]) -> str:
        group = match.lastgroup or 0
        start, end = (place - match.start() for place in match.span(group))
        return match[0][:start] + self.mask(match[group]) + match[0][end:]


def _before(match: re.Match[str]) -> str:
    return match.string[max(0, match.start() - _LINE) : match.start()].rpartition("\n")[2]


def _ends_a_string(match: re.Match[str]) -> bool:
    """As the second quote does in `'password=' || x`."""
    goes_on = re.match(r"[\s,;)]|\|\||::", match["plain"] or "")
    return bool(goes_on) and _before(match).count("'") % 2 == 1


def _is_a_value(match: re.Match[str]) -> bool:
    """As opposed to a column, in `a.password = b.password`."""
    before = _before(match)
    if _SET.search(before):
        return True
    in_string = before.count("'") % 2 == 1
    if in_string or not _EXPRESSION.search(before):
        return match["sign"] == "=" or ("=" in match["sign"] and bool(_CONNECTION.search(before)))
    return match["sign"] == "=" and bool(_CONNECTION.search(before.rpartition("$")[2]))
