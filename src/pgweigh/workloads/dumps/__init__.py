"""Dumps in any format, restored into servers that lack their roles, tablespaces and database."""
