"""What a graph gives on the user's inputs, which it must still give after each fix."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from ...interpreter.comparison import Difference, aligned, coarsest_type, compare
from ...interpreter.execution import RandomInputs, on_drawn_inputs
from ...interpreter.inputs import bind_input, bind_inputs
from ...interpreter.listeners import Listener, Tensor
from ...interpreter.runner import Runner
from ...interpreter.steps import StoppedError
from ...ir import Operation, Shape, Value, walk
from ...ir.graph import ends_of, entry_function
from ...ir.messages import TosaInputError, UsageError, show
from ..rewriter import Rewriter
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


class _Recorder(Listener):
    """Keeps what some values hold, each time that they are computed."""

    def __init__(self, wanted: Collection[Value]) -> None:
        self._wanted = wanted
        self.values: dict[Value, list[Tensor]] = {}

    def finished(self, operation: Operation, operands: list[Tensor], results: list[Tensor]) -> None:
        for value, tensor in zip(operation.results, results, strict=False):
            if value in self._wanted:
                self.values.setdefault(value, []).append(Tensor(tensor.array))


class ReferenceRun:
    """`shapes` are those that the user names. Raises StoppedError if the graph cannot be run."""

    def __init__(self, rewriter: Rewriter, inputs: Any, shapes: Mapping[Value, Shape]) -> None:
        self._rewriter = rewriter
        self._function = entry_function(rewriter.graph)
        if isinstance(inputs, RandomInputs):
            inputs = on_drawn_inputs(Runner(rewriter.graph), self._function, shapes=shapes).inputs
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
        old, new = _Recorder({part.old.output for part in parts.values()}), _Recorder(parts)
        diff.before.restore()
        self._run(old)
        diff.after.restore()
        self._run(new)
        for value, tensors in new.values.items():
            for pair in zip(tensors, old.values.get(parts[value].old.output, ()), strict=False):
                if text := self._difference(*pair):
                    return parts[value], text
        return None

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

    def _run(self, *listeners: Listener) -> tuple[list[Tensor], _Faults]:
        inputs = []
        for index, argument in enumerate(ends_of(self._function)[0]):
            try:
                inputs.append(bind_input(self._inputs[index], argument, index, reshaping=True))
            except TosaInputError as error:
                raise DifferenceError(f"your {error}", self._rewriter.users_of(argument)) from None
        results, findings = Runner(self._rewriter.graph).run(self._function, inputs, *listeners)
        if results is None:
            operation, stop = findings[-1]
            raise StoppedError(operation, stop.rule, stop.message, stop.hint)
        original = self._rewriter.edits.original
        return results, {(original(each), found.rule): found.message for each, found in findings}

    def _difference(self, found: Tensor, expected: Tensor) -> str:
        element = "f32" if self._element == "f64" else self._element  # as it will be narrowed
        return _compared(found, expected, element).text


def _rules_of(faults: _Faults) -> tuple[str, ...]:
    return tuple(dict.fromkeys(rule for _, rule in faults))


def _compared(found: Tensor, expected: Tensor, element: str = "f64") -> Difference:
    array = aligned(found.array, expected.array)
    return compare(array, expected.array, element, where=expected.is_unmarked)
