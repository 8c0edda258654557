"""An operation by the specification's names."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..ir import Operation, Shape, Value
from ..ir.attributes import plain
from .shapes import Window
from .signatures import signature_of
from .spec import families

KnownSizes = Callable[[Value], Shape | None]


class Op:
    """The operation must have its operator's operands. `known` gives the entries of a shape."""

    def __init__(self, operation: Operation, known: KnownSizes = lambda _: None) -> None:
        signature = signature_of(operation.form)
        assert signature is not None
        self.operation = operation
        self.name = operation.operator
        self.signature = signature
        self._known = known

    def has_input(self, name: str) -> bool:
        return name in self.signature.positions

    def input(self, name: str) -> Value:
        return self.operation.operands[self.signature.positions[name]]

    @property
    def data(self) -> list[Value]:
        """The operands whose elements flow into the result."""
        operands = self.operation.operands
        return [operands[each] for each in families.data_positions(self.name, len(operands))]

    @property
    def broadcast_operands(self) -> list[Value]:
        """Of an elementwise operator. The shift of a mul is none of them."""
        return list(self.operation.operands[: 3 if self.name == "select" else 2])

    @property
    def result(self) -> Value:
        return self.operation.results[0]

    def attribute(self, name: str) -> Any:
        """Its plain value, or None."""
        return plain(self.operation.form.attributes.get(name))

    @property
    def axis(self) -> int:
        axis: int = self.attribute("axis")
        return axis

    @property
    def axis_length(self) -> int | None:
        axis, shape = self.attribute("axis"), self.operation.operands[0].type.shape or ()
        return shape[axis] if isinstance(axis, int) and 0 <= axis < len(shape) else None

    @property
    def ignores_nan(self) -> bool:
        return bool(self.attribute("nan_mode") == "IGNORE")

    def sizes(self, name: str) -> Shape | None:
        """A list, be it an attribute or an operand, with None for each entry that is unknown."""
        if not self.has_input(name):
            listed: Shape | None = self.attribute(name)
            return listed
        operand = self.input(name)
        known, length = self._known(operand), operand.type.size
        if known is not None and len(known) == length:
            return known
        return None if length is None else (None,) * length

    def ints(self, name: str) -> tuple[int, ...] | None:
        """As `sizes`, if every entry is known."""
        sizes = self.sizes(name)
        return None if sizes is None or None in sizes else tuple(size or 0 for size in sizes)

    def windows(self) -> list[Window | None]:
        """For each spatial axis of a convolution, a pool or a resize; None where it is unknown."""
        count = 3 if self.name == "conv3d" else 2
        image = self.operation.operands[0].type.shape or (None,) * (count + 2)
        lengths = (*image[1:], *[None] * count)
        return [self._window(axis, lengths[axis]) for axis in range(count)]

    def _window(self, axis: int, length: int | None) -> Window | None:
        if length is None:
            return None
        if self.name == "resize":
            scale, offset, border = map(self.ints, ("scale", "offset", "border"))
            if not (scale and offset and border):
                return None
            numerator, denominator = scale[2 * axis : 2 * axis + 2]
            return Window.of_resize(length, numerator, denominator, offset[axis], border[axis])

        is_transposed = self.name == "transpose_conv2d"
        stride, pad = self.ints("stride"), self.ints("out_pad" if is_transposed else "pad")
        dilation = self.sizes("dilation") or (1, 1)
        if not (stride and pad):
            return None
        lists = (self._kernel(), dilation, stride, pad[1::2])
        if min(map(len, lists)) <= axis:  # a rule reports a short list
            return None
        kernel, spacing = self._kernel()[axis], dilation[axis]
        if not (kernel and spacing and stride[axis]):
            return None
        before, after = pad[2 * axis : 2 * axis + 2]
        if is_transposed:
            return Window.of_transposed(length, kernel, stride[axis], before, after)
        return Window(length, kernel, stride[axis], before, after, spacing)

    def _kernel(self) -> Shape:
        if self.name in families.POOLS:
            return self.sizes("kernel") or (None, None)
        weight = self.input("weight" if self.has_input("weight") else "weight_data").type.shape
        if weight is None:
            return (None, None, None)
        return weight[:2] if self.name == "depthwise_conv2d" else weight[1:-1]
