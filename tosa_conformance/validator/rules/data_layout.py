"""Data layout operators, scatter and gather."""

from __future__ import annotations

import math
from collections.abc import Generator

from ...dialect.shapes import INFERRED, with_size, without_inferred
from ...ir import Finding, Shape
from ...ir.messages import show
from ...ir.types import block_size, element_count, merge_shapes, shapes_agree, sizes_agree
from ..call import Call, Findings
from . import rule
from .conditions import expect_scales, valid_axis, values_and_scales, whole_blocks
from .dimensions import expect_output, expect_shape, inverse_permutation

_ROW_GATHERS = ("row_gather", "row_gather_block_scaled")
_BEYOND_ANY_INDEX = 1 << 64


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
    yield from expect_output(call, "the inputs join to")


@rule("pad")
def padding(call: Call) -> Findings:
    shape, amounts = call.shape_of("input1"), call.sizes("padding")
    if amounts and (least := min(amount or 0 for amount in amounts)) < 0:
        message = f"padding holds {least}, but must not be negative"
        yield Finding("padding", message, "Crop with a tosa.slice instead.")
    elif shape is not None:
        yield from expect_output(call, "input1 and padding give")


@rule("reshape")
def reshaping(call: Call) -> Findings:
    yield from _new_shape(call, "input1", "shape", "output")


@rule("reshape_block_scaled")
def reshaping_blocks(call: Call) -> Findings:
    if not (yield from values_and_scales(call, "input", "output")):
        return
    yield from _new_shape(call, "input[0]", "new_value_shape", "output[0]")
    for side in ("input", "output") if "input[1]" in call.types else ():
        values, shape = f"{side}[0]", call.shape_of(f"{side}[0]")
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
    shape, starts, sizes = call.shape_of("input1"), call.sizes("start"), call.sizes("size")
    if (
        sizes == call.shape_of("output")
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

    output = call.shape_of("output")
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
    shape, multiples, output = (
        call.shape_of("input1"),
        call.sizes("multiples"),
        call.shape_of("output"),
    )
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
    yield from _without_inferred("multiples", multiples)
    if rank:
        yield from expect_output(call, "input1 times multiples is")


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
    shape = call.shape_of("input1") or (None,) * rank
    hint = inverse_permutation(perms, shape, call.shape_of("output"))
    yield from expect_output(call, "perms gives", hint)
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
    written, before, after = call.sizes(operand), call.shape_of(input), call.shape_of(output)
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


@rule(*_ROW_GATHERS)
def row_count(call: Call) -> Findings:
    count = call.integer("row_count")
    if count is not None and count < 1:
        message = f"row_count is {count}, but must be at least 1"
        yield Finding("row-count", message, "Gather at least one row for each index.")


@rule("row_gather_block_scaled")
def block_scaled_rows(call: Call) -> Findings:
    """The tables give these lists no letters, so their shapes are spelled out here."""
    if not (yield from values_and_scales(call, "values", "output")):
        return
    batches, rows, channels = call.shape_of("values[0]") or (None, None, None)
    if rows is not None:
        call.symbols["K"] = rows
    if not sizes_agree(batches, call.symbols.get("N")):
        message = f"N is {batches} in values but {call.symbols['N']} in indices"
        yield Finding("dimension-mismatch", message, "Make N the same in [N,K,C] and [N,W].")
    yield from whole_blocks("C", channels, call.symbols.get("block_size"))
    gathered = (batches or call.symbols.get("N"), call.evaluate("W*row_count"), channels)
    yield from expect_shape(call, "output[0]", gathered, "[N,W*row_count,C] is")
    if "values[1]" in call.types:
        yield from expect_scales(call, "values[1]", "values[0]")
        yield from expect_scales(call, "output[1]", "output[0]")


@rule("gather", "scatter", *_ROW_GATHERS, values=["indices"])
def index_range(call: Call) -> Findings:
    rows, taken = call.symbols.get("K"), call.symbols.get("row_count", 1)
    if rows is not None and taken > rows:
        message = f"row_count is {taken}, but values has only K = {rows} rows"
        yield Finding("index-range", message, f"Gather at most {rows} rows for each index.")
        return
    highest = _BEYOND_ANY_INDEX if rows is None else rows - taken
    if (index := call.first_outside("indices", 0, highest)) is not None:
        allowed = "0 or more" if rows is None else f"0 to {highest} (K = {rows})"
        yield Finding(
            "index-range",
            f"indices holds {index}, but must be {allowed}",
            "Keep indices in range; TOSA neither wraps negative ones nor clamps large ones.",
        )


@rule("scatter", values=["indices"])
def distinct_indices(call: Call) -> Findings:
    hint = "Combine the updates that go to one position before the scatter."
    width, rows = call.symbols.get("W"), call.symbols.get("K")
    if width is not None and rows is not None and width > rows:
        message = f"W = {width} indices cannot all differ among K = {rows} positions"
        yield Finding("duplicate-index", message, hint)
        return
    indices = call.integers("indices")
    if not indices or width is None or width == 1:
        return
    for start in range(0, len(indices), width):
        batch = indices[start : start + width]
        if len(indices) == 1 or len(set(batch)) < len(batch):
            message = f"indices repeats a value in batch {start // width}, but each must be unique"
            yield Finding("duplicate-index", message, hint)
            return
