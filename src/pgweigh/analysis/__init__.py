"""From stored rounds to verdicts and notes; pure."""

from pgweigh.analysis.assemble import analyse
from pgweigh.analysis.stopping import count_comparisons, is_settled, wants_layouts
from pgweigh.analysis.values import (
    Analysis,
    DisturbedRound,
    FailedPoint,
    FunctionChange,
    Observation,
    ProfileDifference,
    Result,
    StepPlans,
    Trend,
)

__all__ = [
    "Analysis",
    "DisturbedRound",
    "FailedPoint",
    "FunctionChange",
    "Observation",
    "ProfileDifference",
    "Result",
    "StepPlans",
    "Trend",
    "analyse",
    "count_comparisons",
    "is_settled",
    "wants_layouts",
]
