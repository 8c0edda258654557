"""MLIR text, in the generic form and in both custom syntaxes of TOSA."""

from .document import read_attribute, read_text, read_type

__all__ = ["read_attribute", "read_text", "read_type"]
