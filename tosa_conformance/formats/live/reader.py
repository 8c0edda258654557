"""Reads a live module.

The host prints the operation in the generic form, without its weights, and the text reader takes
that. A first call costs about half as much this way as through the bindings' types and attributes,
which import each dialect's Python classes and cannot wrap block-scaled data.
"""

from __future__ import annotations

import sys
from typing import Any

from ...common.errors import TosaInputError
from ...graph import (
    FUNCTIONS,
    Block,
    Form,
    Graph,
    Location,
    Operation,
    Symbol,
    frozen,
    walk,
)
from ..mlir import read_attribute, read_operations
from ..mlir.locations import Origin
from .locations import origin_of
from .printing import without_weights
from .weights import Weights

_MOST_OUTER_OPERATIONS = 64
_TARGET = "tosa.target_env"


def is_live(source: object) -> bool:
    return hasattr(getattr(source, "operation", None), "get_asm")


def bindings_of(host: Any) -> Any:
    """The `ir` module that an operation belongs to."""
    return sys.modules[type(host.operation).__module__]


class LiveModule:
    def __init__(self, source: Any) -> None:
        self.source = source

    def graph(self) -> Graph:
        try:
            return _read(_supported(self.source.operation))
        except TosaInputError as error:  # a line of the printed text would mean nothing to users
            raise TosaInputError(error.cause) from None
        except RuntimeError as error:
            if "invalidated" not in str(error):  # how the bindings refuse an erased operation
                raise
            raise TosaInputError(f"cannot read this module: {error}") from error


def parent_of(host: Any) -> Any:
    try:
        return host.parent
    except ValueError:  # it is detached, as a clone is
        return None


def _supported(root: Any) -> Any:
    ir = bindings_of(root)
    has_options = "large_resource_limit" in (root.get_asm.__doc__ or "")
    if not (has_options and hasattr(root, "walk") and hasattr(ir, "WalkOrder")):
        host = ir.__name__.partition("._mlir_libs")[0]
        raise TosaInputError(
            f"this release of {host} has bindings that we cannot read; pass str(module)"
        )
    return root


def _read(root: Any) -> Graph:
    hosts = _with_nested(root)
    is_part = parent_of(root) is not None
    outer = _outer_producers(hosts) if is_part else []
    printed = "\n".join(map(without_weights, [*outer, root]))
    *definitions, top = operations = read_operations(printed, is_part=is_part)
    weights = Weights(None if is_part else root)
    for operation, host in zip(walk(operations), [*outer, *hosts], strict=True):
        operation.place = host
        if not operation.operands:
            weights.link(operation, host)

    origins: dict[Any, Origin] = {}

    def locate(operation: Operation) -> Location:
        location = operation.place.location
        if (identity := location.attr) not in origins:
            origins[identity] = origin_of(location)
        frames, name = origins[identity]
        return Location(frames=frames, name=name, ir=str(operation.form))

    modules = _enclosing_modules(root, _symbols_named(top)) if is_part else []
    return Graph([top], locate, [*modules, *definitions])


def _with_nested(root: Any) -> list[Any]:
    """In the order of the text."""
    ir = bindings_of(root)
    hosts: list[Any] = []
    advance = ir.WalkResult.ADVANCE

    def note(host: Any) -> Any:
        hosts.append(host)
        return advance

    root.walk(note, ir.WalkOrder.PRE_ORDER)
    return hosts


def _outer_producers(hosts: list[Any]) -> list[Any]:
    """The operations outside a part of a function that feed it, each after its own producers."""
    if hosts[0].name in ("builtin.module", *FUNCTIONS):
        return []
    seen = set(hosts)
    ordered: list[Any] = []
    pending = [(host, iter(host.operands)) for host in reversed(hosts)]
    while pending:
        operand = next(pending[-1][1], None)
        if operand is None:
            ordered.append(pending.pop()[0])
            continue
        producer = getattr(operand.owner, "operation", None)
        if producer is None or producer in seen or len(producer.regions):
            continue
        seen.add(producer)
        is_near = len(seen) - len(hosts) < _MOST_OUTER_OPERATIONS
        pending.append((producer, iter(producer.operands if is_near else ())))
    inside = set(hosts)
    return [host for host in ordered if host not in inside]


def _symbols_named(root: Operation) -> set[str]:
    """The variables and functions that a part of a module refers to."""
    names = set()
    for form in {operation.form for operation in walk([root])}:
        callee, name = form.attributes.get("callee"), form.attributes.get("name")
        if isinstance(callee, Symbol):
            names.add(callee.path[0])
        elif isinstance(name, str):
            names.add(name)
    return names


def _enclosing_modules(root: Any, symbols: set[str]) -> list[Operation]:
    """Each module around the root, outermost first. The innermost holds the symbols."""
    modules: list[Operation] = []
    parent = parent_of(root)
    while parent is not None:
        if parent.name == "builtin.module":
            has_target = _TARGET in parent.attributes
            target = (
                {_TARGET: read_attribute(str(parent.attributes[_TARGET]))} if has_target else {}
            )
            body = Block([], [] if modules else _declarations(parent, symbols))
            modules.insert(
                0, Operation(Form(parent.name, frozen(target)), (), (), parent, [[body]])
            )
        parent = parent_of(parent)
    return modules


def _declarations(module: Any, symbols: set[str]) -> list[Operation]:
    """Functions come without their bodies."""
    if not symbols:
        return []
    table = bindings_of(module).SymbolTable(module)
    declarations = []
    for host in (table[name].operation for name in sorted(symbols) if name in table):
        if host.name in FUNCTIONS:
            signature = read_attribute(str(host.attributes["function_type"]))
            attributes = {"sym_name": host.attributes["sym_name"].value, "function_type": signature}
            declarations.append(Operation(Form(host.name, frozen(attributes)), (), (), host))
        elif host.name == "tosa.variable":
            declarations += read_operations(without_weights(host), is_part=True)
    return declarations
