"""Throw-away servers, and the psql sessions that talk to them."""

from pgweigh.cluster.datadir import copy_datadir, init_datadir, tree_bytes
from pgweigh.cluster.group import Group
from pgweigh.cluster.player import Bookmark, Player, StatementFailure
from pgweigh.cluster.psql import Psql, Reply, StatementFailed
from pgweigh.cluster.server import Server
from pgweigh.cluster.workspace import Workspace
from pgweigh.temporary import remove_tree

__all__ = [
    "Bookmark",
    "Group",
    "Player",
    "Psql",
    "Reply",
    "Server",
    "StatementFailed",
    "StatementFailure",
    "Workspace",
    "copy_datadir",
    "init_datadir",
    "remove_tree",
    "tree_bytes",
]
