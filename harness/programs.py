"""Builds an ExecuTorch program around some delegates, with the flatbuffers runtime."""

from __future__ import annotations

import struct
from collections.abc import Mapping, Sequence

import flatbuffers

Delegate = tuple[str, bytes, str]  # the backend, its data and its tosa_spec

_HEADER_SIZE = 32


def program(delegates: Sequence[Delegate], *, in_segments: bool = True) -> bytes:
    builder = flatbuffers.Builder()

    def table(objects: Mapping[int, int], **numbers: Mapping[int, int]) -> int:
        builder.StartObject(8)
        for slot, offset in objects.items():
            builder.PrependUOffsetTRelativeSlot(slot, offset, 0)
        for type, fields in numbers.items():
            for slot, number in fields.items():
                getattr(builder, f"Prepend{type}Slot")(slot, number, 0)
        return builder.EndObject()

    def vector(entries: Sequence[int]) -> int:
        builder.StartVector(4, len(entries), 4)
        for entry in reversed(entries):
            builder.PrependUOffsetTRelative(entry)
        return builder.EndVector()

    entries, holders, segments = [], [], b""
    for index, (backend, data, target) in enumerate(delegates):
        key, value = builder.CreateString("tosa_spec"), builder.CreateByteVector(target.encode())
        specs = vector([table({0: key, 1: value})])
        reference = table({}, Int8={0: in_segments}, Uint32={1: index})
        entries.append(table({0: builder.CreateString(backend), 1: reference, 2: specs}))
        if in_segments:
            holders.append(table({}, Uint64={0: len(segments), 1: len(data)}))
            segments += data
        else:
            holders.append(table({0: builder.CreateByteVector(data)}))
    plan = table({0: builder.CreateString("forward"), 7: vector(entries)})
    builder.Finish(table({1: vector([plan]), 4 if in_segments else 3: vector(holders)}), b"ET12")
    plain = bytes(builder.Output())
    if not in_segments:
        return plain
    size, root = len(plain) + _HEADER_SIZE, int.from_bytes(plain[:4], "little") + _HEADER_SIZE
    header = struct.pack("<I4s4sIQQ8x", root, b"ET12", b"eh00", 24, size, size)
    return header + plain[8:] + segments
