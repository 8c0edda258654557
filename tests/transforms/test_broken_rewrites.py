"""Breaks each rewrite on purpose, to see that the check without inputs takes it back.

A mutant has one operation that the rewrite made or changed altered: two operands swapped, the
opposite operator, or a constant off by one. One that fails validation, or whose results stay the
same on many inputs, is not counted.
With `-s`, the counts are printed.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from unittest.mock import patch

import numpy
import pytest

from harness.graphs import op
from harness.repair_samples import SAMPLES
from tosa_conformance import TosaValidationOptions, repair, run
from tosa_conformance.formats import opened
from tosa_conformance.interpreter.domains import Domain
from tosa_conformance.interpreter.sampling import Sampler
from tosa_conformance.ir import Constant, Operation, walk
from tosa_conformance.ir.graph import ends_of, entry_function
from tosa_conformance.transforms.fix_pass import FixPass
from tosa_conformance.transforms.fixes import FIXES
from tosa_conformance.transforms.repair.verifier import Verifier
from tosa_conformance.transforms.rewriter import Rewriter

Mutation = Callable[[Rewriter, Operation], bool]

_TRIALS = 12
_PAIRS = {
    "add": "sub",
    "maximum": "minimum",
    "logical_and": "logical_or",
    "reduce_max": "reduce_min",
}
_OPPOSITES = _PAIRS | {second: first for first, second in _PAIRS.items()}


def swap_operands(rewriter: Rewriter, operation: Operation) -> bool:
    *others, first, second = operation.operands[:3] if operation.operands[1:] else [None] * 2
    if operation.operator == "mul" or not first or first is second or first.type != second.type:
        return False
    rewriter.set_operands(operation, [*others, second, first, *operation.operands[3:]])
    return True


def swap_operator(rewriter: Rewriter, operation: Operation) -> bool:
    if operation.operator not in _OPPOSITES or operation not in rewriter.edits.inserted:
        return False
    operation.form = operation.form._replace(name=f"tosa.{_OPPOSITES[operation.operator]}")
    return True


def change_constant(index: int, rewriter: Rewriter, operation: Operation) -> bool:
    data = operation.form.data
    if data is None or index >= (data.type.size or 0):
        return False
    values = numpy.array(data.numpy())
    values.flat[index] = not values.flat[index] if values.dtype == bool else values.flat[index] + 1
    rewriter.set_attributes(operation, {"values": Constant.from_array(data.type, values)})
    return True


def outcomes(id: str, graph: str, options: TosaValidationOptions) -> Iterator[str]:
    for mutation in (
        swap_operands,
        swap_operator,
        *(partial(change_constant, n) for n in range(2)),
    ):
        for place in range(1000):
            unchecked, has_place = _mutant(id, graph, options, mutation, place, is_checked=False)
            if not has_place:
                break
            if unchecked is not None and not _computes_the_same(graph, unchecked):
                checked, _ = _mutant(id, graph, options, mutation, place, is_checked=True)
                yield "missed" if checked and not _computes_the_same(graph, checked) else "caught"


def _mutant(
    id: str,
    graph: str,
    options: TosaValidationOptions,
    mutation: Mutation,
    place: int,
    *,
    is_checked: bool,
) -> tuple[str | None, bool]:
    """The repaired graph if it was mutated and conforms, and whether there is such a place."""
    fix, mutated = FIXES[id], []

    def rewrite(fix_pass: FixPass, worklist: Sequence[Operation]) -> None:
        rewriter = fix_pass.rewriter
        before = {each: (each.form, each.operands) for each in walk(rewriter.graph.roots)}
        fix.rewrite(fix_pass, worklist)
        rewriter.commit()
        operations = walk(rewriter.graph.roots)
        edited = [each for each in operations if before.get(each) != (each.form, each.operands)]
        mutated.extend(mutation(rewriter, each) for each in edited[place : place + 1])

    differences = Verifier._differences if is_checked else lambda *_, **__: []
    imprecise = Verifier._imprecise if is_checked else lambda *_: {}
    with (
        patch.dict(FIXES, {id: fix._replace(rewrite=rewrite)}),
        patch.object(Verifier, "_differences", differences),
        patch.object(Verifier, "_imprecise", imprecise),
    ):
        ranges = [(-100, 100)] * 2 if id.startswith("narrow") else None
        result = repair(graph, options, input_ranges=ranges)
    return (result.module if result.ok and any(mutated) else None), bool(mutated)


def _are_close(found, expected):
    slack = 0.05 if found.itemsize > expected.itemsize else 1e-4  # for what was widened
    return numpy.allclose(
        *(each.ravel().astype(float) for each in (found, expected)), slack, slack, True
    )


def _computes_the_same(source: str, mutant: str) -> bool:
    with opened(source) as document:
        arguments, _ = ends_of(entry_function(document.graph()))
    with opened(mutant) as document:
        new_arguments, _ = ends_of(entry_function(document.graph()))
    sampler = Sampler([Domain(each.type.static_shape, each.type.element) for each in arguments])
    for _ in range(_TRIALS):
        inputs = sampler.draw("ordinary").arrays
        reshaped = [a.reshape(b.type.shape) for a, b in zip(inputs, new_arguments, strict=True)]
        expected, found = run(source, inputs).outputs, run(mutant, reshaped).outputs
        pairs = zip(found or (), expected, strict=False)
        if found is None or not all(_are_close(*pair) for pair in pairs):
            return False
    return True


@pytest.mark.slow
@pytest.mark.parametrize("id", dict.fromkeys(id for id, _, _ in SAMPLES))
def test_a_broken_rewrite_is_taken_back(id):
    counts = Counter(each for sample in SAMPLES if sample[0] == id for each in outcomes(*sample))
    print(f"{id}: {counts['caught']} of {counts.total()} caught")
    assert counts["caught"] == counts.total() > 0


def test_each_fix_that_keeps_results_has_a_sample():
    """The rules alone refuse every wrong size that the four below could write."""
    runnable = (id for id, entry in FIXES.items() if not entry.takes_invalid)
    exact = {id for id in runnable if FIXES[id].safety != "approximate"}
    without = {"input-shapes", "infer-shapes", "copy-result", "reverse-inner-axis"}
    assert exact - {id for id, _, _ in SAMPLES} == without


def test_a_rewrite_that_leaves_a_value_undefined_is_taken_back():
    def erase(fix_pass, worklist):
        fix_pass.rewriter.erase(worklist[0])

    graph = op("pow", ["2xf32", "1xf32=2.0"], "2xf32")
    with patch.dict(FIXES, {"pow-as-mul": FIXES["pow-as-mul"]._replace(rewrite=erase)}):
        assert repair(graph).module == graph
