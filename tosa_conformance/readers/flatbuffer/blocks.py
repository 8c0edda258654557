"""A .tosa file's blocks, rebuilt as the module that MLIR would have for the same graph."""

from __future__ import annotations

import re
from collections import ChainMap
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from ...errors import TosaInputError
from ...graph import (
    UNKNOWN,
    Attribute,
    Block,
    Defect,
    Form,
    Frame,
    FunctionType,
    Graph,
    Location,
    Number,
    Operation,
    Region,
    Value,
)
from ...graph.nesting import Nested, run_nested
from .. import limits
from ..mlir.locations import LocationTable
from . import tensors
from .tables import Buffer, DamagedError, Decoder, Record, Span, schema

_GRAPH_ATTRIBUTES = ("then_graph", "else_graph", "cond_graph", "body_graph")
_LONGEST_ORIGIN = 8192  # characters; this text is unchecked, and is searched with patterns
_RENAMED = {"NEAREST": "NEAREST_NEIGHBOR"}
# ExecuTorch stores Python's traceback, inside JSON.
_TRACEBACK_LINE = re.compile(r'File \\?"([^"\n]{1,4096}?)\\?", line ([0-9]{1,10})')


class _Place(NamedTuple):
    region: str | None = None
    block: str | None = None
    tensor: str | None = None
    origin: str = ""


def read_flatbuffer(buffer: Buffer, file: str | None) -> Graph:
    decoder = Decoder(buffer)
    try:
        _check_version(decoder.version())
        graph = decoder.graph()
        _check_features(graph["compatibility"])
        module = _Module(decoder, graph).build()
    except DamagedError as error:
        raise TosaInputError(f"this .tosa file is damaged or cut short: {error}", file) from None
    except TosaInputError as error:
        raise TosaInputError(error.cause, file) from None
    locations = LocationTable()

    def locate(operation: Operation) -> Location:
        region, block, tensor, origin = operation.place
        frames, name = locations.read(origin) if origin.startswith("loc(") else ((), None)
        traceback = [Frame(path, int(line)) for path, line in _TRACEBACK_LINE.findall(origin)]
        frames = frames or tuple(reversed(traceback))
        return Location(file, None, None, frames, name, region, block, tensor, str(operation.form))

    return Graph([module], locate)


def _check_version(version: Record | None) -> None:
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


def _check_features(compatibility: Record | None) -> None:
    known = sum(1 << int(bit) for bit in schema()["enum"]["CompatibilityFeature"])
    if compatibility and compatibility["features"] & ~known:
        raise TosaInputError("this .tosa file uses features of a newer format than we read")


class _Module:
    def __init__(self, decoder: Decoder, graph: Record) -> None:
        self.decoder = decoder
        self.blocks = [
            (region["name"], block) for region in graph["regions"] for block in region["blocks"]
        ]
        if not self.blocks:
            raise DamagedError("it holds no block")
        # An attribute names a block, or the region that the block is first in.
        self.by_name = {region: (region, block) for region, block in reversed(self.blocks)}
        self.by_name |= {block["name"]: (region, block) for region, block in reversed(self.blocks)}
        self.variables: dict[str, list[Operation]] = {}
        self.open_blocks: set[int] = set()
        self.built_blocks: set[int] = set()
        # A block that several operators name is built for each, which could grow without bound.
        self.budget = min(limits.MAX_OPERATIONS, 10_000 + 16 * sum(map(_weight, self.blocks)))

    def build(self) -> Operation:
        functions = []
        for region, block in sorted(self.blocks, key=lambda entry: entry[0] != "main"):
            if id(block) not in self.built_blocks:
                body = run_nested(self.block(region, block, ChainMap(), "func.return"))
                inputs = tuple(argument.type for argument in body.arguments)
                type = FunctionType(inputs, body.operations[-1].form.operand_types)
                attributes = {"sym_name": block["name"], "function_type": type}
                form = Form("func.func", attributes, region_count=1)
                functions.append(Operation(form, [], (), _Place(region, block["name"]), [[body]]))
        declarations = [each for named in self.variables.values() for each in named]
        body = Block([], declarations + functions)
        return Operation(Form("builtin.module", {}, region_count=1), [], (), _Place(), [[body]])

    def block(
        self, region: str, block: Record, outer: ChainMap[str, Value], terminator: str
    ) -> Nested[Block]:
        if id(block) in self.open_blocks:
            raise DamagedError(f"the block {block['name']!r} contains itself")
        if len(self.open_blocks) + 2 > limits.MAX_NESTING:  # a module and a function make two
            raise TosaInputError(limits.TOO_DEEP)
        self.budget -= _weight((region, block))
        if self.budget < 0:
            raise TosaInputError(f"{limits.TOO_MANY}, or repeats its blocks too often")
        self.open_blocks.add(id(block))
        self.built_blocks.add(id(block))
        built = yield from _BlockBuilder(self, region, block, outer).build(terminator)
        self.open_blocks.remove(id(block))
        return built


