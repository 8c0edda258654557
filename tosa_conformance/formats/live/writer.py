"""Applies edits to a clone of a live module, through its bindings, so that weights are shared."""

from __future__ import annotations

from typing import Any

from ...ir import FUNCTIONS, Attribute, Constant, Graph, Operation, Value, blocks, walk
from ...ir.edits import Before, Edits
from ...ir.messages import TosaInputError
from ...ir.operations import DATA_ATTRIBUTES
from ..mlir.printer import print_attribute
from .hosts import Hosts, bindings_of


def clone(source: Any) -> Any:
    """A Module for a Module, and else an operation."""
    root = source.operation
    if root.name not in ("builtin.module", *FUNCTIONS):
        raise TosaInputError(f"repair takes a module or a function, not a {root.name}")
    ir, copy = bindings_of(root), root.clone(ip=False)
    if not isinstance(source, ir.Module):
        return copy
    module = ir.Module.create(copy.operation.location)  # the bindings make one only empty
    for index in range(len(copy.operation.attributes)):
        named = copy.operation.attributes[index]
        module.operation.attributes[named.name] = named.attr
    for operation in list(copy.operation.regions[0].blocks[0].operations):
        module.body.append(operation)
    return module


def apply_edits(graph: Graph, hosts: Hosts, edits: Edits) -> None:
    _Writer(graph, hosts, edits).apply(edits)


class _Writer:
    def __init__(self, graph: Graph, hosts: Hosts, edits: Edits) -> None:
        self._graph = graph
        self._root = hosts.root
        self._ir = bindings_of(hosts.root)
        kept = (each for each in walk(graph.roots) if each not in edits.inserted)
        as_read = {each: Before(each.form, each.operands) for each in kept}
        as_read |= edits.erased | edits.changed
        self._order = sorted(as_read, key=lambda each: each.place)
        self._hosts = {each: hosts.in_order[each.place] for each in self._order}
        self._data = {was.form.data: each for each, was in as_read.items() if was.form.data}
        self._values: dict[Value, Any] = {}
        self._owners: dict[Value, tuple[Operation, int]] = {
            result: (operation, position)
            for operation, was in as_read.items()
            for position, result in enumerate(operation.results[: len(was.form.result_types)])
        }

    def apply(self, edits: Edits) -> None:
        hosts, replaced = self._hosts, []
        with self._root.context:
            for owner in (each for each in walk(self._graph.roots) if each.regions):
                self._follow_arguments(owner, is_changed=owner in edits.changed)
            waiting: list[Operation] = []
            for operation in walk(self._graph.roots):
                if operation in edits.inserted:
                    waiting.append(operation)
                    continue
                for new in waiting:
                    self._create(new, edits.inserted[new], hosts[operation], edits)
                waiting.clear()
                if operation in edits.changed and not self._change(
                    operation, edits.changed[operation]
                ):
                    replaced.append(hosts[operation])
                    hosts[operation] = self._create(operation, operation, hosts[operation], edits)
        erased = [hosts[each] for each in reversed(self._order) if each in edits.erased]
        for host in [*replaced, *erased]:
            host.erase()

    def _host_value(self, value: Value) -> Any:
        if value not in self._values:
            operation, position = self._owners[value]
            self._values[value] = self._hosts[operation].results[position]
        return self._values[value]

    def _follow_arguments(self, owner: Operation, *, is_changed: bool) -> None:
        hosts = (block for region in self._hosts[owner].regions for block in region.blocks)
        for block, host in zip(blocks(owner), hosts, strict=True):
            for position, argument in enumerate(block.arguments):
                if position == len(host.arguments):
                    host.add_argument(self._type(argument), self._hosts[owner].location)
                elif is_changed:
                    host.arguments[position].set_type(self._type(argument))
                self._values[argument] = host.arguments[position]

    def _change(self, operation: Operation, before: Before) -> bool:
        """False if it has more operands now, which takes a new operation."""
        host, form = self._hosts[operation], operation.form
        if len(operation.operands) != len(before.operands):
            return False
        for position, operand in enumerate(operation.operands):
            host.operands[position] = self._host_value(operand)
        for position, result in enumerate(operation.results):
            if result.type != before.form.result_types[position]:
                host.results[position].set_type(self._type(result))
        for name, attribute in form.attributes.items():
            if attribute is not before.form.attributes.get(name):
                host.attributes[name] = self._attribute(attribute)
        return True

    def _create(self, operation: Operation, origin: Operation, before: Any, edits: Edits) -> Any:
        source = self._hosts[origin]
        written = (edits.changed.get(origin) or edits.erased.get(origin) or origin).form.attributes
        attributes = {
            name: source.attributes[name] if written.get(name) is each else self._attribute(each)
            for name, each in operation.form.attributes.items()
        }
        host = self._ir.Operation.create(
            operation.name,
            results=list(map(self._type, operation.results)),
            operands=list(map(self._host_value, operation.operands)),
            attributes=attributes,
            regions=len(operation.regions),
            loc=source.location,
            ip=self._ir.InsertionPoint(before),
        ).operation
        for index in range(len(operation.regions)):
            for block in list(source.regions[index].blocks):
                block.append_to(host.regions[index])
        for result, made in zip(operation.results, host.results, strict=True):
            if result in self._owners:  # its users have not been changed
                self._host_value(result).replace_all_uses_with(made)
            self._values[result] = made
        return host

    def _type(self, value: Value) -> Any:
        return self._ir.Type.parse(value.type.text)

    def _attribute(self, attribute: Attribute) -> Any:
        if isinstance(attribute, Constant) and (holder := self._data.get(attribute)):
            return self._hosts[holder].attributes[DATA_ATTRIBUTES[holder.name]]
        if isinstance(attribute, Constant) and attribute.is_flat and not attribute.is_missing:
            attribute = Constant(attribute.type, attribute.tobytes)  # a resource has but one type
        return self._ir.Attribute.parse(print_attribute(attribute))
