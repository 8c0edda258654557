"""What each operator from before TOSA 1.0 is in 1.0. Each step passes over what is new already."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

from ...dialect.view import signature_of
from ...ir import (
    Attribute,
    Constant,
    Form,
    Number,
    Opaque,
    Operation,
    Scalar,
    Symbol,
    Type,
    Value,
    elements,
    frozen,
    other_type,
    tensor_type,
)
from ...ir.attributes import ENUM_KINDS, plain, typed
from ...ir.types import is_unsigned, storage_element
from ...validator.rules.arguments import LISTS, RENAMED, pre_release_form
from .. import CannotRewriteError, sizes_of
from ..builder import Builder
from ..fix_pass import FixPass

_ENTRY = re.compile(r"(?:^|[\[,:])\s*(-?[0-9][\w.+-]*)")
_ZERO_POINT = re.compile(r"(\w+_zp)\s*=\s*(-?(?:0x[0-9a-fA-F]+|[0-9]+))")
_ACCUMULATORS = {"i8": "i32", "i16": "i48", "f8E4M3FN": "f16", "f8E5M2": "f16", "f64": "f64"}
_LARGEST_NUMERATOR = 1 << 11


class OldOperation:
    """A working copy of an operation. Nothing changes in the graph until `apply`."""

    def __init__(self, operation: Operation, builder: Builder) -> None:
        self.operation = operation
        self.builder = builder
        self.name = operation.operator
        self.operands = list(operation.operands)
        self.attributes: dict[str, Any] = dict(operation.form.attributes)
        self.replacement: Value | None = None  # if it takes other operations

    @property
    def result(self) -> Type:
        if not self.operation.results:
            raise CannotRewriteError("it has no result")
        return self.operation.results[0].type

    def operand(self, position: int) -> Value:
        if position >= len(self.operands):
            raise CannotRewriteError("it has too few operands")
        return self.operands[position]

    def element(self, position: int = 0) -> str:
        return storage_element(self.written_element(position))

    def written_element(self, position: int = 0) -> str:
        return self.operand(position).type.element

    def take(self, name: str, default: Any = None) -> Any:
        """An attribute's plain value. The attribute is gone afterwards."""
        value = self.attributes.pop(name, default)
        if value is None:
            raise CannotRewriteError(f"it has no {name}")
        return _numbers(value.text) if isinstance(value, Opaque) else plain(value)

    def take_list(self, name: str) -> tuple[int, ...]:
        return _integers(self.take(name), name)

    def listed_in(self, position: int) -> tuple[int, ...]:
        return _integers(self.contents(position), f"operand {position}")

    def constant(self, numbers: Sequence[Any], element: str) -> Value:
        """An unsigned number is held as the signless one with the same bits."""
        stored = storage_element(element)
        if not elements.is_decodable(stored):
            raise CannotRewriteError(f"we do not compute in {element}")
        if elements.integer_bits(stored):
            lowest, highest = elements.integer_range(stored)
            if is_unsigned(element):
                lowest, highest = 0, highest - lowest
            for number in numbers:
                if not isinstance(number, int) or not lowest <= number <= highest:
                    raise CannotRewriteError(f"{number} does not fit {element}")
            numbers = [elements.from_bits(each, stored) for each in numbers]
        return self.builder.constant(list(numbers), stored)

    def contents(self, position: int) -> tuple[Any, ...]:
        """The contents of an operand that 1.0 needs at compile time."""
        producer = self.builder.analysis.producers.get(self.operand(position))
        held = producer.form.attributes if producer and not producer.operands else {}
        data = held.get("value", held.get("values"))
        array = data.numpy() if isinstance(data, Constant) else None
        if array is None:
            raise CannotRewriteError(f"its operand {position} is no constant, as 1.0 needs")
        return tuple(array.ravel().tolist())

    def zero_points(self, **typed_as: str) -> list[Value]:
        """From quantization_info in either spelling, or from attributes of their own."""
        info = self.attributes.pop("quantization_info", None)
        stated = dict(_ZERO_POINT.findall(info.text)) if isinstance(info, Opaque) else {}
        numbers = [self.take(name, _integer(stated.get(name, "0"))) for name in typed_as]
        return list(map(self.constant, ([each] for each in numbers), typed_as.values()))

    def form(self) -> Form:
        types = tuple(each.type for each in self.operands)
        attributes = frozen({name: typed(name, each) for name, each in self.attributes.items()})
        return self.operation.form._replace(
            name=f"tosa.{self.name}", attributes=attributes, operand_types=types
        )

    def apply(self, fix_pass: FixPass) -> None:
        operation, form = self.operation, self.form()
        if self.replacement:
            fix_pass.rewriter.insert(self.builder.operations, operation)
            fix_pass.rewriter.replace_uses(operation.results[0], self.replacement)
            fix_pass.rewriter.erase(operation)
        elif tuple(form) != tuple(operation.form):
            fix_pass.rewriter.insert(self.builder.operations, operation)
            fix_pass.rewriter.set_form(operation, form, self.operands)
        else:
            return
        fix_pass.note(operation)


