"""Facts from the TOSA specification: generated tables, corrected by a short errata."""

from .model import NEWEST_VERSION, Argument, Needs, Operator, Row
from .tables import (
    attribute_names,
    dialect_enums,
    enum_values,
    extensions,
    level_limits,
    operator,
    operator_at,
    operator_names,
)

__all__ = [
    "NEWEST_VERSION",
    "Argument",
    "Needs",
    "Operator",
    "Row",
    "attribute_names",
    "dialect_enums",
    "enum_values",
    "extensions",
    "level_limits",
    "operator",
    "operator_at",
    "operator_names",
]
