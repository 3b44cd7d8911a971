"""A study's own `args` for pgbench: which are allowed, and what they mean for measuring."""

from __future__ import annotations

import getopt
from dataclasses import dataclass

from pgweigh.errors import BadInput
from pgweigh.study.model import PgbenchOptions
from pgweigh.study.values import nearest
from pgweigh.textfile import read_text

# A final "=" means that it takes a value.
_SHORT = {
    "b": "builtin=", "c": "client=", "C": "connect", "d": "dbname=", "D": "define=", "f": "file=",
    "F": "fillfactor=", "h": "host=", "i": "initialize", "I": "init-steps=", "j": "jobs=",
    "l": "log", "L": "latency-limit=", "M": "protocol=", "n": "no-vacuum",
    "N": "skip-some-updates", "p": "port=", "P": "progress=", "q": "quiet",
    "r": "report-per-command", "R": "rate=", "s": "scale=", "S": "select-only",
    "t": "transactions=", "T": "time=", "U": "username=", "v": "vacuum-all",
}  # fmt: skip
_LONG = (
    *_SHORT.values(), "unlogged-tables", "tablespace=", "index-tablespace=", "sampling-rate=",
    "aggregate-interval=", "progress-timestamp", "log-prefix=", "foreign-keys", "random-seed=",
    "partitions=", "partition-method=", "failures-detailed", "max-tries=", "verbose-errors",
    "exit-on-abort",
)  # fmt: skip
_FOR_TABLES = (
    "fillfactor", "init-steps", "quiet", "unlogged-tables", "tablespace", "index-tablespace",
    "foreign-keys", "partitions", "partition-method",
)  # fmt: skip
_BUILTINS = ("builtin", "select-only", "skip-some-updates")
_REFUSED = {
    "client": 'Use the key "clients".',
    "jobs": 'Use the key "threads".',
    "protocol": 'Use the key "protocol".',
    "scale": 'Use the key "scale".',
    "time": 'Use the key "duration".',
    "transactions": 'Use the key "transactions".',
    "initialize": 'The key "scale" makes pgbench\'s tables.',
    "vacuum-all": 'Put VACUUM in the "setup" or "reset" script.',
    **dict.fromkeys(("host", "port", "dbname"), "pgweigh points pgbench at its own servers."),
    **dict.fromkeys(
        ("log", "log-prefix", "sampling-rate", "aggregate-interval"),
        "pgweigh reads its figures from the log of all transactions.",
    ),
}
_BY_THE_CLOCK = ("rate", "latency-limit", "progress", "report-per-command")


@dataclass(frozen=True)
class Arguments:
    options: tuple[tuple[str, str], ...]
    """By long name; the value is empty for a switch."""

    def has(self, *names: str) -> bool:
        return any(name in names for name, _ in self.options)

    def values(self, name: str) -> list[str]:
        return [value for found, value in self.options if found == name]

    @property
    def name_builtins(self) -> bool:
        return self.has(*_BUILTINS)

    @property
    def by_the_clock(self) -> list[str]:
        """Those that would take a pause for part of the run."""
        return [f"--{name}" for name in _BY_THE_CLOCK if self.has(name)]

    def words(self, *, for_tables: bool) -> list[str]:
        """For `pgbench -i`, or else for the run. Script files are left to the caller."""
        return [
            f"--{name}={value}" if f"{name}=" in _LONG else f"--{name}"
            for name, value in self.options
            if (name in _FOR_TABLES) == for_tables and name != "file"
        ]


def parse_arguments(words: tuple[str, ...]) -> Arguments:
    letters = "".join(letter + ":" * name.endswith("=") for letter, name in _SHORT.items())
    try:
        found, rest = getopt.gnu_getopt(list(words), letters, _LONG)
    except getopt.GetoptError as error:
        names = [f"--{name.removesuffix('=')}" for name in _LONG]
        hint = nearest(f"--{error.opt}", names) if "not recognized" in error.msg else None
        raise BadInput(f'bad "args" for pgbench: {error.msg}', hint=hint) from None
    if rest:
        raise BadInput(f'"args" for pgbench may not name a database, but has "{rest[0]}"')
    options = []
    for written, value in found:
        name = _SHORT.get(written[1:], written[2:]).removesuffix("=")
        if name in _REFUSED:
            raise BadInput(f'"args" for pgbench may not hold {written}', hint=_REFUSED[name])
        options.append((name, value))
    return Arguments(tuple(options))


def check_options(options: PgbenchOptions) -> None:
    """Refuse what can be refused without a server."""
    parse_arguments(options.args)
    for part in options.parts:
        if part.script:
            read_text(part.script)
    if options.mix and not any(part.weight for part in options.mix):
        raise BadInput(
            "all weights of the mix are 0", hint="Give some script a weight of 1 or more."
        )
