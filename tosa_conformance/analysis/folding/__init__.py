"""Computes an operation on constants, with the specification's arithmetic."""

from __future__ import annotations

from collections.abc import Sequence

import numpy

from ...common.errors import TosaInputError
from ...graph import Constant, Form, elements
from ...spec import families
from . import accumulation, elementwise, layout
from .operands import Budget, Fold, IntegerOverflowError, Operands, UndecidedError

__all__ = ["Budget", "IntegerOverflowError", "fold"]

_FOLDS: dict[str, Fold] = {**elementwise.FOLDS, **layout.FOLDS, **accumulation.FOLDS}
_MEANINGLESS_ON_BOOL = ("sub", "negate", "clz", *families.SHIFTS)
_HIGHEST_RANK = 30  # NumPy has 32 dimensions at least


def fold(form: Form, constants: Sequence[Constant], budget: Budget) -> Constant | None:
    """None where data is missing, the budget is too small, or the result is unpredictable."""
    types = [*(constant.type for constant in constants), *form.result_types]
    for type in types:
        is_plain = elements.is_decodable(type.element) and not type.element.startswith(("u", "s"))
        if not is_plain or type.size is None or len(type.shape or ()) > _HIGHEST_RANK:
            return None
    if len(form.result_types) != 1 or min(form.result_types[0].static_shape or (1,)) < 1:
        return None

    operands = Operands(form, constants, budget)
    if operands.element == "i1" and operands.name in _MEANINGLESS_ON_BOOL:
        return None
    try:
        with numpy.errstate(all="ignore"):
            result = numpy.asarray(_FOLDS[operands.name](operands))
    except TosaInputError:
        raise
    except (UndecidedError, ValueError, IndexError, TypeError):
        return None  # NumPy raises those for operands that do not fit, which the rules report
    if result.size != 1 and result.shape != operands.shape:
        return None
    return Constant.from_array(form.result_types[0], result)
