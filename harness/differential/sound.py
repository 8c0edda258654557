"""A sound graph for any operator, on the smallest target of one of its rows.

The shapes are worked out here, from the specification, and not by the product's rules.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from random import Random
from typing import Any

from tosa_conformance import TosaValidationOptions
from tosa_conformance.dialect import NEWEST_VERSION, spec

from .case import Case, Tensor, shape_of

BLOCK = 32


class Builder:
    def __init__(self, name: str, random: Random) -> None:
        self.random = random
        self.operator = spec.operator(name)
        rows = spec.operator_at(name, NEWEST_VERSION).rows
        if name == "const":  # block-scaled data has a syntax of its own, which Arm's tests cover
            rows = tuple(row for row in rows if "block_scaled" not in row.types["out_t"])
        released = [row for row in rows if row.since == "1.0"]
        self.row = random.choice(released if released and random.random() < 0.6 else rows)
        self.case = Case(name, self._target())
        is_scaled = self.row.types.get("scale_t", "-") != "-"
        has_blocks = is_scaled or any("block_scaled" in each for each in self.row.types.values())
        self.unit = BLOCK if has_blocks else 1  # innermost dimensions are multiples of this

    def number(self, lowest: int = 1, highest: int = 4) -> int:
        return self.random.randint(lowest, highest)

    def numbers(self, count: int, lowest: int = 1, highest: int = 4) -> list[int]:
        return [self.number(lowest, highest) for _ in range(count)]

    def channels(self) -> int:
        return self.number(1, 2) * BLOCK if self.unit > 1 else self.number()

    def shape(self, lowest_rank: int = 0, highest_rank: int = 6) -> list[int]:
        rank = self.number(max(lowest_rank, self.unit > 1), highest_rank)
        return [*self.numbers(rank - 1, 1, 3), self.channels()] if rank else []

    def element(self, name: str, *, of_scales: bool = False) -> str:
        arguments = (*self.operator.inputs, *self.operator.outputs)
        argument = next(each for each in arguments if each.name == name)
        variable = (argument.scale if of_scales else argument.element) or ""
        return self.row.types.get(variable, variable)

    def give(self, name: str, shape: list[int], values: list[float] | None = None) -> None:
        self.case.operands[name] = Tensor(list(shape), self.element(name), values)

    def give_shapes(self, **shapes: list[int]) -> None:
        self.case.operands |= {name: shape_of(values) for name, values in shapes.items()}

    def zero_points(self) -> None:
        for name in (each.name for each in self.operator.inputs if each.name.endswith("_zp")):
            self.give(name, [1], [self.number(-128, 127) if self.element(name) == "i8" else 0])

    def returns(self, *shapes: list[int]) -> None:
        for argument, shape in zip(self.operator.outputs, shapes, strict=True):
            self.case.results.append(Tensor(list(shape), self.element(argument.name)))

    def set(self, **attributes: Any) -> None:
        self.case.attributes |= attributes

    def enable(self, extension: str) -> None:
        settings = self.case.options.to_dict()
        settings["extensions"].append(extension)
        self.case.options = TosaValidationOptions(**settings)

    def _target(self) -> TosaValidationOptions:
        features = set(self.random.choice(self.row.needs))
        for extension in sorted(features & spec.extensions().keys()):
            if features.isdisjoint(profiles := spec.extensions()[extension].profiles):
                features.add(profiles[0])
        extensions = features & spec.extensions().keys()
        is_draft = self.row.since != "1.0" or self.random.random() < 0.2
        return TosaValidationOptions(
            specification_version="1.1.draft" if is_draft else "1.0",
            profiles=features - extensions,
            extensions=extensions,
            level=self.random.choice(["8k", "8k", "none"]),
            strict_op_spec_alignment=True,
        )


Recipe = Callable[[Builder], None]
RECIPES: dict[str, Recipe] = {}


def recipe(names: str) -> Callable[[Recipe], Recipe]:
    def register(function: Recipe) -> Recipe:
        RECIPES.update(dict.fromkeys(names.split(), function))
        return function

    return register


def sound_case(name: str, random: Random) -> Case:
    builder = Builder(name, random)
    RECIPES[name](builder)
    for attribute in builder.operator.attributes:
        if attribute.name == "acc_type":
            builder.set(acc_type=builder.row.types["acc_t"])
        elif attribute.name == "nan_mode":
            builder.set(nan_mode=random.choice(["PROPAGATE", "IGNORE"]))
        elif attribute.name == "block_size":
            builder.set(block_size=f"BLOCK_SIZE_{builder.unit}")
        elif attribute.name in ("round", "inverse", "local_bound", "allow_broadcast"):
            builder.set(**{attribute.name: random.random() < 0.5})
    # Operands go in the operator's order, whichever order the recipe gave them in.
    order = [argument.name for argument in builder.operator.inputs]
    operands = builder.case.operands.items()
    builder.case.operands = dict(sorted(operands, key=lambda o: order.index(o[0].split("[")[0])))
    _supply_constants(builder)
    return builder.case


def _supply_constants(b: Builder) -> None:
    """Constants of these types need a profile or an extension that the row may not name."""
    constants = {each.element for each in b.case.operands.values() if each.values is not None}
    for element, extension in {"i48": "int16", "i4": "int4"}.items():
        if element in constants:
            b.enable(extension)


def _scales(shape: list[int]) -> list[int]:
    return [*shape[:-1], shape[-1] // BLOCK]


@recipe("abs bitwise_not ceil clz cos exp floor log logical_not negate reciprocal rsqrt sin")
@recipe("erf sigmoid tanh identity cast clamp reverse table")
def _unary(b: Builder) -> None:
    shape = b.shape(lowest_rank=b.case.operator == "reverse")
    b.give(b.operator.inputs[0].name, shape)
    b.zero_points()
    b.returns(shape)
    if b.case.operator == "clamp":
        b.set(min_val=b.number(-4, 0), max_val=b.number(0, 4))
    elif b.case.operator == "reverse":
        b.set(axis=b.number(0, len(shape) - 1))
    elif b.case.operator == "table":
        b.give("table", [int(b.row.types["TABLE_SIZE"])], [b.number()])


@recipe("add sub mul intdiv pow maximum minimum select equal greater greater_equal")
@recipe("bitwise_and bitwise_or bitwise_xor logical_and logical_or logical_xor")
@recipe("arithmetic_right_shift logical_left_shift logical_right_shift")
def _broadcasting(b: Builder) -> None:
    shape = b.shape()
    names = [each.name for each in b.operator.inputs if each.name != "shift"]
    whole = b.random.choice(names)
    for name in names:
        stretched = [b.random.choice([size, 1]) for size in shape]
        is_constant = b.case.operator.endswith(("shift", "intdiv", "pow")) and b.number() > 2
        b.give(name, shape if name == whole else stretched, [1] if is_constant else None)
    if b.case.operator == "mul":
        b.give("shift", [1], [b.number(0, 63) if b.element("input1") == "i32" else 0])
    b.returns(shape)


@recipe("argmax argmin reduce_all reduce_any reduce_max reduce_min reduce_product reduce_sum")
def _along_axis(b: Builder) -> None:
    shape = b.shape(lowest_rank=1)
    axis = b.number(0, len(shape) - 1)
    b.give("input", shape)
    b.set(axis=axis)
    b.returns([*shape[:axis], *[1] * b.case.operator.startswith("reduce"), *shape[axis + 1 :]])


@recipe("conv2d conv3d depthwise_conv2d conv2d_block_scaled transpose_conv2d")
def _convolution(b: Builder) -> None:
    name, sides = b.case.operator, 3 if b.case.operator == "conv3d" else 2
    batch, channels, filters = b.number(1, 2), b.channels(), b.number()
    kernel, stride, dilation = (b.numbers(sides, 1, 3) for _ in range(3))
    output, pad = b.numbers(sides, 3, 4), b.numbers(2 * sides, 0, 1)
    sizes = [
        (output[i] - 1) * stride[i]
        + (kernel[i] - 1) * dilation[i]
        + 1
        - sum(pad[2 * i : 2 * i + 2])
        for i in range(sides)
    ]
    if name == "transpose_conv2d":
        pad = [b.number(-(kernel[i // 2] > 1), 2) for i in range(4)]
        output = [
            (sizes[i] - 1) * stride[i] + sum(pad[2 * i : 2 * i + 2]) + kernel[i] for i in (0, 1)
        ]
    input, weight = [batch, *sizes, channels], [filters, *kernel, channels]
    if name == "depthwise_conv2d":
        weight, filters = [*kernel, channels, filters], channels * filters

    if name == "conv2d_block_scaled":
        for side, shape in (("input", input), ("weight", weight)):
            b.give(f"{side}_data", shape)
            b.give(f"{side}_scale", _scales(shape))
        b.give_shapes(pad=pad, stride=stride, dilation=dilation)
    else:
        b.give("input", input)
        b.give("weight", weight)
        b.zero_points()
        is_transposed = name == "transpose_conv2d"
        b.set(
            stride=stride,
            **{"out_pad": pad} if is_transposed else {"pad": pad, "dilation": dilation},
        )
    b.give("bias", [b.random.choice([1, filters])])
    b.returns([batch, *output, filters])


@recipe("avg_pool2d max_pool2d avg_pool2d_adaptive max_pool2d_adaptive")
def _pool(b: Builder) -> None:
    batch, channels = b.numbers(2)
    kernel, stride, output = b.numbers(2), b.numbers(2), b.numbers(2, 2, 4)
    pad = [b.number(0, kernel[i // 2] // 2) for i in range(4)]
    sizes = [(output[i] - 1) * stride[i] + kernel[i] - sum(pad[2 * i : 2 * i + 2]) for i in (0, 1)]
    b.give("input", [batch, *sizes, channels])
    b.zero_points()
    (b.give_shapes if "adaptive" in b.case.operator else b.set)(
        kernel=kernel, stride=stride, pad=pad
    )
    b.returns([batch, *output, channels])


@recipe("matmul matmul_t matmul_t_block_scaled")
def _matrices(b: Builder) -> None:
    (batch, height, width), inner = b.numbers(3), b.channels()
    first, second = [batch, height, inner], [b.random.choice([1, batch]), width, inner]
    if b.case.operator == "matmul":
        second = [batch, inner, width]
    for name, shape in (("A", first), ("B", second)):
        if b.case.operator.endswith("scaled"):
            b.give(f"{name}_data", shape)
            b.give(f"{name}_scale", _scales(shape))
        else:
            b.give(name, shape)
    b.zero_points()
    b.returns([batch, height, width])


@recipe("fft2d rfft2d")
def _fourier(b: Builder) -> None:
    batch, height, width = b.number(), 1 << b.number(0, 3), 1 << b.number(0, 3)
    for argument in b.operator.inputs:
        b.give(argument.name, [batch, height, width])
    output = [batch, height, width if b.case.operator == "fft2d" else width // 2 + 1]
    b.returns(output, output)


@recipe("concat")
def _concat(b: Builder) -> None:
    shape = b.shape(lowest_rank=1)
    axis = b.number(0, len(shape) - 1)
    lengths = [shape[axis] * factor for factor in b.numbers(b.number(), 1, 2)]
    for index, length in enumerate(lengths):
        part = [*shape[:axis], length, *shape[axis + 1 :]]
        b.case.operands[f"input1[{index}]"] = Tensor(part, b.element("input1"))
    b.set(axis=axis)
    b.returns([*shape[:axis], sum(lengths), *shape[axis + 1 :]])


@recipe("pad slice tile transpose")
def _layout(b: Builder) -> None:
    shape = b.shape(lowest_rank=1)
    rank = len(shape)
    b.give("input1", shape)
    if b.case.operator == "pad":
        padding = b.numbers(2 * rank, 0, 1)
        b.give_shapes(padding=padding)
        b.give("pad_const", [1], [b.number(0, 1)])
        b.returns([size + sum(padding[2 * i : 2 * i + 2]) for i, size in enumerate(shape)])
    elif b.case.operator == "slice":
        units = [*[1] * (rank - 1), b.unit]
        sizes = [b.number(1, size // unit) * unit for size, unit in zip(shape, units, strict=True)]
        starts = [
            b.random.choice([0, whole - size]) for whole, size in zip(shape, sizes, strict=True)
        ]
        b.give_shapes(start=starts, size=sizes)
        b.returns(sizes)
    elif b.case.operator == "tile":
        multiples = b.numbers(rank, 1, 2)
        b.give_shapes(multiples=multiples)
        b.returns([size * multiple for size, multiple in zip(shape, multiples, strict=True)])
    else:
        movable = rank - (b.unit > 1)
        perms = [*b.random.sample(range(movable), movable), *range(movable, rank)]
        b.set(perms=perms)
        b.returns([shape[axis] for axis in perms])


def _with_scales(b: Builder, name: str, shape: list[int]) -> list[Tensor]:
    scales = [Tensor(_scales(shape), b.element(name, of_scales=True))] if b.unit > 1 else []
    return [Tensor(shape, b.element(name)), *scales]


@recipe("reshape reshape_block_scaled")
def _reshape(b: Builder) -> None:
    shape = b.shape()
    new = b.random.choice([[math.prod(shape)], [math.prod(shape[:-1]), *shape[-1:]], shape])
    if b.case.operator == "reshape":
        b.give("input1", shape)
        b.give_shapes(shape=new)
        b.returns(new)
    else:
        b.case.operands = {f"input[{i}]": t for i, t in enumerate(_with_scales(b, "input", shape))}
        b.give_shapes(new_value_shape=new)
        b.case.results = _with_scales(b, "output", new)


@recipe("gather scatter row_gather row_gather_block_scaled")
def _indexed(b: Builder) -> None:
    name, batch, rows, channels = b.case.operator, b.number(1, 2), b.number(2, 5), b.channels()
    width, taken = b.number(1, rows), b.number(1, 2) if name.startswith("row") else 1
    indices: list[float] = [i % (rows - taken + 1) for _ in range(batch) for i in range(width)]
    b.give("indices", [batch, width], indices)
    table, picked = [batch, rows, channels], [batch, width * taken, channels]
    if name.startswith("row"):
        b.give("row_count", [1], [taken])
    if name == "scatter":
        b.give("values_in", table)
        b.give("input", picked)
        b.returns(table)
    elif name.endswith("scaled"):
        b.case.operands |= {
            f"values[{i}]": t for i, t in enumerate(_with_scales(b, "values", table))
        }
        b.case.results = _with_scales(b, "output", picked)
    else:
        b.give("values", table)
        b.returns(picked)


@recipe("resize")
def _resize(b: Builder) -> None:
    batch, channels, sizes = b.number(1, 2), b.channels(), b.numbers(2, 3, 5)
    scale, offset, border, output = [], [], [], []
    for size in sizes:
        denominator = b.number(1, 3)
        numerator = b.number(denominator, 6)
        scale += [numerator, denominator]
        offset.append(b.number(-numerator, numerator))
        travel = (size - 1) * numerator - offset[-1]
        border.append(-(travel % denominator))
        output.append(travel // denominator + 1)
    b.give("input", [batch, *sizes, channels])
    b.give_shapes(scale=scale, offset=offset, border=border)
    b.set(mode=b.row.mode or b.random.choice(["BILINEAR", "NEAREST_NEIGHBOR"]))
    b.returns([batch, *output, channels])


@recipe("cast_from_block_scaled cast_to_block_scaled")
def _block_cast(b: Builder) -> None:
    shape = b.shape(lowest_rank=1)
    b.give("input_data", shape)
    if b.case.operator == "cast_from_block_scaled":
        b.give("input_scale", _scales(shape))
        b.returns(shape)
    else:
        b.returns(shape, _scales(shape))


@recipe("rescale")
def _rescale(b: Builder) -> None:
    shape, source, result = b.shape(), b.element("input"), b.element("output")
    scale32, per_channel = source != "i48" and b.number() > 2, bool(shape) and b.number() > 2
    count = shape[-1] if per_channel else 1
    b.give("input", shape)
    b.case.operands["multiplier"] = Tensor([count], "i32" if scale32 else "i16", [b.number(0, 99)])
    b.give("shift", [count], [b.number(17, 62)])
    b.zero_points()
    unsigned = b.random.choice(["", "input", "output"]) if {source, result} <= {"i8", "i16"} else ""
    if unsigned and b.element(unsigned) == "i16":
        b.give(f"{unsigned}_zp", [1], [b.random.choice([0, -32768])])
    mode = b.random.choice(["SINGLE_ROUND", "INEXACT_ROUND", *["DOUBLE_ROUND"] * scale32])
    if mode != "SINGLE_ROUND":
        b.enable(mode.lower().replace("_", ""))
    b.set(scale32=scale32, rounding_mode=mode, per_channel=per_channel)
    b.set(input_unsigned=unsigned == "input", output_unsigned=unsigned == "output")
    b.returns(shape)


@recipe("const const_shape")
def _constant(b: Builder) -> None:
    if b.case.operator == "const":
        b.case.results = [Tensor(b.shape(), b.element("output"), [1])]
    else:
        b.case.results = [shape_of(b.numbers(b.number(0, 6)))]


@recipe("custom cond_if while_loop")
def _with_lists(b: Builder) -> None:
    shapes = [b.shape(highest_rank=3) for _ in range(b.number(1, 3))]

    def tensors(values: list[float] | None = None) -> list[Tensor]:
        return [Tensor(list(shape), "i32", values and list(values)) for shape in shapes]

    b.case.operands = {f"input_list[{index}]": each for index, each in enumerate(tensors())}
    b.case.results = tensors()
    condition = [1] * b.number(0, 2)
    if b.case.operator == "custom":
        b.set(operator_name="f", domain_name="d", implementation_attrs="")
    elif b.case.operator == "cond_if":
        b.give("condition", condition)
        b.case.regions = [(tensors(), tensors([1])), (tensors(), tensors([2]))]
    else:
        b.case.regions = [(tensors(), [Tensor(condition, "i1", [0])]), (tensors(), tensors([1]))]


@recipe("variable variable_read variable_write")
def _variable(b: Builder) -> None:
    shape = b.shape()
    b.case.variable = Tensor(list(shape), next(iter(b.row.types.values())), [1])
    b.set(name="state")
    if b.case.operator == "variable_read":
        b.returns(shape)
    elif b.case.operator == "variable_write":
        b.give("input1", shape)


@recipe("add_shape sub_shape mul_shape max_shape min_shape mod_shape assert_equal_shape")
@recipe("div_ceil_shape div_floor_shape exp2_shape log2_ceil_shape log2_floor_shape")
@recipe("concat_shape slice_shape dim")
def _shape_operator(b: Builder) -> None:
    name, values = b.case.operator, b.numbers(b.number(1, 6))
    length = len(values)
    if name == "dim":
        shape, length = b.shape(lowest_rank=1), 1
        b.give("input1", shape)
        b.set(axis=b.number(0, len(shape) - 1))
    elif name == "concat_shape":
        b.give_shapes(**{"input[0]": values, "input[1]": values[:1]})
        length += 1
    elif name == "slice_shape":
        length = b.number(1, length)
        b.give_shapes(input=values)
        b.give("start", [1], [len(values) - length])
        b.give("size", [1], [length])
    else:
        b.give_shapes(**{argument.name: values for argument in b.operator.inputs})
    if b.operator.outputs:
        b.case.results = [Tensor([length], "shape")]
