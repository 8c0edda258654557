"""A .tosa file's blocks, rebuilt as the module that MLIR would have for the same graph."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from ...ir import (
    UNKNOWN,
    Attribute,
    Block,
    Constant,
    Defect,
    Form,
    FunctionType,
    Operation,
    Region,
    Type,
    Value,
    frozen,
    other_type,
    tensor_type,
)
from ...ir.attributes import typed
from ...ir.graph import StorageTrait
from ...ir.messages import TosaInputError
from ...ir.operations import Nested, run_nested
from .. import files
from ..mlir.scanner import ENCODING
from . import tensors
from .decoder import DamagedError, Decoder, Record, Span

GRAPH_ATTRIBUTES = ("then_graph", "else_graph", "cond_graph", "body_graph")

_COPIES = ("IDENTITY", "VARIABLE_READ", "VARIABLE_WRITE")


class Place(NamedTuple):
    region: str | None = None
    block: str | None = None
    tensor: str | None = None
    operator: Record | None = None


class ModuleBuilder:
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
        self.types = tensors.Types()
        self.forms: dict[tuple[object, ...], Form] = {}
        self.variables: dict[str, list[Operation]] = {}
        self.built: list[tuple[Record, Block]] = []
        self.storage_traits: list[tuple[Operation, StorageTrait]] = []
        self._open_blocks: set[int] = set()
        self._times_built: Counter[int] = Counter()
        self._weights = {id(block): _weight(block) for _, block in self.blocks}
        # A block that several operators name is built for each, which could grow without bound.
        self._budget = min(files.MAX_OPERATIONS, 10_000 + 16 * sum(self._weights.values()))

    def build(self) -> Operation:
        functions: list[Operation] = []
        names: set[str] = set()
        for region, block in sorted(self.blocks, key=lambda entry: entry[0] != "main"):
            if not self._times_built[id(block)]:
                body = run_nested(self.block(region, block, None))
                inputs = tuple(argument.type for argument in body.arguments)
                type = FunctionType(inputs, body.operations[-1].form.operand_types)
                # Only within its region need a block's name be unique.
                name = f"{region}/{block['name']}" if block["name"] in names else block["name"]
                names.add(name)
                form = Form(
                    "func.func", frozen({"sym_name": name, "function_type": type}), (), (), 1
                )
                functions.append(Operation(form, (), (), Place(region, block["name"]), [[body]]))
        declarations = [each for named in self.variables.values() for each in named]
        body = Block([], declarations + functions)
        return Operation(Form("builtin.module", region_count=1), (), (), Place(), [[body]])

    def block(self, region: str, block: Record, outer: _BlockBuilder | None) -> Nested[Block]:
        if id(block) in self._open_blocks:
            raise DamagedError(f"the block {block['name']!r} contains itself")
        if len(self._open_blocks) + 2 > files.MAX_NESTING:  # a module and a function make two
            raise TosaInputError(files.TOO_DEEP)
        self._budget -= self._weights[id(block)]
        if self._budget < 0:
            raise TosaInputError(f"{files.TOO_MANY}, or repeats its blocks too often")
        self._open_blocks.add(id(block))
        self._times_built[id(block)] += 1
        built = yield from _BlockBuilder(self, region, block, outer).build()
        self._open_blocks.remove(id(block))
        self.built.append((block, built))
        return built


def _weight(block: Record) -> int:
    names = sum([1 + len(op["inputs"]) + len(op["outputs"]) for op in block["operators"]])
    listed = sum(len(block[key]) for key in ("tensors", "shapes", "inputs", "outputs"))
    return 1 + (names + listed) // 4


class _BlockBuilder:
    def __init__(
        self, module: ModuleBuilder, region: str, block: Record, outer: _BlockBuilder | None
    ) -> None:
        self.module = module
        self.region = region
        self.block = block
        self.outer = outer
        self.records = _by_name(block)
        self.types = {name: module.types.of(record) for name, record in self.records.items()}
        self.variables = {
            record["name"]: record["variable_name"] or record["name"]
            for record in block["tensors"]
            if record["variable"]
        }
        self.values: dict[str, Value] = {}
        self.operations: list[Operation] = []

    def build(self) -> Nested[Block]:
        block = self.block
        self._declare_variables()
        arguments = [Value(self.types.get(name, UNKNOWN), name) for name in block["inputs"]]
        self.values.update(zip(block["inputs"], arguments, strict=True))
        for operator in _in_dependency_order(block["operators"], self.variables):
            stored, outputs = operator["attribute"], operator["outputs"]
            place = Place(self.region, block["name"], outputs[0] if outputs else None, operator)
            if self.variables and self._access_variable(operator, place):
                continue
            regions: list[Region] = []
            trait: StorageTrait | None = None
            if stored and ("then_graph" in stored or "cond_graph" in stored):
                for key in GRAPH_ATTRIBUTES:
                    if found := self.module.by_name.get(stored.get(key)):
                        regions.append([(yield self.module.block(*found, self))])
                        if found[1]["name"] != stored[key]:
                            trait = "graph-named-by-region"
            elif self.records.get(place.tensor or "", {}).get("offset", 0) > 1:
                trait = "external-data"
            form = self._form(operator, len(regions))
            operation = self._add(form, operator["inputs"], outputs, place, regions)
            if trait:
                self.module.storage_traits.append((operation, trait))

        terminator = "tosa.yield" if self.outer else "func.return"
        form = Form(terminator, operand_types=self._types_of(block["outputs"]))
        end = self._add(form, block["outputs"], (), Place(self.region, block["name"]))
        for name in block["inputs"]:
            if name not in self.records:
                end.defects += (Defect("undefined-value", f"the input {name!r} has no tensor"),)
        inputs = set(block["inputs"])
        passed_on = [name for name in block["outputs"] if name in inputs]
        if 0 < len(passed_on) < len(block["outputs"]) and all(map(self._has_data, passed_on)):
            self.module.storage_traits.append((end, "passes-on-constants"))
        return Block(arguments, self.operations)

    def _has_data(self, name: str) -> bool:
        record = self.records.get(name)
        return record is not None and tensors.data_of(self.module.decoder, record).length > 0

    def _declare_variables(self) -> None:
        """Blocks repeat a variable's tensor, so only twins in one block are two declarations."""
        declared: dict[str, list[Operation]] = {}
        decoder = self.module.decoder
        for record in self.block["tensors"] if self.variables else ():
            if not record["variable"]:
                continue
            name, type = self.variables[record["name"]], self.module.types.of(record)
            sizes = Constant(tensor_type((len(record["shape"]),), "index"), record["shape"])
            attributes: dict[str, Attribute] = {"sym_name": name, "var_shape": sizes}
            attributes["type"] = other_type(type.element)
            if tensors.data_of(decoder, record).length:
                attributes["initial_value"] = tensors.constant_of(decoder, record, type)
            place = Place(self.region, self.block["name"], record["name"])
            declaration = Operation(Form("tosa.variable", frozen(attributes)), (), (), place)
            declared.setdefault(name, []).append(declaration)
        self.module.variables = declared | self.module.variables

    def _access_variable(self, operator: Record, place: Place) -> bool:
        """Take an operator that only declares, reads or writes a variable."""
        inputs, outputs = operator["inputs"], operator["outputs"]
        if operator["op"] == "VARIABLE":  # its tensor has declared it
            return any(name in self.variables for name in [*inputs, *outputs])
        if operator["op"] not in _COPIES or not len(inputs) == len(outputs) == 1:
            return False
        if outputs[0] in self.variables:
            self._add(self._write(outputs[0], self._types_of(inputs)), inputs, (), place)
        elif inputs[0] in self.variables:
            self._add(self._read(inputs[0], self._types_of(outputs)), (), outputs, place)
        return inputs[0] in self.variables or outputs[0] in self.variables

    def _read(self, tensor: str, types: tuple[Type, ...]) -> Form:
        return Form("tosa.variable_read", frozen({"name": self.variables[tensor]}), (), types)

    def _write(self, tensor: str, types: tuple[Type, ...]) -> Form:
        return Form("tosa.variable_write", frozen({"name": self.variables[tensor]}), types)

    def _form(self, operator: Record, region_count: int) -> Form:
        """Operators that are alike share one."""
        code, stored, outputs = operator["op"], operator["attribute"] or {}, operator["outputs"]
        types = self._types_of(operator["inputs"]), self._types_of(outputs)
        decoder, data = self.module.decoder, None
        key: tuple[object, ...] = (code, *stored.values(), types, region_count)
        if code in ("CONST", "CONST_SHAPE") and outputs and outputs[0] in self.records:
            data = tensors.constant_of(decoder, self.records[outputs[0]], types[1][0])
            is_small = data.type.size is not None and data.type.size <= 8
            key += ((is_small and data.tobytes()) or data,)
        elif code == "CLAMP":
            key = (code, *self._attributes(stored, types[0]), types)

        form = self.module.forms.get(key)
        if form is None:
            attributes = dict(self._attributes(stored, types[0])) | (
                {"values": data} if data else {}
            )
            name = "tosa." + code.lower().replace(" ", "_")
            form = self.module.forms[key] = Form(name, frozen(attributes), *types, region_count)
        return form

    def _attributes(
        self, stored: Record, inputs: Sequence[Type]
    ) -> Iterator[tuple[str, Attribute]]:
        for key, value in stored.items():
            if key in GRAPH_ATTRIBUTES or key == "table":
                continue
            if key in ("min_val", "max_val"):
                element = inputs[0].element if inputs else ""
                yield key, tensors.number_of(self.module.decoder, value, element)
            elif key == "acc_type":
                yield key, other_type(tensors.element_name(value))
            elif isinstance(value, Span):
                own = self.module.decoder.buffer[value.start : value.start + value.length]
                yield key, own.decode(*ENCODING)  # a custom operator's bytes, as MLIR holds them
            else:
                yield key, typed(key, "NEAREST_NEIGHBOR" if value == "NEAREST" else value)

    def _types_of(self, names: Sequence[str]) -> tuple[Type, ...]:
        try:
            return tuple(map(self.types.__getitem__, names))
        except KeyError:  # rare: a name from an outer block, or from none
            return tuple([self.types.get(name) or self._captured_type(name) for name in names])

    def _captured_type(self, name: str) -> Type:
        value = self._captured(name)
        return value.type if value else UNKNOWN

    def _captured(self, name: str) -> Value | None:
        outer = self.outer
        while outer and name not in outer.values:
            outer = outer.outer
        return outer.values[name] if outer else None

    def _add(
        self,
        form: Form,
        inputs: Sequence[str],
        outputs: Sequence[str],
        place: Place,
        regions: Sequence[Region] = (),
    ) -> Operation:
        faults: list[str] = []
        values = {} if self.variables else self.values
        operands = tuple([values.get(name) or self._use(name, place, faults) for name in inputs])
        results = tuple(map(Value, form.result_types, outputs))
        operation = Operation(form, operands, results, place, regions or ())
        self.operations.append(operation)
        for name, result in zip(outputs, results, strict=True):
            if name in self.variables:
                self.operations.append(
                    Operation(self._write(name, (result.type,)), [result], (), place)
                )
            elif name not in self.records:
                faults.append(f"the block has no tensor named {name!r}")
            elif name in self.values:
                faults.append(f"{name!r} is produced twice")
            self.values[name] = result
        if faults:
            operation.defects = tuple(Defect("undefined-value", fault) for fault in faults)
        return operation

    def _use(self, name: str, place: Place, faults: list[str]) -> Value:
        if name in self.variables:
            read = Value(self.types[name], name)
            self.operations.append(Operation(self._read(name, (read.type,)), (), [read], place))
            return read
        if value := self.values.get(name) or self._captured(name):
            return value
        if name in self.records:
            faults.append(f"{name!r} is no block input, and no earlier operator produces it")
        else:
            faults.append(f"the block has no tensor named {name!r}")
        return Value(self.types.get(name, UNKNOWN), name)


