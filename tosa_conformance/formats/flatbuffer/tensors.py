"""The types and data of a .tosa file's tensors and shapes."""

from __future__ import annotations

from functools import partial

from ...ir import Constant, Number, Opaque, Type, elements, shape_type, tensor_type
from ...ir.messages import TosaInputError
from ...ir.types import block_size
from .. import files
from ..files import Bytes
from .decoder import DamagedError, Decoder, Record, Span

ELEMENTS = {
    "BOOL": "i1",
    "INT4": "i4",
    "INT8": "i8",
    "INT16": "i16",
    "INT32": "i32",
    "INT48": "i48",
    "INT64": "i64",
    "FP16": "f16",
    "BF16": "bf16",
    "FP32": "f32",
    "FP8E4M3": "f8E4M3FN",
    "FP8E5M2": "f8E5M2",
    "FP6E2M3": "f6E2M3FN",
    "FP6E3M2": "f6E3M2FN",
    "FP4E2M1": "f4E2M1FN",
    "FP8UE8M0": "f8E8M0FNU",
    "MXINT8": "!tosa.mxint8",
}


def element_name(dtype: str) -> str:
    return ELEMENTS.get(dtype, dtype)


class Types:
    """The type of each tensor or shape. Equal ones are one object."""

    def __init__(self) -> None:
        self._known: dict[object, Type] = {}

    def of(self, record: Record) -> Type:
        key: object = record.get("rank")
        if key is None:
            scaling = record["block_shape"], record["scale_type"]
            key = (record["shape"], record["type"], record["is_unranked"], scaling)
        return self._known.get(key) or self._known.setdefault(key, _type_of(record))


def data_of(decoder: Decoder, record: Record, prefix: str = "") -> Span:
    """Large models keep their data behind the FlatBuffer, where an offset above 1 points.

    The prefix "scale_" gives the scales of block-scaled data.
    """
    if record.get(f"{prefix}offset", 0) > 1:
        return decoder.span(record[f"{prefix}offset"], record[f"{prefix}size"])
    span: Span = record.get(f"{prefix}data", Span())
    return span


def constant_of(decoder: Decoder, record: Record, type: Type) -> Constant:
    count, element = type.size, type.element
    if count is None or count <= 0:
        is_empty = count == 0 and elements.is_decodable(element)
        return Constant(type, b"" if is_empty else None, record)
    data = data_of(decoder, record)
    stored = element if type.kind == "shape" else element_name(record["type"])
    bits = 8 if stored == "i1" else elements.bit_width(stored)
    needed = (count * bits + 7) // 8
    if data.length < needed:
        raise DamagedError(
            f"{record['name']!r} has {data.length:,} bytes of data, but {type} takes {needed:,}"
        )
    load = partial(_load, decoder.buffer, Span(data.start, needed), bits, count)
    if not (block := block_size(element)):
        return Constant(type, load if elements.is_decodable(element) else None, record)
    scales, blocks = data_of(decoder, record, "scale_"), count // block
    is_padded = scales.length == (blocks + 7) // 8 * 8  # as writers may, to a multiple of 8 bytes
    type = type._replace(scales=blocks if is_padded else scales.length or None)
    constant = Constant(type, None, record, is_flat=False)
    if (
        type.scales
        and elements.is_decodable(stored)
        and element_name(record["scale_type"]) == elements.SCALE
    ):
        values = tensor_type(type.shape, "i8" if stored == elements.MXINT8 else stored)
        load_scales = partial(
            _load, decoder.buffer, Span(scales.start, type.scales), 8, type.scales
        )
        constant.parts = (
            Constant(values, load),
            Constant(tensor_type((type.scales,), elements.SCALE), load_scales),
        )
    return constant


def number_of(decoder: Decoder, data: Span, element: str) -> Number | Opaque:
    """A clamp bound, which is stored as the bytes of one element."""
    width = elements.byte_width(element)
    if not elements.is_decodable(element):
        return Number(0, element)  # no row of CLAMP has such a type, and that will be reported
    if data.length < width:
        return Opaque(f"{data.length} bytes")
    stored = decoder.buffer[data.start : data.start + width]
    return Number(elements.decode(stored, element)[0], element)


def _type_of(record: Record) -> Type:
    if "rank" in record:
        return _shape_type(record["rank"])
    if len(record["shape"]) > files.MAX_RANK:
        raise TosaInputError(files.RANK_TOO_HIGH)
    if record["type"] == "SHAPE":  # how 1.0.0 stored shapes
        return _shape_type(record["shape"][0] if record["shape"] else 0)

    element = element_name(record["type"])
    if record["block_shape"] != "UNKNOWN" or record["scale_type"] != "UNKNOWN":
        scale = element_name(record["scale_type"])
        element = f"!tosa.block_scaled<{record['block_shape']}:{scale}:{element}>"
    # MLIR's serializer writes -1 for a dynamic dimension. Other values under 1 are faults.
    shape = tuple([None if size == -1 else size for size in record["shape"]])
    return tensor_type(None if record["is_unranked"] else shape, element)


def _shape_type(length: int) -> Type:
    if length > files.MAX_RANK:
        raise TosaInputError(files.RANK_TOO_HIGH)
    if length < 0:
        raise DamagedError(f"a shape has the length {length}")
    return shape_type(length)


def _load(buffer: Bytes, data: Span, bits: int, count: int) -> bytes:
    """Elements under 8 bits are packed, the lowest bit first. Each gets a byte of its own."""
    stored = buffer[data.start : data.start + data.length]
    if bits >= 8:
        return stored
    import numpy

    stream = numpy.unpackbits(numpy.frombuffer(stored, "u1"), count=count * bits, bitorder="little")
    return numpy.packbits(stream.reshape(count, bits), 1, "little").tobytes()