def modernise(old: OldOperation) -> None:
    """Raises CannotRewriteError unless the result is an operation of 1.0."""
    for name, attribute in list(old.attributes.items()):
        if name in LISTS and isinstance(attribute, Opaque):
            old.attributes[name] = old.take_list(name)
        elif name == "axis" and isinstance(attribute, Number) and isinstance(attribute.value, int):
            old.attributes[name] = attribute.value
        elif name in ENUM_KINDS and attribute == "NEAREST":
            old.attributes[name] = "NEAREST_NEIGHBOR"
    if step := _STEPS.get(old.name):
        step(old)
    old.name = RENAMED.get(old.name, old.name)
    form = old.form()
    has_operands = signature_of(form) is not None
    if old.replacement is None and pre_release_form(form, has_1_0_operands=has_operands):
        raise CannotRewriteError("it has a form that we do not know")


def _integers(entries: object, name: str) -> tuple[int, ...]:
    lowest, highest = elements.integer_range("i64")
    if type(entries) is tuple and all(type(n) is int and lowest <= n <= highest for n in entries):
        return entries
    raise CannotRewriteError(f"its {name} is no list of integers")


def _integer(text: str) -> int:
    return int(text, 16 if "x" in text else 10)


def _numbers(text: str) -> tuple[Scalar, ...]:
    """The numbers in `[1, 2]`, `[1 : i32, 2 : i32]` or `array<f32: 0.5>`."""
    try:
        return tuple(float(each) if "." in each else int(each) for each in _ENTRY.findall(text))
    except ValueError:
        raise CannotRewriteError(f"{text[:40]} is no list of numbers") from None


def _constant(old: OldOperation) -> None:
    if "value" in old.attributes and "values" not in old.attributes:
        data = old.attributes.pop("value")
        is_elided = isinstance(data, Constant) and str(data.source).startswith("opaque<")
        old.attributes["values"] = Constant(data.type, None) if is_elided else data


def _shapes(*names: str) -> Callable[[OldOperation], None]:
    """Lists that were attributes, or for a while tensors, and are now shape operands."""

    def step(old: OldOperation) -> None:
        if len(old.operands) == 1:
            old.operands += [old.builder.shape(old.take_list(name)) for name in names]
        elif old.operand(1).type.kind == "tensor":
            old.operands[1] = old.builder.shape(old.listed_in(1))

    return step


def _accumulator(old: OldOperation) -> None:
    element = _ACCUMULATORS.get(old.element(), "f32")
    is_pool = old.name == "avg_pool2d" and element == "i48"
    old.attributes.setdefault("acc_type", other_type("i32" if is_pool else element))


def _convolution(old: OldOperation) -> None:
    _accumulator(old)
    if len(old.operands) == 3:
        old.operands += old.zero_points(
            input_zp=old.written_element(), weight_zp=old.written_element(1)
        )


def _transposed_convolution(old: OldOperation) -> None:
    """The result's shape once gave the padding at the end, and that at the start was cut off."""
    _convolution(old)
    asked = old.take_list("out_shape") if "out_shape" in old.attributes else None
    if set(old.take("dilation", (1,))) != {1}:
        raise CannotRewriteError("it has a dilation, which 1.0 lacks")
    written, strides = old.take_list("out_pad"), plain(old.attributes.get("stride"))
    if asked is None:
        old.attributes["out_pad"] = written
        return
    declared = old.result.shape or (None,) * len(asked)
    result_shape = [
        size or (n if n > 0 else None) for size, n in zip(declared, asked, strict=False)
    ]
    shapes = [old.operand(0).type.shape, old.operand(1).type.shape, result_shape]
    is_known = all(each and len(each) == 4 and None not in each[1:3] for each in shapes)
    if not (is_known and isinstance(strides, tuple) and len(written) in (2, 4)):
        if any(written) or any(size > 0 for size in asked[1:3]):
            raise CannotRewriteError("its padding follows from sizes that are not known")
        old.attributes["out_pad"] = (0, 0, 0, 0)
        return
    pads: list[int] = []
    for axis, stride in enumerate(strides[:2]):
        length, kernel, result = ((each or ())[axis + 1] or 0 for each in shapes)
        total = result - (length - 1) * stride - kernel
        given = written[2 * axis : 2 * axis + 2] if len(written) == 4 else (-written[axis],)
        if len(given) == 2 and given[0] and sum(given) not in (total, -total):
            raise CannotRewriteError("its out_pad does not give its result's shape")
        if len(given) == 2 and given[0] > 0 and sum(given) != total:
            raise CannotRewriteError(
                "its out_pad disagrees with its result's shape, and builds of that time differ on"
                " whether it then pads or cuts the start"
            )
        before = -given[0] if len(given) == 2 and sum(given) != total else given[0]
        pads += [before, total - before]
    old.attributes["out_pad"] = tuple(pads)


