"""Scatter and gather operators."""

from __future__ import annotations

from ...ir import Finding
from ...ir.types import sizes_agree
from ..engine.call import Call, Findings
from ..engine.rules import rule
from ..stages.dimensions import expect_shape
from .conditions import expect_scales, values_and_scales, whole_blocks

_ROW_GATHERS = ("row_gather", "row_gather_block_scaled")
_BEYOND_ANY_INDEX = 1 << 64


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
    batches, rows, channels = call.shape("values[0]") or (None, None, None)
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
