"""The `c` kind: steps written in C, which run inside a backend."""
