"""Picks known places along an axis, with slices and concats alone."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from ...dialect.shapes import around, with_size
from ...ir import Value
from . import MOST_PARTS, CannotRewriteError, sizes_of

if TYPE_CHECKING:
    from .builder import Builder


class Period(NamedTuple):
    """Each `picks` places lie `step` further on than the ones before."""

    picks: int
    step: int


class _Repeats(NamedTuple):
    """From the place `first` on, `groups` periods read the input from `start` on."""

    groups: int
    first: int
    start: int


def pick(
    builder: Builder, value: Value, axis: int, places: Sequence[int], period: Period | None = None
) -> Value:
    """Where the places have a period, the number of operations does not grow with the tensor."""
    sizes, places = sizes_of(value), list(places)
    repeats = _longest_repeats(places, sizes[axis], period) if period else None
    if period is None or repeats is None or len(_runs(places)) <= period.picks + 1:
        return builder.concat(_slices(builder, value, axis, places), axis)

    groups, first, start = repeats
    end = first + groups * period.picks
    outer, _, inner = around(sizes, axis)
    covered = builder.slice(value, axis, start, groups * period.step)
    in_groups = builder.reshape(covered, (outer * groups, period.step, inner))
    pattern = [place - start for place in places[first : first + period.picks]]
    body = builder.reshape(
        pick(builder, in_groups, 1, pattern), with_size(sizes, axis, end - first)
    )
    head, tail = (_slices(builder, value, axis, each) for each in (places[:first], places[end:]))
    return builder.concat([*head, body, *tail], axis)


def every_nth(builder: Builder, value: Value, axis: int, stride: int) -> Value:
    places = range(0, sizes_of(value)[axis], stride)
    return pick(builder, value, axis, places, Period(1, stride))


def _slices(builder: Builder, value: Value, axis: int, places: Sequence[int]) -> list[Value]:
    runs = _runs(places)
    if len(runs) > MOST_PARTS:
        raise CannotRewriteError(f"it would take {len(runs)} slices, and the limit is {MOST_PARTS}")
    made = {run: builder.slice(value, axis, run.start, len(run)) for run in dict.fromkeys(runs)}
    return [made[run] for run in runs]


def _runs(places: Sequence[int]) -> list[range]:
    runs: list[range] = []
    for place in places:
        if runs and runs[-1].stop == place:
            runs[-1] = range(runs[-1].start, place + 1)
        else:
            runs.append(range(place, place + 1))
    return runs


def _longest_repeats(places: list[int], length: int, period: Period) -> _Repeats | None:
    """The edges may be irregular, as where a resize repeats its first and last row."""
    picks, step = period
    candidates = []
    for first in range(min(2 * picks + 1, len(places) - picks + 1)):
        pattern = places[first : first + picks]
        start = max(0, max(pattern) - step + 1)
        if min(pattern) < start:
            continue
        end = first + picks
        while end < len(places) and places[end] == places[end - picks] + step:
            end += 1
        groups = min((end - first) // picks, (length - start) // step)
        candidates.append(_Repeats(groups, first, start))
    best = max(candidates, key=lambda each: each.groups, default=None)
    return best if best and best.groups > 1 else None