def _weight(entry: tuple[str, Record]) -> int:
    block = entry[1]
    names = sum(1 + len(op["inputs"]) + len(op["outputs"]) for op in block["operators"])
    listed = sum(len(block[key]) for key in ("tensors", "shapes", "inputs", "outputs"))
    return 1 + (names + listed) // 4


class _BlockBuilder:
    def __init__(self, module: _Module, region: str, block: Record, outer: ChainMap[str, Value]):
        self.module = module
        self.block = block
        self.place = _Place(region, block["name"])
        self.records = {each["name"]: each for each in [*block["tensors"], *block["shapes"]]}
        self.types = {name: tensors.type_of(record) for name, record in self.records.items()}
        self.values = outer.new_child()
        self.operations: list[Operation] = []

    def build(self, terminator: str) -> Nested[Block]:
        self._declare_variables()
        arguments = [Value(self.types.get(name, UNKNOWN)) for name in self.block["inputs"]]
        self.values.update(zip(self.block["inputs"], arguments, strict=True))
        for operator in _in_dependency_order(self.block["operators"]):
            yield from self._operator(operator)
        end = self._add(terminator, {}, self.block["outputs"], [], self.place)
        for name in self.block["inputs"]:
            if name not in self.records:
                end.defects += (Defect("undefined-value", f"the input {name!r} has no tensor"),)
        return Block(arguments, self.operations)

    def _declare_variables(self) -> None:
        """Blocks repeat a variable's tensor, so only twins in one block are two declarations."""
        declared: dict[str, list[Operation]] = {}
        for record in self.block["tensors"]:
            data = tensors.data_of(self.module.decoder, record)
            if not record["variable"]:
                continue
            name, type = self._variable(record["name"]) or "", tensors.type_of(record)
            attributes: dict[str, Attribute] = {"sym_name": name, "type": type.element}
            attributes["var_shape"] = list(record["shape"])
            if data.length:
                attributes["initial_value"] = tensors.constant_of(self.module.decoder, record, type)
            place = self.place._replace(tensor=record["name"])
            declaration = Operation(Form("tosa.variable", attributes), [], (), place)
            declared.setdefault(name, []).append(declaration)
        self.module.variables = declared | self.module.variables

    def _variable(self, tensor: str) -> str | None:
        record = self.records.get(tensor, {})
        return (record["variable_name"] or tensor) if record.get("variable") else None

    def _operator(self, operator: Record) -> Nested[None]:
        name = "tosa." + operator["op"].lower().replace(" ", "_")
        inputs, outputs = operator["inputs"], operator["outputs"]
        origin = operator["location"]["text"][:_LONGEST_ORIGIN] if operator["location"] else ""
        place = self.place._replace(tensor=outputs[0] if outputs else None, origin=origin)
        is_copy = name in ("tosa.identity", "tosa.variable_read", "tosa.variable_write")
        if name == "tosa.variable" and any(map(self._variable, [*inputs, *outputs])):
            return  # its tensor has declared it
        if is_copy and len(inputs) == len(outputs) == 1:
            source, target = self._variable(inputs[0]), self._variable(outputs[0])
            if target:
                self._add("tosa.variable_write", {"name": target}, inputs, [], place)
                return
            if source:
                self._add("tosa.variable_read", {"name": source}, [], outputs, place)
                return

        stored = operator["attribute"] or {}
        regions: list[Region] = []
        for key in _GRAPH_ATTRIBUTES:
            if found := self.module.by_name.get(stored.get(key)):
                regions.append([(yield self.module.block(*found, self.values, "tosa.yield"))])
        attributes = dict(self._attributes(stored, inputs))
        if name in ("tosa.const", "tosa.const_shape") and outputs and outputs[0] in self.records:
            record, type = self.records[outputs[0]], self.types[outputs[0]]
            attributes["values"] = tensors.constant_of(self.module.decoder, record, type)
        self._add(name, attributes, inputs, outputs, place, regions)

    def _attributes(self, stored: Record, inputs: list[str]) -> Iterator[tuple[str, Attribute]]:
        for key, value in stored.items():
            if key in _GRAPH_ATTRIBUTES or value == "UNKNOWN":
                continue
            if key in ("min_val", "max_val"):
                element = self.types.get(inputs[0], UNKNOWN).element if inputs else ""
                yield key, tensors.number_of(self.module.decoder, value, element)
            elif key == "acc_type":
                yield key, tensors.element_name(value)
            elif isinstance(value, Span):
                yield key, ""  # a custom operator's own bytes, which no rule reads
            elif isinstance(value, str):
                yield key, _RENAMED.get(value, value)
            elif isinstance(value, list | tuple):
                yield key, list(value)
            else:
                yield key, value if isinstance(value, bool) else Number(value)

    def _add(
        self,
        name: str,
        attributes: dict[str, Attribute],
        inputs: list[str],
        outputs: list[str],
        place: _Place,
        regions: list[Region] | None = None,
    ) -> Operation:
        faults: list[str] = []
        operands = [self._use(tensor, place, faults) for tensor in inputs]
        results = [self._define(tensor, faults) for tensor in outputs]
        types = (tuple(value.type for value in values) for values in (operands, results))
        form = Form(name, attributes, next(types), next(types), len(regions or ()))
        operation = Operation(form, operands, results, place, regions or ())
        operation.defects = tuple(Defect("undefined-value", fault) for fault in faults)
        self.operations.append(operation)
        for tensor, result in zip(outputs, results, strict=True):
            if variable := self._variable(tensor):
                form = Form("tosa.variable_write", {"name": variable}, (result.type,))
                self.operations.append(Operation(form, [result], (), place))
        return operation

    def _use(self, tensor: str, place: _Place, faults: list[str]) -> Value:
        if variable := self._variable(tensor):
            value = Value(self.types[tensor])
            form = Form("tosa.variable_read", {"name": variable}, (), (value.type,))
            self.operations.append(Operation(form, [], [value], place))
            return value
        if tensor in self.values:
            return self.values[tensor]
        if tensor in self.records:
            faults.append(f"{tensor!r} is no block input, and no earlier operator produces it")
        else:
            faults.append(f"the block has no tensor named {tensor!r}")
        return Value(self.types.get(tensor, UNKNOWN))

    def _define(self, tensor: str, faults: list[str]) -> Value:
        if tensor not in self.records:
            faults.append(f"the block has no tensor named {tensor!r}")
        elif tensor in self.values.maps[0] and not self._variable(tensor):
            faults.append(f"{tensor!r} is produced twice")
        self.values[tensor] = Value(self.types.get(tensor, UNKNOWN))
        return self.values[tensor]


def _in_dependency_order(operators: list[Record]) -> list[Record]:
    """The format does not order operators. Most files do, and theirs is kept, as is a cycle."""
    producers: dict[str, int] = {}
    for index, operator in enumerate(operators):
        for tensor in operator["outputs"]:
            producers.setdefault(tensor, index)
    needs = {
        index: [producers[tensor] for tensor in operator["inputs"] if tensor in producers]
        for index, operator in enumerate(operators)
    }
    if all(earlier < index for index, before in needs.items() for earlier in before):
        return operators
    try:
        return [operators[index] for index in TopologicalSorter(needs).static_order()]
    except CycleError:
        return operators
