"""Releases, sources, patches, compiling and the cache: from a BuildSpec to a Build."""

from pgweigh.builds.build import Build
from pgweigh.builds.cache import cache_dir
from pgweigh.builds.opening import open_builds, open_release
from pgweigh.builds.plan import BuildPlan, describe_builds, plan_builds
from pgweigh.builds.pruning import CacheItem, list_cache, prune_cache

__all__ = [
    "Build",
    "BuildPlan",
    "CacheItem",
    "cache_dir",
    "describe_builds",
    "list_cache",
    "open_builds",
    "open_release",
    "plan_builds",
    "prune_cache",
]
