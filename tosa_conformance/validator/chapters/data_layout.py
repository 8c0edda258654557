"""Data layout operators."""

from __future__ import annotations

import math
from collections.abc import Generator

from ...dialect.shapes import INFERRED, padded, product, total, with_size, without_inferred
from ...ir import Finding, Shape
from ...ir.types import block_size, element_count, merge_shapes, shapes_agree
from ...ir.wording import show
from ..engine.call import Call, Findings
from ..engine.rules import rule
from ..hints.shapes import inverse_permutation
from ..stages.dimensions import expect_shape
from .conditions import expect_scales, valid_axis, values_and_scales, whole_blocks


@rule("concat")
def concatenation(call: Call) -> Findings:
    names = call.entries("input1")
    if not names:
        message = "input1 is empty, but must list at least one tensor"
        yield Finding("operand-count", message, "Remove the operation, or give it an input.")
        return
    ranked = [name for name in names if name in call.shapes]
    axis = yield from valid_axis(call, ranked[0] if ranked else "output")
    if axis is None or not ranked:
        return

    common = with_size(call.shapes[ranked[0]], axis, None)
    for name in ranked:
        shape = call.shapes[name]
        if not shapes_agree(shape, common):
            yield Finding(
                "dimension-mismatch",
                f"{name} has shape {show(shape)}, but the inputs before it have {show(common)};"
                f" only axis {axis} may differ",
                "Give all inputs the same rank, and the same sizes outside the axis.",
            )
            return
        common = with_size(merge_shapes(common, shape), axis, None)
    lengths = [call.shapes[name][axis] if name in call.shapes else None for name in names]
    joined = with_size(common, axis, total(*lengths))
    yield from expect_shape(call, "output", joined, "the inputs join to")


@rule("pad")
def padding(call: Call) -> Findings:
    shape, amounts = call.shape("input1"), call.sizes("padding")
    if amounts and (least := min(amount or 0 for amount in amounts)) < 0:
        message = f"padding holds {least}, but must not be negative"
        yield Finding("padding", message, "Crop with a tosa.slice instead.")
    elif shape is not None:
        amounts = amounts or (None,) * (2 * len(shape))
        yield from expect_shape(call, "output", padded(shape, amounts), "input1 and padding give")


@rule("reshape")
def reshaping(call: Call) -> Findings:
    yield from _new_shape(call, "input1", "shape", "output")


@rule("reshape_block_scaled")
def reshaping_blocks(call: Call) -> Findings:
    if not (yield from values_and_scales(call, "input", "output")):
        return
    yield from _new_shape(call, "input[0]", "new_value_shape", "output[0]")
    for side in ("input", "output") if "input[1]" in call.types else ():
        values, shape = f"{side}[0]", call.shape(f"{side}[0]")
        if shape is not None:
            innermost = shape[-1] if shape else 1
            what = f"the innermost dimension of {values}"
            yield from whole_blocks(what, innermost, call.symbols.get("block_size"))
        yield from expect_scales(call, f"{side}[1]", values)


@rule("reverse")
def reversal(call: Call) -> Findings:
    yield from valid_axis(call, "input1")


@rule("slice")
def slicing(call: Call) -> Findings:
    shape, starts, sizes = call.shape("input1"), call.sizes("start"), call.sizes("size")
    if (
        sizes == call.shape("output")
        and _lies_inside(shape, starts, sizes)
        and not block_size(call.types["input1"].element)
    ):
        return
    rank = len(next((each for each in (shape, sizes, starts) if each is not None), ()))
    unknown = (None,) * rank
    if starts is not None and sizes is not None and len(starts) != len(sizes):
        message = f"start has {len(starts)} values but size has {len(sizes)}"
        yield Finding("dimension-mismatch", message, "Give both one value for each dimension.")
        return
    starts = yield from _without_inferred("start", starts or unknown)
    sizes = yield from _without_inferred("size", sizes or unknown)

    output = call.shape("output")
    if output and len(output) == rank:
        sizes = merge_shapes(sizes, output)
    faults = []
    for axis, (length, start, size) in enumerate(zip(shape or unknown, starts, sizes, strict=True)):
        if start is not None and start < 0:
            faults.append(f"start[{axis}] is {start}, but must not be negative")
        elif size is not None and size < 1:
            faults.append(f"size[{axis}] is {size}, but must be at least 1")
        elif length is not None and (end := (start or 0) + (size or 1)) > length:
            faults.append(f"the slice ends at {end} in dimension {axis}, but input1 has {length}")
    for fault in faults:
        yield Finding("slice-bounds", fault, "Keep start and start + size inside input1.")
    if rank and all(size is None or size > 0 for size in sizes):
        yield from expect_shape(call, "output", sizes, "size is")
        block = block_size(call.types["input1"].element)
        yield from whole_blocks("the innermost start", starts[-1], block)


