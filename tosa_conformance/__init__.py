"""Tells whether a TOSA graph conforms to the specification on a target, and what to change."""

from importlib import import_module
from typing import TYPE_CHECKING

from .api.repairing import Change, RepairResult, repair
from .api.validation import validate
from .ir import Frame, Location
from .ir.errors import TosaInputError
from .ir.version import VERSION as __version__
from .validator.options import (
    Extension,
    Level,
    Profile,
    Safety,
    Severity,
    SpecificationVersion,
    TosaValidationOptions,
)
from .validator.report import Cause, Diagnostic, Origin, TosaValidationError, ValidationReport

if TYPE_CHECKING:
    from .api.inference import minimal_target
    from .api.running import RunResult, run
    from .formats.conversion import convert

# A plain check loads none of these.
_ON_DEMAND = {
    "convert": "formats.conversion",
    "minimal_target": "api.inference",
    "run": "api.running",
    "RunResult": "api.running",
}

__all__ = [
    "Cause",
    "Change",
    "Diagnostic",
    "Extension",
    "Frame",
    "Level",
    "Location",
    "Origin",
    "Profile",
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
    "convert",
    "minimal_target",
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
