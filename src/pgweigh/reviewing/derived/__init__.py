"""Steps beyond the suite, made from the catalog, the source's own tests, or more data."""

from pgweigh.reviewing.derived.deriving import derive_topics
from pgweigh.reviewing.derived.growing import with_more_data

__all__ = ["derive_topics", "with_more_data"]
