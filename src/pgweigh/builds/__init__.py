"""Releases, sources, patches, compiling and the cache: from a BuildSpec to a Build."""

from pgweigh.builds.applying import DoesNotApply
from pgweigh.builds.build import Build
from pgweigh.builds.cache import cache_dir
from pgweigh.builds.compiling import CompileFailed
from pgweigh.builds.extensions import with_extensions
from pgweigh.builds.linking import Layouts, relink
from pgweigh.builds.materialize import Tree, open_builds, open_release, open_tree
from pgweigh.builds.plan import BuildPlan, describe_builds, plan_builds
from pgweigh.builds.pruning import CacheItem, list_cache, prune_cache

__all__ = [
    "Build",
    "BuildPlan",
    "CacheItem",
    "CompileFailed",
    "DoesNotApply",
    "Layouts",
    "Tree",
    "cache_dir",
    "describe_builds",
    "list_cache",
    "open_builds",
    "open_release",
    "open_tree",
    "plan_builds",
    "prune_cache",
    "relink",
    "with_extensions",
]
