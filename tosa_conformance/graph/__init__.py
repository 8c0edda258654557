"""The host-neutral graph that readers build and rules inspect."""

from .constants import Constant, Scalar
from .findings import Finding
from .locations import Frame, Location
from .operations import (
    FUNCTIONS,
    Attribute,
    Block,
    Defect,
    Form,
    FunctionType,
    Graph,
    Number,
    Opaque,
    Operation,
    Region,
    TargetEnv,
    Value,
    children,
    walk,
)
from .types import UNKNOWN, Dimension, Shape, Type, other_type, shape_type, tensor_type

__all__ = [
    "FUNCTIONS",
    "UNKNOWN",
    "Attribute",
    "Block",
    "Constant",
    "Defect",
    "Dimension",
    "Finding",
    "Form",
    "Frame",
    "FunctionType",
    "Graph",
    "Location",
    "Number",
    "Opaque",
    "Operation",
    "Region",
    "Scalar",
    "Shape",
    "TargetEnv",
    "Type",
    "Value",
    "children",
    "other_type",
    "shape_type",
    "tensor_type",
    "walk",
]
