"""Makes new operations."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, MutableMapping, Sequence
from typing import Any

from ..dialect import families
from ..dialect.analysis import Analysis
from ..dialect.results import result_shapes
from ..dialect.shapes import around, with_size
from ..dialect.view import Op
from ..ir import (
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
from ..ir.attributes import typed
from ..validator.options import Target
from ..validator.options.target import cast_route
from . import CannotRewriteError, sizes_of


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

    def emit(
        self, name: str, operands: Sequence[Value], element: str | None = None, **attributes: Any
    ) -> Value:
        """The result has the shape that the operands give, and by default the first one's type."""
        named = {key: typed(key, value) for key, value in attributes.items()}
        element = element or operands[0].type.element
        result = self.emit_as(name, operands, tensor_type(None, element), named)
        operation = self.operations[-1]
        (shape,) = result_shapes(self.analysis.op(operation))
        result.type = tensor_type(shape, element)
        operation.form = operation.form._replace(result_types=(result.type,))
        return result

    def emit_as(
        self, name: str, operands: Sequence[Value], type: Type, attributes: Mapping[str, Attribute]
    ) -> Value:
        form = Form(
            f"tosa.{name}", frozen(attributes), tuple(each.type for each in operands), (type,)
        )
        result = Value(type)
        self._producers[result] = operation = Operation(form, tuple(operands), (result,), None)
        self.operations.append(operation)
        return result

    def like(
        self, model: Op, operands: Sequence[Value], element: str | None = None, **changed: Any
    ) -> Value:
        """The same operator, with these in place of its first operands and of some attributes.

        A list may be changed by its name, be it an attribute or a shape operand.
        """
        every = [*operands, *model.operation.operands[len(operands) :]]
        for name in list(filter(model.has_input, changed)):
            given = changed.pop(name)
            is_value = isinstance(given, Value)
            every[model.signature.positions[name]] = given if is_value else self.shape(given)
        attributes = {**model.operation.form.attributes, **changed}
        return self.emit(model.name, every, element or model.result.type.element, **attributes)

    def holding(self, data: Constant, result: Type | None = None) -> Value:
        result = result or data.type
        name = "const_shape" if result.kind == "shape" else "const"
        return self.emit_as(name, (), result, {"values": data})

    def data_of(self, value: Value) -> Any:
        constant = self.analysis.constant(value)
        if constant is None or (array := constant.numpy()) is None:
            raise CannotRewriteError(
                f"the rewrite needs the data of a {value.type}, which varies, is elided, or is too"
                " much to fold"
            )
        return array

    def folded(self, value: Value) -> Value:
        """A new constant operation that holds what a value does."""
        data = self.analysis.constant(value)
        if data is None or data.type.size != value.type.size:
            raise CannotRewriteError(
                "its value depends on an input, on elided data, or on too much to fold"
            )
        return self.holding(data, value.type)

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
            raise CannotRewriteError(f"the rewrite needs the rank of {beside.type}")
        return self.constant(value, element or beside.type.element, (1,) * len(beside.type.shape))

    def shape(self, sizes: Sequence[int]) -> Value:
        return self.constant(list(sizes), "index")

    def elementwise(self, name: str, *operands: Value | float, **attributes: Any) -> Value:
        """A number takes the type of the last tensor."""
        model = next(each for each in reversed(operands) if isinstance(each, Value))
        values = [
            each if isinstance(each, Value) else self.scalar(each, model) for each in operands
        ]
        element = "i1" if name in families.COMPARISONS else values[-1].type.element
        shift = [self.constant([0], "i8")] if name == "mul" else []
        return self.emit(name, [*values, *shift], element, **attributes)

    def cast(self, value: Value, element: str) -> Value:
        """A cast, in steps that the target has if it lacks the direct one."""
        route = cast_route(value.type.element, element, self.target)
        if route is None:
            return self.emit("cast", [value], element)
        for step in route:
            if step.operator == "equal":
                value = self.elementwise("logical_not", self.elementwise("equal", value, 0))
            elif step.operator == "select":
                value = self.elementwise("select", value, self.scalar(1, value, element), 0)
            else:
                value = self.emit("cast", [value], step.result)
        return value

    def rescale(
        self, value: Value, scales: Sequence[tuple[int, int]], input_zp: Value, output_zp: Value
    ) -> Value:
        """`scales` has a multiplier and a shift for all channels, or for each."""
        multipliers, shifts = zip(*scales, strict=True)
        is_32 = value.type.element != "i48"
        factors = self.constant(multipliers, "i32" if is_32 else "i16"), self.constant(shifts, "i8")
        return self.emit(
            "rescale",
            [value, *factors, input_zp, output_zp],
            output_zp.type.element,
            scale32=is_32,
            rounding_mode="SINGLE_ROUND",
            per_channel=len(scales) > 1,
            input_unsigned=False,
            output_unsigned=False,
        )

    def reshape(self, value: Value, sizes: Sequence[int]) -> Value:
        """A reshape that skips earlier reshapes and folds into constants, leaving those unused."""
        sizes = tuple(sizes)
        producer = self._producers.get(value)
        while value.type.shape != sizes and producer and producer.name == "tosa.reshape":
            value = producer.operands[0]
            producer = self._producers.get(value)
        if value.type.shape == sizes:
            return value
        if producer and (data := producer.form.data) and data.is_flat:
            return self.holding(data.reshaped(sizes), tensor_type(sizes, value.type.element))
        return self.emit("reshape", [value, self.shape(sizes)])

    def around_axis(self, value: Value, axis: int) -> Value:
        return self.reshape(value, around(sizes_of(value), axis))

    def slice(self, value: Value, axis: int, start: int, size: int) -> Value:
        sizes = sizes_of(value)
        return self.crop(
            value, with_size([0] * len(sizes), axis, start), with_size(sizes, axis, size)
        )

    def crop(self, value: Value, starts: Sequence[int], sizes: Sequence[int]) -> Value:
        if tuple(sizes) == sizes_of(value):
            return value
        return self.emit("slice", [value, self.shape(starts), self.shape(sizes)])

    def pad(self, value: Value, axis: int, before: int, after: int, fill: Value) -> Value:
        if not before and not after:
            return value
        amounts = [0] * (2 * len(sizes_of(value)))
        amounts[2 * axis : 2 * axis + 2] = before, after
        return self.emit("pad", [value, self.shape(amounts), fill])

    def tile(self, value: Value, axis: int, copies: int) -> Value:
        multiples = with_size([1] * len(sizes_of(value)), axis, copies)
        return self.emit("tile", [value, self.shape(multiples)])

    def transpose(self, value: Value, perms: Sequence[int]) -> Value:
        is_needed = list(perms) != sorted(perms)
        return self.emit("transpose", [value], perms=tuple(perms)) if is_needed else value

    def concat(self, values: Sequence[Value], axis: int) -> Value:
        most = self.target.limits["MAX_TENSOR_LIST_SIZE"]
        if len(values) == 1:
            return values[0]
        if values[0].type.element == "i16" and self._avoids_i16_concat():
            joined = self.concat([self.cast(each, "i32") for each in values], axis)
            return self.cast(joined, "i16")
        if len(values) > most:
            groups = (values[at : at + most] for at in range(0, len(values), most))
            return self.concat([self.concat(group, axis) for group in groups], axis)
        return self.emit("concat", values, axis=axis)

    def _avoids_i16_concat(self) -> bool:
        """The specification has it and Vela takes it, but tosa-opt refuses it."""
        if self.target.is_a("ethos-u"):
            return False
        routes = (cast_route(*pair, self.target) for pair in (("i16", "i32"), ("i32", "i16")))
        return all(routes) and self.target.supports("concat", in_out_t="i32")
