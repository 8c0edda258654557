"""What to validate against, and the ways that users spell it."""

from .names import Extension, Level, Profile, Safety, Severity, SpecificationVersion
from .target import Target
from .validation_options import TosaValidationOptions

__all__ = [
    "Extension",
    "Level",
    "Profile",
    "Safety",
    "Severity",
    "SpecificationVersion",
    "Target",
    "TosaValidationOptions",
]
