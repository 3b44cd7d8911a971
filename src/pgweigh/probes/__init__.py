"""Things observed around a step, one to a module."""
