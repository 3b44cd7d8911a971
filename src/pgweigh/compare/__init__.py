"""Whether two builds gave the same answer or chose the same plan. It runs nothing."""

from pgweigh.compare.answers import Answer, digest
from pgweigh.compare.judging import Difference, difference, float_tolerance
from pgweigh.compare.order import is_ordered, leaves_choice
from pgweigh.compare.plans import Shape, describe_change, shape

__all__ = [
    "Answer",
    "Difference",
    "Shape",
    "describe_change",
    "difference",
    "digest",
    "float_tolerance",
    "is_ordered",
    "leaves_choice",
    "shape",
]
