"""MLIR text, in the generic form and in both custom syntaxes of TOSA."""

from .document import read_attribute, read_operations, read_text

__all__ = ["read_attribute", "read_operations", "read_text"]
