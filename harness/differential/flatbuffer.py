"""Writes a case as a .tosa file, however faulty. Arm's own serializers verify first."""

from __future__ import annotations

import struct
from typing import Any

import flatbuffers
import ml_dtypes
import numpy

from tosa_conformance.formats.flatbuffer.decoder import tosa_schema

from .case import Case, Tensor

Record = dict[str, Any]

_FLOATS = {
    "f32": ("FP32", numpy.float32),
    "f16": ("FP16", numpy.float16),
    "bf16": ("BF16", ml_dtypes.bfloat16),
    "f8E4M3FN": ("FP8E4M3", ml_dtypes.float8_e4m3fn),
    "f8E5M2": ("FP8E5M2", ml_dtypes.float8_e5m2),
    "f8E8M0FNU": ("FP8UE8M0", ml_dtypes.float8_e8m0fnu),
}
_INTEGERS = {"i1": 1, "i8": 1, "i16": 2, "i32": 4, "i48": 6, "i64": 8, "shape": 8}  # in bytes
_PACKED = {  # no rule reads the small floats, so their data is all zeros
    "i4": "INT4",
    "f4E2M1FN": "FP4E2M1",
    "f6E2M3FN": "FP6E2M3",
    "f6E3M2FN": "FP6E3M2",
    "!tosa.mxint8": "MXINT8",
}
_GRAPHS = {"cond_if": ("then_graph", "else_graph"), "while_loop": ("cond_graph", "body_graph")}


class NotExpressibleError(Exception):
    """The format has no such type."""


def to_flatbuffer(case: Case, *, inputs_as_constants: bool = False) -> bytes:
    """With `inputs_as_constants`, the file runs without data files, on harmless values."""
    main = _Block("main")
    inputs = []
    for name, tensor in case.operands.items():
        if tensor.values is None and inputs_as_constants:
            harmless = 0 if name.endswith("_zp") or name == "indices" else 1
            tensor = Tensor(tensor.shape, tensor.element, [harmless])
        inputs.append(main.given(name, tensor))
    outputs = [main.declare(f"result{index}", each) for index, each in enumerate(case.results)]
    main.record["outputs"] = [
        n for n, t in zip(outputs, case.results, strict=True) if t.element != "shape"
    ]

    attributes = {name: _attribute(case, name) for name in case.attributes}
    blocks = [main]
    for name, (arguments, yielded) in zip(
        _GRAPHS.get(case.operator, ()), case.regions, strict=True
    ):
        attributes[name] = name
        blocks.append(block := _Block(name))
        for index, each in enumerate(arguments):
            block.given(f"argument{index}", each)
        block.record["outputs"] = [block.given(f"yield{i}", each) for i, each in enumerate(yielded)]

    if case.variable:
        main.declare("state", case.variable)
        main.record["tensors"][-1] |= {"variable": True, "variable_name": "state"}
        if case.operator != "variable":
            main.add("identity", inputs or ["state"], outputs or ["state"])
    else:
        main.add(case.operator, inputs, outputs, attributes)
    minor = int(case.options.specification_version != "1.0")
    return write_graph([block.record for block in blocks], minor=minor)


def write_graph(blocks: list[Record], major: int = 1, minor: int = 0, **more: Record) -> bytes:
    version = {"_major": major, "_minor": minor, "_patch": 0, "_draft": bool(minor)}
    regions = [{"name": block["name"], "blocks": [block]} for block in blocks]
    builder = flatbuffers.Builder()
    builder.ForceDefaults(True)
    builder.Finish(
        _table(builder, "TosaGraph", {"version": version, "regions": regions, **more}), b"TOSA"
    )
    return bytes(builder.Output())


def operator_record(name: str, inputs: list[str], outputs: list[str], **attributes: Any) -> Record:
    wanted = name.replace("_", "") + "attribute"
    table = next(
        each for each in tosa_schema().unions["Attribute"].values() if each.lower() == wanted
    )
    return {
        "op": name.upper(),
        "attribute": (table, attributes),
        "inputs": inputs,
        "outputs": outputs,
    }


