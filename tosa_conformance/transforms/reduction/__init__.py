"""Cuts a graph down to what still shows a fault."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import TypeVar

from ...dialect.kernels import Array
from ...interpreter.listeners import Listener, Tensor
from ...interpreter.runner import Runner
from ...interpreter.wrappers import WRAPPERS
from ...ir import DATA_ATTRIBUTES, Graph, Operation, Value, blocks, walk
from ...ir.graph import ends_of, entry_function, functions_by_name, only_entry
from ...ir.operations import STRUCTURE
from .candidates import (
    Candidate,
    Changes,
    bodies_to_inline,
    can_be_zeros,
    changed,
    has_free_signature,
    is_weight,
    stand_in_for,
)

Item = TypeVar("Item")
Inputs = list[Array] | None

_KNOWN = (*STRUCTURE, *DATA_ATTRIBUTES, *WRAPPERS, "tensor.cast")
_HEAVY = 1 << 22  # elements of weights, which then go first even if that changes what flows
_MOST_RECORDED = 1 << 28  # bytes of values that one run keeps for later candidates
_MOST_INLINED = 256  # a recursion could be inlined without end


class Reducer:
    """`fails` gets each candidate with its inputs. The last one that fails is the smallest."""

    def __init__(
        self, graph: Graph, inputs: Inputs, fails: Callable[[Graph, Inputs], bool]
    ) -> None:
        _require_known_types(graph)
        self._graph, self._inputs = graph, inputs
        self._fails = fails
        self._values = _Values(graph, inputs)
        self._best: tuple[Graph, Inputs] | None = None  # since `_graph`

    def run(self) -> None:
        weights = sum(each.results[0].type.size or 0 for each in self._all(is_weight))
        if weights and (self._inputs is None or weights > _HEAVY):
            self._try(Changes(splats=set(self._all(is_weight))))
            self._adopt()
        self._drop_among(list(self._graph.roots), keeps_one=True)
        self._drop_among(self._spare_functions(), keeps_one=self._inputs is None)
        self._cut()
        for _ in range(_MOST_INLINED):
            if not self._inline_one():
                break
            self._cut()
        self._drop_among(self._inner_operations())
        self._keep_fewest(self._all(_can_be_bypassed), lambda gone: Changes(bypassed=gone))
        self._keep_fewest(self._spare_results(), lambda gone: Changes(unreturned=gone))
        self._keep_fewest(self._all(is_weight), lambda gone: Changes(splats=gone))
        if self._best is None:  # not even what is unused has gone
            self._try(Changes())

    def _cut(self) -> None:
        for name in functions_by_name(self._graph):
            function = functions_by_name(self._graph).get(name)
            if function and has_free_signature(self._graph, function):
                body = function.regions[0][0].operations[:-1]
                computing = [each for each in body if each.name not in DATA_ATTRIBUTES]
                self._drop_among(computing, keeps_one=True)

    def _inline_one(self) -> bool:
        for operation in walk(self._graph.roots):
            for body in bodies_to_inline(self._graph, operation):
                if operation not in walk(body.operations) and self._try(
                    Changes(inlined={operation: body})
                ):
                    self._adopt()
                    return True
        return False

    def _drop_among(self, operations: list[Operation], *, keeps_one: bool = False) -> None:
        self._keep_fewest(operations, lambda gone: Changes(dropped=gone), not keeps_one)

    def _keep_fewest(
        self, items: list[Item], without: Callable[[set[Item]], Changes], may_keep_none: bool = True
    ) -> None:
        """The shortest start that fails ends with a needed item. Then the same, ahead of that."""
        needed: list[Item] = []

        def fails_with(count: int) -> bool:
            return self._try(without(set(items).difference(needed, items[:count])))

        left = len(items)  # so many are known to fail, with those that are needed
        while left and not ((needed or may_keep_none) and fails_with(0)):
            too_few, step = 0, 1 if needed else left  # a neighbour is the likeliest next
            while left - too_few > 1:
                count = max(left - step, (left + too_few) // 2)
                too_few, left = (too_few, count) if fails_with(count) else (count, left)
                step *= 8
            left -= 1
            needed.append(items[left])
        self._adopt()

    def _try(self, changes: Changes) -> bool:
        candidate = changed(self._graph, changes)
        inputs = self._values.for_inputs_of(candidate)
        is_runnable = inputs is not None or self._inputs is None
        if has_failed := is_runnable and self._fails(candidate.graph, inputs):
            self._best = candidate.graph, inputs
        return has_failed

    def _adopt(self) -> None:
        if self._best and self._best[0] is not self._graph:
            self._graph, self._inputs = self._best
            self._values = _Values(*self._best)

    def _all(self, is_wanted: Callable[[Operation], bool]) -> list[Operation]:
        return list(filter(is_wanted, walk(self._graph.roots)))

    def _spare_functions(self) -> list[Operation]:
        """Inputs are for the entry, which then stays."""
        entry = None if self._inputs is None else only_entry(self._graph)
        functions = functions_by_name(self._graph).values()
        spare = (each for each in functions if each is not entry and each not in self._graph.roots)
        return [each for each in spare if has_free_signature(self._graph, each)]

    def _inner_operations(self) -> list[Operation]:
        """Those in regions and in called functions, whose results cannot become inputs."""
        return [
            operation
            for owner in walk(self._graph.roots)
            if owner.name != "builtin.module" and not has_free_signature(self._graph, owner)
            for block in blocks(owner)
            for operation in block.operations[:-1]
            if operation.operands
            and all(
                stand_in_for(operation, each) or can_be_zeros(each) for each in operation.results
            )
        ]

    def _spare_results(self) -> list[Value]:
        """Those that the function uses too."""
        functions = self._all(lambda each: has_free_signature(self._graph, each))
        results = (value for each in functions for value in ends_of(each)[1].operands)
        return [each for each in results if len(self._graph.users[each]) > 1]


def _can_be_bypassed(operation: Operation) -> bool:
    return bool(operation.results) and all(
        stand_in_for(operation, each) for each in operation.results
    )


class _Values(Listener):
    """What flows in a graph's entry function on its inputs, which is run when it is asked for."""

    def __init__(self, graph: Graph, inputs: Inputs) -> None:
        self._graph, self._inputs = graph, inputs
        self._known: dict[Value, Array] = {}
        self._wanted: Collection[Value] = ()
        self._room = _MOST_RECORDED

    def for_inputs_of(self, candidate: Candidate) -> Inputs:
        """None without inputs, or if the run stops too early."""
        if self._inputs is None or (entry := only_entry(candidate.graph)) is None:
            return None
        function = entry_function(self._graph)
        self._known.update(zip(ends_of(function)[0], self._inputs, strict=True))
        wanted = [candidate.sources.get(each) for each in ends_of(entry)[0]]
        self._wanted = set(filter(None, wanted)) - self._known.keys()
        if self._wanted:
            Runner(self._graph).run(function, self._inputs, self)
        found = [self._known[each] for each in wanted if each in self._known]
        return found if len(found) == len(wanted) else None

    def finished(self, operation: Operation, operands: list[Tensor], results: list[Tensor]) -> None:
        for value, (array, _) in zip(operation.results, results, strict=False):
            if value not in self._known and (value in self._wanted or array.nbytes <= self._room):
                self._known[value] = array
                self._room -= array.nbytes


def _require_known_types(graph: Graph) -> None:
    """The reader passes over most operations of other dialects, so they cannot be written again."""
    for operation in walk(graph.roots):
        if not (operation.operator or operation.name in _KNOWN):
            raise graph.error_at(operation, f"reduce takes TOSA, and this is a {operation.name}")
        if operation.defects or any(region[1:] for region in operation.regions):
            cause = "reduce takes regions of one block, whose values are defined before their use"
            raise graph.error_at(operation, cause)
