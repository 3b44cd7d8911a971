"""Many reviews in one directory: a queue of patches, or the history of a branch."""
