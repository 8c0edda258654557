"""Modules and operations of any MLIR Python binding, read through its public API."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from itertools import islice
from typing import Any, TypeVar

from ..errors import TosaInputError
from ..graph import (
    FUNCTIONS,
    Attribute,
    Block,
    Constant,
    Defect,
    Form,
    Graph,
    Location,
    Opaque,
    Operation,
    Region,
    Scalar,
    Type,
    Value,
    children,
)
from ..graph.nesting import Nested, run_nested
from . import limits
from .mlir import read_attribute, read_text, read_type
from .mlir.locations import LocationTable

Parsed = TypeVar("Parsed")

# Outside TOSA, these are all the attributes that a rule looks at.
_FOREIGN_ATTRIBUTES = {
    "builtin.module": ("tosa.target_env",),
    **dict.fromkeys(FUNCTIONS, ("sym_name", "function_type")),
    "arith.constant": ("value",),
}


def is_live(source: object) -> bool:
    return hasattr(getattr(source, "operation", None), "get_asm")


def read_live(source: Any) -> Graph:
    try:
        return _LiveReader(source.operation).read()
    except RuntimeError as error:  # how the bindings refuse an erased operation
        raise TosaInputError(f"cannot read this module: {error}") from error
    except AttributeError as error:
        host = type(source).__module__.partition("._mlir_libs")[0]
        raise TosaInputError(
            f"this release of {host} has bindings that we cannot read ({error}); pass str(module)"
        ) from error


class _LiveReader:
    """Types and attributes are unique in their context, so each is printed and parsed once."""

    def __init__(self, root: Any) -> None:
        self.root = root
        self.ir = sys.modules[type(root).__module__]
        self.types: dict[Any, Type] = {}
        self.attributes: dict[Any, Attribute] = {}
        self.forms: dict[tuple[Any, ...], Form] = {}
        self.values: dict[Any, Value] = {}
        self.early_users: dict[Any, list[Operation]] = {}

    def read(self) -> Graph:
        hosts = self._all_operations()
        root = self._operation(next(hosts))
        root.regions = run_nested(self._regions(self.root, hosts, depth=1))
        origin_of = cache(lambda location: LocationTable().read(str(location)))

        def locate(operation: Operation) -> Location:
            frames, name = origin_of(operation.place.location.attr)
            return Location(frames=frames, name=name, ir=str(operation.form))

        return Graph([root], locate, self._surroundings())

    def _all_operations(self) -> Iterator[Any]:
        """In the order of the text. Iterating over blocks would load and build dialect classes."""
        hosts: list[Any] = []
        advance = self.ir.WalkResult.ADVANCE

        def note(host: Any) -> Any:
            hosts.append(host)
            return advance

        self.root.walk(note, self.ir.WalkOrder.PRE_ORDER)
        if len(hosts) > limits.MAX_OPERATIONS:
            raise TosaInputError(limits.TOO_MANY)
        return iter(hosts)

    def _regions(self, owner: Any, hosts: Iterator[Any], depth: int) -> Nested[list[Region]]:
        if depth > limits.MAX_NESTING:
            raise TosaInputError(limits.TOO_DEEP)
        regions: list[Region] = []
        for host_region in owner.regions:
            regions.append([])
            for host_block in host_region.blocks:
                block = Block([self._value(argument) for argument in host_block.arguments], [])
                for host in islice(hosts, len(host_block.operations)):
                    operation = self._operation(host, in_entry_block=not regions[-1])
                    if operation.form.region_count:
                        operation.regions = yield self._regions(host, hosts, depth + 1)
                    block.operations.append(operation)
                regions[-1].append(block)
        return regions

    def _operation(self, host: Any, *, in_entry_block: bool = False) -> Operation:
        values, early, operands = self.values, [], []
        for operand in host.operands:
            value = values.get(operand)
            if value is None:
                early.append(operand)
                value = self._value(operand)
            operands.append(value)
        host_results = list(host.results)
        results = list(map(self._value, host_results))

        operation = Operation(self._form(host, operands, results), operands, results, host)
        for operand in early:
            self.early_users.setdefault(operand, []).append(operation)
        if self.early_users:
            self._settle_early_uses(host_results, in_entry_block)
        return operation

    def _form(self, host: Any, operands: list[Value], results: list[Value]) -> Form:
        name, region_count = host.name, len(host.regions)
        types = tuple([each.type for each in operands]), tuple([each.type for each in results])
        named = _named_attributes(host, name, types[1])
        if named is None:
            return Form(name, _printed_attributes(host, large_elements_limit=0), *types)
        key = (name, types, region_count, *named)
        form = self.forms.get(key)
        if form is None:
            attributes = {key: self._attribute(host, value) for key, value in named}
            form = self.forms[key] = Form(name, attributes, *types, region_count)
        return form

    def _settle_early_uses(self, host_results: list[Any], in_entry_block: bool) -> None:
        """Only a later block's values may be used ahead of where they are defined."""
        for result in host_results:
            for user in self.early_users.pop(result, ()):
                if in_entry_block:
                    user.defects += (Defect("undefined-value", "an operand is used too early"),)

    def _value(self, host: Any) -> Value:
        value = self.values.get(host)
        if value is None:
            value = self.values[host] = Value(self._type(host.type))
        return value

    def _type(self, host: Any) -> Type:
        type = self.types.get(host)
        if type is None:
            type = self.types[host] = _without_place(read_type, str(host))
        return type

    def _attribute(self, owner: Any, host: Any) -> Attribute:
        attribute = self.attributes.get(host)
        if attribute is None:
            attribute = self.attributes[host] = self._read_attribute(owner, host)
        return attribute

    def _read_attribute(self, owner: Any, host: Any) -> Attribute:
        if isinstance(host, self.ir.DictAttr):
            return Opaque("a dictionary")
        # A TypeAttr's `type` is its own, so only tensors of data have a ranked one.
        if isinstance(host.type, self.ir.RankedTensorType):
            return Constant(self._type(host.type), lambda: _load(owner, host))
        return _without_place(read_attribute, str(host))

    def _surroundings(self) -> list[Operation]:
        """What a root that is only part of a module relies on."""
        surroundings: list[Operation] = []
        parent = self.root.parent
        while parent is not None:
            if parent.name == "builtin.module":
                body = parent.regions[0].blocks[0].operations
                siblings = (op.operation for op in body if op.operation.name == "tosa.variable")
                variables = [self._operation(op) for op in siblings if op != self.root]
                surroundings[:0] = [self._operation(parent), *variables]
            parent = parent.parent
        for outer in list(self.early_users):
            if not isinstance(outer.owner, self.ir.Block):
                surroundings.append(self._operation(outer.owner.operation))
        return surroundings


