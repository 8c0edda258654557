"""Smaller graphs, each a well-formed copy of another with some things left out."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ...dialect.view import signature_of
from ...ir import (
    CALLS,
    DATA_ATTRIBUTES,
    FUNCTIONS,
    Attribute,
    Block,
    Constant,
    Form,
    FunctionType,
    Graph,
    Location,
    Opaque,
    Operation,
    Value,
    blocks,
    elements,
    frozen,
    walk,
)
from ...ir.graph import callers_of, ends_of, function_called_by, is_public
from ...ir.operations import Nested, run_nested
from ...ir.types import storage_element
from ...validator import analysis_of
from ...validator.rules import variable_name

_LONGEST_KEPT = 16  # elements of a constant that is never made a splat
_REFERENCE = re.compile(r"[#!][\w$-]+(?![\w$.<-])|dense_resource|\x1f")
_OF_THE_SIGNATURE = ("arg_attrs", "res_attrs", "tf.entry_function")


@dataclass
class Changes:
    """Of the operations that are `dropped`, a result becomes an input where a function is free to
    take one. Elsewhere it becomes an operand of the same type or zeros, as do those `bypassed`.
    """

    dropped: Collection[Operation] = ()
    bypassed: Collection[Operation] = ()
    splats: Collection[Operation] = ()
    inlined: Mapping[Operation, Block] = field(default_factory=dict)
    unreturned: Collection[Value] = ()


class Candidate(NamedTuple):
    """`sources` has the value of the other graph that each input stands for."""

    graph: Graph
    sources: dict[Value, Value]


def has_free_signature(graph: Graph, function: Operation) -> bool:
    return function.name in FUNCTIONS and any(function.regions) and not callers_of(graph, function)


def is_weight(operation: Operation) -> bool:
    data = operation.form.data
    is_long = data is not None and (data.type.size or 0) > _LONGEST_KEPT and not data.is_splat
    return is_long and operation.name != "tosa.const_shape"


def stand_in_for(operation: Operation, result: Value) -> Value | None:
    """An operand of the result's type, if there is one."""
    return next((each for each in operation.operands if each.type == result.type), None)


def can_be_zeros(value: Value) -> bool:
    is_static = value.type.kind == "tensor" and value.type.size is not None
    return is_static and elements.is_decodable(value.type.element)


def bodies_to_inline(graph: Graph, operation: Operation) -> Iterator[Block]:
    """The blocks that could stand in place of a call, a branch or a loop."""
    owner = function_called_by(graph, operation) if operation.name in CALLS else operation
    operands = operation.operands[operation.name == "tosa.cond_if" :]
    for block in blocks(owner) if owner and owner.name != "builtin.module" else ():
        takes = not block.arguments or _types(block.arguments) == _types(operands)
        given = (
            operation.operands if _is_a_test(operation, block) else block.operations[-1].operands
        )
        if takes and _types(given) == _types(operation.results) and operation.name not in FUNCTIONS:
            yield block


def _is_a_test(operation: Operation, block: Block) -> bool:
    return operation.name == "tosa.while_loop" and block is operation.regions[0][0]


def _types(values: Sequence[Value]) -> list[object]:
    return [each.type for each in values]


def changed(graph: Graph, changes: Changes) -> Candidate:
    copier = _Copier(graph, changes)
    roots = [copier.copy_of_root(each) for each in graph.roots if each not in changes.dropped]
    result = Graph(roots, lambda _: Location())
    _drop_unused(result)
    return Candidate(result, copier.sources)


