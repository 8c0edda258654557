"""Computes one operation. What its types leave open is filled in from the data, and checked."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence

import numpy

from ..dialect.analysis import Analysis
from ..dialect.kernels import HIGHEST_RANK, Array, Step, obstacle
from ..dialect.kernels.block_scaled import scaled
from ..dialect.kernels.step import dtype_of
from ..dialect.results import SHAPE_OPERATORS, result_shapes, shape_value
from ..dialect.shapes import INFERRED
from ..dialect.view import Op, signature_of
from ..ir import DATA_ATTRIBUTES, Constant, Finding, Form, Operation, Value, frozen, tensor_type
from ..ir.messages import show
from ..ir.types import merge_shapes, shapes_agree
from ..validator import analysis_of, faults_of_form
from .bands import compute_in_bands

MOST_ELEMENTS = 1 << 28  # of one tensor
MOST_TERMS = 1 << 38  # products or additions in one operation
_LONGEST_KERNEL = 1 << 20

ELIDED_HINT = "Export the graph again with its weights."
_REPLACE = "Replace it with TOSA operators, or run the parts before and after it."


class StoppedError(Exception):
    """The run cannot go on."""

    def __init__(self, operation: Operation, rule: str, message: str, hint: str) -> None:
        super().__init__(message)
        self.located = (operation, Finding(rule, message, hint))


def cannot_run(operation: Operation, reason: str, hint: str = _REPLACE) -> StoppedError:
    return StoppedError(operation, "cannot-run", f"this cannot be run, as {reason}", hint)


def over_limit(
    operation: Operation, message: str, hint: str = "Run the graph on smaller tensors."
) -> StoppedError:
    return StoppedError(operation, "run-limit", message, hint)


def load(holder: Operation, data: Constant | None, element: str) -> Array:
    if data and data.parts:
        return scaled(*(load(holder, each, each.type.element) for each in data.parts))
    if data is None or not data.is_flat:
        raise cannot_run(holder, "its data is in a form or a type that we do not compute in")
    _require_room(holder, data.type.static_shape or ())
    if (flat := data.flat()) is None:
        raise cannot_run(holder, "its data is elided", ELIDED_HINT)
    flat, shape = flat.astype(dtype_of(element), copy=False), data.type.static_shape or ()
    is_splat = flat.size != math.prod(shape)
    return numpy.broadcast_to(flat.reshape(()), shape) if is_splat else flat.reshape(shape)


class Steps:
    def __init__(self, producers: Mapping[Value, Operation]) -> None:
        self._analysis = analysis_of(producers)
        self._static: dict[Operation, Step | None] = {}
        self._specialised: dict[Hashable, Step] = {}

    def compute(self, operation: Operation, arrays: list[Array]) -> tuple[Step | None, list[Array]]:
        """The results, with the step that holds their faults. Shape operators have no step."""
        if operation.operator in (*SHAPE_OPERATORS, "assert_equal_shape"):
            return None, _shape_results(operation, arrays)
        if operation not in self._static:
            self._static[operation] = self._static_step(operation)
        step = self._static[operation] or self._step_for(operation, arrays)
        step.faults = []
        return step, compute_in_bands(step, arrays)

    def _static_step(self, operation: Operation) -> Step | None:
        """None if the rules have not seen all that a kernel relies on."""
        if not operation.operator:
            raise cannot_run(operation, "it belongs to another dialect")
        if signature_of(operation.form) is None:
            raise cannot_run(operation, "it is no operator of the specification")
        op = self._analysis.op(operation)
        if reason := obstacle(op):
            raise cannot_run(operation, reason)
        if any(each.type.size is None for each in (*operation.operands, *operation.results)):
            return None
        for name in op.signature.constants:
            source = self._analysis.producers.get(op.input(name))
            if source is None or source.name not in DATA_ATTRIBUTES:
                return None
            if source.name == "tosa.const_shape" and INFERRED in (op.sizes(name) or ()):
                return None
        return _step(operation, operation, self._analysis)

    def _step_for(self, operation: Operation, arrays: Sequence[Array]) -> Step:
        contents = [arrays[each].tobytes() for each in _compile_time_positions(operation)]
        key = (operation.form, *[each.shape for each in arrays], *contents)
        if key not in self._specialised:
            twin, analysis = _specialised(operation, arrays)
            _infer_results(operation, twin, analysis)
            self._specialised[key] = _step(operation, twin, analysis)
        return self._specialised[key]


def _compile_time_positions(operation: Operation) -> list[int]:
    signature = Op(operation).signature
    return [signature.positions[name] for name in signature.constants]


def _specialised(operation: Operation, arrays: Sequence[Array]) -> tuple[Operation, Analysis]:
    """A twin with the operands' real shapes, and with constants where the rules read them."""
    operands = [
        Value(tensor_type(array.shape, type.element) if type.kind == "tensor" else type)
        for type, array in zip(operation.form.operand_types, arrays, strict=True)
    ]
    producers = {}
    for position in _compile_time_positions(operation):
        operand, array = operands[position], arrays[position]
        data = Constant.from_array(tensor_type(array.shape, operand.type.element), array)
        form = Form("tosa.const", frozen({"values": data}), (), (operand.type,))
        producers[operand] = Operation(form, (), (operand,), None)
    form = operation.form._replace(operand_types=tuple(each.type for each in operands))
    twin = Operation(form, operands, [Value(type) for type in form.result_types], None)
    analysis = analysis_of(producers)
    _require_form(operation, twin, analysis)
    return twin, analysis


