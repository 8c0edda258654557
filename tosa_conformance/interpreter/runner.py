"""Goes through blocks, branches, loops and calls, keeping only the values still needed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy

from ..dialect.kernels import Array
from ..ir import (
    CALLS,
    DATA_ATTRIBUTES,
    RETURNS,
    Block,
    Constant,
    Graph,
    Located,
    Operation,
    Value,
    walk,
)
from ..ir.graph import captured_values, function_called_by
from ..ir.messages import show
from ..ir.operations import Nested, run_nested
from ..ir.types import shapes_agree
from ..validator.rules import variable_name
from .listeners import FaultTracer, Listener, Tensor, Tracer
from .steps import Steps, StoppedError, cannot_run, load, over_limit
from .wrappers import PASSING_ON, WRAPPERS, is_printing, wrapper_result

Frame = dict[Value, Tensor]

MOST_ITERATIONS = 100_000  # of all loops together; as many calls are allowed

MOST_RECURSIONS = 1000  # calls, at one time, of functions that have not yet returned
MOST_RECURSION_BYTES = 1 << 30  # of the tensors that those calls hold
_ENDS = (*RETURNS, "tosa.yield")


class _Scheduled(NamedTuple):
    operation: Operation
    last_used: list[Value]  # of the block's own values


class Run(NamedTuple):
    """`results` is None if the run had to stop, and then the last of `findings` says why."""

    results: list[Tensor] | None
    findings: list[Located]


class Runner:
    """Runs the functions of a graph that has a meaning, as often as is asked.

    From one run to the next, it keeps `room` bytes of the constants that it has decoded.
    """

    def __init__(self, graph: Graph, room: int = 0) -> None:
        self.graph = graph
        self.most_repeats = MOST_ITERATIONS
        self.repeats: Counter[str] = Counter()  # the last run's iterations and calls
        self.forced: dict[Operation, int] = {}  # regions to enter, whatever the condition says
        self._room = room
        self._kept: dict[Value, Array] = {}
        self._steps = Steps(graph.producers)
        self._schedules: dict[int, list[_Scheduled]] = {}
        self._captures: dict[Operation, list[Value]] = {}
        self._callees: dict[Operation, Operation | None] = {}

    def run(
        self,
        function: Operation,
        inputs: Sequence[Array],
        *listeners: Listener,
        tracer: Tracer | None = None,
        state: Sequence[str | None] = (),
    ) -> Run:
        """The default tracer reports each REQUIRE that fails.

        A function that returns nothing has what it prints for its results. What the variables in
        `state` hold at the end follows those.
        """
        tracer = tracer or FaultTracer()
        self._listeners = (*listeners, tracer)
        self._variables: dict[str | None, Tensor] = {}
        self.repeats.clear()
        self._printed: list[Tensor] = []
        self._open_calls: set[Operation] = set()
        self._recursions: list[int] = []  # the bytes that each recursive call holds
        try:
            results = run_nested(
                self._block(function.regions[0][0], list(map(self._given, inputs)), {})
            )
            results = [*(results or self._printed), *map(self._left_in, state)]
        except StoppedError as stop:
            return Run(None, [*tracer.findings.values(), stop.located])
        return Run(results, list(tracer.findings.values()))

    def _given(self, array: Array, constant: Operation | None = None) -> Tensor:
        tensor = Tensor(array)
        for listener in self._listeners:
            tensor = listener.given(tensor, constant)
        return tensor

    def _block(
        self, block: Block, arguments: Sequence[Tensor], frame: Frame
    ) -> Nested[list[Tensor]]:
        frame.update(zip(block.arguments, arguments, strict=True))
        del arguments
        for operation, last_used in self._schedule(block):
            try:
                operands = [
                    frame.get(each) or self._read(each, frame) for each in operation.operands
                ]
                if operation.name in _ENDS:
                    results = operands
                    _require_shapes(operation, operation.operands, results)
                else:
                    if operation.regions or operation.name in CALLS:
                        results = yield self._nested(operation, operands, frame)
                    else:
                        results = self._plain(operation, operands)
                    frame.update(zip(operation.results, results, strict=True))
            except MemoryError:
                raise over_limit(operation, "there is not enough memory for it") from None
            for listener in self._listeners:
                listener.finished(operation, operands, results)
            for value in last_used:
                frame.pop(value, None)
            if operation.name in _ENDS:
                return results
        raise cannot_run(block.operations[-1], "its block does not end with a return")

    def _plain(self, operation: Operation, operands: list[Tensor]) -> list[Tensor]:
        if operation.name.startswith("tosa.variable"):
            return self._access(operation, operands)
        if operation.name in PASSING_ON and len(operands) == len(operation.results):
            _require_shapes(operation, operation.results, operands)
            return operands
        if operation.name in WRAPPERS:
            array = wrapper_result(operation, [each.array for each in operands])
            return [Tensor(array, operands[0].marks if operands else None)]
        step, arrays = self._steps.compute(operation, [each.array for each in operands])
        results = list(map(Tensor, arrays))
        if step:
            for listener in self._listeners:
                results = listener.computed(operation, step, operands, results)
        return results

    def _nested(
        self, operation: Operation, operands: list[Tensor], frame: Frame
    ) -> Nested[list[Tensor]]:
        if operation.name == "tosa.cond_if":
            condition, *operands = operands
            taken = self.forced.get(operation, 0 if _truth(operation, condition) else 1)
            branch = operation.regions[taken][0]
            _require_shapes(operation, branch.arguments, operands)
            results: list[Tensor] = yield self._block(branch, operands, frame)
        elif operation.name == "tosa.while_loop":
            results = yield self._loop(operation, operands, frame)
        elif operation.name in CALLS:
            results = yield self._call(operation, operands, frame)
        else:
            raise cannot_run(operation, "it belongs to another dialect")
        _require_shapes(operation, operation.results, results)
        return results

    def _call(self, call: Operation, operands: list[Tensor], frame: Frame) -> Nested[list[Tensor]]:
        if is_printing(call) and not call.results and not function_called_by(self.graph, call):
            self._printed += operands
            return []
        self._count("calls", call)
        body = self._body_called_by(call)
        is_recursive = call in self._open_calls
        if is_recursive:
            self._recursions.append(sum(each.array.nbytes for each in frame.values()))
            self._require_bounded_recursion(call)
        self._open_calls.add(call)
        results: list[Tensor] = yield self._block(body, operands, {})
        if is_recursive:
            self._recursions.pop()
        else:
            self._open_calls.remove(call)
        return results

    def _require_bounded_recursion(self, call: Operation) -> None:
        depth, held = len(self._recursions), sum(self._recursions)
        if depth > MOST_RECURSIONS or held > MOST_RECURSION_BYTES:
            message = f"the recursion is {depth:,} calls deep, and holds {held:,} bytes"
            raise over_limit(call, message, "See that it ends, or write it as a tosa.while_loop.")

    def _loop(self, loop: Operation, state: list[Tensor], frame: Frame) -> Nested[list[Tensor]]:
        (test,), (body,) = loop.regions
        is_forced = loop in self.forced  # for one round
        while True:
            _require_shapes(loop, test.arguments, state)
            (condition,) = yield self._block(test, state, frame)
            if not (_truth(loop, condition) or is_forced):
                return state
            is_forced = False
            self._count("iterations", loop)
            _require_shapes(loop, body.arguments, state)
            state = yield self._block(body, state, frame)

    def _count(self, what: str, operation: Operation) -> None:
        self.repeats[what] += 1
        if self.repeats[what] > self.most_repeats:
            message = f"the run has not ended after {self.most_repeats:,} {what}"
            raise over_limit(operation, message, "See that its condition becomes false.")

    def _body_called_by(self, call: Operation) -> Block:
        if call not in self._callees:
            self._callees[call] = function_called_by(self.graph, call)
        if (callee := self._callees[call]) is None:
            raise cannot_run(call, "the function that it calls has no body here")
        return callee.regions[0][0]

    def _read(self, value: Value, frame: Frame) -> Tensor:
        """A constant's data is read when it is first used, so that weights do not pile up."""
        constant = self.graph.producers[value]
        if (array := self._kept.get(value)) is None:
            array = load(constant, constant.form.data, value.type.element)
            if array.nbytes <= self._room:
                self._room -= array.nbytes
                self._kept[value] = array
        frame[value] = self._given(array, constant)
        return frame[value]

    def _access(self, operation: Operation, operands: list[Tensor]) -> list[Tensor]:
        name = variable_name(operation)
        if operation.name == "tosa.variable_write":
            self._variables[name] = operands[0]
        if operation.name != "tosa.variable_read":
            return []
        if name not in self._variables:
            declaration = self.declarations.get(name)
            initial = declaration.form.attributes.get("initial_value") if declaration else None
            if not isinstance(initial, Constant):
                message = f"the variable {name!r} is read before anything is written to it"
                hint = "Give it an initial value."
                raise StoppedError(operation, "variable-unwritten", message, hint)
            array = load(operation, initial, operation.results[0].type.element)
            self._variables[name] = self._given(array)
        _require_shapes(operation, operation.results, [self._variables[name]])
        return [self._variables[name]]

    def _left_in(self, name: str | None) -> Tensor:
        """A variable that holds nothing gives an empty tensor."""
        if name in self._variables:
            return self._variables[name]
        initial = self.declarations[name].form.attributes.get("initial_value")
        if not isinstance(initial, Constant):
            return Tensor(numpy.zeros(0))
        return Tensor(load(self.declarations[name], initial, initial.type.element))

    @cached_property
    def declarations(self) -> dict[str | None, Operation]:
        operations = walk([*self.graph.surroundings, *self.graph.roots])
        return {variable_name(each): each for each in operations if each.name == "tosa.variable"}

    def _schedule(self, block: Block) -> list[_Scheduled]:
        if id(block) not in self._schedules:
            operations = [each for each in block.operations if each.name not in DATA_ATTRIBUTES]
            live = {result for each in block.operations for result in each.results}
            live.update(block.arguments)
            schedule = []
            for operation in reversed(operations):
                captured = captured_values(operation, self._captures) if operation.regions else ()
                last_used = live.intersection([*operation.operands, *operation.results, *captured])
                live -= last_used
                schedule.append(_Scheduled(operation, list(last_used)))
            self._schedules[id(block)] = schedule[::-1]
        return self._schedules[id(block)]


def _truth(operation: Operation, condition: Tensor) -> bool:
    if condition.array.size != 1:
        message = f"its condition has {condition.array.size} elements, but must have one"
        hint = "Reduce it with tosa.reduce_any or tosa.reduce_all."
        raise StoppedError(operation, "condition", message, hint)
    return bool(condition.array.item())


def _require_shapes(operation: Operation, values: Iterable[Value], given: list[Tensor]) -> None:
    """Where a dynamic size meets a static one, only a run can tell whether they agree."""
    for value, (array, _) in zip(values, given, strict=True):
        if value.type.shape != array.shape and not shapes_agree(value.type.shape, array.shape):
            message = f"a tensor of shape {show(array.shape)} is passed as {value.type}"
            hint = "Give the inputs shapes that the graph was made for."
            raise StoppedError(operation, "dimension-mismatch", message, hint)
