"""Makes new operations, and works out the types of their results."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, MutableMapping, Sequence
from typing import Any

from ..analysis import Analysis
from ..graph import (
    Attribute,
    Constant,
    Form,
    Operation,
    Type,
    Value,
    elements,
    frozen,
    shape_type,
    tensor_type,
)
from ..graph.attributes import typed
from ..options import Target
from ..rules.hints.fixes import cast_route
from ..spec import families

Sizes = tuple[int, ...]


class CannotMendError(Exception):
    """The message says why, as the rest of the sentence "Not mended: ..."."""


def sizes_of(value: Value) -> Sizes:
    if (sizes := value.type.static_shape) is None:
        raise CannotMendError(
            f"the rewrite needs a static shape, not {value.type}; give input shapes"
        )
    if min(sizes, default=1) < 1:
        raise CannotMendError(f"{value.type} is empty")
    return sizes


def with_size(sizes: Sequence[int], axis: int, size: int) -> Sizes:
    return (*sizes[:axis], size, *sizes[axis + 1 :])


class Builder:
    """The operations wait in `operations` until a rewrite is known to succeed.

    `constants` has the small ones that are already there to be used.
    """

    def __init__(
        self,
        target: Target,
        analysis: Analysis,
        producers: dict[Value, Operation],
        constants: MutableMapping[Hashable, Value],
    ) -> None:
        self.target = target
        self.analysis = analysis
        self.operations: list[Operation] = []
        self._producers = producers
        self._constants = constants

    def emit(self, name: str, operands: Sequence[Value], result: Type, **attributes: Any) -> Value:
        named = {key: typed(key, value) for key, value in attributes.items()}
        return self.emit_with(name, operands, result, named)

    def like(
        self, model: Operation, operands: Sequence[Value], result: Type, **changed: Any
    ) -> Value:
        """The same operator with the same attributes, but for those given."""
        named = {key: typed(key, value) for key, value in changed.items()}
        return self.emit_with(model.operator, operands, result, {**model.form.attributes, **named})

    def holding(self, data: Constant, result: Type | None = None) -> Value:
        result = result or data.type
        return self.emit(
            "const_shape" if result.kind == "shape" else "const", (), result, values=data
        )

    def constant(self, values: Any, element: str, sizes: Sequence[int] | None = None) -> Value:
        """One value with `sizes` makes a splat."""
        array = elements.as_array(values, element)
        type = tensor_type(array.shape if sizes is None else tuple(sizes), element)
        key = (type, array.tobytes())
        if key not in self._constants:
            result = shape_type(array.size) if element == "index" else type
            self._constants[key] = self.holding(Constant.from_array(type, array), result)
        return self._constants[key]

    def scalar(self, value: float, beside: Value, element: str | None = None) -> Value:
        """One number that broadcasts against a tensor."""
        if beside.type.shape is None:
            raise CannotMendError(f"the rewrite needs the rank of {beside.type}")
        return self.constant(value, element or beside.type.element, (1,) * len(beside.type.shape))

    def shape(self, sizes: Sequence[int]) -> Value:
        return self.constant(list(sizes), "index")

    def elementwise(self, name: str, *operands: Value, **attributes: Any) -> Value:
        shapes = [operand.type.shape for operand in operands]
        shape = None
        if None not in shapes:
            columns = zip(*(each or () for each in shapes), strict=True)
            shape = tuple(max(sizes, key=_broadcast_order) for sizes in columns)
        element = "i1" if name in families.COMPARISONS else operands[-1].type.element
        shift = [self.constant([0], "i8")] if name == "mul" else []
        return self.emit(name, [*operands, *shift], tensor_type(shape, element), **attributes)

    def cast(self, value: Value, element: str) -> Value:
        """By a route that the target has, if there is one."""
        route = cast_route(value.type.element, element, self.target)
        for step in [element] if route is None else route:
            if step == "==":
                is_zero = self.elementwise("equal", value, self.scalar(0, value))
                value = self.elementwise("logical_not", is_zero)
            elif step == "?":
                one, zero = (self.scalar(number, value, element) for number in (1, 0))
                value = self.elementwise("select", value, one, zero)
            else:
                value = self.emit("cast", [value], tensor_type(value.type.shape, step))
        return value

    def reshape(self, value: Value, sizes: Sequence[int]) -> Value:
        """It looks through earlier reshapes and into constants, which may then fall unused."""
        sizes = tuple(sizes)
        producer = self._producers.get(value)
        while value.type.shape != sizes and producer and producer.name == "tosa.reshape":
            value = producer.operands[0]
            producer = self._producers.get(value)
        if value.type.shape == sizes:
            return value
        result = tensor_type(sizes, value.type.element)
        if producer and (data := producer.form.data) and data.is_flat:
            return self.holding(data.reshaped(sizes), result)
        return self.emit("reshape", [value, self.shape(sizes)], result)

    def around_axis(self, value: Value, axis: int) -> Value:
        """A view of rank 3, with one axis in the middle."""
        sizes = sizes_of(value)
        return self.reshape(
            value, (math.prod(sizes[:axis]), sizes[axis], math.prod(sizes[axis + 1 :]))
        )

    def slice(self, value: Value, axis: int, start: int, size: int) -> Value:
        sizes = sizes_of(value)
        if size == sizes[axis]:
            return value
        starts, kept = with_size([0] * len(sizes), axis, start), with_size(sizes, axis, size)
        return self._laid_out("slice", [value, self.shape(starts), self.shape(kept)], kept)

    def pad(self, value: Value, axis: int, before: int, after: int, fill: Value) -> Value:
        sizes = sizes_of(value)
        if not before and not after:
            return value
        amounts = [0] * (2 * len(sizes))
        amounts[2 * axis : 2 * axis + 2] = before, after
        padded = with_size(sizes, axis, before + sizes[axis] + after)
        return self._laid_out("pad", [value, self.shape(amounts), fill], padded)

    def tile(self, value: Value, axis: int, copies: int) -> Value:
        sizes = sizes_of(value)
        multiples = self.shape(with_size([1] * len(sizes), axis, copies))
        return self._laid_out(
            "tile", [value, multiples], with_size(sizes, axis, sizes[axis] * copies)
        )

    def transpose(self, value: Value, perms: Sequence[int]) -> Value:
        sizes = sizes_of(value)
        if list(perms) == sorted(perms):
            return value
        permuted = [sizes[axis] for axis in perms]
        return self._laid_out("transpose", [value], permuted, perms=tuple(perms))

    def concat(self, values: Sequence[Value], axis: int) -> Value:
        most = self.target.limits["MAX_TENSOR_LIST_SIZE"]
        if len(values) > most:
            values = [
                self.concat(values[at : at + most], axis) for at in range(0, len(values), most)
            ]
            return self.concat(values, axis)
        joined = with_size(sizes_of(values[0]), axis, sum(sizes_of(each)[axis] for each in values))
        return self._laid_out("concat", values, joined, axis=axis) if values[1:] else values[0]

    def reduce(self, name: str, value: Value, axis: int, **attributes: Any) -> Value:
        shape = value.type.shape
        reduced = shape and (*shape[:axis], 1, *shape[axis + 1 :])
        return self.emit(
            name, [value], tensor_type(reduced, value.type.element), axis=axis, **attributes
        )

    def integers(self, value: Value, what: str) -> Sizes:
        """The entries of a shape or of a short constant, which the rewrite has to know."""
        known = self.analysis.sizes(value)
        if known is None or None in known:
            raise CannotMendError(f"the rewrite needs the values of {what}, which are not known")
        return tuple(size or 0 for size in known)

    def _laid_out(
        self, name: str, operands: Sequence[Value], sizes: Sequence[int], **attributes: Any
    ) -> Value:
        result = tensor_type(tuple(sizes), operands[0].type.element)
        return self.emit(name, operands, result, **attributes)

    def emit_with(
        self, name: str, operands: Sequence[Value], type: Type, attributes: Mapping[str, Attribute]
    ) -> Value:
        form = Form(
            f"tosa.{name}", frozen(attributes), tuple(each.type for each in operands), (type,)
        )
        result = Value(type)
        self._producers[result] = operation = Operation(form, tuple(operands), (result,), None)
        self.operations.append(operation)
        return result


def _broadcast_order(size: int | None) -> float:
    """A size above 1 wins over a dynamic one, and that over 1."""
    return 1.5 if size is None else size
