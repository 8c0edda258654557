"""The argument tables' ranks and shapes, and the dimensions that arguments share."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from ...dialect import Argument
from ...dialect.families import CONVOLUTIONS
from ...dialect.results import result_shape
from ...ir import Finding, Shape, Type
from ...ir.messages import counted, show
from ...ir.types import merge_shapes, shapes_agree
from ..call import Call, Findings
from . import rule

_KEEP_RANK = ("pad", "slice", "tile", "transpose")
_BLOCK_SIZES = {"BLOCK_SIZE_1": 1, "BLOCK_SIZE_32": 32}


@rule()
def dimensions(call: Call) -> Findings:
    """Each step gives values to symbols that the next one uses."""
    arguments, signature, shapes = call.arguments, call.signature, call.shapes
    for name, type in call.types.items():
        shape, (kind, lowest, highest) = type.shape, signature.kinds[name]
        if (
            type.kind == kind
            and shape
            and all(shape)
            and lowest <= len(shape) <= highest
            and "-" not in type.text
        ):
            shapes[name] = shape  # the common case of what follows
        elif fault := _kind_and_rank(call, name, type, arguments[name]):
            yield fault
    if call.name in _KEEP_RANK and call.types["input1"].is_unranked and "output" in call.shapes:
        call.shapes["input1"] = (None,) * len(call.shapes["output"])
    yield from _whole_shapes(call)
    if call.attributes:
        yield from _attribute_lengths(call)
    if signature.letters:
        yield from _letters(call)
    if signature.components or call.attributes or "row_count" in arguments:
        _name_values(call)
    if signature.expressions:
        yield from _derived_dimensions(call)


def expect_shape(
    call: Call, name: str, expected: Shape, reason: str, hint: str | None = None
) -> Findings:
    """Hold a result to the shape that its operator computes, and learn its dynamic sizes."""
    found = call.shapes.get(name)
    if found is None or found == expected:
        return
    if shapes_agree(found, expected):
        call.shapes[name] = merge_shapes(found, expected)
    else:
        message = f"{name} has shape {show(found)}, but {reason} {show(expected)}"
        yield Finding("output-shape", message, hint or f"Give {name} the shape {show(expected)}.")


def expect_output(call: Call, reason: str, hint: str | None = None) -> Findings:
    """Hold the result to its operator's shape rule, once the operands are known to agree."""
    if (expected := result_shape(call)) is not None:
        yield from expect_shape(call, "output", expected, reason, hint)


def expect_size(call: Call, letter: str, expected: int) -> Findings:
    found = call.symbols.setdefault(letter, expected)
    if expected < 1:
        message = f"the input and attributes give {letter} = {expected}, but it must be at least 1"
        yield Finding("output-shape", message, "Crop less.")
    elif found != expected:
        message = f"{letter} is {found}, but the input and attributes give {expected}"
        yield Finding("output-shape", message, f"Make {letter} of output {expected}.")


def _kind_and_rank(call: Call, name: str, type: Type, argument: Argument) -> Finding | None:
    """Trust an argument's shape, unless it is of the wrong kind or rank."""
    wanted = "shape" if argument.kind.startswith("shape") else "tensor"
    if type.kind == "unknown":
        return None
    if type.kind != wanted:
        description = "a !tosa.shape" if wanted == "shape" else "a tensor"
        source = "tosa.const_shape" if wanted == "shape" else "an operator that gives a tensor"
        message = f"{name} is {type}, but must be {description}"
        return Finding("operand-kind", message, f"Make {name} {description}, as from {source}.")
    if type.shape is None:
        return None
    if wanted == "shape":
        call.shapes[name] = type.shape
    elif argument.min_rank <= len(type.shape) <= (argument.max_rank or len(type.shape)):
        call.shapes[name] = type.shape
        if None in type.shape or min(type.shape, default=1) < 1:  # type: ignore[type-var, operator]
            call.shapes[name] = tuple(size if size and size > 0 else None for size in type.shape)
    else:
        allowed = f"rank {argument.min_rank}" + ("" if argument.max_rank else " or more")
        layout = f" {argument.shape}" if argument.letters else ""
        hint = f"Reshape {name} to {allowed}{layout}."
        if call.name in ("matmul", "matmul_t") and argument.min_rank == 3 and len(type.shape) > 1:
            hint += " At version 1.1.draft, any rank from 2 up is accepted."
        return Finding("rank", f"{name} has rank {len(type.shape)}, but must have {allowed}", hint)
    return None


