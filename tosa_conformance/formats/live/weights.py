"""Fetches the data that printing left out, when a rule asks for it.

The first attribute or clone that is taken from the bindings imports a dialect's Python classes,
which takes half as long as a whole check. So data is printed instead, where that is cheap.
"""

from __future__ import annotations

import re
from functools import cached_property, partial

from ...graph import DATA_ATTRIBUTES, Constant, Form, Operation, frozen
from ..mlir import read_attribute, read_operations
from ..mlir.literals import ELIDED, resource_bytes
from ..mlir.source import Source
from .hosts import Hosts
from .printing import with_resources

_LEFT_OUT = "dense_resource<"
_RESOURCE = re.compile(rb'\n +([^\n:]+): "0x')
_WHOLE = {"print_generic_op_form": True, "assume_verified": True}

_ANY_LENGTH = 1 << 62
_MOST_PRINTED_IN_PLACE = 8  # for each, a host numbers all the values of the function
_LONGEST_RESOURCE = 16_400  # characters, enough for the variances of a batch normalization
# With any limit but 0, a host writes every resource out before it drops the long ones.
_MOST_RESOURCE_ELEMENTS = 1 << 20


class Weights:
    def __init__(self, hosts: Hosts) -> None:
        self._hosts = hosts
        self._resource_elements = 0
        self._printed_in_place = 0

    def link(self, operation: Operation) -> None:
        """Let a constant whose data was not printed fetch it from the host."""
        form, data = operation.form, operation.form.data
        if data is None or not str(data.source).startswith(_LEFT_OUT):
            return
        key, name = DATA_ATTRIBUTES[form.name], data.source[len(_LEFT_OUT) : -1]
        if name == ELIDED:
            linked = Constant(data.type, partial(self._inline, operation.place, key))
        else:
            self._resource_elements += data.type.size or 0
            linked = Constant(data.type, partial(self._resource, operation.place, name, data))
        operation.form = Form(form.name, frozen({**form.attributes, key: linked}), *form[2:])

    def _inline(self, place: int, key: str) -> bytes | None:
        host = self._hosts.in_order[place]
        if self._printed_in_place < _MOST_PRINTED_IN_PLACE:
            self._printed_in_place += 1
            printed = host.get_asm(use_local_scope=True, **_WHOLE)
            fetched = read_operations(printed, is_part=True)[0].form.attributes[key]
        else:
            fetched = read_attribute(str(host.attributes[key]))
        return fetched.tobytes() if isinstance(fetched, Constant) else None

    def _resource(self, place: int, name: str, data: Constant) -> bytes | None:
        if short := self._short_resources.get(name):
            return resource_bytes(str(short, "ascii"), data.type)
        # Only an operation without a parent prints its resources.
        source = Source(with_resources(self._hosts.in_order[place].clone(ip=False), _ANY_LENGTH))
        digits = source.text.partition(f' {name}: "0x')[2].partition('"')[0]
        return resource_bytes(digits, data.type, source)

    @cached_property
    def _short_resources(self) -> dict[str, memoryview]:
        if self._hosts.is_part or self._resource_elements > _MOST_RESOURCE_ELEMENTS:
            return {}
        printed = with_resources(self._hosts.root, _LONGEST_RESOURCE)
        resources, position = {}, printed.find(b"\n{-#\n")
        while position >= 0 and (entry := _RESOURCE.search(printed, position)):
            position = printed.index(b'"', entry.end())
            resources[entry[1].decode()] = memoryview(printed)[entry.end() : position]
        return resources
