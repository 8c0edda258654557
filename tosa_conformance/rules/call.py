"""An operation as its operator sees it: named arguments, with what is known about each."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from .. import spec
from ..graph import Constant, Dimension, Finding, Form, Scalar, Shape, Type
from ..graph.types import storage_element
from ..options import Target
from ..spec.elements import ELEMENT_SINCE

Findings = Iterator[Finding]

_OPERATORS = re.compile(r"\s*([*/+])\s*")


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

    def __init__(self, form: Form, operator: spec.Operator, target: Target) -> None:
        self.form = form
        self.operator = operator
        self.target = target
        self.types: dict[str, Type] = {}  # the entries of a list are "name[0]", "name[1]", ...
        self.arguments: dict[str, spec.Argument] = {}  # under the same names
        self.facts: dict[str, Fact | None] = {}
        self.attributes: dict[str, Any] = {}
        self.shapes: dict[str, Shape] = {}
        self.symbols: dict[str, int] = {}  # dimension letters, and entries such as stride_y
        self.skipped = False  # whether a rule needed data that the input leaves out

    @property
    def name(self) -> str:
        return self.operator.name

    def entries(self, name: str) -> list[str]:
        """The names of a list's entries."""
        return [key for key, argument in self.arguments.items() if argument.name == name]

    def shape(self, name: str) -> Shape | None:
        return self.shapes.get(name)

    def element(self, name: str) -> str | None:
        """The storage type of a tensor's elements, if TOSA has it."""
        type = self.types.get(name)
        element = storage_element(type.element) if type and type.kind == "tensor" else None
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

    def scalar(self, name: str) -> Scalar | None:
        values = self.values(name)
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
        first, *rest = _OPERATORS.split(expression)
        result = self._term(first)
        for operator, term in zip(rest[::2], map(self._term, rest[1::2]), strict=True):
            if result is None or term is None or (operator == "/" and term < 1):
                return None
            result = {"*": int.__mul__, "/": int.__floordiv__, "+": int.__add__}[operator](
                result, term
            )
        return result

    def _term(self, term: str) -> Dimension:
        return int(term) if term.isdigit() else self.symbols.get(term)


Check = Callable[[Call], Findings]

_checks: dict[str, list[Check]] = {}
_reads: dict[str, set[str]] = {}


def checks(*operators: str, reads: Iterable[str] = ()) -> Callable[[Check], Check]:
    """Register a check for some operators.

    `reads` names the operands whose constant values it looks at, beyond those that must be
    constant anyway. A result is reused only where these are the same.
    """

    def register(check: Check) -> Check:
        for operator in operators:
            _checks.setdefault(operator, []).append(check)
            _reads.setdefault(operator, set()).update(reads)
        return check

    return register


def checks_of(operator: str) -> Sequence[Check]:
    return _checks.get(operator, ())


def is_read(operator: str, argument: spec.Argument) -> bool:
    return argument.constant or argument.name in _reads.get(operator, ())


def bind(arguments: Sequence[spec.Argument], count: int) -> Mapping[str, spec.Argument] | None:
    """A name for each of `count` operands or results, in order; None if the count is wrong."""
    spare = count - sum(not argument.is_list for argument in arguments)
    if spare < 0 or (spare and not any(argument.is_list for argument in arguments)):
        return None
    names = {}
    for argument in arguments:
        if argument.is_list:
            names.update({f"{argument.name}[{index}]": argument for index in range(spare)})
        else:
            names[argument.name] = argument
    return names
