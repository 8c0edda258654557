"""Applies edits to a .tosa file. The names of its inputs, outputs and variables stay."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import count
from typing import Any

from ...common.errors import TosaInputError
from ...graph import Block, Constant, Number, Operation, Type, Value, elements
from ...graph.attributes import plain
from ...graph.edits import Edits
from ..files import pieces
from .blocks import GRAPH_ATTRIBUTES
from .document import TosaFile
from .encoder import Blob, Encoder
from .schema import Record, Span, tosa_schema
from .tensors import ELEMENTS, Types, constant_of, data_of

_DTYPES = {element: dtype for dtype, element in ELEMENTS.items()}
_DATA_FIELDS = ("data", "offset", "size", "scale_data", "scale_offset", "scale_size")
_LARGEST_SIZE = (1 << 31) - 1


def write_flatbuffer(file: TosaFile, edits: Edits) -> Iterator[bytes]:
    writer = _Writer(file, edits)
    regions = [
        region | {"blocks": [writer.block(block) for block in region["blocks"]]}
        for region in file.record["regions"]
    ]
    return Encoder(tosa_schema()).encode("TosaGraph", file.record | {"regions": regions}, b"TOSA")


class _Writer:
    def __init__(self, file: TosaFile, edits: Edits) -> None:
        self.decoder = file.decoder
        self.edits = edits
        self._built = {id(record): block for record, block in file.builder.built}
        if len(self._built) < len(file.builder.built):
            cause = "several operators share one block here; repair it as MLIR, from tosa-translate"
            raise TosaInputError(cause, file.file)
        taken = {each["name"] for _, block in file.builder.blocks for each in _declared(block)}
        self._fresh = (name for name in (f"fix{n}" for n in count()) if name not in taken)
        self._names: dict[Value, str] = {}
        self._dropped = {result.name for operation in edits.erased for result in operation.results}

    def block(self, record: Record) -> Record:
        block = self._built[id(record)]
        old = {each["name"]: each for each in _declared(record)}
        variables = {
            each["variable_name"] or name: name
            for name, each in old.items()
            if each.get("variable")
        }
        *operations, end = block.operations
        operators = [each for each in record["operators"] if each["op"] == "VARIABLE"]
        for operation in operations:
            operators += self._operators(operation, variables)

        values = {self._name(each): each for each in _values(block)}
        outputs = [self._name(each) for each in end.operands]
        for index, name in enumerate(record["outputs"]):
            if outputs[index] != name and name not in values:  # what gave it is gone
                operators.append(_operator("identity", [outputs[index]], [name]))
                values[name], outputs[index] = end.operands[index], name

        data = {
            self._name(op.results[0]): op.form.data
            for op in operations
            if op.form.data and op.results
        }
        kept = {
            name: each for name, each in old.items() if name in values or name not in self._dropped
        }
        declared = [
            self._declaration(name, kept.get(name), values.get(name), data.get(name))
            for name in {**kept, **values}
        ]
        return record | {
            "operators": [self._with_blobs(each) for each in operators],
            "tensors": [each for each in declared if "rank" not in each],
            "shapes": [each for each in declared if "rank" in each],
            "inputs": [self._name(argument) for argument in block.arguments],
            "outputs": outputs,
        }

    def _name(self, value: Value) -> str:
        if value.name is None and value not in self._names:
            self._names[value] = next(self._fresh)
        return self._names[value] if value.name is None else value.name

    def _operators(self, operation: Operation, variables: dict[str, str]) -> list[Record]:
        inputs, outputs = (
            list(map(self._name, each)) for each in (operation.operands, operation.results)
        )
        old: Record = self.edits.original(operation).place.operator or {}
        variable = variables.get(str(operation.form.attributes.get("name")))
        if variable and operation.name.startswith("tosa.variable_"):
            inputs, outputs = inputs or [variable], outputs or [variable]
            copy = (
                old if old.get("op", "").startswith("VARIABLE_") else _operator("identity", [], [])
            )
            wiring = {"inputs": inputs, "outputs": outputs, "location": old.get("location")}
            return [] if inputs == outputs else [copy | wiring]
        if operation not in self.edits.inserted and operation not in self.edits.changed:
            return [old]

        new = _operator(operation.operator, inputs, outputs)
        fields = {field.name for field in tosa_schema().fields(new["attribute"]["table"])}
        written = operation.form.attributes
        new["attribute"] |= {"nan_mode": "PROPAGATE"} if "nan_mode" in fields else {}
        new["attribute"] |= {name: _stored(name, written[name]) for name in fields & written.keys()}
        if old.get("op") == new["op"]:  # what the graph does not hold as attributes
            unread = (*GRAPH_ATTRIBUTES, "implementation_attrs")
            new["attribute"] |= {
                key: each for key, each in (old["attribute"] or {}).items() if key in unread
            }
        return [new | {"location": old.get("location")}]

    def _declaration(
        self, name: str, old: Record | None, value: Value | None, data: Constant | None
    ) -> Record:
        if old and (value is None or old.get("variable") or old.get("type") == "SHAPE"):
            return self._with_data_of(old, old)
        assert value is not None
        record = (old or {}) | {"name": name} | _type_fields(value.type)
        if data is None:  # an input may have data of its own
            return self._with_own_data(record, old, value.type)
        if isinstance(data.source, dict):
            return self._with_data_of(record, data.source)
        blob = Blob(_stored_length(data.type), partial(_stored_data, data))
        return self._with_data_of(record, {}) | {"data": blob}

    def _with_own_data(self, record: Record, old: Record | None, type: Type) -> Record:
        if not old or not data_of(self.decoder, old).length:
            return self._with_data_of(record, {})
        if old.get("type") == record.get("type"):
            return self._with_data_of(record, old)
        own = constant_of(self.decoder, old, Types().of(old)).flat()
        data = Constant(type, None) if own is None else Constant.from_array(type, own)
        blob = Blob(_stored_length(type), partial(_stored_data, data))
        return self._with_data_of(record, {}) | ({} if own is None else {"data": blob})

    def _with_data_of(self, record: Record, source: Record) -> Record:
        """Data that lay behind the FlatBuffer stays there."""
        record = {key: each for key, each in record.items() if key not in _DATA_FIELDS}
        for prefix in ("", "scale_"):
            span = data_of(self.decoder, source, prefix)
            if source.get(f"{prefix}offset", 0) > 1:
                record |= {f"{prefix}offset": self._blob(span), f"{prefix}size": span.length}
            elif span.length or not prefix:
                record[f"{prefix}data"] = self._blob(span)
        return record

    def _with_blobs(self, operator: Record) -> Record:
        stored = operator["attribute"]
        blobs = {
            key: self._blob(each) for key, each in (stored or {}).items() if isinstance(each, Span)
        }
        return operator | {"attribute": stored | blobs} if blobs else operator

    def _blob(self, span: Span) -> Blob:
        return Blob(span.length, partial(pieces, self.decoder.buffer, span.start, sum(span)))


def _declared(block: Record) -> list[Record]:
    return [*block["tensors"], *block["shapes"]]


def _values(block: Block) -> Iterator[Value]:
    yield from block.arguments
    for operation in block.operations:
        yield from (*operation.operands, *operation.results)


def _operator(name: str, inputs: list[str], outputs: list[str]) -> Record:
    wanted = f"{name.replace('_', '')}attribute"
    table = next(
        each for each in tosa_schema().unions["Attribute"].values() if each.lower() == wanted
    )
    return {"op": name.upper(), "attribute": {"table": table}, "inputs": inputs, "outputs": outputs}


def _stored(name: str, attribute: Any) -> Any:
    if name in ("min_val", "max_val") and isinstance(attribute, Number):
        data = elements.encode([attribute.value], attribute.type).ljust(8, b"\0")
        return Blob(len(data), lambda: [data])
    if isinstance(attribute, Type):
        return _DTYPES.get(attribute.text, "UNKNOWN")
    return "NEAREST" if plain(attribute) == "NEAREST_NEIGHBOR" else plain(attribute)


def _type_fields(type: Type) -> Record:
    if type.kind == "shape":
        return {"rank": type.size}
    sizes = [-1 if size is None else size for size in type.shape or ()]
    if max(sizes, default=0) > _LARGEST_SIZE:
        raise TosaInputError(f"a .tosa file cannot hold the shape of {type}")
    fields: Record = {"shape": sizes, "is_unranked": type.shape is None}
    if type.element.startswith("!tosa.block_scaled"):
        block, scale, value = type.element.partition("<")[2].removesuffix(">").split(":")
        fields |= {"block_shape": block, "scale_type": _DTYPES.get(scale, scale)}
        return fields | {"type": _DTYPES.get(value, value)}
    return fields | {"type": _DTYPES.get(type.element, type.element)}


def _stored_length(type: Type) -> int:
    size = type.size or 0
    return (size + 1) // 2 if type.element == "i4" else size * elements.byte_width(type.element)


def _stored_data(constant: Constant) -> Iterator[bytes]:
    """The format has no splats."""
    data, type = constant.tobytes() or b"", constant.type
    if len(data) == elements.byte_width(type.element):
        data *= type.size or 0
    if type.element == "i4":
        pairs = zip(data[::2], data[1::2] + b"\0", strict=False)
        data = bytes(low & 15 | (high & 15) << 4 for low, high in pairs)
    yield data
