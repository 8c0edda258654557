"""Pools, resize and the Fourier transforms."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy

from ..shapes import Window, with_size
from .conversion import apply_scale, reciprocal_scale
from .products import Accumulator, accumulator_type, taps
from .step import Array, Kernel, Step, magnitude, range_of


def _pooled(image: Array, windows: list[Window], join: numpy.ufunc, nothing: Any) -> Array:
    """A pool is separable, so it goes axis by axis."""
    for axis, window in enumerate(windows, 1):
        pooled = numpy.full(with_size(image.shape, axis, window.steps), nothing, image.dtype)
        leading = (slice(None),) * axis
        for steps, read in filter(None, map(window.tap, range(window.kernel))):
            part = pooled[(*leading, steps)]
            join(part, image[(*leading, read)], out=part)
        image = pooled
    return image


def max_pool2d(step: Step, input: Array, *_: Array) -> Any:
    if step.gives_floats and step.ignores_nan:
        return _pooled(input, step.known_windows, numpy.fmax, numpy.nan)
    nothing = -numpy.inf if step.gives_floats else range_of(step.element)[0]
    return _pooled(input, step.known_windows, numpy.maximum, nothing)


def element_counts(window: Window) -> Array:
    """How many elements that are no padding a pool's window has at each step, or at all alike."""
    starts = (
        numpy.arange(window.steps if window.before or window.after else 1) * window.stride
        - window.before
    )
    counts: Array = numpy.minimum(starts + window.kernel, window.length) - starts.clip(0)
    return counts[:1] if counts.min() == counts.max() else counts


def avg_pool2d(step: Step, input: Array, input_zp: Array, output_zp: Array, *_: Array) -> Any:
    windows = step.known_windows
    counts = numpy.outer(*map(element_counts, windows))[None, :, :, None]
    if step.gives_floats:
        sums = Accumulator(step, accumulator_type(step))
        sums.add(_pooled(input.astype(numpy.float64), windows, numpy.add, 0))
        return sums.total() / counts

    centred = numpy.subtract(input, input_zp.item(), dtype=numpy.int64)
    sums = Accumulator(step, "i32", int(counts.max()) * magnitude(centred))
    if sums.is_ordered:
        for _entry, steps, read in taps(windows):
            sums.add(centred[read], steps)
    else:
        sums.add(_pooled(centred, windows, numpy.add, 0))
    distinct, places = numpy.unique(counts, return_inverse=True)
    scales = numpy.array([reciprocal_scale(count) for count in distinct])
    multiplier, shift = scales.T[:, places.reshape(counts.shape)]
    averages = apply_scale(sums.total().astype(numpy.int64), multiplier, shift)
    return numpy.clip(averages + output_zp.item(), *range_of(step.element))


def resize(step: Step, input: Array, scale: Array, offset: Array, _: Array) -> Any:
    is_bilinear = step.attribute("mode") == "BILINEAR"
    image = input
    for axis in (1, 2):
        numerator, denominator = scale[2 * axis - 2 : 2 * axis]
        places = numpy.arange(step.shape[axis]) * denominator + offset[axis - 1]
        index, fraction = numpy.divmod(places, numerator)
        if not is_bilinear:
            image = image.take(index + (2 * fraction >= numerator), axis, mode="clip")
            continue
        before, after = (image.take(each, axis, mode="clip") for each in (index, index + 1))
        weight, whole = fraction.reshape(with_size([1] * 4, axis, -1)), int(numerator)
        if step.gives_floats:
            weight, whole = weight / numerator, 1
        else:
            before, after = before.astype(numpy.int64), after.astype(numpy.int64)
        image = before * (whole - weight) + after * weight
    return image


def fft2d(step: Step, input_real: Array, input_imag: Array) -> Any:
    signal = input_real.astype(numpy.complex128)
    signal.imag = input_imag
    is_inverse = step.attribute("inverse")  # which does not divide by the size either
    transform = partial(numpy.fft.ifft, norm="forward") if is_inverse else numpy.fft.fft
    for axis, across in ((2, 1), (1, 2)):  # in place, as each copy is four times an input
        for part in numpy.array_split(signal, min(8, signal.shape[across]), across):
            part[...] = transform(part, axis=axis)
    return signal.real, signal.imag


def rfft2d(_: Step, input_real: Array) -> Any:
    result = numpy.fft.rfft2(input_real.astype(numpy.float64))
    return result.real, result.imag


KERNELS: dict[str, Kernel] = {
    "avg_pool2d": avg_pool2d,
    "avg_pool2d_adaptive": avg_pool2d,
    "fft2d": fft2d,
    "max_pool2d": max_pool2d,
    "max_pool2d_adaptive": max_pool2d,
    "resize": resize,
    "rfft2d": rfft2d,
}
