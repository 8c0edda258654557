"""The one way to the bytes of a .tosa file: operators, types and data as tables.

Weights are streamed, and never held in the builder.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from typing import Any, NamedTuple

import flatbuffers

from ...ir import Attribute, Constant, Form, Number, Type, elements
from ...ir.attributes import plain
from ...ir.messages import TosaInputError
from ..mlir.scanner import ENCODING
from .decoder import Record, Schema, tosa_schema
from .tensors import ELEMENTS

_SLOT_TYPES = {"bool": "Bool", "ubyte": "Uint8", "int32": "Int32", "uint32": "Uint32"}
_ALIGNMENT = 16

Refusal = Callable[[], Exception]

DTYPES = {element: dtype for dtype, element in ELEMENTS.items()}
LARGEST_INT32 = (1 << 31) - 1

# A FlatBuffer ends at 2 GB. This much data leaves room for the tables.
_MOST_DATA_INSIDE = LARGEST_INT32 - (1 << 27)
_SMALL_DATA = 1 << 10  # bytes; it stays inside, where every reader looks for zero points
_SPLAT_PIECE = 1 << 20  # elements


class Blob(NamedTuple):
    length: int
    pieces: Callable[[], Iterable[bytes]]


class Encoder:
    """Each vector of bytes follows the tables, where an offset may point as well as inside them.

    A field named `...offset` may hold a Blob too. It then gets the data's position in the file.
    """

    def __init__(self, schema: Schema) -> None:
        self._schema = schema

    def encode(self, table: str, record: Record, identifier: bytes) -> Iterator[bytes]:
        head = self._head(table, record, identifier, 0)
        if self._has_positions:  # they count from the start, and do not change the head's size
            head = self._head(table, record, identifier, len(head))
        yield head
        position = 0
        for start, blob, has_length in self._blobs:
            length = blob.length.to_bytes(4, "little") if has_length else b""
            yield length.rjust(start - position, b"\0")
            yield from blob.pieces()
            position = start + blob.length

    def _head(self, table: str, record: Record, identifier: bytes, size: int) -> bytes:
        self._builder = flatbuffers.Builder()
        self._builder.ForceDefaults(True)
        self._builder.Prep(_ALIGNMENT, 0)
        self._blobs: list[tuple[int, Blob, bool]] = []
        self._end, self._head_size, self._has_positions = 0, size, False
        self._builder.Finish(self._table(table, record), identifier)
        return bytes(self._builder.Output())

    def _place(self, blob: Blob, *, has_length: bool) -> int:
        """Where the data will start, counted from the end of the tables."""
        start = -(-(self._end + 4) // _ALIGNMENT) * _ALIGNMENT
        self._blobs.append((start, blob, has_length))
        self._end = start + blob.length
        return start

    def _table(self, name: str, record: Record) -> int:
        slots: list[tuple[str, int, Any]] = []
        fields = self._schema.fields(name)
        for field, type, slot, _ in fields:
            value = record.get(field)
            if value is None:
                continue
            if type in self._schema.unions:
                slots.append(
                    ("Uint8", slot - 1, _number(self._schema.unions[type], value["table"]))
                )
                type = value["table"]
            if type in self._schema.enums:
                slots.append(("Uint32", slot, _number(self._schema.enums[type], value)))
            elif type in ("uint64", "ulong"):
                slots.append(
                    ("Uint64", slot, self._position(value) if isinstance(value, Blob) else value)
                )
            elif type in _SLOT_TYPES:
                slots.append((_SLOT_TYPES[type], slot, value))
            else:
                slots.append(("UOffsetTRelative", slot, self._object(type, value)))
        self._builder.StartObject(fields[-1].slot + 1 if fields else 0)
        for kind, slot, value in slots:
            getattr(self._builder, f"Prepend{kind}Slot")(slot, value, 0)
        return int(self._builder.EndObject())

    def _position(self, blob: Blob) -> int:
        self._has_positions = True
        return self._head_size + self._place(blob, has_length=False)

    def _object(self, type: str, value: Any) -> int:
        builder = self._builder
        if type == "string":
            return int(builder.CreateString(value, errors="replace"))
        if (
            type == "[ubyte]"
        ):  # the builder counts backwards from its end, so what follows is negative
            return 4 - self._place(value, has_length=True)
        if not type.startswith("["):
            return self._table(type, value)
        is_plain = type == "[int32]"
        entries = value if is_plain else [self._object(type[1:-1], each) for each in value]
        builder.StartVector(4, len(entries), 4)
        for entry in reversed(entries):
            (builder.PrependInt32 if is_plain else builder.PrependUOffsetTRelative)(entry)
        return int(builder.EndVector())


def _number(names: dict[int, str], name: str) -> int:
    """The decoder writes a number that it has no name for after the name of its enum."""
    known = (number for number, each in names.items() if each == name)
    return next(known, int(last) if (last := name.rpartition(" ")[2]).isdigit() else 0)


def encode_graph(graph: Record) -> Iterator[bytes]:
    """Data that a FlatBuffer has no room for goes behind it, by offset and size."""
    blocks = [block for region in graph["regions"] for block in region["blocks"]]
    holders = [each for block in blocks for each in block["tensors"] if each.get("data")]
    if sum(each["data"].length for each in holders) > _MOST_DATA_INSIDE:
        for tensor in holders:
            if tensor["data"].length > _SMALL_DATA:
                tensor |= {"size": tensor["data"].length, "offset": tensor["data"], "data": None}
    return Encoder(tosa_schema()).encode("TosaGraph", graph, b"TOSA")


@cache
def attribute_table(operator: str) -> str | None:
    wanted = f"{operator.replace('_', '')}attribute"
    tables = tosa_schema().unions["Attribute"].values()
    return next((each for each in tables if each.lower() == wanted), None)


def identity(source: str, result: str) -> Record:
    return operator_record(Form("tosa.identity"), [source], [result])


def operator_record(form: Form, inputs: list[str], outputs: list[str]) -> Record:
    table = attribute_table(form.operator) or ""
    fields = {field.name for field in tosa_schema().fields(table)}
    attribute: Record = {"table": table} | (
        {"nan_mode": "PROPAGATE"} if "nan_mode" in fields else {}
    )
    attribute |= {
        name: _stored(name, form.attributes[name]) for name in fields & form.attributes.keys()
    }
    return {
        "op": form.operator.upper(),
        "attribute": attribute,
        "inputs": inputs,
        "outputs": outputs,
    }


def _stored(name: str, attribute: Attribute) -> Any:
    if name in ("min_val", "max_val") and isinstance(attribute, Number):
        return _blob_of(elements.encode([attribute.value], attribute.type).ljust(8, b"\0"))
    if name == "implementation_attrs" and isinstance(attribute, str):
        return _blob_of(attribute.encode(*ENCODING))
    if isinstance(attribute, Type):
        return DTYPES.get(attribute.text, "UNKNOWN")
    return "NEAREST" if plain(attribute) == "NEAREST_NEIGHBOR" else plain(attribute)


def _blob_of(data: bytes) -> Blob:
    return Blob(len(data), lambda: [data])


def type_fields(type: Type) -> Record:
    if type.kind == "shape":
        return {"rank": type.size}
    sizes = [-1 if size is None else size for size in type.shape or ()]
    if max(sizes, default=0) > LARGEST_INT32:
        raise TosaInputError(f"a .tosa file cannot hold the shape of {type}")
    fields: Record = {"shape": sizes, "is_unranked": type.shape is None}
    if type.element.startswith("!tosa.block_scaled"):
        parts = type.element.partition("<")[2].removesuffix(">").split(":")
        if len(parts) != 3:
            raise TosaInputError(f"a .tosa file cannot hold the element type of {type}")
        block, scale, value = parts
        fields |= {"block_shape": block, "scale_type": DTYPES.get(scale, scale)}
        return fields | {"type": DTYPES.get(value, value)}
    return fields | {"type": DTYPES.get(type.element, type.element)}


def data_blob(constant: Constant, if_missing: Refusal | None = None) -> Blob:
    """The data is read only when it is written."""
    size, element = constant.type.size or 0, constant.type.element
    length = (size * _stored_bits(element) + 7) // 8
    return Blob(length, partial(_pieces, constant, if_missing))


def _pieces(constant: Constant, if_missing: Refusal | None) -> Iterator[bytes]:
    """The format has no splats."""
    data, size, element = constant.tobytes(), constant.type.size or 0, constant.type.element
    if data is None:
        raise (
            if_missing()
            if if_missing
            else TosaInputError(f"the data of a {constant.type} is elided")
        )
    is_splat = len(data) == elements.byte_width(element)
    counts = (
        [min(_SPLAT_PIECE, size - at) for at in range(0, size, _SPLAT_PIECE)] if is_splat else [1]
    )
    for count in counts:
        yield _packed(data * count, _stored_bits(element))


def _stored_bits(element: str) -> int:
    bits = elements.bit_width(element)
    return bits if bits in (4, 6) else 8 * elements.byte_width(element)


def _packed(data: bytes, bits: int) -> bytes:
    """Elements under 8 bits, from a byte each. The lowest bit comes first."""
    if bits >= 8:
        return data
    import numpy

    stream = numpy.unpackbits(numpy.frombuffer(data, "u1")[:, None], 1, bits, "little")
    return numpy.packbits(stream, bitorder="little").tobytes()
