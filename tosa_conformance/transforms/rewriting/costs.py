"""A rough measure of work, to tell a rewrite that is many times dearer than its source."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from ...dialect.spec import families
from ...ir import DATA_ATTRIBUTES, Form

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


def products_of(form: Form) -> int:
    """How many a convolution or a matmul makes, roughly."""
    if form.operator not in (*families.CONVOLUTIONS, *families.MATMULS):
        return 0
    result, weight = form.result_types[0], form.operand_types[1]
    channels = (result.shape or (1,))[-1] or 1
    return (result.size or 1) * (weight.size or 1) // channels


def _work(form: Form) -> int:
    size, operands = form.result_types[0].size or 1, form.operand_types
    if form.operator == "reshape":
        return 0
    if products := products_of(form):
        return size + products // _PRODUCTS_PER_ELEMENT
    reads_all = operands and form.operator not in ("slice", "gather")
    return max(size, operands[0].size or 1) if reads_all else size
