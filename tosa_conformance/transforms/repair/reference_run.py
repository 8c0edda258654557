"""What a graph gives on the user's inputs, which it must still give after each fix."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ...dialect.kernels import Array
from ...interpreter.comparison import Difference, aligned, coarsest_type, compare
from ...interpreter.execution import RandomInputs, on_drawn_inputs
from ...interpreter.inputs import bind_input, bind_inputs
from ...interpreter.interpreter import Interpreter, Observer
from ...interpreter.steps import StoppedError
from ...interpreter.tracing import Tensor
from ...ir import Operation, Shape, Value, walk
from ...ir.errors import TosaInputError, UsageError
from ...ir.functions import ends_of, entry_function
from ...ir.wording import show
from ..rewriting.rewriter import Rewriter
from .parts import Part, PassDiff

_Faults = dict[tuple[Operation, str], str]  # messages, by the input's operation and the rule


class DifferenceError(Exception):
    """`culprits` are the operations to blame, as far as they are known."""

    def __init__(
        self, message: str, culprits: Sequence[Operation] = (), *, has_results: bool = False
    ) -> None:
        super().__init__(message)
        self.has_results = has_results
        self.culprits = culprits


class ReferenceRun:
    """`shapes` are those that the user names. Raises StoppedError if the graph cannot be run."""

    def __init__(self, rewriter: Rewriter, inputs: Any, shapes: Mapping[Value, Shape]) -> None:
        self._rewriter = rewriter
        self._function = entry_function(rewriter.graph)
        if isinstance(inputs, RandomInputs):
            inputs = on_drawn_inputs(rewriter.graph, self._function, shapes=shapes).inputs
        self._inputs = bind_inputs(self._function, inputs)
        for index, argument in enumerate(ends_of(self._function)[0]):
            found, named = self._inputs[index].shape, shapes.get(argument)
            if named is not None and found != named:
                raise UsageError(
                    f"input {index} is given the shape {show(named)}, but its array has"
                    f" {show(found)}"
                )
        self._element = coarsest_type(walk(rewriter.graph.roots))
        self._results, self._faults = self._run()
        self._first_results = self._results
        self.largest_difference = 0.0  # from the source's results
        self.broken_rules = _rules_of(self._faults)

    def require_same(self) -> None:
        """Raises DifferenceError."""
        results, faults = self._run_changed()
        for index, pair in enumerate(zip(results, self._results, strict=True)):
            if text := self._difference(*pair):
                raise DifferenceError(f"on your inputs, result {index} {text}", has_results=True)
        for (operation, rule), message in faults.items():
            if (operation, rule) not in self._faults:
                raise DifferenceError(f"on your inputs, {message}", [operation])
        self._keep(results, faults)

    def accept(self) -> None:
        """After a fix that may change results, those of later fixes are held to the new ones."""
        self._results, self._faults = self._run_changed()
        self._keep(self._results, self._faults)

    def first_difference(self, diff: PassDiff) -> tuple[Part, str] | None:
        """Runs the graph before and after a pass, to find the first part whose value differs."""
        parts = {part.new.output: part for part in diff.parts() if part}
        earlier: dict[Value, list[Array]] = {part.old.output: [] for part in parts.values()}
        found: list[tuple[Part, str]] = []

        def record(operation: Operation, arrays: Sequence[Array]) -> None:
            for value, array in zip(operation.results, arrays, strict=False):
                earlier.get(value, []).append(array)

        def check(operation: Operation, arrays: Sequence[Array]) -> None:
            for value, array in zip(operation.results, arrays, strict=False):
                part = None if found else parts.get(value)
                waiting = earlier[part.old.output] if part else []
                text = waiting and self._difference(Tensor(array), Tensor(waiting.pop(0)))
                if part and text:
                    found.append((part, text))

        diff.before.restore()
        self._run(record)
        diff.after.restore()
        self._run(check)
        return next(iter(found), None)

    def _run_changed(self) -> tuple[list[Tensor], _Faults]:
        try:
            return self._run()
        except StoppedError as stop:
            raise DifferenceError(f"on your inputs, {stop}") from None

    def _keep(self, results: list[Tensor], faults: _Faults) -> None:
        pairs = zip(results, self._first_results, strict=True)
        gaps = (_compared(*pair).largest for pair in pairs)
        self.largest_difference = max(gaps, default=0)
        self.broken_rules = _rules_of(faults)

    def _run(self, observe: Observer | None = None) -> tuple[list[Tensor], _Faults]:
        inputs = []
        for index, argument in enumerate(ends_of(self._function)[0]):
            try:
                inputs.append(bind_input(self._inputs[index], argument, index, reshaping=True))
            except TosaInputError as error:
                raise DifferenceError(f"your {error}", self._rewriter.users_of(argument)) from None
        interpreter = Interpreter(self._rewriter.graph, observe=observe)
        results, original = interpreter.call(self._function, inputs), self._rewriter.edits.original
        findings = interpreter.tracer.findings.values()
        return results, {(original(each), found.rule): found.message for each, found in findings}

    def _difference(self, found: Tensor, expected: Tensor) -> str:
        element = "f32" if self._element == "f64" else self._element  # as it will be narrowed
        return _compared(found, expected, element).text


def _rules_of(faults: _Faults) -> tuple[str, ...]:
    return tuple(dict.fromkeys(rule for _, rule in faults))


def _compared(found: Tensor, expected: Tensor, element: str = "f64") -> Difference:
    array = aligned(found.array, expected.array)
    return compare(array, expected.array, element, where=expected.is_unmarked)
