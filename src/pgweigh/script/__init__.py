"""psql scripts, as complete statements and as the rows of a report. Reads files; runs nothing."""

from pgweigh.script.copydata import CopyData
from pgweigh.script.dumps import is_dump
from pgweigh.script.loader import load_script
from pgweigh.script.query_set import join_queries
from pgweigh.script.rows import Row, candidate_indexes, find_rows, roles
from pgweigh.script.statement import Script, Statement
from pgweigh.script.usage import script_files, variables_used
from pgweigh.script.variables import as_text, substitute

__all__ = [
    "CopyData",
    "Row",
    "Script",
    "Statement",
    "as_text",
    "candidate_indexes",
    "find_rows",
    "is_dump",
    "join_queries",
    "load_script",
    "roles",
    "script_files",
    "substitute",
    "variables_used",
]
