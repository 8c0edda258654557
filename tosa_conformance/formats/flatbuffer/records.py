"""Operators, types and data as the tables of a .tosa file."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

from ...ir import Attribute, Constant, Form, Number, Type, elements
from ...ir.attributes import plain
from ...ir.errors import TosaInputError
from ..mlir.source import ENCODING
from .encoder import Blob, Encoder
from .schema import Record, tosa_schema
from .tensors import ELEMENTS

Refusal = Callable[[], Exception]

DTYPES = {element: dtype for dtype, element in ELEMENTS.items()}
LARGEST_INT32 = (1 << 31) - 1

# A FlatBuffer ends at 2 GB. This much data leaves room for the tables.
_MOST_DATA_INSIDE = LARGEST_INT32 - (1 << 27)
_SMALL_DATA = 1 << 10  # bytes; it stays inside, where every reader looks for zero points
_SPLAT_PIECE = 1 << 20  # elements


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
    length = (size + 1) // 2 if element == "i4" else size * elements.byte_width(element)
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
        yield _packed(data * count) if element == "i4" else data * count


def _packed(nibbles: bytes) -> bytes:
    pairs = zip(nibbles[::2], nibbles[1::2] + b"\0", strict=False)
    return bytes(low & 15 | (high & 15) << 4 for low, high in pairs)