class _Block:
    def __init__(self, name: str) -> None:
        lists = ("operators", "tensors", "inputs", "outputs", "shapes")
        self.record: Record = {"name": name, **{key: [] for key in lists}}

    def declare(self, name: str, tensor: Tensor) -> str:
        data = b"" if tensor.values is None else _data(tensor.values, tensor.element, tensor.size)
        if tensor.element == "shape":
            self.record["shapes"].append({"name": name, "rank": tensor.size, "data": data})
            return name
        record = {"name": name, "shape": tensor.shape, "data": data, "variable_name": ""}
        element = tensor.element
        if element.startswith("!tosa.block_scaled"):
            element = element.split(":")[-1][:-1]
            scales = bytes([127]) * (tensor.size // 32) if data else b""
            record |= {
                "scale_type": "FP8UE8M0",
                "block_shape": "BLOCK_SHAPE_32",
                "scale_data": scales,
            }
        self.record["tensors"].append(record | {"type": _dtype(element)})
        return name

    def given(self, name: str, tensor: Tensor) -> str:
        self.declare(name, tensor)
        if tensor.values is None:
            self.record["inputs"].append(name)
        else:
            self.add("const_shape" if tensor.element == "shape" else "const", [], [name])
        return name

    def add(self, name: str, inputs: list[str], outputs: list[str], attributes: Any = ()) -> None:
        self.record["operators"].append(operator_record(name, inputs, outputs, **dict(attributes)))


def _dtype(element: str) -> str:
    if element in _INTEGERS:
        return "BOOL" if element == "i1" else f"INT{element[1:]}"
    if element not in _FLOATS and element not in _PACKED:
        raise NotExpressibleError(element)
    return _FLOATS[element][0] if element in _FLOATS else _PACKED[element]


def _data(values: list[float], element: str, count: int) -> bytes:
    values = values * count if len(values) == 1 else values
    if element in _FLOATS:
        return numpy.array(values, dtype=_FLOATS[element][1]).tobytes()
    if element in _INTEGERS:
        return b"".join(struct.pack("<q", int(value))[: _INTEGERS[element]] for value in values)
    if element == "i4":
        pairs = zip(values[::2], [*values[1::2], 0], strict=False)
        return bytes(int(low) & 15 | (int(high) & 15) << 4 for low, high in pairs)
    return bytes(count)


def _attribute(case: Case, name: str) -> Any:
    value = case.attributes[name]
    if name in ("min_val", "max_val"):
        return _data([value], case.operands["input"].element, 1).ljust(8, b"\0")
    if name == "implementation_attrs":
        return value.encode()
    return (
        _dtype(value) if name == "acc_type" else "NEAREST" if value == "NEAREST_NEIGHBOR" else value
    )


def _number_of(kind: str, type: str, name: str) -> int:
    return next(
        number for number, each in getattr(tosa_schema(), f"{kind}s")[type].items() if each == name
    )


def _table(builder: Any, name: str, record: Record) -> int:
    slots: list[tuple[Any, Any]] = []  # how to write each slot and its value, or None if absent
    for field, type, *_ in tosa_schema().fields(name):
        value = record.get(field)
        if type in tosa_schema().unions:
            slots.append((builder.PrependUint8Slot, _number_of("union", type, value[0])))
            type, value = value
        if value is None:
            slots.append((None, None))
        elif type in tosa_schema().enums:
            slots.append((builder.PrependUint32Slot, _number_of("enum", type, value)))
        elif type in ("bool", "int32", "uint32", "uint64", "ulong"):
            method = {"ulong": "Uint64"}.get(type, type.capitalize())
            slots.append((getattr(builder, f"Prepend{method}Slot"), value))
        else:
            slots.append((builder.PrependUOffsetTRelativeSlot, _object(builder, type, value)))
    builder.StartObject(len(slots))
    for index, (write, value) in enumerate(slots):
        if write:
            write(index, value, 0)
    return int(builder.EndObject())


def _object(builder: Any, type: str, value: Any) -> int:
    if type == "string":
        return int(builder.CreateString(value))
    if type == "[ubyte]":
        builder.Prep(8, len(value))
        return int(builder.CreateByteVector(value))
    if type == "[int32]":
        return int(builder.CreateNumpyVector(numpy.array(value, dtype=numpy.int32)))
    if not type.startswith("["):
        return _table(builder, type, value)
    entries = [_object(builder, type[1:-1], each) for each in value]
    builder.StartVector(4, len(entries), 4)
    for entry in reversed(entries):
        builder.PrependUOffsetTRelative(entry)
    return int(builder.EndVector())
