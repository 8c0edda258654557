"""Tells whether a TOSA graph conforms to the specification on a target, and what to change."""

from importlib import import_module
from typing import TYPE_CHECKING

from .api.validation import TosaValidationError, ValidationReport, validate
from .ir import VERSION as __version__
from .ir import Frame, Location
from .ir.messages import TosaInputError
from .validator.options import (
    Extension,
    Level,
    Profile,
    Safety,
    Severity,
    SpecificationVersion,
    TosaValidationOptions,
)

if TYPE_CHECKING:
    from .api.comparing import ComparisonResult, compare
    from .api.converting import convert
    from .api.inference import minimal_target
    from .api.reducing import ReductionResult, reduce
    from .api.repairing import RepairResult, repair
    from .api.running import RunResult, run
    from .transforms.repair.changes import Change
    from .validator.report.diagnostics import Cause, Diagnostic, Origin

# A check of a sound graph loads none of these.
_ON_DEMAND = {
    **dict.fromkeys(["Cause", "Diagnostic", "Origin"], "validator.report.diagnostics"),
    "Change": "transforms.repair.changes",
    "compare": "api.comparing",
    "ComparisonResult": "api.comparing",
    "convert": "api.converting",
    "minimal_target": "api.inference",
    "reduce": "api.reducing",
    "ReductionResult": "api.reducing",
    "repair": "api.repairing",
    "RepairResult": "api.repairing",
    "run": "api.running",
    "RunResult": "api.running",
}

__all__ = [
    "Cause",
    "Change",
    "ComparisonResult",
    "Diagnostic",
    "Extension",
    "Frame",
    "Level",
    "Location",
    "Origin",
    "Profile",
    "ReductionResult",
    "RepairResult",
    "RunResult",
    "Safety",
    "Severity",
    "SpecificationVersion",
    "TosaInputError",
    "TosaValidationError",
    "TosaValidationOptions",
    "ValidationReport",
    "__version__",
    "compare",
    "convert",
    "minimal_target",
    "reduce",
    "repair",
    "run",
    "validate",
]


def __getattr__(name: str) -> object:
    if name not in _ON_DEMAND:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_ON_DEMAND[name]}", __name__), name)


def __dir__() -> list[str]:
    return [*globals(), *_ON_DEMAND]
