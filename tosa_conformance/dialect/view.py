"""An operation by the specification's names: which argument each operand and result is."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from ..ir import Form, Operation, Shape, Value
from ..ir.attributes import plain
from . import Argument, Operator, families, spec
from .errata import COMPONENTS
from .shapes import Window

MOST_ARGUMENTS = 1024  # far beyond any level; such a list is refused without a closer look
VARIABLE = "the variable"  # the stages see it as one of its declaration's tensors

KnownSizes = Callable[[Value], Shape | None]


class Signature(NamedTuple):
    """All that the stages can work out from the operator alone."""

    operator: Operator
    arguments: Mapping[str, Argument]  # in order; a list's entries are "name[0]", "name[1]"
    positions: Mapping[str, int]  # among the operands, followed by the results
    kinds: Mapping[str, tuple[str, int, int]]  # "tensor" or "shape", and the least and most rank
    entries: Mapping[str, Sequence[str]]  # the keys of `arguments` under each argument's own name
    constants: Sequence[str]  # the operands that must be compile-time constants
    whole_shapes: Mapping[str, Sequence[str]]  # the arguments under each name such as `shape`
    letters: Sequence[tuple[str, int, str]]  # each argument, axis and letter such as N
    expressions: Sequence[tuple[str, int, str]]  # likewise for those such as C*M
    components: Sequence[tuple[str, Sequence[str]]]  # each list whose entries have names
    limited: Sequence[Argument]  # those with a level limit other than that on rank


def signature_of(form: Form, version: str = "1.0") -> Signature | None:
    """None for an unknown operator, or a wrong number of operands or results.

    The arguments have the same names in every version.
    """
    return _signature(form.name, version, len(form.operand_types), len(form.result_types))


def bind(arguments: Sequence[Argument], count: int) -> dict[str, Argument] | None:
    """A name for each of `count` operands or results, in order; None if the count is wrong."""
    spare = count - sum(not argument.is_list for argument in arguments)
    if spare < 0 or (spare and not any(argument.is_list for argument in arguments)):
        return None
    names = {}
    for argument in arguments:
        if argument.is_list:
            names.update({f"{argument.name}[{index}]": argument for index in range(spare)})
        else:
            names[argument.name] = argument
    return names


def _kind(argument: Argument) -> tuple[str, int, int]:
    if argument.kind.startswith("shape"):
        return "shape", 1, 1
    return "tensor", argument.min_rank, argument.max_rank or MOST_ARGUMENTS


@lru_cache(maxsize=512)
def _signature(full_name: str, version: str, operands: int, results: int) -> Signature | None:
    name = Form(full_name).operator
    if name not in spec.operator_names() or max(operands, results) > MOST_ARGUMENTS:
        return None
    operator = spec.operator_at(name, version)
    inputs, outputs = bind(operator.inputs, operands), bind(operator.outputs, results)
    if inputs is None or outputs is None:
        return None
    arguments = inputs | outputs
    positions = {key: position for position, key in enumerate(arguments)}
    if name == "variable":
        arguments[VARIABLE] = next(a for a in operator.attributes if a.name == "initial_value")

    keys: dict[str, list[str]] = {}
    whole_shapes: dict[str, list[str]] = {}
    for key, argument in arguments.items():
        keys.setdefault(argument.name, []).append(key)
        if argument.shape and not argument.letters and not argument.is_list:
            whole_shapes.setdefault(argument.shape, []).append(key)
    dimensions = [
        (key, axis, letter)
        for key, argument in arguments.items()
        for axis, letter in enumerate(argument.letters)
    ]
    everything = (*operator.inputs, *operator.attributes, *operator.outputs)
    lists = (
        (a.name, int(a.letters[0])) for a in everything if a.letters and a.letters[0].isdigit()
    )
    return Signature(
        operator,
        arguments,
        positions,
        kinds={key: _kind(argument) for key, argument in arguments.items()},
        entries=keys,
        constants=[key for key, argument in inputs.items() if argument.constant],
        whole_shapes=whole_shapes,
        letters=[each for each in dimensions if each[2].isidentifier()],
        expressions=[each for each in dimensions if not each[2].isidentifier()],
        components=[(each[0], COMPONENTS[each]) for each in lists if each in COMPONENTS],
        limited=[a for a in everything if any(limit != "MAX_RANK" for _, limit in a.limits)],
    )


class View:
    """An operator's arguments by name. None stands for what is not known."""

    name: str
    signature: Signature

    def shape_of(self, name: str) -> Shape | None:
        """The shape of an operand or a result."""
        raise NotImplementedError

    def sizes(self, name: str) -> Shape | None:
        """A list, be it an attribute or an operand, with None for each entry that is unknown."""
        raise NotImplementedError

    def attribute(self, name: str) -> Any:
        """Its plain value."""
        raise NotImplementedError

    def has_input(self, name: str) -> bool:
        return name in self.signature.positions

    def entries(self, name: str) -> Sequence[str]:
        """The names of a list's entries."""
        return self.signature.entries.get(name, ())

    @property
    def first_shape(self) -> Shape | None:
        return self.shape_of(next(iter(self.signature.positions)))

    @property
    def axis(self) -> int:
        axis: int = self.attribute("axis")
        return axis

    def ints(self, name: str) -> tuple[int, ...] | None:
        """As `sizes`, if every entry is known."""
        sizes = self.sizes(name)
        return None if sizes is None or None in sizes else tuple(size or 0 for size in sizes)

    def windows(self) -> list[Window | None]:
        """The window on each spatial axis of a convolution, pool or resize; None if unknown."""
        count = 3 if self.name == "conv3d" else 2
        image = self.first_shape or (None,) * (count + 2)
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
        weight = self.shape_of("weight" if self.has_input("weight") else "weight_data")
        if weight is None:
            return (None, None, None)
        return weight[:2] if self.name == "depthwise_conv2d" else weight[1:-1]


