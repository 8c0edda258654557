"""A kernel for each operator, from arrays to arrays, written from the specification's pseudocode.

A kernel takes a `Step` and the operands. It may rely on all that the rules check.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy

from ...ir import elements
from ...ir.elements import is_float
from ...ir.types import storage_element
from ..spec import families
from ..view import Op
from . import conversion, elementwise, image, layout, products, reduction
from .arrays import Array, stored, widened, with_quiet_nans
from .step import Fault, Kernel, Step

__all__ = ["HIGHEST_RANK", "Array", "Fault", "Step", "compute", "move", "obstacle"]

_KERNELS: dict[str, Kernel] = {
    name: kernel
    for chapter in (conversion, elementwise, image, layout, products, reduction)
    for name, kernel in chapter.KERNELS.items()
}
HIGHEST_RANK = 32  # NumPy's, and that of level none
_INTEGER_VARIABLES = ("index_t", "mul_t")


def compute(step: Step, operands: Sequence[Array]) -> list[Array]:
    """The results, in their types. What the specification requires in vain is in `step.faults`."""
    if step.name not in families.MOVING:
        operands = list(map(widened, operands))
    with numpy.errstate(all="ignore"):
        if step.ignores_nan:
            operands = list(map(with_quiet_nans, operands))
        results = _KERNELS[step.name](step, *operands)
        every = results if isinstance(results, tuple) else [results]
        return [stored(each, step.element) for each in every]


def move(step: Step, operands: Sequence[Array]) -> Array:
    """What an operator that only moves elements does to data of any other type."""
    moved: Array = _KERNELS[step.name](Step(step.operation, lambda _: None), *operands)
    return moved


def obstacle(op: Op) -> str | None:
    """Why there is no kernel for an operation with sound shapes and attributes."""
    if op.name not in _KERNELS:
        is_scaled = op.name.endswith("block_scaled")
        return "its data is block-scaled" if is_scaled else "TOSA does not say what it computes"
    form = op.operation.form
    by_variable: dict[str, str] = {}
    types = form.operand_types + form.result_types
    for (name, argument), type in zip(op.signature.arguments.items(), types, strict=True):
        if type.kind == "shape":
            continue
        element, variable = storage_element(type.element), argument.element or ""
        if type.kind != "tensor" or not elements.is_decodable(element):
            return f"{name} is {type}, a type that we do not compute in"
        if len(type.shape or ()) > HIGHEST_RANK:
            return f"{name} has a rank above {HIGHEST_RANK}"
        if variable in _INTEGER_VARIABLES:
            is_right = not is_float(element) and element != "i1"
        elif variable in op.signature.operator.variables:
            is_right = by_variable.setdefault(variable, element) == element
        else:
            is_right = element == variable
        if not is_right:
            return f"{name} is {element}, which does not go with the other types"
    return _meaningless_types(op.name, list(by_variable.values()))


def _meaningless_types(operator: str, types: list[str]) -> str | None:
    """Beyond the specification's rows, an operator means what it does in PyTorch and NumPy."""
    source = types[0]
    changes_kind = len(set(map(is_float, types))) > 1
    is_meaningless = (
        (operator in families.FLOAT_ONLY and not is_float(source))
        or (operator in families.INTEGER_ONLY and is_float(source))
        or (operator in families.MEANINGLESS_ON_BOOL and "i1" in types)
        or (operator == "table" and source not in ("i8", "i16"))
        or (operator == "rescale" and max(map(elements.bit_width, types)) > 48)
        or (changes_kind and operator not in ("cast", *families.COMPARISONS, *families.SEARCHES))
    )
    described = " and ".join(dict.fromkeys(types))
    return f"{operator} has no agreed meaning on {described}" if is_meaningless else None
