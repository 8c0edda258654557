"""Applies edits to a .tosa file. The names of its inputs, outputs and variables stay."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from typing import TYPE_CHECKING

from ...ir import Block, Constant, Operation, Type, Value
from ...ir.edits import Edits
from ...ir.messages import TosaInputError
from ..files import pieces
from .blocks import GRAPH_ATTRIBUTES
from .decoder import Record, Span
from .encoder import Blob, data_blob, encode_graph, identity, operator_record, type_fields
from .tensors import Types, constant_of, data_of

if TYPE_CHECKING:
    from .document import TosaFile

_DATA_FIELDS = ("data", "offset", "size", "scale_data", "scale_offset", "scale_size")


def write_flatbuffer(file: TosaFile, edits: Edits) -> Iterator[bytes]:
    return _encoded(file, _Writer(file, edits).block)


def rewrite_flatbuffer(file: TosaFile) -> Iterator[bytes]:
    """The same graph, in the way that every tool reads."""

    def copied(block: Record) -> Record:
        return block | {
            "operators": [_with_blobs(file, each) for each in block["operators"]],
            "tensors": [_with_data_of(file, each, each) for each in block["tensors"]],
            "shapes": [_with_data_of(file, each, each) for each in block["shapes"]],
        }

    return _encoded(file, copied)


def _encoded(file: TosaFile, written: Callable[[Record], Record]) -> Iterator[bytes]:
    """Vela finds a nested graph only by its block's name, so the block takes its region's."""
    operators = (each for _, block in file.builder.blocks for each in block["operators"])
    named = {(each["attribute"] or {}).get(key) for each in operators for key in GRAPH_ATTRIBUTES}
    named -= {block["name"] for _, block in file.builder.blocks}
    regions = []
    for region in file.record["regions"]:
        blocks = list(map(written, region["blocks"]))
        if blocks and region["name"] in named:
            blocks[0]["name"] = region["name"]
        regions.append(region | {"blocks": blocks})
    return encode_graph(file.record | {"regions": regions})


class _Writer:
    def __init__(self, file: TosaFile, edits: Edits) -> None:
        self.file = file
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
                operators.append(identity(outputs[index], name))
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
            "operators": [_with_blobs(self.file, each) for each in operators],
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
            copy = old if old.get("op", "").startswith("VARIABLE_") else identity("", "")
            wiring = {"inputs": inputs, "outputs": outputs, "location": old.get("location")}
            return [] if inputs == outputs else [copy | wiring]
        if operation not in self.edits.inserted and operation not in self.edits.changed:
            return [old]

        new = operator_record(operation.form, inputs, outputs)
        if old.get("op") == new["op"]:  # the graph has regions in place of these
            named = (old["attribute"] or {}).items()
            new["attribute"] |= {key: name for key, name in named if key in GRAPH_ATTRIBUTES}
        return [new | {"location": old.get("location")}]

    def _declaration(
        self, name: str, old: Record | None, value: Value | None, data: Constant | None
    ) -> Record:
        if old and (value is None or old.get("variable") or old.get("type") == "SHAPE"):
            return _with_data_of(self.file, old, old)
        assert value is not None
        record = (old or {}) | {"name": name} | type_fields(value.type)
        if data is None:  # an input may have data of its own
            return self._with_own_data(record, old, value.type)
        if isinstance(data.source, dict):
            return _with_data_of(self.file, record, data.source)
        return _with_data_of(self.file, record, {}) | {"data": data_blob(data)}

    def _with_own_data(self, record: Record, old: Record | None, type: Type) -> Record:
        if not old or not data_of(self.decoder, old).length:
            return _with_data_of(self.file, record, {})
        if old.get("type") == record.get("type"):
            return _with_data_of(self.file, record, old)
        own = constant_of(self.decoder, old, Types().of(old)).flat()
        data = {} if own is None else {"data": data_blob(Constant.from_array(type, own))}
        return _with_data_of(self.file, record, {}) | data


def _with_data_of(file: TosaFile, record: Record, source: Record) -> Record:
    record = {key: each for key, each in record.items() if key not in _DATA_FIELDS}
    for prefix in ("", "scale_"):
        span = data_of(file.decoder, source, prefix)
        if span.length or not prefix:
            record[f"{prefix}data"] = _blob(file, span)
    return record


def _with_blobs(file: TosaFile, operator: Record) -> Record:
    stored = operator["attribute"]
    spans = (stored or {}).items()
    blobs = {key: _blob(file, each) for key, each in spans if isinstance(each, Span)}
    return operator | {"attribute": stored | blobs} if blobs else operator


def _blob(file: TosaFile, span: Span) -> Blob:
    return Blob(
        span.length, partial(pieces, file.decoder.buffer, span.start, span.start + span.length)
    )


def _declared(block: Record) -> list[Record]:
    return [*block["tensors"], *block["shapes"]]


def _values(block: Block) -> Iterator[Value]:
    yield from block.arguments
    for operation in block.operations:
        yield from (*operation.operands, *operation.results)
