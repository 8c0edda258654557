"""Reads a live module.

The host prints the operation in the generic form, without its weights, and the text reader takes
that. A first call costs about half as much this way as through the bindings' types and attributes,
which import each dialect's Python classes and cannot wrap block-scaled data.
"""

from __future__ import annotations

from functools import cache
from typing import Any

from ...ir import FUNCTIONS, Block, Form, Graph, Location, Operation, Symbol, frozen, walk
from ...ir.messages import TosaInputError
from ..mlir.attributes import read_attribute
from ..mlir.document import read_operations
from ..mlir.locations import Origin
from .hosts import Hosts, bindings_of, origin_of, parent_of, without_weights
from .weights import Weights

_TARGET = "tosa.target_env"


def read_module(source: Any) -> tuple[Graph, Hosts]:
    """Each operation's `place` is its position among the hosts."""
    try:
        hosts = Hosts(_supported(source.operation))
        return _read(hosts), hosts
    except TosaInputError as error:  # a line of the printed text would mean nothing to users
        raise TosaInputError(error.cause) from None
    except RuntimeError as error:
        if "invalidated" not in str(error):  # how the bindings refuse an erased operation
            raise
        raise TosaInputError(f"cannot read this module: {error}") from error


def _supported(root: Any) -> Any:
    ir = bindings_of(root)
    has_options = "large_resource_limit" in (root.get_asm.__doc__ or "")
    if not (has_options and hasattr(root, "walk") and hasattr(ir, "WalkOrder")):
        host = ir.__name__.partition("._mlir_libs")[0]
        raise TosaInputError(
            f"this release of {host} has bindings that we cannot read; pass str(module)"
        )
    return root


def _read(hosts: Hosts) -> Graph:
    root, is_part = hosts.root, hosts.is_part
    printed = "\n".join(map(without_weights, [*hosts.outer, root]))
    *definitions, top = operations = read_operations(printed, is_part=is_part)
    weights = Weights(hosts)
    for place, operation in enumerate(walk(operations)):
        operation.place = place
        if not operation.operands:
            weights.link(operation)

    origins: dict[Any, Origin] = {}
    printed_form = cache(str)

    def locate(operation: Operation) -> Location:
        location = hosts.in_order[operation.place].location
        if (identity := location.attr) not in origins:
            origins[identity] = origin_of(location)
        frames, name = origins[identity]
        return Location(frames=frames, name=name, ir=printed_form(operation.form))

    modules = _enclosing_modules(root, _symbols_named(top)) if is_part else []
    return Graph([top], locate, [*modules, *definitions])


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
            modules.insert(0, Operation(Form(parent.name, frozen(target)), (), (), None, [[body]]))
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
            declarations.append(Operation(Form(host.name, frozen(attributes)), (), (), None))
        elif host.name == "tosa.variable":
            declarations += read_operations(without_weights(host), is_part=True)
    return declarations
