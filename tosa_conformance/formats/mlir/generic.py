"""A graph that has no text of its own, as MLIR in the generic form."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import count

from ...dialect import ELEMENT_SINCE
from ...ir import (
    FUNCTIONS,
    Attribute,
    Block,
    Constant,
    Form,
    FunctionType,
    Graph,
    Opaque,
    Operation,
    Type,
    Value,
    blocks,
    frozen,
)
from ...ir.elements import is_decodable
from ...ir.messages import TosaInputError
from ...ir.types import block_size
from .locations import print_location
from .printer import print_attribute, print_attributes
from .scanner import ENCODING, quoted

_NAME = re.compile(r"[A-Za-z_][\w.]*", re.ASCII)
_ALIGNMENT = "40000000"  # 64 bytes, as a resource starts with it


def print_graph(graph: Graph, *, is_from_mlir: bool = False) -> Iterator[bytes]:
    """What MLIR's reader has made is printed as it is. A FlatBuffer's may need changes."""
    for number, root in enumerate(graph.roots):
        yield b"// -----\n" if number else b""
        printer = _Printer(graph) if is_from_mlir else _FlatBufferPrinter(graph)
        yield from (line.encode(*ENCODING) for line in printer.lines(root))


class _Printer:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._numbers = count()
        self._names: dict[Value, str] = {}
        self._resources: list[Constant] = []

    def lines(self, root: Operation) -> Iterator[str]:
        """An operation's text. It keeps a stack, as regions may nest deeper than Python's calls."""
        pending: list[tuple[Operation | str, str]] = [(root, "")]
        while pending:
            item, indent = pending.pop()
            if isinstance(item, str):
                yield f"{indent}{item}\n"
            else:
                pending += reversed(list(self._parts(item, indent)))
        for number, data in enumerate(self._resources):
            yield "," if number else "{-# dialect_resources: { builtin: {"
            yield f'\n  data{number}: "0x{_ALIGNMENT}{(data.tobytes() or b"").hex().upper()}"'
        yield "\n} } #-}\n" if self._resources else ""

    def _form_of(self, operation: Operation) -> Form:
        return operation.form

    def _attribute(self, attribute: Attribute) -> str:
        if not (isinstance(attribute, Constant) and attribute.is_resource) or attribute.is_missing:
            return print_attribute(attribute)
        self._resources.append(attribute)
        return f"dense_resource<data{len(self._resources) - 1}> : {attribute.type}"

    def _parts(self, operation: Operation, indent: str) -> Iterator[tuple[Operation | str, str]]:
        form, place = self._form_of(operation), self._graph.locate(operation)
        properties, others = print_attributes(form, self._attribute)
        results = f"{self._listed(operation.results)} = " if operation.results else ""
        head = f"{results}{quoted(form.name)}({self._listed(operation.operands)}){properties}"
        location = print_location(place.frames, place.name)
        tail = (
            f"{others} : {FunctionType(form.operand_types, form.result_types)} {location}".rstrip()
        )
        for number, region in enumerate(operation.regions):
            (block,) = region or [Block([], [])]
            yield "}, {" if number else f"{head} ({{", indent
            if operation.name in FUNCTIONS:
                self._name_inputs(block.arguments)
            if block.arguments:
                typed = (f"{self._listed([each])}: {each.type}" for each in block.arguments)
                yield f"^bb0({', '.join(typed)}):", indent
            yield from ((child, f"{indent}  ") for child in block.operations)
        yield ("})" if operation.regions else head) + tail, indent

    def _name_inputs(self, arguments: Sequence[Value]) -> None:
        """Keeps the inputs' names, so that arrays saved under those still find them."""
        for argument in arguments:
            name = f"%{argument.name or ''}"
            if _NAME.fullmatch(name[1:]) and name not in map(self._names.get, arguments):
                self._names[argument] = name

    def _listed(self, values: Sequence[Value]) -> str:
        for value in values:
            if value not in self._names:
                self._names[value] = f"%{next(self._numbers)}"
        return ", ".join(self._names[each] for each in values)


class _FlatBufferPrinter(_Printer):
    def _form_of(self, operation: Operation) -> Form:
        self._require_printable(operation)
        return _as_in_the_dialect(operation)

    def _require_printable(self, operation: Operation) -> None:
        faults = [f"a graph in which {each.message}" for each in operation.defects]
        types = [each.type for each in (*operation.operands, *operation.results)]
        for name, attribute in operation.form.attributes.items():
            if isinstance(attribute, Opaque):
                faults.append(f"a {name} of {attribute.text}")
            elif isinstance(attribute, Constant) and not (
                attribute.parts or is_decodable(attribute.type.element)
            ):
                faults.append(f"the data of a {attribute.type}, which we do not decode")
            elif isinstance(attribute, Constant) and attribute.type.size is None:
                faults.append(f"a constant of {attribute.type}, whose size is not known")
            elif isinstance(attribute, Constant | Type):
                types.append(attribute.type if isinstance(attribute, Constant) else attribute)
        arguments = (each.type for block in blocks(operation) for each in block.arguments)
        faults += [f"the type {each}" for each in (*types, *arguments) if not _has_spelling(each)]
        for fault in faults:
            place = self._graph.locate(operation)
            raise TosaInputError(
                f"MLIR text cannot hold {fault} ({operation.name} at {place})", place.file
            )


def _has_spelling(type: Type) -> bool:
    """A file may hold negative sizes, and numbers that stand for no type."""
    is_named = type.element in (*ELEMENT_SINCE, "index") or block_size(type.element)
    return bool(is_named) and all(size is None or size >= 0 for size in type.shape or ())


def _as_in_the_dialect(operation: Operation) -> Form:
    form = operation.form
    attributes: dict[str, Attribute] = dict(form.attributes)
    if form.operator == "const_shape" and form.data:
        attributes["values"] = form.data.reshaped(form.data.type.static_shape or ())
    if form.name in FUNCTIONS:
        (body,) = operation.regions[0]
        for key, values in (
            ("arg_attrs", body.arguments),
            ("res_attrs", body.operations[-1].operands),
        ):
            names = (
                f"{{tosa.tensor_name = {print_attribute(each.name or '')}}}" for each in values
            )
            attributes |= {key: Opaque(f"[{', '.join(names)}]")} if values else {}
    return form._replace(attributes=frozen(attributes))
