"""An operation as its operator sees it: named arguments, with what is known about each."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar, cast

from ...dialect.analysis import Analysis, Bounds
from ...dialect.signatures import Signature, signature_of
from ...dialect.spec.elements import ELEMENT_SINCE
from ...dialect.view import Op
from ...ir import Constant, Dimension, Finding, Graph, Operation, Scalar, Shape, Type, Value
from ...ir.elements import integer_bits
from ...ir.types import storage_element
from ..options import Target

Findings = Iterator[Finding]

Data = TypeVar("Data")

_OPERATORS = re.compile(r"\s*([*/+])\s*")
_ARITHMETIC = {"*": operator.mul, "/": operator.floordiv, "+": operator.add}


class DataType(NamedTuple):
    """Stands for an attribute's constant, whose contents only a declared read shows."""

    type: Type


class Call:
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
        self._analysis = analysis

    def copy(self) -> Call:
        twin = Call.__new__(Call)
        twin.__dict__.update(self.__dict__)
        return twin

    def entries(self, name: str) -> Sequence[str]:
        """The names of a list's entries."""
        return self.signature.entries.get(name, ())

    def shape(self, name: str) -> Shape | None:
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
        return self._analysis.sources[self.read_values[name]] is not None

    def is_compile_time(self, name: str) -> bool:
        return self._analysis.is_compile_time(self.read_values[name])

    def constant(self, name: str) -> Constant | None:
        if not self.is_constant(name) or name not in self.shapes:
            return None
        constant = self._analysis.constant(self.read_values[name])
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
        """Those of a constant may be asked for by any rule that declares its values."""
        is_known = name not in self.bounded_values and self.is_constant(name)
        return self._analysis.bounds((self.read_values if is_known else self.bounded_values)[name])

    def is_finite(self, name: str) -> bool:
        """Whether a constant is known, without folding, to hold no infinity and no NaN."""
        return self.is_constant(name) and self._analysis.is_finite(self.read_values[name])

    def overflow(self, name: str) -> str | None:
        """How a result that is computed from constants overflows, if it does."""
        overflow = self._analysis.overflow(self.read_values[name])
        self.skipped |= overflow is None and self.constant(name) is None
        return overflow

    def computed_sizes(self, name: str) -> Shape | None:
        """A shape value's entries, whether or not they are as many as its type says."""
        return self._analysis.sizes(self.read_values[name])

    def sizes(self, name: str) -> Shape | None:
        """The entries of a shape operand or of a list attribute; None for each unknown one."""
        if name not in self.types:
            entries: Shape | None = self.attributes.get(name)
            return entries
        if (length := self.shapes.get(name)) is None:
            return None
        sizes = self._analysis.sizes(self.read_values[name])
        if sizes is not None and len(sizes) == length[0]:
            return sizes
        self.skipped |= sizes is None and self.is_constant(name)
        return (None,) * (length[0] or 0)

    def producer(self, name: str) -> Operation | None:
        graph, value = self._at_site(name)
        return graph.producers.get(value)

    def producing_op(self, name: str) -> Op | None:
        """The producer, if it is a TOSA operation with sound shapes and attributes."""
        producer = self.producer(name)
        is_sound = producer and producer.operator and self._analysis.is_sound(producer)
        return self._analysis.op(producer) if producer and is_sound else None

    def is_sound(self, neighbour: Op) -> bool:
        return self._analysis.is_sound(neighbour.operation)

    def number(self, value: Value) -> Scalar | None:
        """What a neighbour's constant operand of one element holds."""
        constant = self._analysis.constant(value)
        values = constant.values() if constant else None
        return values[0] if values else None

    def ancestors(self, name: str) -> Iterator[Op]:
        """The TOSA operations that a value is computed by, from the last on."""
        graph, value = self._at_site(name)
        pending, seen = [value], {value}
        while pending:
            producer = graph.producers.get(pending.pop())
            if producer and signature_of(producer.form):
                yield self._analysis.op(producer)
                pending += [each for each in producer.operands if each not in seen]
                seen.update(producer.operands)

    def sole_producers(self, name: str) -> Iterator[Op]:
        """Back along first operands, for as long as each is sound and has no other user."""
        graph, value = self._at_site(name)
        while len(graph.users.get(value, ())) == 1 and (producer := graph.producers.get(value)):
            if not (producer.operator and producer.operands and self._analysis.is_sound(producer)):
                return
            yield self._analysis.op(producer)
            value = producer.operands[0]

    def users(self, name: str) -> Sequence[Operation]:
        graph, value = self._at_site(name)
        return list(graph.users.get(value, ()))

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

    def _at_site(self, name: str) -> tuple[Graph, Value]:
        if self.site is None:
            raise KeyError("this rule does not declare that it reads neighbours")
        graph, operation = self.site
        return graph, [*operation.operands, *operation.results][self.signature.positions[name]]


@lru_cache(maxsize=256)
def _terms(expression: str) -> list[tuple[str, str | int]]:
    parts = ["+", *_OPERATORS.split(expression)]
    terms = [int(term) if term.isdigit() else term for term in parts[1::2]]
    return list(zip(parts[::2], terms, strict=True))
