"""The command line. Commands import the rest of pgweigh late, so that --help is quick."""

from pgweigh.cli.app import main

__all__ = ["main"]
