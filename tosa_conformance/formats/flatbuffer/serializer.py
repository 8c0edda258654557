"""Any graph as a .tosa file. What the format cannot hold is an error at that operation."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, count

from ...dialect import ELEMENT_SINCE, spec
from ...ir import FUNCTIONS, Block, Constant, Form, Graph, Operation, Type, Value, children, walk
from ...ir.attributes import Number, plain
from ...ir.graph import captured_values, has_plain_body, only_entry
from ...ir.messages import TosaInputError
from ...ir.operations import declared_type
from .. import files
from ..mlir.locations import print_location
from ..mlir.names import edge_names
from .decoder import READER_VERSION, Field, Record, tosa_schema
from .encoder import (
    DTYPES,
    LARGEST_INT32,
    Blob,
    attribute_table,
    data_blob,
    encode_graph,
    identity,
    operator_record,
    type_fields,
)

_GRAPHS = {"cond_if": ("then_graph", "else_graph"), "while_loop": ("cond_graph", "body_graph")}
_OPTIONAL = ("local_bound", "implementation_attrs")
_FIX = "tosa-conformance fix may mend that"


def serialize(graph: Graph) -> Iterator[bytes]:
    if len(graph.roots) > 1:
        cause = "a .tosa file holds one module, and another starts here"
        raise graph.error_at(graph.roots[1], cause)
    return encode_graph(_Serializer(graph).record())


class _Serializer:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.variables: dict[str, Record] = {}
        self.is_draft = False
        self._blocks: list[Record] = []
        self._pending: list[tuple[str, Operation, Block]] = []
        self._taken: set[str] = set()
        self._numbers = count()
        self._expanded_bytes = 0
        self._checked: set[Form] = set()
        self._captures: dict[Operation, list[Value]] = {}

    def record(self) -> Record:
        entry = only_entry(self.graph)
        functions = sorted(self._functions(), key=lambda each: each is not entry)
        for function in functions:
            self._taken.update(filter(None, chain(*edge_names(function))))
        if entry:
            self._taken.add("main")
        for function in functions:
            name = "main" if function is entry else self.unique(function.form.symbol or "function")
            self._pending.append((name, function, function.regions[0][0]))
        for operation in walk([*self.graph.surroundings, *self.graph.roots]):
            if operation.name == "tosa.variable":
                self._declare(operation)
        for name, owner, block in self._pending:  # nested graphs join the list
            self._blocks.append(_BlockSerializer(self, owner, block).record(name))
        if not self._blocks:
            raise self.refusal(self.graph.roots[0], "a module without a function")
        version = {"_major": 1, "_minor": int(self.is_draft), "_patch": 0, "_draft": self.is_draft}
        # Vela finds a nested graph by its block's name, and Arm's other tools by its region's.
        regions = [{"name": block["name"], "blocks": [block]} for block in self._blocks]
        software = dict(
            zip(("_major", "_minor", "_micro"), READER_VERSION, strict=True), _modifier=""
        )
        return {"version": version, "regions": regions, "software_version": software}

    def _functions(self) -> Iterator[Operation]:
        pending = list(self.graph.roots)
        for operation in pending:
            if operation.name == "builtin.module":
                pending += children(operation)
            elif has_plain_body(operation):
                yield operation
            elif operation.name in FUNCTIONS:
                raise self.refusal(operation, "a function that is not one block with a return")
            elif operation.name != "tosa.variable":
                raise self.refusal(operation, f"a {operation.name} outside a function")

    def _declare(self, variable: Operation) -> None:
        form = variable.form
        attributes, name, type = form.attributes, form.symbol, declared_type(form)
        if name is None or name in self.variables or type is None:
            raise self.refusal(variable, "this variable", _FIX)
        initial = attributes.get("initial_value")
        data = {"data": None} if initial is None else self.data(variable, initial, type)
        record = {"name": self.unique(name), "variable": True, "variable_name": name} | data
        self.variables[name] = record | self.type_fields(variable, type)

    def unique(self, wanted: str) -> str:
        name = wanted
        while name in self._taken:
            name = f"{wanted}_{next(self._numbers)}"
        self._taken.add(name)
        return name

    def nested_graphs(self, operation: Operation) -> Record:
        keys = _GRAPHS.get(operation.operator, ())
        if [len(region) for region in operation.regions] != [1] * len(keys):
            raise self.refusal(operation, f"a {operation.name} with these regions")
        if captured_values(operation, self._captures):
            raise self.refusal(operation, "a region that uses values from outside it", _FIX)
        names = {key: self.unique(key) for key in keys}
        for name, (block,) in zip(names.values(), operation.regions, strict=True):
            self._pending.append((name, operation, block))
        return names

    def type_fields(self, operation: Operation, type: Type) -> Record:
        is_held = type.element in DTYPES or type.element.startswith("!tosa.block_scaled")
        is_small = all((size or 0) <= LARGEST_INT32 for size in type.shape or ())
        if type.kind != "shape" and not (type.kind == "tensor" and is_held and is_small):
            raise self.refusal(operation, f"the type {type}", _FIX)
        self.is_draft |= ELEMENT_SINCE.get(type.element, "1.0") != "1.0"
        return type_fields(type)

    def data(self, holder: Operation, data: object, type: Type) -> Record:
        if not isinstance(data, Constant) or (data.type.element, data.type.shape) != (
            type.element,
            type.shape,
        ):
            raise self.refusal(holder, f"a constant whose data is no {type}", _FIX)
        if data.parts:
            return dict(zip(("data", "scale_data"), map(data_blob, data.parts), strict=True))
        what = "a constant whose data is elided or sparse"
        blob = data_blob(data, partial(self.refusal, holder, what))
        self._expanded_bytes += blob.length if data.is_splat else 0
        if self._expanded_bytes > files.MAX_EXPANDED_BYTES:
            cause = (
                f"a .tosa file has no splats, and written out these take {self._expanded_bytes:,}"
                f" bytes, where the limit is {files.MAX_EXPANDED_BYTES:,}; give the constant"
                " dimensions of 1, and broadcast or tile it"
            )
            raise self.graph.error_at(holder, cause)
        return {"data": blob}

    def require_storable(self, operation: Operation) -> None:
        """A FlatBuffer would fill in what is missing, and so make a faulty operation look sound."""
        form = operation.form
        for defect in operation.defects:
            raise self.refusal(operation, f"a graph in which {defect.message}")
        if form in self._checked:
            return
        table = attribute_table(form.operator) if form.operator in spec.operator_names() else None
        if table is None:
            is_mendable = form.operator or form.data
            raise self.refusal(operation, f"a {form.name}", _FIX if is_mendable else "")
        self.is_draft |= spec.operator(form.operator).since != "1.0"
        stored = operator_record(form, [], [])["attribute"]
        for field in tosa_schema().fields(table):
            is_graph = field.name in _GRAPHS.get(form.operator, ())
            is_optional = field.name in _OPTIONAL or form.operator == "cast"
            if not (is_graph or _fits(field, stored.get(field.name), is_optional)):
                raise self.refusal(operation, f"a {form.name} without a proper {field.name}", _FIX)
        bounds = [form.attributes[each] for each in ("min_val", "max_val") if each in stored]
        elements = {type.element for type in form.operand_types[:1]}
        if any(not isinstance(each, Number) or {each.type} != elements for each in bounds):
            raise self.refusal(operation, "a clamp whose bounds are not of its input's type")
        self._checked.add(form)

    def refusal(self, operation: Operation, what: str, advice: str = "") -> TosaInputError:
        place = self.graph.locate(operation)
        source = f" (from {place.source})" if place.source else ""
        cause = f"a .tosa file cannot hold {what}{source}" + (f"; {advice}" if advice else "")
        return self.graph.error_at(operation, cause)


def _fits(field: Field, value: object, is_optional: bool) -> bool:
    enums = tosa_schema().enums
    if value is None:
        return is_optional
    if field.type in enums:
        return value in enums[field.type].values() and value != "UNKNOWN"
    if field.type == "int32":
        return _is_int32(value)
    if field.type == "[int32]":
        return type(value) is tuple and all(map(_is_int32, value))
    return isinstance(value, {"bool": bool, "string": str, "[ubyte]": Blob}[field.type])


def _is_int32(value: object) -> bool:
    return type(value) is int and abs(value) <= LARGEST_INT32


class _BlockSerializer:
    def __init__(self, module: _Serializer, owner: Operation, block: Block) -> None:
        self._module = module
        self._owner = owner
        self._block = block
        self._names: dict[Value, str] = {}
        self._declared: dict[str, Record] = {}
        self._operators: list[Record] = []

    def record(self, name: str) -> Record:
        module, arguments = self._module, self._block.arguments
        *operations, end = self._block.operations or [self._owner]
        if end.name not in ("func.return", "tosa.yield") or end.defects:
            raise module.refusal(end, "a block without a sound return or yield")
        input_names, output_names = edge_names(self._owner)
        wanted = list(zip(end.operands, [*output_names, *[None] * len(end.operands)], strict=False))
        self._names = {
            value: name for value, name in reversed(wanted) if name and value not in arguments
        }
        self._names |= {
            value: name for value, name in zip(arguments, input_names, strict=False) if name
        }
        if name == "main":
            self._declared = {each["name"]: each.copy() for each in module.variables.values()}

        inputs = [self._declare(self._owner, each) for each in arguments]
        for operation in operations:
            self._add(operation)
        outputs: list[str] = []
        for value, given in wanted:
            outputs.append(self._output(end, value, given, outputs))
        declared = self._declared.values()
        return {
            **{"name": name, "inputs": inputs, "outputs": outputs, "operators": self._operators},
            "tensors": [each for each in declared if "rank" not in each],
            "shapes": [each for each in declared if "rank" in each],
        }

    def _declare(self, operation: Operation, value: Value) -> str:
        if value not in self._names or self._names[value] in self._declared:
            self._names[value] = self._module.unique((value.name or "value").removeprefix("%"))
        name = self._names[value]
        self._declared[name] = {"name": name} | self._module.type_fields(operation, value.type)
        return name

    def _output(self, end: Operation, value: Value, given: str | None, others: list[str]) -> str:
        """A tensor has one name, so a second name for it takes a copy."""
        (name,) = self._operand_names(end, [value])
        if name not in others and given in (None, name):
            return name
        copy = Value(value.type, given or name)
        if given:
            self._names[copy] = given
        self._operators.append(identity(name, self._declare(end, copy)))
        return self._names[copy]

    def _operand_names(self, user: Operation, operands: Sequence[Value]) -> list[str]:
        if not all(self._names.get(each) in self._declared for each in operands):
            raise self._module.refusal(user, "a value from outside its block")
        return [self._names[each] for each in operands]

    def _add(self, operation: Operation) -> None:
        module, form = self._module, operation.form
        if form.name == "tosa.variable":
            return
        is_access = form.name in ("tosa.variable_read", "tosa.variable_write")
        if not is_access:
            module.require_storable(operation)
        inputs = self._operand_names(operation, operation.operands)
        outputs = [self._declare(operation, each) for each in operation.results]
        if is_access:
            variable = self._variable(operation)
            record = identity(*(inputs or [variable]), *(outputs or [variable]))
        else:
            record = operator_record(form, inputs, outputs)
            record["attribute"] |= module.nested_graphs(operation)
        if form.operator in ("const", "const_shape"):
            for name, type in zip(outputs, form.result_types, strict=True):
                self._declared[name] |= module.data(operation, form.data, type)
        place = module.graph.locate(operation)
        location = print_location(place.frames, place.name)
        self._operators.append(record | {"location": {"text": location} if location else None})

    def _variable(self, access: Operation) -> str:
        """Each block lists the variables that it uses."""
        record = self._module.variables.get(str(plain(access.form.attributes.get("name"))))
        if record is None or len(access.operands) + len(access.results) != 1:
            raise self._module.refusal(access, "an access to no declared variable")
        return str(self._declared.setdefault(record["name"], record.copy())["name"])