class _Copier:
    def __init__(self, graph: Graph, changes: Changes) -> None:
        self.sources: dict[Value, Value] = {}
        self._graph, self._changes = graph, changes
        self._copies: dict[Value, Value] = {}
        self._dropped = set(changes.dropped) - _needed_as_constants(graph, changes.dropped)

    def copy_of_root(self, root: Operation) -> Operation:
        (copy,) = run_nested(self._operation(root))
        assert isinstance(copy, Operation)
        return copy

    def _operation(self, operation: Operation) -> Nested[list[Operation]]:
        """What takes its place."""
        if body := self._changes.inlined.get(operation):
            return (yield from self._inlined(operation, body))
        if operation in self._dropped or operation in self._changes.bypassed:
            return list(self._stand_ins(operation))
        if has_free_signature(self._graph, operation):
            return [(yield from self._function(operation))]
        regions: list[list[Block]] = [[] for _ in operation.regions]
        for region, copies in zip(operation.regions, regions, strict=True):
            for block in region:
                arguments = self._new(block.arguments)
                copies.append(Block(arguments, (yield from self._all(block.operations))))
        operands = [self._copies[each] for each in operation.operands]
        form = _without_text(operation.form, as_splat=operation in self._changes.splats)
        return [Operation(form, operands, self._new(operation.results), None, regions)]

    def _all(self, operations: Sequence[Operation]) -> Nested[list[Operation]]:
        copies = []
        for operation in operations:
            copies += yield self._operation(operation)
        return copies

    def _new(self, values: Sequence[Value]) -> list[Value]:
        self._copies.update((each, Value(each.type)) for each in values)
        return [self._copies[each] for each in values]

    def _stand_ins(self, operation: Operation) -> Iterator[Operation]:
        for result in operation.results:
            if operand := stand_in_for(operation, result):
                self._copies[result] = self._copies[operand]
            else:
                zeros = Constant(result.type, bytes(elements.byte_width(result.type.element)))
                form = Form("tosa.const", frozen({"values": zeros}), (), (result.type,))
                yield Operation(form, (), self._new([result]), None)

    def _inlined(self, operation: Operation, body: Block) -> Nested[list[Operation]]:
        operands = [self._copies[each] for each in operation.operands]
        self._copies.update(
            zip(body.arguments, operands[operation.name == "tosa.cond_if" :], strict=False)
        )
        *copies, end = yield from self._all(body.operations)
        results = operands if _is_a_test(operation, body) else end.operands
        self._copies.update(zip(operation.results, results, strict=True))
        return copies

    def _function(self, function: Operation) -> Nested[Operation]:
        """It takes what dropped operations gave, and gives what they took and what nothing uses."""
        (arguments, end), body = ends_of(function), function.regions[0][0].operations[:-1]
        cut = [each for each in body if each in self._dropped]
        entering = [*arguments, *(result for each in cut for result in each.results)]
        inputs = self._new(entering)
        self.sources.update(zip(inputs, entering, strict=True))
        copies: list[Operation] = yield from self._all(
            [each for each in body if each not in self._dropped]
        )

        leaving = [*end.operands, *(value for each in walk(cut) for value in each.operands)]
        computed = {result for each in copies if each.operands for result in each.results}
        constants = {value for value in end.operands if not cut}
        used = {value for each in walk(copies) for value in each.operands}
        wanted = [
            self._copies[each]
            for each in leaving
            if each not in self._changes.unreturned
            and (self._copies.get(each) in computed or each in constants)
        ]
        unused = (
            value for each in copies if each.operands for value in each.results if value not in used
        )
        results = [each for each in dict.fromkeys([*wanted, *unused]) if each.type.kind == "tensor"]
        inputs = [each for each in inputs if each in used or each in results]

        signature = FunctionType(
            *(tuple(value.type for value in each) for each in (inputs, results))
        )
        kept = {
            name: each
            for name, each in function.form.attributes.items()
            if name not in _OF_THE_SIGNATURE
        }
        form = function.form._replace(attributes=frozen(kept | {"function_type": signature}))
        copies.append(Operation(Form(end.name, operand_types=signature.results), results, (), None))
        return Operation(_without_text(form), (), (), None, [[Block(inputs, copies)]])


def _needed_as_constants(graph: Graph, dropped: Collection[Operation]) -> set[Operation]:
    """Shapes, and what must be known ahead of a run, cannot be inputs."""
    sources, gone = analysis_of(graph.producers).sources, set(dropped)
    needed: set[Operation] = set()
    for operation in reversed(list(walk(graph.roots))):
        if operation in gone and operation not in needed:
            continue
        signature = signature_of(operation.form)
        fixed = [signature.positions[name] for name in signature.constants] if signature else []
        for position, operand in enumerate(operation.operands):
            is_fixed = (position in fixed or operation in needed) and sources[operand]
            if (is_fixed or operand.type.kind != "tensor") and graph.producers.get(operand) in gone:
                needed.add(graph.producers[operand])
    return needed


def _without_text(form: Form, *, as_splat: bool = False) -> Form:
    """Without what refers to the rest of the input's text: aliases, and the place of data."""
    attributes: dict[str, Attribute] = {}
    for name, attribute in form.attributes.items():
        if isinstance(attribute, Constant) and attribute.is_flat:
            attributes[name] = _splat_of(attribute) if as_splat else attribute.detached()
        elif not (isinstance(attribute, Opaque) and _REFERENCE.search(attribute.text)):
            attributes[name] = attribute
    return form._replace(attributes=frozen(attributes))


def _splat_of(constant: Constant) -> Constant:
    """Of an element that is not zero if it can, as a pass may fold zeros away."""
    width, data = elements.byte_width(storage_element(constant.type.element)), constant.tobytes()
    start = (len(data) - len(data.lstrip(b"\0"))) % len(data) // width * width if data else 0
    return Constant(constant.type, data[start : start + width] if data else bytes(width))


def _drop_unused(graph: Graph) -> None:
    """Constants, private functions and variables, until nothing more goes."""
    while unused := set(_unused(graph)):
        for block in (block for each in list(walk(graph.roots)) for block in blocks(each)):
            block.operations[:] = [each for each in block.operations if each not in unused]
        graph.forget_tables()


def _unused(graph: Graph) -> Iterator[Operation]:
    operations = list(walk(graph.roots))
    accesses = (each for each in operations if each.name.startswith("tosa.variable_"))
    named = set(map(variable_name, accesses))
    has_entry = any(each.name in FUNCTIONS and is_public(each) for each in operations)
    for operation in operations:
        if operation.name in FUNCTIONS:
            is_used = is_public(operation) or not has_entry or bool(callers_of(graph, operation))
        elif operation.name == "tosa.variable":
            is_used = variable_name(operation) in named
        else:
            is_used = operation.name not in DATA_ATTRIBUTES or operation.results[0] in graph.users
        if not is_used:
            yield operation
