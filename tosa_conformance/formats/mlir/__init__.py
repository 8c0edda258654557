"""MLIR text, in the generic form and in both custom syntaxes of TOSA."""