def _by_name(block: Record) -> dict[str, Record]:
    records: dict[str, Record] = {}
    for record in [*block["tensors"], *block["shapes"]]:
        first = records.setdefault(record["name"], record)
        # A variable that is declared twice has a rule of its own.
        if first is not record and not (first.get("variable") and record.get("variable")):
            raise DamagedError(
                f"the block {block['name']!r} has two tensors named {first['name']!r}"
            )
    return records


def _in_dependency_order(
    operators: Sequence[Record], variables: Collection[str]
) -> Sequence[Record]:
    """The format does not order operators. Most files do, and theirs is kept, as is a cycle.

    A variable may be read before it is written, so its accesses keep the order that they have.
    """
    if _is_in_order(operators, variables):
        return operators
    producers = {
        tensor: index
        for index, operator in reversed(list(enumerate(operators)))
        for tensor in operator["outputs"]
        if tensor not in variables
    }
    needs = {}
    for index, operator in enumerate(operators):
        names = [*operator["inputs"], *filter(variables.__contains__, operator["outputs"])]
        needs[index] = [producers[tensor] for tensor in names if tensor in producers]
        producers.update((tensor, index) for tensor in names if tensor in variables)
    try:
        return [operators[index] for index in TopologicalSorter(needs).static_order()]
    except CycleError:
        return operators


def _is_in_order(operators: Sequence[Record], variables: Collection[str]) -> bool:
    to_come = {tensor for operator in operators for tensor in operator["outputs"]}.difference(
        variables
    )
    for operator in operators:
        if not to_come.isdisjoint(operator["inputs"]):
            return False
        to_come.difference_update(operator["outputs"])
    return True
