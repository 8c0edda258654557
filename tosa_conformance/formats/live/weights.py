"""Fetches the data that printing left out, when a rule asks for it.

The first attribute or clone that is taken from the bindings imports a dialect's Python classes,
which takes a quarter as long as a whole check. So a constant is written out instead.
"""

from __future__ import annotations

import io
from functools import partial
from types import MappingProxyType

from ...ir import DATA_ATTRIBUTES, Constant, Form, Operation, Type, elements
from ...ir.types import storage_element
from ..mlir.attributes import read_attribute
from ..mlir.document import read_operations
from ..mlir.literals import ELIDED
from .hosts import Hosts

_LEFT_OUT = "dense_resource<"
_LEFT_INLINE = f"{_LEFT_OUT}{ELIDED}>"
_WHOLE = {"print_generic_op_form": True, "assume_verified": True}
# Later versions of bytecode store the order of a value's uses. Hosts crash on that if a constant is
# written alone and has two users.
_WITHOUT_USE_LISTS = 2
_MOST_PRINTED_IN_PLACE = 8  # for each, a host numbers all the values of the function

_VERSION_AT = 4
_RESOURCE_SECTION = 5
_IS_ALIGNED = 0x80


class Weights:
    def __init__(self, hosts: Hosts) -> None:
        self._hosts = hosts
        self._printed_in_place = 0

    def link(self, operation: Operation) -> None:
        """Let a constant whose data was not printed fetch it from the host."""
        form, data = operation.form, operation.form.data
        if data is None or not str(data.source).startswith(_LEFT_OUT):
            return
        key = DATA_ATTRIBUTES[form.name]
        if data.source == _LEFT_INLINE:
            linked = Constant(data.type, partial(self._inline, operation.place, key))
        else:
            fetch = partial(self._resource, operation.place, data.type)
            linked = Constant(data.type, fetch, is_resource=True)
        attributes = MappingProxyType(form.attributes | {key: linked})
        operation.form = Form(form.name, attributes, *form[2:])

    def _inline(self, place: int, key: str) -> bytes | None:
        host = self._hosts.constant_at(place)
        if self._printed_in_place < _MOST_PRINTED_IN_PLACE:
            self._printed_in_place += 1
            printed = host.get_asm(use_local_scope=True, **_WHOLE)
            fetched = read_operations(printed, is_part=True)[0].form.attributes[key]
        else:
            fetched = read_attribute(str(host.attributes[key]))
        return fetched.tobytes() if isinstance(fetched, Constant) else None

    def _resource(self, place: int, type: Type) -> bytes | None:
        written = io.BytesIO()
        self._hosts.constant_at(place).write_bytecode(written, _WITHOUT_USE_LISTS)
        blob = only_resource(written.getvalue())
        needed = (type.size or 0) * elements.byte_width(storage_element(type.element))
        return blob if blob is not None and len(blob) == needed else None


def only_resource(bytecode: bytes) -> bytes | None:
    """A resource is its alignment, its size, padding and its data."""
    _, position = _number(bytecode, _VERSION_AT)
    position = bytecode.index(0, position) + 1  # past the name of the build
    while position < len(bytecode):
        kind = bytecode[position]
        length, position = _number(bytecode, position + 1)
        if kind & _IS_ALIGNED:
            alignment, position = _number(bytecode, position)
            position += -position % alignment
        if kind & ~_IS_ALIGNED == _RESOURCE_SECTION and length:
            alignment, after = _number(bytecode, position)
            size, after = _number(bytecode, after)
            start = after + -after % alignment
            return bytecode[start : start + size] if start + size == position + length else None
        position += length
    return None


def _number(bytecode: bytes, position: int) -> tuple[int, int]:
    """A varint, and the position after it. Its first byte's trailing zeros count the others."""
    first = bytecode[position]
    if first & 1:
        return first >> 1, position + 1
    width = (first & -first).bit_length() or 9
    whole = int.from_bytes(bytecode[position : position + width], "little")
    return whole >> min(width, 8), position + width
