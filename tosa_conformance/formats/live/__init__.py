"""Modules and operations of any MLIR Python binding."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ...ir import Graph, Operation
from ...ir.messages import TosaInputError
from ..mlir.document import TextFile
from .hosts import Hosts, bindings_of, parent_of
from .reader import read_module

if TYPE_CHECKING:
    from ...ir.edits import Edits


class LiveModule:
    """`surroundings` are those of the part of a module that this is a clone of."""

    format = "live"

    def __init__(self, module: Any, surroundings: Sequence[Operation] = ()) -> None:
        self.module = module
        self.surroundings = surroundings

    @cached_property
    def _read(self) -> tuple[Graph, Hosts]:
        graph, hosts = read_module(self.module)
        graph.surroundings = self.surroundings or graph.surroundings
        return graph, hosts

    def graph(self) -> Graph:
        return self._read[0]

    def editable(self) -> LiveModule:
        """A clone, which shares the weights."""
        from .writer import clone  # a check loads no writer

        is_part = parent_of(self.module.operation) is not None
        return LiveModule(clone(self.module), self.graph().surroundings if is_part else ())

    def edited(self, edits: Edits) -> Iterable[bytes]:
        """This changes the module at once, and prints it only if the pieces are asked for."""
        from .writer import apply_edits

        apply_edits(*self._read, edits)
        del self._read
        return self.pieces()

    def parsed(self, text: bytes) -> LiveModule:
        """Another module in this one's context. Raises TosaInputError if its host refuses it."""
        root = self.module.operation
        ir = bindings_of(root)
        kind = ir.Module if isinstance(self.module, ir.Module) else ir.Operation
        try:
            return LiveModule(kind.parse(text.decode(), context=root.context))
        except ir.MLIRError as error:
            raise TosaInputError(str(error)) from None

    def pieces(self) -> Iterator[bytes]:
        yield self._printed()

    def _printed(self) -> bytes:
        """The module in the generic form, with its weights and locations."""
        operation = self.module.operation.clone(ip=False)  # only such a one prints its resources
        text: bytes = operation.get_asm(
            binary=True, print_generic_op_form=True, enable_debug_info=True
        )
        return text

    def as_generic(self) -> Iterable[bytes]:
        return TextFile(self._printed()).as_generic()

    def as_flatbuffer(self) -> Iterable[bytes]:
        from ..flatbuffer.serializer import serialize

        return serialize(self.graph())