class Op(View):
    """An operation that has its operator's operands. `known` gives the entries of a shape."""

    def __init__(self, operation: Operation, known: KnownSizes = lambda _: None) -> None:
        signature = signature_of(operation.form)
        assert signature is not None
        self.operation = operation
        self.name = operation.operator
        self.signature = signature
        self._known = known

    def shape_of(self, name: str) -> Shape | None:
        values = (*self.operation.operands, *self.operation.results)
        return values[self.signature.positions[name]].type.shape

    def input(self, name: str) -> Value:
        return self.operation.operands[self.signature.positions[name]]

    @property
    def data(self) -> list[Value]:
        """The operands whose elements flow into the result."""
        operands = self.operation.operands
        return [operands[each] for each in families.data_positions(self.name, len(operands))]

    @property
    def broadcast_operands(self) -> list[Value]:
        """The operands of an elementwise operator that broadcast, so not the shift of a mul."""
        return list(self.operation.operands[: 3 if self.name == "select" else 2])

    @property
    def result(self) -> Value:
        return self.operation.results[0]

    def attribute(self, name: str) -> Any:
        return plain(self.operation.form.attributes.get(name))

    @property
    def axis_length(self) -> int | None:
        axis, shape = self.attribute("axis"), self.operation.operands[0].type.shape or ()
        return shape[axis] if isinstance(axis, int) and 0 <= axis < len(shape) else None

    @property
    def ignores_nan(self) -> bool:
        return bool(self.attribute("nan_mode") == "IGNORE")

    def sizes(self, name: str) -> Shape | None:
        if not self.has_input(name):
            listed: Shape | None = self.attribute(name)
            return listed
        operand = self.input(name)
        known, length = self._known(operand), operand.type.size
        if known is not None and len(known) == length:
            return known
        return None if length is None else (None,) * length


def products_of(form: Form) -> int:
    """How many a convolution or a matmul makes, roughly."""
    if form.operator not in (*families.CONVOLUTIONS, *families.MATMULS):
        return 0
    result, weight = form.result_types[0], form.operand_types[1]
    channels = (result.shape or (1,))[-1] or 1
    return (result.size or 1) * (weight.size or 1) // channels
