"""A rough measure of work, to tell a rewrite that is many times dearer than its source."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from ..graph import DATA_ATTRIBUTES, Form
from ..spec import families

_PRODUCTS_PER_ELEMENT = 32  # an NPU makes about so many products in the time that it moves one


class Cost(NamedTuple):
    """Constants are not counted."""

    operations: int = 0
    work: int = 0

    def plus(self, other: Cost) -> Cost:
        return Cost(self.operations + other.operations, self.work + other.work)


def cost_of(forms: Iterable[Form]) -> Cost:
    computing = [form for form in forms if form.name not in DATA_ATTRIBUTES and form.result_types]
    return Cost(len(computing), sum(map(_work, computing)))


def _work(form: Form) -> int:
    result, operands = form.result_types[0], form.operand_types
    size = result.size or 1
    if form.operator == "reshape":
        return 0
    if form.operator in (*families.CONVOLUTIONS, *families.MATMULS):
        channels = (result.shape or (1,))[-1] or 1
        return size + size * (operands[1].size or 1) // channels // _PRODUCTS_PER_ELEMENT
    reads_all = operands and form.operator not in ("slice", "gather")
    return max(size, operands[0].size or 1) if reads_all else size
