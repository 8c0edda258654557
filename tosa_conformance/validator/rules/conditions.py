"""Conditions that several chapters of the specification state alike."""

from __future__ import annotations

from collections.abc import Generator, Mapping

from ...ir import Dimension, Finding, Shape
from ...ir.messages import listed, show
from ...ir.types import block_size, shapes_agree
from ..call import Call, Findings
from . import rule


def zero_point(call: Call, name: str, tensor: str) -> Findings:
    element = call.element(tensor)
    values = None if element in (None, "i8") else call.values(name)
    if values and (value := values[0]) != 0:
        yield Finding(
            "zero-point",
            f"{name} is {value}, but must be 0 because {tensor} is {element}, not i8",
            f"Set {name} to 0, and apply the offset in an operation of its own.",
        )


def valid_axis(call: Call, name: str) -> Generator[Finding, None, int | None]:
    """Check the axis attribute against a tensor; return it if it can index that tensor's shape."""
    axis: int | None = call.attributes.get("axis")
    shape = call.shape_of(name)
    if axis is None or (shape is None and axis >= 0):
        return None
    if shape is not None and 0 <= axis < len(shape):
        return axis
    if shape is None:
        yield Finding("axis", f"axis is {axis}, but must not be negative", "Count axes from 0.")
    else:
        rank = len(shape)
        message = f"axis is {axis}, but {name} has rank {rank}, so it must be 0 to {rank - 1}"
        meant = axis + rank if -rank <= axis < 0 else f"one of the dimensions of {name}"
        yield Finding("axis", message, f"TOSA counts axes from 0: set axis to {meant}.")
    return None


def broadcast(shapes: Mapping[str, Shape]) -> Generator[Finding, None, bool]:
    """Check that shapes broadcast together; return whether they do."""

    def described() -> str:
        return listed(f"{name} {show(shape)}" for name, shape in shapes.items())

    if len(set(shapes.values())) == 1:
        return True
    if len(set(map(len, shapes.values()))) > 1:
        hint = "Reshape to equal rank by adding dimensions of 1, as tosa-make-broadcastable does."
        yield Finding("broadcast", f"{described()} must have the same rank", hint)
        return False
    for axis, sizes in enumerate(zip(*shapes.values(), strict=True)):
        if len(set(sizes) - {None, 1}) > 1:
            yield Finding(
                "broadcast",
                f"{described()} differ in dimension {axis}, where each must be equal or 1",
                "Tile or slice the operands until that dimension agrees.",
            )
            return False
    return True


def shift_range(call: Call, rule: str, lowest: int, highest: int, why: str = "") -> Findings:
    name = "shift" if "shift" in call.types else "input2"
    if (amount := call.first_outside(name, lowest, highest)) is not None:
        allowed = str(lowest) if lowest == highest else f"{lowest} to {highest}"
        message = f"{name} holds {amount}, but must be {allowed}{why}"
        yield Finding(rule, message, f"Keep {name} at {allowed}.")


def whole_blocks(what: str, size: Dimension, block: int | None) -> Findings:
    if size is not None and block and size % block:
        message = f"{what} is {size}, but must be a multiple of the block size {block}"
        yield Finding("block-size", message, f"Make {what} a multiple of {block}.")


def real_blocks(call: Call) -> Findings:
    """An operator that always takes scales needs a block size above 1."""
    if call.symbols.get("block_size") == 1:
        message = "block_size is 1, which is only for data without scales"
        yield Finding("block-size", message, "Set block_size to BLOCK_SIZE_32.")


def scale_shape(shape: Shape, block: int) -> Shape:
    """The shape of the scales that go with block-scaled values."""
    innermost = shape[-1]
    return (*shape[:-1], None if innermost is None or innermost % block else innermost // block)


def expect_scales(call: Call, scales: str, values: str) -> Findings:
    shape, block, found = (
        call.shape_of(values),
        call.symbols.get("block_size"),
        call.shape_of(scales),
    )
    if not shape or block is None or found is None:
        return
    expected = scale_shape(shape, block)
    if not shapes_agree(found, expected):
        yield Finding(
            "block-size",
            f"{scales} has shape {show(found)}, but one scale for each block of {values}"
            f" {show(shape)} gives {show(expected)}",
            f"Give {scales} the shape {show(expected)}.",
        )


def values_and_scales(call: Call, inputs: str, outputs: str) -> Generator[Finding, None, bool]:
    """Check lists of values with optional scales; return whether they are sound."""
    count, result_count = len(call.entries(inputs)), len(call.entries(outputs))
    if count not in (1, 2) or result_count != count:
        yield Finding(
            "operand-count",
            f"{inputs} has {count} tensors and {outputs} has {result_count}, but both must have 1"
            " (values) or both 2 (values and scales)",
            "List the values, and then the scales if there are any.",
        )
        return False
    block = call.symbols.get("block_size")
    if block is not None and (block == 1) != (count == 1):
        wanted, why = ("1", "there are no scales") if count == 1 else ("32", "there are scales")
        message = f"block_size is {block}, but must be {wanted} because {why}"
        yield Finding("block-size", message, f"Set block_size to BLOCK_SIZE_{wanted}.")
        return False
    return True


@rule(when=lambda call: any(block_size(type.element) for type in call.types.values()))
def block_scaled_tensors(call: Call) -> Findings:
    for name, type in call.types.items():
        if not (block := block_size(type.element)):
            continue
        if type.scales is not None:
            message = f"the type of {name} lists scales, but only that of a constant's data may"
            yield Finding("block-size", message, f"Leave the scales out of the type of {name}.")
            return
        shape, what = call.shapes.get(name, (None,)), f"the innermost dimension of {name}"
        if faults := list(whole_blocks(what, shape[-1] if shape else 1, block)):
            yield from faults
            return
