"""The user's arrays, as the entry function takes them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal

import numpy

from ..dialect.kernels import Array
from ..dialect.kernels.block_scaled import rounded_to
from ..dialect.kernels.step import dtype_of, held_as, holds_floats, range_of, stored
from ..dialect.spec import level_limits
from ..formats.mlir.names import Names, edge_names
from ..ir import Operation, Value, elements
from ..ir.elements import is_float
from ..ir.graph import ends_of
from ..ir.messages import TosaInputError, counted, listed, show
from ..ir.types import block_size, shapes_agree, storage_element
from .differences import with_sign_of

_SAVED_AS_RAW_BYTES = {1: "f8E4M3FN", 2: "bf16"}  # by their width; f8E5M2 is saved otherwise


def bind_inputs(function: Operation, inputs: Any, *, reshaping: bool = False) -> list[Array]:
    """The user's arrays in the types of a function's arguments.

    With `reshaping`, the arrays are another graph's, and may have another shape or sign.

    One above rank 6 may always have another shape, as a conforming graph merges dimensions.
    """
    arguments, _ = ends_of(function)
    given = in_order(inputs, function, "input")
    return [
        bind_input(each, argument, index, reshaping=reshaping)
        for index, (each, argument) in enumerate(zip(given, arguments, strict=True))
    ]


def in_order(given: Any, function: Operation, noun: Literal["input", "result"]) -> list[Any]:
    """What is given for each of a function's inputs or results, by position or by name."""
    (arguments, end), (input_names, result_names) = ends_of(function), edge_names(function)
    values, stated = (arguments, input_names) if noun == "input" else (end.operands, result_names)
    owner = f"@{function.form.symbol}"
    if isinstance(given, Mapping):
        written = [each.name for each in values]
        spellings = [stated, written] if len(stated) == len(values) and all(stated) else [written]
        given = _by_name(given, spellings, f"the {noun}s of {owner}")
    if hasattr(given, "shape"):  # one array, and no list of its rows
        given = [given]
    if isinstance(given, str | bytes) or not hasattr(given, "__iter__"):
        raise TosaInputError(
            f"the {noun}s are a list of arrays or a mapping, not a {type(given).__name__}"
        )
    if len(arrays := list(given)) != len(values):
        types = f" ({listed(each.type for each in values)})" if values else ""
        found = counted(len(arrays), "array")
        raise TosaInputError(f"{owner} has {counted(len(values), noun)}{types}, but got {found}")
    return arrays


def label(noun: str, index: int, value: Value) -> str:
    return f"{noun} {index} ({value.name})" if value.name else f"{noun} {index}"


def as_array(given: Any, name: str) -> Array:
    if hasattr(given, "detach"):  # PyTorch's; NumPy has neither gradients nor its small floats
        given = given.detach().cpu()
        is_small_float = given.is_floating_point() and given.element_size() < 4
        given = given.float() if is_small_float else given
    try:
        array = numpy.asarray(given)
    except (TypeError, ValueError) as error:
        raise TosaInputError(f"{name} is no array: {error}") from None
    is_huge = array.dtype == object and all(type(each) is int for each in array.flat)
    if not is_huge and (array.dtype.kind not in "biufV" or array.dtype.names):
        held = "text" if array.dtype.kind in "SU" else array.dtype.name
        raise TosaInputError(f"{name} holds {held}, not real numbers")
    return array


def decoded(array: Array, element: str, name: str) -> Array:
    """NumPy's files have no bf16 or fp8. Refuses what could be read in more than one way."""
    if array.dtype.type is numpy.void:
        saved = _SAVED_AS_RAW_BYTES.get(array.itemsize)
        if saved == element:
            return numpy.asarray(array.view(dtype_of(element)))
        how = f", as NumPy saves {saved}," if saved else ""
        raise TosaInputError(
            f"{name} holds raw bytes{how} that are no {element}; save array.astype('float32')"
        )
    is_as_wide = array.dtype.kind in "iu" and array.itemsize == elements.byte_width(element)
    if is_as_wide and element in elements.SMALL_FLOATS:
        raise TosaInputError(
            f"{name} holds {array.dtype}, which may be numbers or the bits of {element}; for"
            " numbers give array.astype('float32'), and for bits"
            f" array.view(ml_dtypes.{elements.SMALL_FLOATS[element]}).astype('float32')"
        )
    return array


def _by_name(given: Mapping[Any, Any], spellings: list[Names], whose: str) -> list[Any]:
    keys = {str(key).removeprefix("%"): key for key in given}
    choices = [[(name or "").removeprefix("%") for name in names] for names in spellings]
    by_position = [f"arr_{index}" for index in range(len(keys))]  # as numpy.savez names them
    for names in (*choices, by_position):
        if keys.keys() == set(names):
            return [given[keys[name]] for name in names]
    wanted = (
        f"are named {listed(choices[0])}" if choices[0] and all(choices[0]) else "have no names"
    )
    found = listed(map(repr, keys)) if keys else "none"
    raise TosaInputError(
        f"{whose} {wanted}, but the arrays' names are {found}; use those names, or give the arrays"
        " by position"
    )


def bind_input(given: Any, argument: Value, index: int, *, reshaping: bool) -> Array:
    type, element, name = argument.type, argument.type.element, label("input", index, argument)
    if type.kind not in ("tensor", "shape") or not elements.is_decodable(held_as(element)):
        raise TosaInputError(f"{name} is {type}, a type that we do not compute in")
    array = decoded(as_array(given, name), element, name)
    if reshaping:
        array = with_sign_of(array, dtype_of(element))
    is_lowered = array.ndim > max(len(type.shape or ()), level_limits("8k")["MAX_RANK"])
    if (reshaping or is_lowered) and array.size == type.size:
        array = array.reshape(type.static_shape or ())
    is_emptied = type.kind == "tensor" and not array.size and type.size != 0
    if not shapes_agree(array.shape, type.shape) or is_emptied:
        raise TosaInputError(f"{name} has the shape {show(array.shape)}, but must be {type}")
    if size := block_size(element):
        if not array.ndim or array.shape[-1] % size:
            raise TosaInputError(
                f"{name} has the shape {show(array.shape)}, in no blocks of {size}"
            )
        return rounded_to(array, element)
    if array.dtype == dtype_of(element) and elements.bit_width(element) not in (4, 48):
        return array
    if array.dtype != object and holds_floats(array):
        array = array.astype(numpy.float64)
    if (misfit := _misfit(array, element)) is not None:
        is_bytes = array.dtype == numpy.uint8 and storage_element(element) == "i8"
        advice = "; for the same bits, pass array.view('int8')" if is_bytes else ""
        raise TosaInputError(f"{name} holds {misfit}, which does not fit {element}{advice}")
    return stored(array.astype(float) if is_float(element) else array, element)


def _misfit(array: Array, element: str) -> object:
    """A number that would become another by more than rounding, or None."""
    if is_float(element):
        with numpy.errstate(all="ignore"):
            numbers = array.astype(float)
            lost = numpy.isfinite(numbers) & ~numpy.isfinite(stored(numbers, element))
            if elements.bit_width(element) < 8:  # these saturate, and have no NaN
                lost |= ~(abs(numbers) < 1.25 * elements.LARGEST_FLOAT[element])
        return array[lost][0] if lost.any() else None
    if array.dtype.kind == "f" and (fractions := array[array != numpy.rint(array)]).size:
        return fractions[0]
    lowest, highest = range_of(element)
    ends = array.ravel()[[array.argmin(), array.argmax()]].tolist() if array.size else []
    return next((end for end in ends if not lowest <= end <= highest), None)
