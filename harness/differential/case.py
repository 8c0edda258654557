"""One operation under test, and its text."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any

from tosa_conformance import TosaValidationOptions
from tosa_conformance.ir import elements

_ENUMS = {
    "nan_mode": "nan_mode",
    "rounding_mode": "rounding_mode",
    "mode": "resize_mode",
    "block_size": "block_size",
}


@dataclass
class Tensor:
    """An element of "shape" makes it a !tosa.shape. Without values it is an input of the graph."""

    shape: list[int]
    element: str
    values: list[float] | None = None  # one value is a splat

    @property
    def type(self) -> str:
        if self.element == "shape":
            return f"!tosa.shape<{self.shape[0]}>"
        return f"tensor<{''.join(f'{size}x' for size in self.shape)}{self.element}>"

    @property
    def size(self) -> int:
        return math.prod(self.shape)


def shape_of(values: list[int]) -> Tensor:
    return Tensor([len(values)], "shape", list(values))


@dataclass
class Case:
    """Each region takes some tensors, and yields constants of some types."""

    operator: str
    options: TosaValidationOptions
    operands: dict[str, Tensor] = field(default_factory=dict)
    results: list[Tensor] = field(default_factory=list)
    attributes: dict[str, Any] = field(default_factory=dict)
    regions: list[tuple[list[Tensor], list[Tensor]]] = field(default_factory=list)
    variable: Tensor | None = None
    mutation: str = "none"

    def text(self) -> str:
        named = {f"%v{index}": each for index, each in enumerate(self.operands.values())}
        inputs = [f"{name}: {each.type}" for name, each in named.items() if each.values is None]
        lines = [_constant(name, each) for name, each in named.items() if each.values is not None]
        results = {f"%r{index}": each for index, each in enumerate(self.results)}
        if self.operator in ("const", "const_shape"):
            lines.append(_constant("%r0", self.results[0]))
        elif self.operator != "variable":
            lines.append(self._operation(named, results))

        returned = {name: each for name, each in results.items() if each.element != "shape"}
        lines.append(_terminator("func.return", returned))
        signature = f"({', '.join(inputs)}) -> ({_types(returned)})"
        body = "".join(f"  {line}\n" for line in lines)
        return f"{self._declaration()}func.func @main{signature} {{\n{body}}}\n"

    def _operation(self, operands: dict[str, Tensor], results: dict[str, Tensor]) -> str:
        attributes = ", ".join(self._attribute(*each) for each in self.attributes.items())
        regions = ", ".join(_region(*each) for each in self.regions)
        return (
            (f"{', '.join(results)} = " if results else "")
            + f'"tosa.{self.operator}"({", ".join(operands)})'
            + (f" <{{{attributes}}}>" if attributes else "")
            + (f" ({regions})" if regions else "")
            + f" : ({_types(operands)}) -> ({_types(results)})"
        )

    def _attribute(self, name: str, value: Any) -> str:
        if isinstance(value, bool):
            written = str(value).lower()
        elif isinstance(value, list):
            written = f"array<{'i32' if name == 'perms' else 'i64'}{':' * bool(value)} "
            written += f"{', '.join(map(str, value))}>"
        elif name in ("min_val", "max_val"):
            element = self.operands["input"].element
            written = _literal(value, element) + ("" if element == "i1" else f" : {element}")
        elif isinstance(value, int):
            written = f"{value} : i32"
        elif name in _ENUMS:
            written = f"#tosa.{_ENUMS[name]}<{value}>"
        else:
            written = value if name == "acc_type" else f'"{value}"'
        return f"{name} = {written}"

    def _declaration(self) -> str:
        if self.variable is None:
            return ""
        initial = "" if self.variable.values is None else f" = dense<{_data(self.variable)}>"
        return f"tosa.variable @state{initial} : {self.variable.type}\n"


def _literal(value: float, element: str) -> str:
    if element == "i1":
        return "true" if value else "false"
    is_integer = element == "shape" or elements.integer_bits(element)
    return str(int(value)) if is_integer else f"{value:.1f}"


def _data(tensor: Tensor) -> str:
    entries = [_literal(value, tensor.element) for value in tensor.values or ()]
    if len(entries) <= 1:
        return "".join(entries)
    for size in reversed(tensor.shape):
        rows = range(0, len(entries), size)
        entries = [f"[{', '.join(entries[start : start + size])}]" for start in rows]
    return entries[0]


def _constant(name: str, tensor: Tensor) -> str:
    if tensor.element == "shape":
        operator, values = "const_shape", f"dense<{_data(tensor)}> : tensor<{tensor.size}xindex>"
    elif tensor.element == "!tosa.mxint8":
        operator, values = "const", f'dense<"0x{"01" * tensor.size}"> : {tensor.type}'
    else:
        operator, values = "const", f"dense<{_data(tensor)}> : {tensor.type}"
    return f'{name} = "tosa.{operator}"() <{{values = {values}}}> : () -> {tensor.type}'


def _types(named: dict[str, Tensor]) -> str:
    return ", ".join(tensor.type for tensor in named.values())


def _terminator(name: str, values: dict[str, Tensor]) -> str:
    return f'"{name}"({", ".join(values)}) : ({_types(values)}) -> ()'


def _region(arguments: list[Tensor], yielded: list[Tensor]) -> str:
    label = ", ".join(f"%a{index}: {each.type}" for index, each in enumerate(arguments))
    named = {f"%y{index}": each for index, each in enumerate(yielded)}
    lines = [*(_constant(*each) for each in named.items()), _terminator("tosa.yield", named)]
    return f"{{\n  ^bb0({label}):\n" + "".join(f"    {line}\n" for line in lines) + "  }"
