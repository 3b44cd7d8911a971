"""Counting builds: the code that is timed, with a counter in each block, and what they count."""
