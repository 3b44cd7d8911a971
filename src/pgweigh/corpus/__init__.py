"""Thousands of queries over any schema, and the ways in which their plans can change; pure."""
