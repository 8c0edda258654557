"""Tells whether a TOSA graph conforms to the specification on a target, and what to change."""

from importlib import import_module
from typing import TYPE_CHECKING

from .common.errors import TosaInputError
from .common.version import VERSION as __version__
from .graph import Frame, Location
from .options import (
    Extension,
    Level,
    Profile,
    Safety,
    Severity,
    SpecificationVersion,
    TosaValidationOptions,
)
from .repair import Change, RepairResult, repair
from .report import Cause, Diagnostic, Origin, TosaValidationError, ValidationReport
from .validation import validate

if TYPE_CHECKING:
    from .formats.conversion import convert
    from .inference import minimal_target
    from .running import RunResult, run

# A plain check loads none of these.
_ON_DEMAND = {
    "convert": "formats.conversion",
    "minimal_target": "inference",
    "run": "running",
    "RunResult": "running",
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