def _fully_connected(old: OldOperation) -> None:
    builder, (image, weight) = old.builder, (old.operand(0), old.operand(1))
    if len(old.operands) != 3 or len(sizes_of(weight)) != 2 or len(image.type.shape or ()) != 2:
        raise CannotRewriteError("it does not multiply two matrices")
    _convolution(old)
    (outputs, inputs), (batch, _) = sizes_of(weight), image.type.shape or ()

    def reshaped(value: Value, type: Type) -> Value:
        sizes = builder.shape([size or -1 for size in type.shape or ()])
        return builder.emit_as("reshape", [value, sizes], type, {})

    old.operands[0] = reshaped(image, image.type.with_shape((batch, 1, 1, inputs)))
    old.operands[1] = reshaped(weight, weight.type.with_shape((outputs, 1, 1, inputs)))
    old.attributes |= {"pad": (0, 0, 0, 0), "stride": (1, 1), "dilation": (1, 1)}
    type = old.result.with_shape((batch, 1, 1, outputs))
    sums = builder.emit_as("conv2d", old.operands, type, old.form().attributes)
    old.replacement = builder.emit_as(
        "reshape", [sums, builder.shape([batch or -1, outputs])], old.result, {}
    )


def _unary_with_zero_points(old: OldOperation) -> None:
    if old.name == "avg_pool2d":
        _accumulator(old)
    if "input1_zp" in old.attributes:
        old.attributes["input_zp"] = old.attributes.pop("input1_zp")
    if len(old.operands) == 1:
        old.operands += old.zero_points(
            input_zp=old.written_element(), output_zp=old.result.element
        )


def _matmul(old: OldOperation) -> None:
    if len(old.operands) == 2:
        old.operands += old.zero_points(a_zp=old.written_element(), b_zp=old.written_element(1))


def _mul(old: OldOperation) -> None:
    if len(old.operands) == 2:
        old.operands.append(old.constant([old.take("shift", 0)], "i8"))


def _pad(old: OldOperation) -> None:
    """An old pad without a fill of its own pads with the input's zero point."""
    _shapes("padding")(old)
    if len(old.operands) == 2:
        old.operands += old.zero_points(input_zp=old.written_element())
    elif old.operand(2).type.shape == ():
        for unused in ("quantization_info", "input_zp"):
            old.attributes.pop(unused, None)
        old.operands[2] = _as_vector(old, 2)


def _as_vector(old: OldOperation, position: int) -> Value:
    try:
        return old.constant(old.contents(position), old.element(position))
    except CannotRewriteError:
        scalar, shape = old.operand(position), old.builder.shape([1])
        return old.builder.emit_as("reshape", [scalar, shape], scalar.type.with_shape((1,)), {})


def _transpose(old: OldOperation) -> None:
    if len(old.operands) == 2:
        old.attributes["perms"] = old.listed_in(1)
        old.operands.pop()


def _clamp(old: OldOperation) -> None:
    """There were bounds for integers and for floats, each in the widest type."""
    if "max_val" in old.attributes:
        return
    element, suffix = old.element(), "int" if elements.integer_bits(old.element()) else "fp"
    written = old.written_element()
    if is_unsigned(written) or not elements.is_decodable(element):
        raise CannotRewriteError(f"1.0 has no clamp on {written}")
    bounds = {
        end: old.take(f"{end}_{suffix}", 0 if (old.name, end) == ("reluN", "min") else None)
        for end in ("min", "max")
    }
    for name in ("min_int", "max_int", "min_fp", "max_fp"):
        old.attributes.pop(name, None)
    for end, bound in bounds.items():
        if not isinstance(bound, int | float):
            raise CannotRewriteError(f"its {end}_{suffix} is no number")
        if suffix == "int":
            lowest, highest = elements.integer_range(element)
            bound = min(max(int(bound), lowest), highest)
        else:
            bound = elements.round_to(float(bound), element)
        old.attributes[f"{end}_val"] = Number(bound, element)


