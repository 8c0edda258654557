"""What a graph gives on the user's inputs, which it must still give after each fix."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..common.errors import TosaInputError
from ..graph import Operation, Value, walk
from ..graph.functions import ends_of, entry_function
from ..operators.kernels import Array
from ..operators.kernels.arrays import dtype_of
from ..rewriting.rewriter import Rewriter
from ..running.comparison import coarsest_type, compare, with_sign_of
from ..running.execution import RandomInputs
from ..running.inputs import bind_input, bind_inputs
from ..running.interpreter import Interpreter, Observer
from ..running.sampling import draw_inputs
from ..running.steps import StoppedError
from ..running.tracing import Tensor
from .parts import Changes, Part


class DifferenceError(Exception):
    """`culprits` are the operations to blame, as far as they are known."""

    def __init__(
        self, message: str, culprits: Sequence[Operation] = (), *, has_results: bool = False
    ) -> None:
        super().__init__(message)
        self.has_results = has_results
        self.culprits = culprits


class Baseline:
    """Raises StoppedError if the graph cannot be run."""

    def __init__(self, rewriter: Rewriter, inputs: Any) -> None:
        self._rewriter = rewriter
        self._function = entry_function(rewriter.graph)
        if isinstance(inputs, RandomInputs):
            inputs = draw_inputs(rewriter.graph, self._function)
        self._inputs = bind_inputs(self._function, inputs)
        self._element = coarsest_type(walk(rewriter.graph.roots))
        self._results, self._faults = self._run()
        self._first_results = self._results
        self.largest_difference = 0.0  # from the source's results, in the latest run

    def require_same(self) -> None:
        """Raises DifferenceError."""
        results, faults = self._run_changed()
        for index, pair in enumerate(zip(results, self._results, strict=True)):
            if text := self._difference(*pair):
                raise DifferenceError(f"on your inputs, result {index} {text}", has_results=True)
        for operation, rule in faults.keys() - self._faults.keys():
            raise DifferenceError(f"on your inputs, {faults[operation, rule]}", [operation])

    def accept(self) -> None:
        """After a fix that may change results, those of later fixes are held to the new ones."""
        self._results, self._faults = self._run_changed()

    def first_difference(self, changes: Changes) -> tuple[Part, str] | None:
        """Runs the graph before and after a pass, to find the first part whose value differs."""
        parts = {part.new.output: part for part in changes.parts() if part}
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

        changes.before.restore()
        self._run(record)
        changes.after.restore()
        self._run(check)
        return next(iter(found), None)

    def _run_changed(self) -> tuple[list[Tensor], dict[tuple[Operation, str], str]]:
        try:
            results, faults = self._run()
        except StoppedError as stop:
            raise DifferenceError(f"on your inputs, {stop}") from None
        pairs = zip(results, self._first_results, strict=True)
        gaps = (compare(*_alike(*pair), where=pair[1].is_unmarked).largest for pair in pairs)
        self.largest_difference = max(gaps, default=0)
        return results, faults

    def _run(
        self, observe: Observer | None = None
    ) -> tuple[list[Tensor], dict[tuple[Operation, str], str]]:
        """With the message of each fault, by its operation in the input and its rule."""
        inputs = []
        for index, argument in enumerate(ends_of(self._function)[0]):
            try:
                given = with_sign_of(self._inputs[index], dtype_of(argument.type.element))
                inputs.append(bind_input(given, argument, index, reshaping=True))
            except TosaInputError as error:
                raise DifferenceError(f"your {error}", self._rewriter.users_of(argument)) from None
        interpreter = Interpreter(self._rewriter.graph, observe=observe)
        results, original = interpreter.call(self._function, inputs), self._rewriter.edits.original
        findings = interpreter.tracer.findings.values()
        return results, {(original(each), found.rule): found.message for each, found in findings}

    def _difference(self, found: Tensor, expected: Tensor) -> str:
        element = "f32" if self._element == "f64" else self._element  # as it will be narrowed
        return compare(*_alike(found, expected), element, where=expected.is_unmarked).text


def _alike(found: Tensor, expected: Tensor) -> tuple[Array, Array]:
    """A fix may have lowered the rank, or made an unsigned type signless."""
    has_size = found.array.size == expected.array.size
    array = with_sign_of(found.array, expected.array.dtype)
    return array.reshape(expected.array.shape) if has_size else array, expected.array