def _infer_results(operation: Operation, twin: Operation, analysis: Analysis) -> None:
    op = analysis.op(twin)
    if op.name == "slice" and INFERRED in (op.sizes("start") or ()):
        raise cannot_run(operation, "its start holds -1", "Write out where the slice starts.")
    for result, shape in zip(twin.results, result_shapes(op), strict=True):
        declared = result.type.shape
        if declared is not None and shape is not None and shapes_agree(declared, shape):
            shape = merge_shapes(declared, shape)
        if shape is None or None in shape:
            raise cannot_run(operation, "its operands leave its shape open", "Replace each -1.")
        if not shapes_agree(declared, shape):
            message = f"the result is {result.type}, but its operands give {show(shape)}"
            raise StoppedError(operation, "output-shape", message, "Correct the result's type.")
        result.type = tensor_type(shape, result.type.element)
    twin.form = twin.form._replace(result_types=tuple(each.type for each in twin.results))
    _require_form(operation, twin, analysis)


def _require_form(operation: Operation, twin: Operation, analysis: Analysis) -> None:
    for fault in faults_of_form(analysis, twin):
        raise StoppedError(operation, fault.rule, fault.message, fault.hint)


def _step(operation: Operation, static: Operation, analysis: Analysis) -> Step:
    step = Step(static, analysis.sizes)
    _require_room(operation, step.shape)
    terms = math.prod(step.shape) * step.terms_per_result()
    if terms > MOST_TERMS or any(each.kernel > _LONGEST_KERNEL for each in step.known_windows):
        raise over_limit(operation, f"it takes {terms:,} steps of arithmetic, which is too many")
    return step


def _require_room(operation: Operation, shape: Sequence[int]) -> None:
    if len(shape) > HIGHEST_RANK:
        raise cannot_run(operation, f"it has a rank above {HIGHEST_RANK}", "Lower the rank.")
    if (count := math.prod(shape)) > MOST_ELEMENTS:
        message = f"its result has {count:,} elements, but a run holds at most {MOST_ELEMENTS:,}"
        raise over_limit(operation, message)


def _shape_results(operation: Operation, arrays: Sequence[Array]) -> list[Array]:
    twin, _ = _specialised(operation, arrays)
    if not operation.results:
        return []
    entries = [] if operation.operator == "dim" else [tuple(each.tolist()) for each in arrays]
    sizes = shape_value(twin.form, entries)
    if sizes is None or any(size is None or abs(size) >> 63 for size in sizes):
        message = "its result is undefined, or beyond 64 bits"
        raise StoppedError(operation, "shape-domain", message, "Use smaller sizes.")
    return [numpy.array(sizes, numpy.int64)]
