"""Modules and operations of any MLIR Python binding."""

from .reader import LiveModule, is_live

__all__ = ["LiveModule", "is_live"]
