"""The operations of other dialects that tests and lowerings put around a TOSA graph."""

from __future__ import annotations

import numpy

from ..dialect.kernels.step import Array, as_unsigned, holds_floats, stored
from ..ir import CALLS, Constant, Operation, Symbol, elements
from ..ir.operations import CONVERSIONS
from .steps import cannot_run, load

PASSING_ON = ("tensor.cast", "util.optimization_barrier")
_UNSIGNED = ("arith.extui", "arith.uitofp")
_CONSTANT = "util.unfoldable_constant"
WRAPPERS = (*CONVERSIONS, _CONSTANT)


def is_printing(operation: Operation) -> bool:
    """Whether it calls one of the printers of MLIR's runner."""
    callee = operation.form.attributes.get("callee") if operation.name in CALLS else None
    return isinstance(callee, Symbol) and callee.path[0].startswith("printMemref")


def wrapper_result(operation: Operation, arrays: list[Array]) -> Array:
    """Of one of WRAPPERS."""
    element = operation.results[0].type.element if len(operation.results) == 1 else ""
    if not elements.is_decodable(element) or len(arrays) != (operation.name != _CONSTANT):
        raise cannot_run(operation, "its types are not known")
    if operation.name == _CONSTANT:
        data = operation.form.attributes.get("value")
        return load(operation, data if isinstance(data, Constant) else None, element)
    (array,), source = arrays, operation.operands[0].type.element
    with numpy.errstate(all="ignore"):
        if array.dtype == bool:  # as a signed number, its one bit is -1
            array = array * (1 if operation.name in _UNSIGNED else -1)
        elif operation.name in _UNSIGNED:
            array = as_unsigned(array, source)
        elif holds_floats(array) and not elements.is_float(element):
            array = numpy.trunc(array.astype(float)).astype(numpy.int64)
        if elements.is_float(element):
            return stored(array.astype(float), element)
        return stored(array & 1 if element == "i1" else array, element)
