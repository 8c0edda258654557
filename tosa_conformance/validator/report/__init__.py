"""Diagnostics, their causes, and the ways to show them."""

from .assemble import assemble
from .diagnostics import Cause, Diagnostic, Origin
from .validation_report import TosaValidationError, ValidationReport

__all__ = ["Cause", "Diagnostic", "Origin", "TosaValidationError", "ValidationReport", "assemble"]
