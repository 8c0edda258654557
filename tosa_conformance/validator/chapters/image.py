"""Image operators, of which RESIZE is the only one."""

from __future__ import annotations

from ...dialect.shapes import Window
from ...ir import Finding
from ..engine.call import Call, Findings
from ..engine.rules import rule
from ..stages.dimensions import expect_size

_LARGEST_SIDE = 16383
_LARGEST_NUMERATOR = 1 << 11
_MOST_SHRINKING = 16


@rule("resize")
def resizing(call: Call) -> Findings:
    for letter, suffix in (("H", "y"), ("W", "x")):
        faults = list(_parameter_faults(call, suffix))
        yield from faults
        if not faults:
            yield from _output_size(call, letter, suffix)
    for side in ("IH", "IW", "OH", "OW"):
        if call.symbols.get(side, 0) > _LARGEST_SIDE:
            yield from _within(call, side, 1, _LARGEST_SIDE, "Resize the image in tiles.")


def _parameter_faults(call: Call, suffix: str) -> Findings:
    name = f"scale_{suffix}_n"
    yield from _within(call, name, 1, _LARGEST_NUMERATOR, "Reduce the fraction, or approximate it.")
    numerator = call.symbols.get(name, 0)
    if numerator < 1:  # the other bounds are multiples of it; these hold whatever it is
        numerator = _LARGEST_NUMERATOR
    reach = _MOST_SHRINKING * numerator
    shrink = f"Shrink by less than {_MOST_SHRINKING} times in each step."
    yield from _within(call, f"scale_{suffix}_d", 1, reach - 1, shrink)
    crop = "Crop with a tosa.slice instead."
    yield from _within(call, f"offset_{suffix}", -numerator, reach - 1, crop)
    yield from _within(call, f"border_{suffix}", -reach, numerator - 1, crop)


def _within(call: Call, symbol: str, lowest: int, highest: int, hint: str) -> Findings:
    value = call.symbols.get(symbol)
    if value is not None and not lowest <= value <= highest:
        message = f"{symbol} is {value}, but must be {lowest} to {highest}"
        yield Finding("resize-parameters", message, hint)


def _output_size(call: Call, letter: str, suffix: str) -> Findings:
    scale, border_name = f"scale_{suffix}", f"border_{suffix}"
    known = call.known(f"I{letter}", f"{scale}_n", f"{scale}_d", f"offset_{suffix}", border_name)
    if known is None:
        return
    _, numerator, denominator, _, border = known
    window = Window.of_resize(*known)
    travel, remainder = window.travel, window.remainder
    if not remainder:
        yield from expect_size(call, f"O{letter}", window.steps)
        return
    call.symbols.setdefault(f"O{letter}", window.steps)
    can_shorten = travel > remainder - 1 and border - remainder >= -_MOST_SHRINKING * numerator
    nearest = border - remainder if can_shorten else border + denominator - remainder
    yield Finding(
        "stride-remainder",
        f"(I{letter} - 1) * {scale}_n - offset_{suffix} + {border_name} is {travel}, which"
        f" {scale}_d = {denominator} does not divide",
        f"Set {border_name} to {nearest}." if nearest < numerator else f"Change offset_{suffix}.",
    )
