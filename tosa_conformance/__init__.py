"""Tells whether a TOSA graph conforms to the specification on a target, and what to change."""

from .common.errors import TosaInputError
from .common.version import VERSION as __version__
from .graph import Frame, Location
from .inference import minimal_target
from .options import (
    Extension,
    Level,
    Profile,
    Severity,
    SpecificationVersion,
    TosaValidationOptions,
)
from .options.fixes import Safety
from .repair import Change, RepairResult, repair
from .report import Cause, Diagnostic, Origin, TosaValidationError, ValidationReport
from .validation import validate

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
    "Safety",
    "Severity",
    "SpecificationVersion",
    "TosaInputError",
    "TosaValidationError",
    "TosaValidationOptions",
    "ValidationReport",
    "__version__",
    "minimal_target",
    "repair",
    "validate",
]