def _rescale(old: OldOperation) -> None:
    """Its types said what is unsigned."""
    if len(old.operands) == 1:
        width = "i32" if old.attributes.get("scale32") else "i16"
        old.operands.append(old.constant(old.take_list("multiplier"), width))
        old.operands.append(old.constant(old.take_list("shift"), "i8"))
    if len(old.operands) == 3:
        zero_point_types = {}
        for side, element in (("input", old.written_element()), ("output", old.result.element)):
            flag = f"{side}_unsigned"
            old.attributes[flag] = bool(old.attributes.get(flag)) or is_unsigned(element)
            read_as = f"u{storage_element(element)}" if old.attributes[flag] else element
            zero_point_types[f"{side}_zp"] = read_as
        old.operands += old.zero_points(**zero_point_types)
    if "double_round" in old.attributes:
        is_double = old.take("double_round") and old.attributes.get("scale32")
        old.attributes.setdefault("rounding_mode", "DOUBLE_ROUND" if is_double else "SINGLE_ROUND")


def _resize(old: OldOperation) -> None:
    if "output_size" in old.attributes and "scale" not in old.attributes:
        _as_ratios(old)
    for name in ("output_size", "stride", "shift", "stride_fp", "offset_fp"):
        old.attributes.pop(name, None)
    _shapes("scale", "offset", "border")(old)


def _as_ratios(old: OldOperation) -> None:
    """Until late 2022, a resize had a step and an offset, in fixed point or as floats."""
    sizes, shift = old.take_list("output_size"), old.take("shift", 0)
    fixed, floats = (
        [old.take(name + suffix, ()) for name in ("stride", "offset")] for suffix in ("", "_fp")
    )
    is_fixed = elements.integer_bits(old.element()) is not None
    steps, offsets = fixed if is_fixed else floats
    lengths = sizes_of(old.operand(0))[1:3]
    if {len(sizes), len(steps), len(offsets), len(lengths)} != {2} or shift not in range(12):
        raise CannotRewriteError("its stride, offset or shift is malformed")
    scale, starts, borders = [], [], []
    for size, step, offset, length in zip(sizes, steps, offsets, lengths, strict=True):
        whole = (
            1 << shift if is_fixed else max(Fraction(each).denominator for each in (step, offset))
        )
        if whole > _LARGEST_NUMERATOR:
            raise CannotRewriteError(
                f"its step of {step} from {offset} is no ratio that 1.0 can state"
            )
        step, offset = (int(each if is_fixed else each * whole) for each in (step, offset))
        scale += [whole, step]
        starts.append(offset)
        borders.append((size - 1) * step + offset - (length - 1) * whole)
    old.attributes |= {"scale": tuple(scale), "offset": tuple(starts), "border": tuple(borders)}


def _custom(old: OldOperation) -> None:
    if "identifier" in old.attributes and "operator_name" not in old.attributes:
        names = {"operator_name": old.take("identifier"), "domain_name": old.take("config", "")}
        old.attributes |= names | {"implementation_attrs": old.take("implementation_attrs", "")}


def _variable(old: OldOperation) -> None:
    name: Attribute | None = old.attributes.get("name")
    if isinstance(name, Symbol):
        old.attributes["name"] = name.path[0]
    type = old.attributes.get("type")
    if old.name == "variable" and isinstance(type, Type) and type.kind == "tensor":
        sizes = [-1 if size is None else size for size in type.shape or ()]
        old.attributes["var_shape"] = Constant(tensor_type((len(sizes),), "index"), sizes)
        old.attributes["type"] = other_type(type.element)
        old.attributes.setdefault("sym_name", old.attributes.pop("name", ""))


_STEPS: dict[str, Callable[[OldOperation], None]] = {
    **dict.fromkeys(["const", "const_shape"], _constant),
    **dict.fromkeys(["conv2d", "conv3d", "depthwise_conv2d"], _convolution),
    **dict.fromkeys(["avg_pool2d", "negate"], _unary_with_zero_points),
    **dict.fromkeys(["clamp", "reluN"], _clamp),
    **dict.fromkeys(["variable", "variable.read", "variable.write"], _variable),
    "custom": _custom,
    "fully_connected": _fully_connected,
    "matmul": _matmul,
    "mul": _mul,
    "pad": _pad,
    "rescale": _rescale,
    "reshape": _shapes("new_shape"),
    "resize": _resize,
    "slice": _shapes("start", "size"),
    "tile": _shapes("multiples"),
    "transpose": _transpose,
    "transpose_conv2d": _transposed_convolution,
}
