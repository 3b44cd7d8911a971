"""An application's statements, from a server's logs or from pg_stat_statements. Runs no SQL."""

from pgweigh.logs.files import is_log
from pgweigh.logs.reading import read_logs
from pgweigh.logs.tally import Example, Shape

__all__ = ["Example", "Shape", "is_log", "read_logs"]
