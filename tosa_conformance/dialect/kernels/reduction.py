"""Reductions, and the searches for an extreme."""

from __future__ import annotations

from typing import Any

import numpy

from .accumulators import Accumulator
from .arrays import Array, magnitude
from .step import Kernel, Step


def _reduction(propagating: numpy.ufunc, ignoring: numpy.ufunc | None = None) -> Kernel:
    def kernel(step: Step, input: Array) -> Any:
        function = ignoring if ignoring and step.ignores_nan else propagating
        return function.reduce(input, step.axis, keepdims=True)

    return kernel


def reduce_sum(step: Step, input: Array) -> Any:
    if step.gives_floats:
        return input.sum(step.axis, numpy.float64, keepdims=True)
    sums = Accumulator(step, step.element, input.shape[step.axis] * magnitude(input))
    sums.add_along(input, step.axis)
    return sums.total("the sum")


def search(step: Step, input: Array) -> Any:
    """NumPy too gives the first of equals, and the first NaN where NaNs propagate."""
    is_maximum = step.name == "argmax"
    if step.ignores_nan:
        extreme = (numpy.fmax if is_maximum else numpy.fmin).reduce(input, step.axis, keepdims=True)
        return (input == extreme).argmax(step.axis)
    return input.argmax(step.axis) if is_maximum else input.argmin(step.axis)


KERNELS: dict[str, Kernel] = {
    "argmax": search,
    "argmin": search,
    "reduce_all": _reduction(numpy.logical_and),
    "reduce_any": _reduction(numpy.logical_or),
    "reduce_max": _reduction(numpy.maximum, numpy.fmax),
    "reduce_min": _reduction(numpy.minimum, numpy.fmin),
    "reduce_product": _reduction(numpy.multiply),
    "reduce_sum": reduce_sum,
}
