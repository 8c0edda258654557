"""The operators on blocks of values that share a scale.

A tensor of a block-scaled type is held as the products, in f32. Other operators move those as they
would any float.
"""

from __future__ import annotations

import math
from typing import Any

import numpy

from ...ir import elements
from ...ir.types import block_size, value_element
from . import layout, products
from .step import Array, Kernel, Step, stored, widened

_STEPS_OF_MXINT8 = 64
_NO_ZERO_POINT = numpy.zeros(1, numpy.float32)


def scaled(values: Array, scales: Array) -> Array:
    """Each value times its block's scale. Integers are those of mxint8."""
    numbers = (
        values / numpy.float32(_STEPS_OF_MXINT8) if values.dtype.kind == "i" else widened(values)
    )
    with numpy.errstate(all="ignore"):
        blocks = numbers.reshape(scales.size, -1) * widened(scales).reshape(-1, 1)
    return numpy.asarray(blocks.reshape(values.shape), numpy.float32)


def quantized(numbers: Array, element: str, size: int) -> tuple[Array, Array]:
    """The values in this element type, and the smallest scale for each block that they fit with."""
    blocks = numbers.astype(float).reshape(*numbers.shape[:-1], -1, size)
    with numpy.errstate(all="ignore"):
        largest = abs(blocks).max(-1, keepdims=True)
        exponents = numpy.log2(largest / _first_to_overflow(element))
        exponents = numpy.ceil(exponents) if element == "f8E4M3FN" else numpy.floor(exponents) + 1
        scales = numpy.where(numpy.isfinite(largest), 2 ** exponents.clip(-127, 127), math.nan)
        values = (blocks / scales).reshape(numbers.shape)
        if element == elements.MXINT8:
            values = numpy.rint(numpy.nan_to_num(values) * _STEPS_OF_MXINT8).clip(-128, 127)
        return stored(values, element), stored(scales[..., 0], elements.SCALE)


def rounded_to(numbers: Array, element: str) -> Array:
    """The products that a cast to a block-scaled type gives."""
    return scaled(*quantized(numbers, value_element(element), block_size(element) or 1))


def _first_to_overflow(element: str) -> float:
    """Half a unit in the last place above the type's largest value."""
    if element == elements.MXINT8:
        return 127.5 / _STEPS_OF_MXINT8
    largest = elements.LARGEST_FLOAT[element]
    return largest + 2.0 ** (math.frexp(largest)[1] - 1 - elements.SIGNIFICANT_BITS[element])


def cast_to_block_scaled(step: Step, input: Array) -> Any:
    scales = step.operation.results[1].type.size or 1
    return quantized(input, step.element, input.size // scales)


def matmul_t(step: Step, a: Array, a_scale: Array, b: Array, b_scale: Array) -> Any:
    return scaled(a, a_scale) @ scaled(b, b_scale).swapaxes(-1, -2)


def conv2d(
    step: Step,
    input: Array,
    input_scale: Array,
    weight: Array,
    weight_scale: Array,
    bias: Array,
    *_: Array,
) -> Any:
    factors = scaled(input, input_scale), scaled(weight, weight_scale)
    return products.convolution(step, *factors, bias, _NO_ZERO_POINT, _NO_ZERO_POINT)


def reshape(step: Step, *operands: Array) -> Any:
    pairs = zip(operands, step.operation.results, strict=False)
    return tuple(array.reshape(result.type.static_shape or ()) for array, result in pairs)


def row_gather(step: Step, *operands: Array) -> Any:
    *tensors, indices, row_count = operands
    return tuple(layout.gather(step, each, indices, row_count) for each in tensors)


KERNELS: dict[str, Kernel] = {
    "cast_from_block_scaled": lambda _, values, scales: scaled(values, scales),
    "cast_to_block_scaled": cast_to_block_scaled,
    "conv2d_block_scaled": conv2d,
    "matmul_t_block_scaled": matmul_t,
    "reshape_block_scaled": reshape,
    "row_gather_block_scaled": row_gather,
}
