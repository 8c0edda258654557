"""The types and data of a .tosa file's tensors and shapes."""

from __future__ import annotations

from collections.abc import Sequence

from ...errors import TosaInputError
from ...graph import Constant, Number, Opaque, Scalar, Type, numbers, shape_type, tensor_type
from .. import limits
from .tables import DamagedError, Decoder, Record, Span

_ELEMENTS = {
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
    return _ELEMENTS.get(dtype, dtype)


def type_of(record: Record) -> Type:
    """The type of a tensor or of a shape."""
    if "rank" in record:
        return _shape_type(record["rank"])
    if len(record["shape"]) > limits.MAX_RANK:
        raise TosaInputError(limits.RANK_TOO_HIGH)
    if record["type"] == "SHAPE":  # how 1.0.0 stored shapes
        return _shape_type(record["shape"][0] if record["shape"] else 0)

    element = element_name(record["type"])
    if record["block_shape"] != "UNKNOWN" or record["scale_type"] != "UNKNOWN":
        scale = element_name(record["scale_type"])
        element = f"!tosa.block_scaled<{record['block_shape']}:{scale}:{element}>"
    # MLIR's serializer writes -1 for a dynamic dimension. Other values under 1 are faults.
    shape = tuple(None if size == -1 else size for size in record["shape"])
    return tensor_type(None if record["is_unranked"] else shape, element)


def data_of(decoder: Decoder, record: Record) -> Span:
    """Large models keep their data behind the FlatBuffer, where an offset above 1 points."""
    if record.get("scale_offset", 0) > 1:
        decoder.span(record["scale_offset"], record["scale_size"])
    if record.get("offset", 0) > 1:
        return decoder.span(record["offset"], record["size"])
    span: Span = record["data"]
    return span


def constant_of(decoder: Decoder, record: Record, type: Type) -> Constant:
    buffer, data, element = decoder.buffer, data_of(decoder, record), type.element
    count = type.size
    if count == 0:
        return Constant(type, tuple)
    if count is None or count < 0 or not data.length or not numbers.is_decodable(element):
        return Constant(type, lambda: None)
    needed = (count + 1) // 2 if element == "i4" else count * numbers.byte_width(element)
    if data.length < needed:
        raise DamagedError(
            f"{record['name']!r} has {data.length:,} bytes of data, but {type} takes {needed:,}"
        )

    def load() -> Sequence[Scalar]:
        stored = buffer[data.start : data.start + needed]
        return numbers.decode(
            _unpack_nibbles(stored)[:count] if element == "i4" else stored, element
        )

    return Constant(type, load)


def number_of(decoder: Decoder, data: Span, element: str) -> Number | Opaque:
    """A clamp bound, which is stored as the bytes of one element."""
    width = numbers.byte_width(element)
    if not numbers.is_decodable(element):
        return Number(0, element)  # no row of CLAMP has such a type, and that will be reported
    if data.length < width:
        return Opaque(f"{data.length} bytes")
    stored = decoder.buffer[data.start : data.start + width]
    return Number(numbers.decode(stored, element)[0], element)


def _shape_type(length: int) -> Type:
    if length > limits.MAX_RANK:
        raise TosaInputError(limits.RANK_TOO_HIGH)
    if length < 0:
        raise DamagedError(f"a shape has the length {length}")
    return shape_type(length)


def _unpack_nibbles(packed: bytes) -> bytes:
    unpacked = bytearray(2 * len(packed))
    unpacked[0::2] = packed
    unpacked[1::2] = packed.translate(bytes(byte >> 4 for byte in range(256)))
    return bytes(unpacked)
