"""An operation as its operator sees it: named arguments, with what is known about each."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, cast

from ..graph import Constant, Dimension, Finding, Form, Scalar, Shape, numbers
from ..graph.types import storage_element
from ..options import Target
from ..spec.elements import ELEMENT_SINCE
from .signatures import Signature, read_also

Findings = Iterator[Finding]

_OPERATORS = re.compile(r"\s*([*/+])\s*")
_ARITHMETIC = {"*": int.__mul__, "/": int.__floordiv__, "+": int.__add__}


class Fact:
    """What is known about a value before the graph runs."""

    __slots__ = ("compile_time", "constant", "sizes")

    def __init__(
        self,
        constant: Constant | None = None,
        sizes: Shape | None = None,
        *,
        compile_time: bool = True,
    ) -> None:
        self.constant = constant
        self.sizes = sizes  # the folded values of a shape
        self.compile_time = compile_time  # whether it may feed an operand that must be constant


class Call:
    """The table-driven checks fill this in, and leave out whatever they found to be wrong.

    So every accessor can return None, and a rule that meets None has nothing to say. That keeps
    one fault from being reported again as its consequences.
    """

    def __init__(
        self, form: Form, signature: Signature, facts: Mapping[int, Fact | None], target: Target
    ) -> None:
        self.form = form
        self.signature = signature
        self.operator = signature.operator
        self.name = signature.operator.name
        self.target = target
        self.arguments = dict(signature.arguments)
        self.types = dict(zip(self.arguments, form.operand_types + form.result_types, strict=True))
        self.facts = {name: facts.get(position) for name, position in signature.reads.items()}
        self.attributes: dict[str, Any] = {}
        self.shapes: dict[str, Shape] = {}
        self.symbols: dict[str, int] = {}  # dimension letters, and entries such as stride_y
        self.skipped = False  # whether a rule needed data that the input leaves out

    def entries(self, name: str) -> list[str]:
        """The names of a list's entries."""
        return [key for key, argument in self.arguments.items() if argument.name == name]

    def shape(self, name: str) -> Shape | None:
        return self.shapes.get(name)

    def element(self, name: str) -> str | None:
        """The storage type of a tensor's elements, if TOSA has it."""
        type = self.types.get(name)
        if type is None or type.kind != "tensor":
            return None
        element = type.element if type.element in ELEMENT_SINCE else storage_element(type.element)
        return element if element in ELEMENT_SINCE else None

    def values(self, name: str) -> Sequence[Scalar] | None:
        """A constant operand's elements; one element stands for a splat."""
        fact = self.facts[name]
        if fact is None or fact.constant is None or name not in self.shapes:
            return None
        return self.read(fact.constant)

    def read(self, constant: Constant) -> Sequence[Scalar] | None:
        values = constant.values()
        self.skipped |= values is None
        return values

    def integers(self, name: str) -> Sequence[int] | None:
        """As `values`, for an operand that should hold integers and perhaps does not."""
        fact = self.facts[name]
        data = fact and fact.constant
        if data and numbers.integer_bits(storage_element(data.type.element)):
            return cast("Sequence[int] | None", self.values(name))
        return None

    def integer(self, name: str) -> int | None:
        values = self.integers(name)
        return values[0] if values else None

    def sizes(self, name: str) -> Shape | None:
        """The entries of a shape operand or of a list attribute; None for each unknown one."""
        if name not in self.types:
            entries: Shape | None = self.attributes.get(name)
            return entries
        length, fact = self.shapes.get(name), self.facts[name]
        if length is None:
            return None
        if fact and fact.sizes is not None and (len(fact.sizes),) == length:
            return fact.sizes
        self.skipped |= bool(fact and fact.constant)
        return (None,) * (length[0] or 0)

    def known(self, *symbols: str) -> Sequence[int] | None:
        """The values of some symbols, if all of them are known."""
        values = [self.symbols[symbol] for symbol in symbols if symbol in self.symbols]
        return values if len(values) == len(symbols) else None

    def evaluate(self, expression: str) -> Dimension:
        """An expression from the tables, such as `W/2 + 1`. All of them read left to right."""
        if expression.isidentifier():
            return self.symbols.get(expression)
        first, *rest = _OPERATORS.split(expression)
        result = self._term(first)
        for operator, term in zip(rest[::2], map(self._term, rest[1::2]), strict=True):
            if result is None or term is None or (operator == "/" and term < 1):
                return None
            result = _ARITHMETIC[operator](result, term)
        return result

    def _term(self, term: str) -> Dimension:
        return int(term) if term.isdigit() else self.symbols.get(term)


Check = Callable[[Call], Findings]

_checks: dict[str, list[Check]] = {}


def checks(*operators: str, reads: Iterable[str] = ()) -> Callable[[Check], Check]:
    """Register a check for some operators.

    `reads` names the operands whose constant values it looks at, beyond those that must be
    constant anyway. A result is reused only where these are the same.
    """

    def register(check: Check) -> Check:
        for operator in operators:
            _checks.setdefault(operator, []).append(check)
            read_also(operator, reads)
        return check

    return register


def checks_of(operator: str) -> Sequence[Check]:
    return _checks.get(operator, ())
