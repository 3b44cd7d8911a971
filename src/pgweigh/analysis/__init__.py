"""From stored rounds to verdicts and notes; pure."""

from pgweigh.analysis.points import counted_rounds
from pgweigh.analysis.review import analyse
from pgweigh.analysis.stopping import open_rows, promising_rows, rounds_by_row, rows_for_layouts
from pgweigh.analysis.values import (
    Analysis,
    Cause,
    Coverage,
    DisturbedRound,
    FailedPoint,
    Finding,
    FunctionChange,
    Observation,
    ProblemFound,
    ProfileDifference,
    Result,
    Review,
    StepPlans,
    Summary,
    Trend,
)

__all__ = [
    "Analysis",
    "Cause",
    "Coverage",
    "DisturbedRound",
    "FailedPoint",
    "Finding",
    "FunctionChange",
    "Observation",
    "ProblemFound",
    "ProfileDifference",
    "Result",
    "Review",
    "StepPlans",
    "Summary",
    "Trend",
    "analyse",
    "counted_rounds",
    "open_rows",
    "promising_rows",
    "rounds_by_row",
    "rows_for_layouts",
]