def _whole_shapes(call: Call) -> Findings:
    """Arguments whose shapes have one name, such as `shape`, have one shape."""
    for shape_name, names in call.signature.whole_shapes.items():
        if len(names) == 1 and names[0] in call.shapes:
            call.symbols[f"rank({shape_name})"] = len(call.shapes[names[0]])
            continue
        ranked = [name for name in names if name in call.shapes]
        for before, name in pairwise(ranked):
            yield from expect_shape(call, name, call.shapes[before], f"{before} has")
        if not ranked:
            continue
        call.symbols[f"rank({shape_name})"] = len(call.shapes[ranked[0]])
        first, last = names[0], call.shapes[ranked[-1]]
        is_sound = first in call.shapes and shapes_agree(call.shapes[first], last)
        if is_sound or (first in call.types and call.types[first].is_unranked):
            call.shapes[first] = last  # rules read the first, and the last has what all of them say


def _attribute_lengths(call: Call) -> Findings:
    for argument in call.operator.attributes:
        if (letters := argument.letters) and argument.name in call.attributes:
            name, length = argument.name, call.evaluate(letters[0])
            if length is not None and len(call.attributes[name]) != length:
                found = counted(len(call.attributes.pop(name)), "value")
                message = f"{name} has {found}, but must have {length}"
                yield Finding("attribute", message, f"Give {name} {counted(length, 'value')}.")


def _letters(call: Call) -> Findings:
    first_with: dict[str, str] = {}
    disputed = set()
    for name, letter, size in _known_sizes(call, call.signature.letters):
        if letter in disputed:
            continue
        first = first_with.setdefault(letter, name)
        if call.symbols.setdefault(letter, size) != size:
            disputed.add(letter)
            layouts = (f"{each} {call.arguments[each].shape}" for each in (first, name))
            is_channels = call.name in CONVOLUTIONS and letter == "IC"
            hint = grouped_convolution(call.symbols[letter], size) if is_channels else None
            yield Finding(
                "dimension-mismatch",
                f"{letter} is {call.symbols[letter]} in {first} but {size} in {name}",
                hint or f"Make {letter} the same in {' and '.join(layouts)}.",
            )
    for letter in disputed:
        del call.symbols[letter]


def _name_values(call: Call) -> None:
    """Give symbols such as stride_y and block_size their values."""
    for argument, names in call.signature.components:
        if (sizes := call.sizes(argument)) and len(sizes) == len(names):
            pairs = zip(names, sizes, strict=True)
            call.symbols.update((name, size) for name, size in pairs if size is not None)
    if "block_size" in call.attributes:
        call.symbols["block_size"] = _BLOCK_SIZES[call.attributes["block_size"]]
    if "row_count" in call.types and (rows := call.integer("row_count")) and rows >= 1:
        call.symbols["row_count"] = rows


def _derived_dimensions(call: Call) -> Findings:
    first_sizes: dict[str, int] = {}  # where an expression is unknown, its uses must still agree
    for name, expression, size in _known_sizes(call, call.signature.expressions):
        expected = call.evaluate(expression)
        expected = first_sizes.setdefault(expression, size) if expected is None else expected
        if expected == size:
            continue
        if "/block_size" in expression and _splits_a_block(call, expression):
            continue  # reported as block-size
        argument = call.arguments[name]
        wanted = expression if expression.isdigit() else f"{expression} = {expected}"
        if len(call.shapes[name]) == 1:
            message = f"{name} has {counted(size, 'value')}, but must have {wanted}"
            del call.shapes[name]
        else:
            message = f"{name} {argument.shape} has {size} where it must have {wanted}"
        yield Finding("dimension-mismatch", message, f"Make that dimension of {name} {expected}.")


def _splits_a_block(call: Call, expression: str) -> bool:
    whole, block = call.known(*expression.split("/")) or (0, 1)
    return whole % block != 0


def _known_sizes(
    call: Call, dimensions: Sequence[tuple[str, int, str]]
) -> list[tuple[str, str, int]]:
    shapes = call.shapes
    return [
        (name, letter, size)
        for name, axis, letter in dimensions
        if axis < len(shape := shapes.get(name, ())) and (size := shape[axis]) is not None
    ]


def grouped_convolution(input_channels: int, weight_channels: int) -> str | None:
    groups, rest = divmod(input_channels, weight_channels)
    if rest or groups < 2:
        return None
    if weight_channels == 1:
        return (
            f"This weight is that of a convolution with {groups} groups, one for each channel."
            " TOSA has no groups: use tosa.depthwise_conv2d, with the weight as [KH,KW,C,M]."
        )
    return (
        f"This weight is that of a convolution with {groups} groups. TOSA has no groups: slice"
        f" input, weight and bias into {groups} parts, convolve each, and concat the results."
    )


def inverse_permutation(perms: Sequence[int], input: Shape, output: Shape | None) -> str | None:
    inverse = [perms.index(axis) for axis in range(len(perms))]
    if not shapes_agree(tuple(input[axis] for axis in inverse), output):
        return None
    return (
        f"Set perms to its inverse, {show(inverse)}, which gives this output: entry i names the"
        " dimension of the input that becomes dimension i."
    )
