"""MLIR text, in the generic form and in both custom syntaxes of TOSA."""

from .document import TextFile, read_attribute, read_operations

__all__ = ["TextFile", "read_attribute", "read_operations"]
