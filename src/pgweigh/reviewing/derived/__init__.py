"""Steps beyond the suite, made from the catalog and from the source's own tests."""

from pgweigh.reviewing.derived.deriving import derive_topics

__all__ = ["derive_topics"]