def _without_place(read: Callable[[str], Parsed], text: str) -> Parsed:
    """Parse what the host printed. A line and column in that would mean nothing to the user."""
    try:
        return read(text)
    except TosaInputError as error:
        raise TosaInputError(f"{error.cause}, in {text[:80]}") from None


def _named_attributes(
    host: Any, name: str, result_types: Sequence[Type]
) -> list[tuple[str, Any]] | None:
    """The attributes that rules look at; None for MX data, which the bindings cannot wrap."""
    attributes = host.attributes
    if name == "tosa.const" and result_types and result_types[0].element.startswith("!tosa."):
        return None
    try:
        if name.startswith("tosa."):
            return list(attributes.items())
        wanted = _FOREIGN_ATTRIBUTES.get(name, ())
        return [(key, attributes[key]) for key in wanted if key in attributes]
    except TypeError:
        return None


def _printed_attributes(host: Any, **printing: int) -> Mapping[str, Attribute]:
    """A detached copy prints without its module, and with the data of its resources."""
    printed = host.clone(ip=False).get_asm(print_generic_op_form=True, **printing)
    return next(children(read_text(printed).roots[0])).form.attributes


def _load(owner: Any, host: Any) -> Sequence[Scalar] | None:
    text = str(host)
    if text.startswith("dense_resource"):
        candidates = list(_printed_attributes(owner).values())
    else:
        candidates = [read_attribute(text)]
    return next((each.values() for each in candidates if isinstance(each, Constant)), None)
