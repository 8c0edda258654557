"""Whether two arrays are the same result: integers to the bit, and floats within a tolerance."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy

from ..dialect import families
from ..dialect.kernels import Array
from ..dialect.kernels.step import holds_floats, shown
from ..ir import Operation, elements
from ..ir.messages import show

# Of an element's own magnitude plus its tensor's usual one, as a sum's error follows its terms.
TOLERANCES = {
    **{"f64": 1e-9, "f32": 1e-4, "f16": 1e-2, "bf16": 5e-2},
    **{"f8E4M3FN": 0.13, "f8E5M2": 0.26},
}
_FILL = 1e8  # from here on, a value is a mask's, and says nothing of its neighbours


class Difference(NamedTuple):
    """`largest` is absolute. The rest is of the elements that are beyond the tolerance."""

    largest: float
    count: int = 0  # type: ignore[assignment]
    text: str = ""


def coarsest_type(operations: Iterable[Operation]) -> str:
    """Of the floats that these operations round to."""
    forms = {each.form for each in operations if each.operands and each.results}
    computed = (form.result_types[0].element for form in forms if _rounds(form.operator))
    return max(TOLERANCES.keys() & computed, key=TOLERANCES.__getitem__, default="f64")


def _rounds(operator: str) -> bool:
    return bool(operator) and operator not in families.CHOOSING


def compare(
    found: Array,
    expected: Array,
    element: str = "f64",
    tolerance: float | None = None,
    *,
    where: Array | bool = True,
    noise: float = 0,
) -> Difference:
    """The default tolerance is that of `element`, or of an array's type if that is coarser.

    Only the elements in `where` count, and floats may be off by `noise` besides.
    """
    if found.shape != expected.shape:
        text = f"has the shape {show(found.shape)}, but {show(expected.shape)} is expected"
        return Difference(numpy.inf, expected.size or 1, text)
    if found.dtype == expected.dtype and numpy.array_equal(found, expected):
        return Difference(0)
    with numpy.errstate(all="ignore"):
        theirs = expected.astype(float)
        theirs[~numpy.broadcast_to(where, theirs.shape)] = 0
        gap = _gap(found.astype(float), theirs, where)
        if not holds_floats(found):
            wrong = (found != (theirs if holds_floats(expected) else expected)) & where
        elif gap.max(initial=0) <= noise:
            return Difference(float(gap.max(initial=0)))
        elif tolerance is None:
            types = [element, *map(_float_type, (found, expected))]
            wrong = gap > noise + _allowance(theirs, max(types, key=TOLERANCES.__getitem__))
        else:
            wrong = gap > tolerance * (1 + finite_magnitudes(theirs))
    if not (count := int(wrong.sum())):
        return Difference(float(gap.max(initial=0)))
    worst = numpy.unravel_index(numpy.where(wrong, gap, -1).argmax(), gap.shape)
    place = f" at {show(list(map(int, worst)))}" if worst else ""
    text = (
        f"is {shown(found[worst])}{place}, but {shown(expected[worst])} is expected;"
        f" {count:,} of {found.size:,} elements differ"
    )
    return Difference(float(gap.max()), count, text)


def aligned(found: Array, expected: Array) -> Array:
    """A repair may have lowered the rank, or made an unsigned type signless."""
    found = with_sign_of(found, expected.dtype)
    return found.reshape(expected.shape) if found.size == expected.size else found


def with_sign_of(array: Array, model: Any) -> Array:
    """The same bits, where two integer types differ only in being signed or not."""
    kinds = {array.dtype.kind, model.kind}
    return array.view(model) if kinds == {"i", "u"} and array.itemsize == model.itemsize else array


def finite_magnitudes(array: Array) -> Array:
    """In f64, with 0 for each NaN and infinity."""
    magnitudes = array.astype(float)
    numpy.absolute(magnitudes, out=magnitudes)
    magnitudes[~numpy.isfinite(magnitudes)] = 0
    return magnitudes


def _gap(ours: Array, theirs: Array, where: Array | bool) -> Array:
    """A NaN is infinitely far from any number, and equal to another NaN."""
    is_same = (ours == theirs) | (numpy.isnan(ours) & numpy.isnan(theirs)) | ~numpy.asarray(where)
    gap = numpy.asarray(abs(ours - theirs))
    gap[numpy.isnan(gap)] = numpy.inf
    gap[is_same] = 0
    return gap


def _float_type(array: Array) -> str:
    return next((name for name in TOLERANCES if elements.dtype(name) == array.dtype), "f64")


def _allowance(expected: Array, element: str) -> Array:
    magnitudes = finite_magnitudes(expected)
    ordinary = magnitudes[magnitudes < min(_FILL, elements.LARGEST_FLOAT[element] / 2)]
    usual = numpy.sqrt(numpy.mean(ordinary**2)) if ordinary.size else 0
    least = elements.SMALLEST_NORMAL[element]  # what is smaller may be flushed to zero
    allowance: Array = TOLERANCES[element] * (magnitudes + usual) + least
    return allowance
