"""The typed description of an experiment, from study files and build specs."""

from pgweigh.study.build_model import BuildSpec, Source
from pgweigh.study.buildspec import parse_build_spec, parse_build_specs
from pgweigh.study.checks import (
    CheckSpec,
    DifferentialCheck,
    HeadersCheck,
    IndentCheck,
    IsolationCheck,
    MutantsCheck,
    QueryCheck,
    RegressCheck,
    RepeatCheck,
    UpgradeCheck,
    WarningsCheck,
    WorldCheck,
)
from pgweigh.study.fields import Settings
from pgweigh.study.inputs import input_files, script_texts, scripts_of
from pgweigh.study.loading import checks_study, load_study, review_study
from pgweigh.study.metrics import metric_catalog, metrics_for
from pgweigh.study.model import (
    Background,
    BaseWorkload,
    CustomMetric,
    Options,
    PgbenchOptions,
    Study,
)
from pgweigh.study.sweep import (
    custom_metrics_at,
    points,
    protected_settings,
    settings_for,
    workload_at,
)
from pgweigh.study.values import (
    describe_size,
    parse_duration,
    parse_setting,
    parse_size,
    parse_threshold,
    parse_variable,
)

__all__ = [
    "Background",
    "BaseWorkload",
    "BuildSpec",
    "CheckSpec",
    "CustomMetric",
    "DifferentialCheck",
    "HeadersCheck",
    "IndentCheck",
    "IsolationCheck",
    "MutantsCheck",
    "Options",
    "PgbenchOptions",
    "QueryCheck",
    "RegressCheck",
    "RepeatCheck",
    "Settings",
    "Source",
    "Study",
    "UpgradeCheck",
    "WarningsCheck",
    "WorldCheck",
    "checks_study",
    "custom_metrics_at",
    "describe_size",
    "input_files",
    "load_study",
    "metric_catalog",
    "metrics_for",
    "parse_build_spec",
    "parse_build_specs",
    "parse_duration",
    "parse_setting",
    "parse_size",
    "parse_threshold",
    "parse_variable",
    "points",
    "protected_settings",
    "review_study",
    "script_texts",
    "scripts_of",
    "settings_for",
    "workload_at",
]