@rule("tile")
def tiling(call: Call) -> Findings:
    shape, multiples, output = call.shape("input1"), call.sizes("multiples"), call.shape("output")
    rank = len(next((each for each in (shape, multiples) if each is not None), ()))
    unknown = (None,) * rank
    multiples = multiples or unknown
    # The dialect's -1 stands for an unknown multiple, which a static result cannot have.
    sizes = output if output and len(output) == rank else unknown
    for axis, (multiple, size) in enumerate(zip(multiples, sizes, strict=True)):
        if multiple is not None and multiple < 1 and (multiple != INFERRED or size is not None):
            message = f"multiples[{axis}] is {multiple}, but must be at least 1"
            yield Finding("output-shape", message, "Give the real number of copies.")
            return
    multiples = yield from _without_inferred("multiples", multiples)
    if rank:
        tiled = tuple(map(product, shape or unknown, multiples))
        yield from expect_shape(call, "output", tiled, "input1 times multiples is")


@rule("transpose")
def transposition(call: Call) -> Findings:
    perms: tuple[int, ...] | None = call.attributes.get("perms")
    if perms is None:
        return
    rank = len(perms)
    if sorted(perms) != list(range(rank)):
        message = f"perms is {show(perms)}, but must hold each of 0 to {rank - 1} once"
        yield Finding("permutation", message, "List the input's dimensions in the output's order.")
        return
    shape = call.shape("input1") or (None,) * rank
    permuted, output = tuple(shape[axis] for axis in perms), call.shape("output")
    hint = None if permuted == output else inverse_permutation(perms, shape, output)
    yield from expect_shape(call, "output", permuted, "perms gives", hint)
    if perms and perms[-1] != rank - 1 and block_size(call.types["input1"].element):
        message = f"perms is {show(perms)}, but block-scaled data must keep its innermost dimension"
        yield Finding("block-size", message, "Transpose before the data is block-scaled.")


def _lies_inside(shape: Shape | None, starts: Shape | None, sizes: Shape | None) -> bool:
    """Whether a slice is static and sound, as nearly all are."""
    if not (shape and starts and sizes):
        return False
    for length, start, size in zip(shape, starts, sizes, strict=False):
        if not length or not size or start is None or not 0 <= start <= length - size:
            return False
    return True


def _new_shape(call: Call, input: str, operand: str, output: str) -> Findings:
    written, before, after = call.sizes(operand), call.shape(input), call.shape(output)
    if written is not None:
        invalid = [size for size in written if size is not None and size < 1]
        if 0 in invalid and 0 in (call.types[output].shape or ()):
            return  # reported as the output's zero dimension
        if invalid and invalid != [INFERRED]:
            message = f"{operand} is {show(written)}, but each size must be at least 1"
            yield Finding("reshape-size", message, "Write out the size of each dimension.")
            return
        sizes = yield from _without_inferred(operand, written)
        after = merge_shapes(sizes, after) if after and shapes_agree(sizes, after) else sizes
        yield from expect_shape(call, output, sizes, f"{operand} is")
    if before is not None and after is not None and not _could_hold_the_same(before, after):
        yield Finding(
            "reshape-size",
            f"{input} {show(before)} and the new shape {show(after)} must have the same number of"
            " elements",
            "Choose sizes whose product is that of the input; to drop elements, use tosa.slice.",
        )


def _could_hold_the_same(first: Shape, second: Shape) -> bool:
    for fixed, other in ((first, second), (second, first)):
        if (count := element_count(fixed)) is not None:
            known = math.prod(size or 1 for size in other)
            return count % known == 0 if None in other else count == known
    return True


def _without_inferred(name: str, sizes: Shape) -> Generator[Finding, None, Shape]:
    if INFERRED in sizes:
        yield Finding(
            "inferred-dimension",
            f"{name} is {show(sizes)}, but only MLIR's dialect reads -1 as 'infer this'",
            "Replace -1 with the real value, exporting with static shapes if it is not known.",
            cause="shape operands hold -1",
        )
    return without_inferred(sizes)
