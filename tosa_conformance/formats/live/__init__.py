"""Modules and operations of any MLIR Python binding."""

from .reader import LiveModule

__all__ = ["LiveModule"]
