"""Modules and operations of any MLIR Python binding.

The host prints the operation in the generic form, without its weights, and the text reader takes
that. A first call costs about half as much this way as through the bindings' types and attributes,
which import each dialect's Python classes and cannot wrap block-scaled data.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from functools import cache, partial
from typing import Any

from ..errors import TosaInputError
from ..graph import FUNCTIONS, Constant, Form, Graph, Location, Operation, Scalar, walk
from .mlir import read_attribute, read_operations
from .mlir.locations import LocationTable

_LONGEST_PRINTED = 64  # elements of a constant; a longer one is fetched if a rule asks for it
_DATA_ATTRIBUTES = {"tosa.const": "values", "tosa.const_shape": "values", "arith.constant": "value"}
_TARGET = "tosa.target_env"
_FOREIGN_VALUE = "<<UNKNOWN SSA VALUE>>"  # how hosts print a value of another module, or of none


def is_live(source: object) -> bool:
    return hasattr(getattr(source, "operation", None), "get_asm")


def read_live(source: Any) -> Graph:
    try:
        return _read(source.operation)
    except TosaInputError as error:  # a line of the printed text would mean nothing to the user
        raise TosaInputError(error.cause) from None
    except RuntimeError as error:  # how the bindings refuse an erased operation
        raise TosaInputError(f"cannot read this module: {error}") from error
    except (AttributeError, TypeError) as error:
        host = type(source).__module__.partition("._mlir_libs")[0]
        raise TosaInputError(
            f"this release of {host} has bindings that we cannot read ({error}); pass str(module)"
        ) from error


def _read(root: Any) -> Graph:
    hosts = _with_nested(root)
    is_part = _parent(root) is not None
    outer = _outer_constants(hosts) if is_part else []
    printed = "\n".join(map(_without_weights, [*outer, root]))
    *definitions, top = operations = read_operations(printed, is_part=is_part)
    for operation, host in zip(walk(operations), [*outer, *hosts], strict=True):
        operation.place = host
        if operation.form.name in _DATA_ATTRIBUTES:
            _link_data(operation, host)

    origin_of = cache(lambda location: LocationTable().read(str(location)))

    def locate(operation: Operation) -> Location:
        frames, name = origin_of(operation.place.location.attr)
        return Location(frames=frames, name=name, ir=str(operation.form))

    return Graph([top], locate, [*_enclosing_modules(root), *definitions])


def _parent(host: Any) -> Any:
    try:
        return host.parent
    except ValueError:  # it is detached, as a clone is
        return None


def _without_weights(host: Any) -> str:
    printed: str = host.get_asm(
        print_generic_op_form=True,
        assume_verified=True,
        large_elements_limit=_LONGEST_PRINTED,
        large_resource_limit=0,
    )
    return printed.replace(_FOREIGN_VALUE, "%defined_elsewhere")


def _with_nested(root: Any) -> list[Any]:
    """In the order of the text."""
    ir = sys.modules[type(root).__module__]
    hosts: list[Any] = []
    advance = ir.WalkResult.ADVANCE

    def note(host: Any) -> Any:
        hosts.append(host)
        return advance

    root.walk(note, ir.WalkOrder.PRE_ORDER)
    return hosts


def _link_data(operation: Operation, host: Any) -> None:
    """Let a constant whose data was not printed fetch it from the host."""
    form = operation.form
    key = _DATA_ATTRIBUTES[form.name]
    data = form.attributes.get(key)
    if isinstance(data, Constant) and data.is_resource:
        attributes = {**form.attributes, key: Constant(data.type, partial(_fetch, host, key))}
        operation.form = Form(
            form.name, attributes, form.operand_types, form.result_types, form.region_count
        )


def _fetch(host: Any, key: str) -> Sequence[Scalar] | None:
    """Only an operation without a parent prints its resources, so a detached copy is printed."""
    printed = host.clone(ip=False).get_asm(print_generic_op_form=True, assume_verified=True)
    data = read_operations(printed, is_part=True)[0].form.attributes[key]
    return data.values() if isinstance(data, Constant) else None


def _outer_constants(hosts: list[Any]) -> list[Any]:
    """The constants and shape operators outside a part of a function that feed it."""
    if hosts[0].name in ("builtin.module", *FUNCTIONS):
        return []
    owners = (operand.owner for host in hosts for operand in host.operands)
    producers = dict.fromkeys(owner.operation for owner in owners if hasattr(owner, "operation"))
    inside = set(hosts)
    return [
        host
        for host in producers
        if host.name in (*_DATA_ATTRIBUTES, "tosa.dim") or host.name.endswith("_shape")
        if host not in inside and not len(host.regions)
    ]


def _enclosing_modules(root: Any) -> list[Operation]:
    """Each module around the root, outermost first, followed by its variables."""
    surroundings: list[Operation] = []
    parent = _parent(root)
    while parent is not None:
        if parent.name == "builtin.module":
            has_target = _TARGET in parent.attributes
            target = (
                {_TARGET: read_attribute(str(parent.attributes[_TARGET]))} if has_target else {}
            )
            siblings = (each.operation for each in parent.regions[0].blocks[0].operations)
            variables = [each for each in siblings if each.name == "tosa.variable" and each != root]
            declared = read_operations("\n".join(map(_without_weights, variables)), is_part=True)
            surroundings[:0] = [Operation(Form(parent.name, target), [], (), parent), *declared]
        parent = _parent(parent)
    return surroundings
