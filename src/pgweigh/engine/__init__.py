"""Preflight, rounds and the loop that runs them."""
