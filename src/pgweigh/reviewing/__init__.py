"""Finds what a patch slows down, with no workload given."""

from pgweigh.reviewing.review import describe_review, resume_review, start_review

__all__ = ["describe_review", "resume_review", "start_review"]
