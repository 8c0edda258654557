"""A whole .tosa file: its versions, its module, and where its operations came from."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from ...ir import Graph, Location, Operation
from ...ir.edits import Edits
from ...ir.messages import TosaInputError
from ..files import Bytes, pieces
from ..mlir.locations import LocationTable
from .blocks import ModuleBuilder
from .debug_info import other_dumps, read_record, records_beside, target_in_name, target_of_twin
from .decoder import READER_VERSION, DamagedError, Decoder, Record, Schema, tosa_schema

_BYTES_HELD_PER_OPERATOR = 1024
_LONGEST_ORIGIN = 8192  # characters

# The one table that every version of the format lays out alike.
_VERSION_ONLY = {"Root": ["version Version"], "Version": ["_major int32 -1", "_minor int32 -1"]}
# Enough to count the operators: a vector that is read as bytes gives its length.
_OUTLINE = {
    "Root": ["version ubyte", "regions [Region]"],
    "Region": ["name ubyte", "blocks [Block]"],
    "Block": ["name ubyte", "operators [ubyte]"],
}


class TosaFile:
    format = "tosa"

    def __init__(self, buffer: Bytes, file: str | None, path: str | None = None) -> None:
        self._path = path
        self.file = file
        self._locations = LocationTable()
        try:
            _check_version(Decoder(buffer, Schema({"table": _VERSION_ONLY})).root("Root"))
            self.decoder = Decoder(_held_if_mostly_tables(buffer), tosa_schema())
            self.record = self.decoder.root("TosaGraph")
            _check_compatibility(self.record["compatibility"])
            self.builder = ModuleBuilder(self.decoder, self.record)
            self.module = self.builder.build()
        except DamagedError as error:
            raise TosaInputError(
                f"this .tosa file is damaged or cut short: {error}", file
            ) from None
        except TosaInputError as error:
            raise TosaInputError(error.cause, file) from None

    def graph(self) -> Graph:
        target = target_in_name(self.file) or target_of_twin(self._path)
        targets = {self.module: target} if target else None
        return Graph([self.module], self.locate, (), targets, self.builder.storage_traits)

    def editable(self) -> TosaFile:
        return self

    def edited(self, edits: Edits) -> Iterable[bytes]:
        from .writer import write_flatbuffer  # it needs NumPy, which is slow to import

        return write_flatbuffer(self, edits) if edits else pieces(self.decoder.buffer)

    def as_generic(self) -> Iterable[bytes]:
        from ..mlir.generic import print_graph

        return print_graph(self.graph())

    def as_flatbuffer(self) -> Iterable[bytes]:
        from .writer import rewrite_flatbuffer

        return rewrite_flatbuffer(self)

    def operator_numbers(self) -> dict[tuple[str | None, ...], int]:
        """Each operator's place in its block as the file lists it, by region, block and result."""
        return {
            (region["name"], block["name"], output): number
            for region in self.record["regions"]
            for block in region["blocks"]
            for number, operator in enumerate(block["operators"])
            for output in operator["outputs"][:1]
        }

    @cached_property
    def _records(self) -> dict[str, str]:
        """ExecuTorch writes debug.json anew for each partition, and they all use the same names."""
        records = records_beside(self._path) if self._path else {}
        if not records or records.keys().isdisjoint(self._computed_names()):
            return {}
        rivals = other_dumps(self._path or "")
        names = set(records)
        is_only_match = names == self._computed_names() and names not in map(
            _names_computed_in, rivals
        )
        return records if is_only_match or not rivals else {}

    def _computed_names(self) -> set[str]:
        operators = (each for _, block in self.builder.blocks for each in block["operators"])
        computing = (each for each in operators if each["op"] not in ("CONST", "CONST_SHAPE"))
        return {name for each in computing for name in each["outputs"][:1]}

    def locate(self, operation: Operation) -> Location:
        region, block, tensor, operator = operation.place
        written = operator and operator["location"]
        origin = written["text"][:_LONGEST_ORIGIN] if written else ""
        origin = self._records.get(tensor, origin)
        if origin.startswith("loc("):
            frames, name = self._locations.read(origin)
        else:
            frames, name = read_record(origin)
        ir = str(operation.form)
        return Location(self.file, None, None, frames, name, region, block, tensor, ir)


def _names_computed_in(dump: Path) -> set[str]:
    try:
        return TosaFile(dump.read_bytes(), None)._computed_names()
    except (OSError, TosaInputError):
        return set()


def _held_if_mostly_tables(buffer: Bytes) -> Bytes:
    """Tables are decoded twice as fast from memory, but weights should stay in the file."""
    regions = Decoder(buffer, Schema({"table": _OUTLINE})).root("Root")["regions"]
    count = sum(block["operators"].length for region in regions for block in region["blocks"])
    return buffer[:] if len(buffer) <= count * _BYTES_HELD_PER_OPERATOR else buffer


def _check_version(root: Record) -> None:
    version = root["version"]
    if version is None or version["_major"] < 0:
        raise DamagedError("it has no version")
    number = f"{version['_major']}.{version['_minor']}"
    if version["_major"] == 0:
        raise TosaInputError(
            f"this .tosa file is pre-1.0 (version {number}), whose format differs; export it again"
            " with TOSA 1.0 tools"
        )
    if version["_major"] > 1:
        raise TosaInputError(f"this .tosa file has version {number}, and we read only 1.x")


def _check_compatibility(compatibility: Record | None) -> None:
    if compatibility is None:
        return
    reader = compatibility["min_reader_version"]
    needed = (reader["_major"], reader["_minor"], reader["_micro"]) if reader else ()
    if needed > READER_VERSION:
        asked, ours = (".".join(map(str, each)) for each in (needed, READER_VERSION))
        raise TosaInputError(
            f"this .tosa file needs a reader of version {asked} (min_reader_version), and we read"
            f" the format of {ours}; upgrade tosa-conformance, or write it with older tools"
        )
    known = sum(1 << bit for bit in tosa_schema().enums["CompatibilityFeature"])
    if compatibility["features"] & ~known:
        raise TosaInputError("this .tosa file uses features of a newer format than we read")
