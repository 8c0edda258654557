"""One computation of an operation, and the requirements that it finds broken."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy

from ...ir import Operation, elements
from ...ir.elements import is_float
from ..shapes import Window
from ..spec import families
from ..view import KnownSizes, Op
from .arrays import Array, dtype_of, range_of

Kernel = Callable[..., Any]


class Fault(NamedTuple):
    """A failed REQUIRE. `wrong` marks elements of the named input, or else of the result.

    `text` has a place for one of `values`, which broadcast against `wrong`.
    """

    rule: str
    wrong: Array
    values: Any
    text: str
    input: str | None = None

    def first(self) -> tuple[int, ...]:
        return tuple(map(int, numpy.unravel_index(self.wrong.argmax(), self.wrong.shape)))

    def __str__(self) -> str:
        value = numpy.broadcast_to(self.values, self.wrong.shape)[self.first()]
        return self.text.format(shown(value))


class Step(Op):
    """The operation's types are static, and its shape operands are known."""

    def __init__(self, operation: Operation, known: KnownSizes) -> None:
        super().__init__(operation, known)
        self.element = self.result.type.element
        self.shape = self.result.type.static_shape or ()
        self.dtype = dtype_of(self.element)
        self.gives_floats = is_float(self.element)
        self.faults: list[Fault] = []

    def known_windows(self) -> list[Window]:
        has_windows = self.name in (*families.CONVOLUTIONS, *families.POOLS)
        return list(filter(None, self.windows())) if has_windows else []

    def terms_per_result(self) -> int:
        """How many products or elements of a window go into each element of the result."""
        channels = (self.operation.operands[0].type.static_shape or (1,))[-1]
        if self.name in families.MATMULS:
            return channels
        taps = math.prod(window.kernel for window in self.known_windows())
        return taps * channels if self.name in ("conv2d", "conv3d", "transpose_conv2d") else taps

    def forbid(
        self, wrong: Any, rule: str, values: Any, text: str, input: str | None = None
    ) -> bool:
        """Notes a fault where `wrong` is true, and says whether there is one."""
        if not numpy.any(wrong):
            return False
        self.faults.append(Fault(rule, numpy.asarray(wrong), values, text, input))
        return True

    def require_range(self, input: str, values: Array, lowest: int, highest: int, rule: str) -> Any:
        """An input's integers, moved into the range that they must be in."""
        if lowest <= int(values.min()) and int(values.max()) <= highest:
            return values
        allowed = str(lowest) if lowest == highest else f"{lowest} to {highest}"
        wide = values.astype(numpy.int64)
        text = f"{input} holds {{}}, but must be {allowed}"
        self.forbid((wide < lowest) | (wide > highest), rule, values, text, input)
        return numpy.clip(wide, lowest, highest).astype(values.dtype)

    def require_fit(self, values: Any, element: str, what: str) -> None:
        lowest, highest = range_of(element)
        if can_overflow(element) and (numpy.min(values) < lowest or numpy.max(values) > highest):
            text = f"{what} reaches {{}}, which does not fit {element}"
            self.forbid((values < lowest) | (values > highest), "integer-overflow", values, text)


def can_overflow(element: str) -> bool:
    """Arithmetic on other integers is outside the specification, and wraps as in frontends."""
    return element.startswith("i") and (elements.integer_bits(element) or 0) >= 32


def shown(number: Any) -> str:
    """With the digits that tell it from its neighbours in its own type."""
    is_small_float = isinstance(number, numpy.generic) and number.dtype.kind not in "biuf"
    return f"{float(number):.4g}" if is_small_float else str(number)
