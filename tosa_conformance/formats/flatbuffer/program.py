"""An ExecuTorch program (.pte), as the graphs of its TOSA delegates."""

from __future__ import annotations

import struct
from collections.abc import Iterable
from dataclasses import replace
from typing import NoReturn

from ...ir import Graph, Location, Operation, walk
from ...ir.edits import Edits
from ...ir.messages import TosaInputError, listed
from ..files import Bytes
from ..mlir.generic import print_graph
from .decoder import DamagedError, Decoder, Record, Schema, Span
from .document import TosaFile

# The tables on the way to a delegate's data. "_ ubyte" stands for a field that we do not read.
_SCHEMA = {
    "Program": ["_ ubyte", "plans [Plan]", "_ ubyte", "inline [Inline]", "segments [Segment]"],
    "Plan": ["name string", *["_ ubyte"] * 6, "delegates [Delegate]"],
    "Delegate": ["id string", "data Reference", "specs [CompileSpec]"],
    "Reference": ["in_segment bool", "index uint32"],
    "CompileSpec": ["key string", "value [ubyte]"],
    "Inline": ["data [ubyte]"],
    "Segment": ["offset uint64", "size uint64"],
}
_DUMP = (
    "call dump_intermediate_artifacts_to(folder) on the compile spec before lowering, and check"
    " the .tosa files there with --target auto"
)


class ProgramFile:
    format = "program"

    def __init__(self, buffer: Bytes, file: str | None) -> None:
        self._decoder = Decoder(buffer, Schema({"table": _SCHEMA}))
        self._file = file
        self._parts: dict[Operation, tuple[str, TosaFile]] = {}
        self._targets: dict[Operation, str] = {}
        try:
            self._read(self._decoder.root("Program"))
        except (DamagedError, struct.error) as error:
            raise TosaInputError(f"this .pte file is damaged or cut short: {error}", file) from None

    def graph(self) -> Graph:
        owners = {each: part for root, part in self._parts.items() for each in walk([root])}

        def locate(operation: Operation) -> Location:
            label, document = owners[operation]
            return replace(document.locate(operation), region=label)

        return Graph(list(self._parts), locate, stated_targets=self._targets)

    def editable(self) -> ProgramFile:
        return self

    def only_delegate(self) -> TosaFile:
        (_, first), *others = self._parts.values()
        if others:
            cause = f"a .tosa file holds one graph, and this program has {len(self._parts)}"
            raise TosaInputError(f"{cause}; {_DUMP}", self._file)
        return first

    def edited(self, edits: Edits) -> NoReturn:
        raise TosaInputError(
            "a .pte can be checked, but not repaired in place; let OUT end in .tosa or .mlir"
        )

    def as_generic(self) -> Iterable[bytes]:
        return print_graph(self.graph())

    def as_flatbuffer(self) -> Iterable[bytes]:
        return self.only_delegate().as_flatbuffer()

    def _read(self, program: Record) -> None:
        others, seen = set(), set()
        for plan in program["plans"]:
            for number, delegate in enumerate(plan["delegates"]):
                if delegate["id"] != "TOSABackend":
                    others.add(delegate["id"])
                elif (span := self._data_of(delegate, program)) not in seen:
                    seen.add(span)
                    if sum(each.length for each in seen) > len(self._decoder.buffer):
                        raise DamagedError("its delegates overlap")
                    self._add(f"{plan['name']}/delegate {number}", delegate, span)
        if not self._parts:
            found = f"only delegates of {listed(sorted(others))}" if others else "no delegate"
            cause = f"this ExecuTorch program has {found}, and so no TOSA; {_DUMP}"
            raise TosaInputError(cause, self._file)

    def _add(self, label: str, delegate: Record, span: Span) -> None:
        document = TosaFile(self._bytes(span), self._file)
        self._parts[document.module] = label, document
        for spec in delegate["specs"]:
            if spec["key"] == "tosa_spec":
                self._targets[document.module] = self._bytes(spec["value"]).decode(errors="replace")

    def _data_of(self, delegate: Record, program: Record) -> Span:
        reference = delegate["data"]
        holders = program["segments" if reference and reference["in_segment"] else "inline"]
        if reference is None or reference["index"] >= len(holders):
            raise DamagedError("a delegate refers to data that is not there")
        holder = holders[reference["index"]]
        if not reference["in_segment"]:
            return Span(*holder["data"])
        magic, _, _, base = struct.unpack("<4sIQQ", self._decoder.buffer[8:32])
        if not magic.startswith(b"eh"):
            raise DamagedError("it has segments, but no header that says where")
        return self._decoder.span(base + holder["offset"], holder["size"])

    def _bytes(self, span: Span) -> bytes:
        return self._decoder.buffer[span.start : span.start + span.length]
