"""Compares two graphs, function by function, and says what was run and what was not reached."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from ..dialect.bounds import Bounds
from ..dialect.kernels import Array
from ..ir import Finding, Graph, Located, Operation, Value
from ..ir.graph import ends_of, functions_by_name, is_public, only_entry, root_of
from ..ir.messages import TosaInputError, UsageError, counted, listed
from ..validator import check, fatal_findings
from .domains import InputRanges, bounds_by_argument, paired_inputs, shared_domains
from .execution import ANY_TARGET
from .inputs import bind_inputs, in_order
from .listeners import Progress
from .pairs import GIVEN, Difference, Pair
from .runner import Runner
from .sampling import Draw, draw_inputs
from .search import Search
from .tolerance import Side, require_tolerance

_REGIONS = {"tosa.cond_if": ("the then branch", "the else branch")}
_NAMES_SHOWN = 4
_ROOM = 1 << 28  # bytes of each graph's weights that stay decoded
_VALUES_PART = "The two graphs part here. If this is rounding that you accept, pass a tolerance."
_KEEP = "Keep it as the other graph has it."


@dataclass
class Outcome:
    """`finding` is at an operation of the later graph. `inputs` are those of its `function`."""

    finding: Located | None = None
    function: str | None = None
    inputs: tuple[Array, ...] | None = None
    compared: str = ""  # what was run, in words
    notes: list[str] = field(default_factory=list)


@dataclass
class Comparison:
    """Without `inputs` it searches. With `by_entry`, the entry functions may have other names."""

    before: Graph
    after: Graph
    inputs: Any = None
    input_ranges: InputRanges | None = None
    tolerance: float | None = None
    finite: bool = False
    by_entry: bool = False
    any_rank: bool = False
    progress: Progress | None = None
    only: str | None = None  # the one function to compare

    def run(self) -> Outcome:
        """Raises TosaInputError if a function cannot be compared, and no other differs."""
        require_tolerance(self.tolerance)
        functions = self._functions()
        self._bounds = self._stated_bounds(list(functions.values()))
        self._faults = faults_of_meaning(self.before) | faults_of_meaning(self.after)
        self._runners = Runner(self.before, _ROOM), Runner(self.after, _ROOM)
        self._counterparts = functions_by_name(self.after)
        outcome, errors = Outcome(), []
        pairs: dict[str, Pair] = {}
        for done, (name, function) in enumerate(functions.items()):
            progress = self.progress and partial(self._tell, done, len(functions))
            try:
                pair, difference = self._compared(name, function, progress)
            except TosaInputError as error:
                errors.append(error)
                continue
            pairs |= {name: pair} if pair else {}
            if difference:
                hint = (
                    _VALUES_PART
                    if difference.mismatch and difference.mismatch.at is not None
                    else _KEEP
                )
                finding = Finding("result-mismatch", difference.message, hint, is_observed=True)
                inputs = tuple(difference.draw.arrays)
                return Outcome((difference.operation, finding), name, inputs, f"@{name}")
        if errors:
            raise errors[0]
        outcome.compared = self._in_words(pairs)
        outcome.notes = [*self._left_out(functions), *_unreached(list(pairs.values()))]
        return outcome

    def _functions(self) -> dict[str, Operation]:
        """Given inputs are for the entry, or else for each function that takes them."""
        every = _public_functions(self.before)
        if not every:
            raise TosaInputError("there is no function to compare", _file_of(self.before))
        if self.only is not None:
            return {self.only: every[self.only]}
        if self.inputs is None:
            return every
        entry = only_entry(self.before)
        chosen = {name: each for name, each in every.items() if each is entry}
        chosen = chosen or {name: each for name, each in every.items() if self._takes_inputs(each)}
        if not chosen:
            names = listed(f"@{name}" for name in list(every)[:_NAMES_SHOWN])
            raise TosaInputError(
                f"no function takes these inputs: not {names}", _file_of(self.before)
            )
        return chosen

    def _takes_inputs(self, function: Operation) -> bool:
        try:
            bind_inputs(function, self.inputs)
        except TosaInputError:
            return False
        return True

    def _stated_bounds(self, functions: Sequence[Operation]) -> dict[Value, Bounds]:
        """Ranges are for the entry, or else for each function with so many inputs."""
        if self.input_ranges is None:
            return {}
        if self.inputs is not None:
            raise UsageError("ranges are for a search, but given inputs are run alone")
        entry = only_entry(self.before)
        count = len(self.input_ranges) if isinstance(self.input_ranges, Sequence) else None
        chosen = (
            [entry] if entry else [each for each in functions if len(ends_of(each)[0]) == count]
        )
        return {
            argument: bounds
            for function in chosen or functions
            for argument, bounds in bounds_by_argument(function, self.input_ranges).items()
        }

    def _compared(
        self, name: str, function: Operation, progress: Progress | None
    ) -> tuple[Pair | None, Difference | None]:
        if fault := self._faults.get(root_of(self.before, function)):
            cause = f"this graph has no meaning to compare with: {_in_words(fault)}"
            raise self.before.error_at(fault[0], cause)
        counterpart = self._counterpart(name, function)
        if counterpart is None:
            return None, self._without_a_run(function, self.after.roots[-1], f"@{name} is missing")
        if fault := self._faults.get(root_of(self.after, counterpart)):
            message = f"it has no result, as {fault[1].message} ({fault[1].rule})"
            return None, self._without_a_run(function, fault[0], message)
        before, after = Side(self._runners[0], function), Side(self._runners[1], counterpart)
        pair = Pair.of(before, after, self.tolerance, any_rank=self.any_rank)
        try:
            difference = self._difference(pair, progress)
        except TosaInputError as error:
            raise error if error.place else self.after.error_at(counterpart, error.cause) from None
        if not (difference or pair.draws):
            cause = f"nothing was compared, as @{name} has no predictable result on any data tried"
            raise self.before.error_at(function, cause)
        return pair, difference and pair.located(difference)

    def _counterpart(self, name: str, function: Operation) -> Operation | None:
        found = self._counterparts.get(name)
        if found and (is_public(found) or not is_public(function)):
            return found
        return (
            only_entry(self.after)
            if self.by_entry and function is only_entry(self.before)
            else None
        )

    def _difference(self, pair: Pair, progress: Progress | None) -> Difference | None:
        functions = pair.before.function, pair.after.function
        if self.inputs is not None:
            paired_inputs(*functions, any_rank=self.any_rank)
            return pair.on(Draw(GIVEN, self._given(*functions)))
        domains = shared_domains(
            self.before, *functions, self._bounds, finite=self.finite, any_rank=self.any_rank
        )
        return Search(pair, domains).run(progress=progress)

    def _given(self, function: Operation, counterpart: Operation) -> list[Array]:
        """In the earlier function's types. Their names may be those of either."""
        try:
            inputs = in_order(self.inputs, function, "input")
        except TosaInputError:
            if not isinstance(self.inputs, Mapping):
                raise
            inputs = in_order(self.inputs, counterpart, "input")
        return bind_inputs(function, inputs, reshaping=self.any_rank or self.by_entry)

    def _without_a_run(self, function: Operation, place: Operation, message: str) -> Difference:
        """Any inputs show such a difference."""
        try:
            is_given = self.inputs is not None
            arrays = (
                bind_inputs(function, self.inputs)
                if is_given
                else draw_inputs(self.before, function)
            )
        except TosaInputError:
            arrays = []
        return Difference(place, message, Draw(GIVEN, arrays))

    def _tell(self, done: int, total: int, share: float) -> None:
        assert self.progress is not None
        self.progress((done + share) / total)

    def _in_words(self, pairs: Mapping[str, Pair]) -> str:
        names = listed(f"@{name}" for name in pairs)
        what = names if len(pairs) <= _NAMES_SHOWN else counted(len(pairs), "function")
        if self.inputs is not None:
            return f"{what}, on your inputs"
        if not any(ends_of(each.before.function)[0] for each in pairs.values()):
            return f"{what}, without inputs"
        draws = counted(sum(each.draws for each in pairs.values()), "set")
        within = " within your ranges" if self._bounds else ""
        return f"{what}, on {draws} of {'finite ' * self.finite}hostile inputs{within}"

    def _left_out(self, compared: Mapping[str, Operation]) -> list[str]:
        others = [f"@{name}" for name in _public_functions(self.before) if name not in compared]
        return (
            [f"your inputs are not for {listed(others)}, so not compared"]
            if others and not self.only
            else []
        )


def _public_functions(graph: Graph) -> dict[str, Operation]:
    functions = functions_by_name(graph)
    return {name: each for name, each in functions.items() if is_public(each)} or functions


def faults_of_meaning(graph: Graph) -> dict[Operation, Located]:
    """The first of each chunk."""
    fatal = fatal_findings(check(graph, ANY_TARGET))
    return {root_of(graph, each[0]): each for each in reversed(fatal)}


def _unreached(pairs: Sequence[Pair]) -> list[str]:
    notes: dict[str, None] = {}
    for pair in pairs:
        for side, owner, position in pair.unreached():
            region = _REGIONS.get(owner.name, ("the condition", "the body"))[position]
            place = side.runner.graph.locate(owner)
            whose = "the earlier graph" if side is pair.before else "the later graph"
            notes[f"no data reached {region} of the {owner.name} at {place}, in {whose}"] = None
    return list(notes)


def _in_words(fault: Located) -> str:
    operation, finding = fault
    return f"{operation.name}: {finding.message} [{finding.rule}]"


def _file_of(graph: Graph) -> str | None:
    return graph.locate(graph.roots[0]).file
