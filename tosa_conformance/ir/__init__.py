"""The host-neutral graph that formats read and write, and that rules and rewrites work on."""

from .attributes import Attribute, Constant, Enum, Integers, Number, Opaque, Symbol, TargetEnv
from .elements import Scalar
from .findings import Finding, Frame, Located, Location
from .graph import Graph
from .operations import (
    CALLS,
    CONTROL_FLOW,
    DATA_ATTRIBUTES,
    FUNCTIONS,
    RETURNS,
    Block,
    Defect,
    Form,
    Operation,
    Region,
    Value,
    blocks,
    children,
    frozen,
    walk,
)
from .types import (
    UNKNOWN,
    Dimension,
    FunctionType,
    Shape,
    Type,
    other_type,
    shape_type,
    tensor_type,
)

__all__ = [
    "CALLS",
    "CONTROL_FLOW",
    "DATA_ATTRIBUTES",
    "FUNCTIONS",
    "RETURNS",
    "UNKNOWN",
    "VERSION",
    "Attribute",
    "Block",
    "Constant",
    "Defect",
    "Dimension",
    "Enum",
    "Finding",
    "Form",
    "Frame",
    "FunctionType",
    "Graph",
    "Integers",
    "Located",
    "Location",
    "Number",
    "Opaque",
    "Operation",
    "Region",
    "Scalar",
    "Shape",
    "Symbol",
    "TargetEnv",
    "Type",
    "Value",
    "blocks",
    "children",
    "frozen",
    "other_type",
    "shape_type",
    "tensor_type",
    "walk",
]

VERSION = "0.4.0"
