"""The view that a rule gets of an operation, which may be faulty in any way."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar, cast

from ..dialect import ELEMENT_SINCE
from ..dialect.analysis import Analysis
from ..dialect.bounds import Bounds
from ..dialect.view import Signature, View
from ..ir import Constant, Dimension, Finding, Graph, Operation, Scalar, Shape, Type, Value
from ..ir.elements import integer_bits
from ..ir.types import storage_element
from .options import Target

Findings = Iterator[Finding]

Data = TypeVar("Data")

_OPERATORS = re.compile(r"\s*([*/+])\s*")
_ARITHMETIC = {"*": operator.mul, "/": operator.floordiv, "+": operator.add}


class DataType(NamedTuple):
    """Stands for an attribute's constant, whose contents only a declared read shows."""

    type: Type


class Call(View):
    """The table-driven stages fill this in, and leave out whatever they found to be wrong.

    So every accessor can return None, and a rule that meets None has nothing to say. That keeps
    one fault from being reported again as its consequences.

    A rule gets only what it declares. Asking about any other value raises KeyError.
    """

    def __init__(
        self, signature: Signature, types: Mapping[str, Type], target: Target, analysis: Analysis
    ) -> None:
        self.signature = signature
        self.operator = signature.operator
        self.name = signature.operator.name
        self.arguments = signature.arguments
        self.types = types
        self.target = target
        self.written: Mapping[str, Any] = {}  # the attributes, with a constant's type for its data
        self.attributes: dict[str, Any] = {}  # those that are sound, as plain values
        self.region_count = 0
        self.shapes: dict[str, Shape] = {}
        self.symbols: dict[str, int] = {}  # dimension letters, and entries such as stride_y
        self.skipped = False  # whether a rule needed contents that could not be worked out
        self.read_values: Mapping[str, Value] = {}
        self.bounded_values: Mapping[str, Value] = {}
        self.site: tuple[Graph, Operation] | None = None
        self.analysis = analysis

    def copy(self) -> Call:
        twin = Call.__new__(Call)
        twin.__dict__.update(self.__dict__)
        return twin

    def attribute(self, name: str) -> Any:
        return self.attributes.get(name)

    def shape_of(self, name: str) -> Shape | None:
        return self.shapes.get(name)

    def element(self, name: str) -> str | None:
        """The storage type of a tensor's elements, if TOSA has it."""
        type = self.types.get(name)
        if type is None or type.kind != "tensor":
            return None
        element = type.element if type.element in ELEMENT_SINCE else storage_element(type.element)
        return element if element in ELEMENT_SINCE else None

    def is_constant(self, name: str) -> bool:
        """Whether a value depends on constants alone."""
        return self.analysis.sources[self.read_values[name]] is not None

    def is_compile_time(self, name: str) -> bool:
        return self.analysis.is_compile_time(self.read_values[name])

    def constant(self, name: str) -> Constant | None:
        if not self.is_constant(name) or name not in self.shapes:
            return None
        constant = self.analysis.constant(self.read_values[name])
        self.skipped |= constant is None
        return constant

    def values(self, name: str) -> Sequence[Scalar] | None:
        """A constant value's elements; one element stands for a splat."""
        return self.read(name, Constant.values)

    def read(self, name: str, how: Callable[[Constant], Data]) -> Data | None:
        constant = self.constant(name)
        data = how(constant) if constant else None
        self.skipped |= constant is not None and data is None
        return data

    def integers(self, name: str) -> Sequence[int] | None:
        """As `values`, for an operand that should hold integers and perhaps does not."""
        constant = self.constant(name)
        if constant and integer_bits(storage_element(constant.type.element)):
            return cast("Sequence[int] | None", self.values(name))
        return None

    def integer(self, name: str) -> int | None:
        values = self.integers(name)
        return values[0] if values else None

    def first_outside(self, name: str, lowest: int, highest: int) -> int | None:
        """An element of an integer constant that is out of range. Bounds may spare the folding."""
        if not self.is_constant(name) or self.bounds(name).within(lowest, highest):
            return None
        return next((n for n in self.integers(name) or () if not lowest <= n <= highest), None)

    def bounds(self, name: str) -> Bounds:
        """A value's bounds. A rule that declares a constant's values may ask for these too."""
        is_known = name not in self.bounded_values and self.is_constant(name)
        return self.analysis.bounds((self.read_values if is_known else self.bounded_values)[name])

    def is_finite(self, name: str) -> bool:
        """Whether a constant is known, without folding, to hold no infinity and no NaN."""
        return self.is_constant(name) and self.analysis.is_finite(self.read_values[name])

    def overflow(self, name: str) -> str | None:
        """How a result that is computed from constants overflows, if it does."""
        overflow = self.analysis.overflow(self.read_values[name])
        self.skipped |= overflow is None and self.constant(name) is None
        return overflow

    def computed_sizes(self, name: str) -> Shape | None:
        """A shape value's entries, whether or not they are as many as its type says."""
        return self.analysis.sizes(self.read_values[name])

    def sizes(self, name: str) -> Shape | None:
        """The entries of a shape operand or of a list attribute; None for each unknown one."""
        if name not in self.types:
            entries: Shape | None = self.attributes.get(name)
            return entries
        if (length := self.shapes.get(name)) is None:
            return None
        sizes = self.analysis.sizes(self.read_values[name])
        if sizes is not None and len(sizes) == length[0]:
            return sizes
        self.skipped |= sizes is None and self.is_constant(name)
        return (None,) * (length[0] or 0)

    def known(self, *symbols: str) -> Sequence[int] | None:
        """The values of some symbols, if all of them are known."""
        values = [self.symbols[symbol] for symbol in symbols if symbol in self.symbols]
        return values if len(values) == len(symbols) else None

    def evaluate(self, expression: str) -> Dimension:
        """An expression from the tables, such as `W/2 + 1`. All of them read left to right."""
        symbols = self.symbols
        if expression in symbols:
            return symbols[expression]
        result = 0
        for sign, term in _terms(expression):
            value = term if isinstance(term, int) else symbols.get(term)
            if value is None or (sign == "/" and value < 1):
                return None
            result = _ARITHMETIC[sign](result, value)
        return result


@lru_cache(maxsize=256)
def _terms(expression: str) -> list[tuple[str, str | int]]:
    parts = ["+", *_OPERATORS.split(expression)]
    terms = [int(term) if term.isdigit() else term for term in parts[1::2]]
    return list(zip(parts[::2], terms, strict=True))
