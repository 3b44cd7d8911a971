"""Where a review's cases come from: the suite, a tree's tests, the catalog, a user's script."""
