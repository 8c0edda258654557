"""What the rules recall from earlier graphs changes no verdict, and keeps nothing alive."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest

from harness.differential.mutations import mutate
from harness.differential.sound import sound_case
from harness.graphs import DRAFT, STRICT, broken_rules, op
from tosa_conformance import TosaValidationOptions, validate
from tosa_conformance.dialect import spec
from tosa_conformance.formats.mlir.document import TextFile
from tosa_conformance.formats.mlir.scanner import Source
from tosa_conformance.validator import SPECIFICATION, check, engine_for, memory
from tosa_conformance.validator.rules import RuleSet, rule


def sliced(start, length=4):
    return op("slice", [f"{length}xf32", [start], [2]], "2xf32")


def test_a_rule_runs_once_for_two_graphs():
    calls = []
    counting = engine_for(SPECIFICATION | RuleSet([rule("slice")(lambda _: calls.append(1) or ())]))
    for start in (1, 1, 2, 1):
        check(TextFile(sliced(start)).graph(), STRICT, counting)
    assert len(calls) == 2


def test_the_contents_of_constants_and_the_target_count():
    assert [broken_rules(sliced(start)) for start in (2, 3)] == [[], ["slice-bounds"]]
    high = op("abs", ["1x1x1x1x1x1x2xf32"], "1x1x1x1x1x1x2xf32")
    assert validate(high, TosaValidationOptions(level="none")).ok
    assert not validate(high).ok


def test_two_devices_of_one_name_are_two_targets():
    devices = [{"name": "mine", "target": "TOSA-1.0+INT+8k", "max-rank": rank} for rank in (2, 1)]
    graph = op("abs", ["2x2xi32"], "2x2xi32")
    assert [validate(graph, TosaValidationOptions(device=each)).ok for each in devices] == [
        True,
        False,
    ]


def test_it_is_bounded(monkeypatch):
    monkeypatch.setattr(memory, "_MOST_REMEMBERED", 10)
    for length in range(4000, 4030):
        assert validate(sliced(0, length), STRICT).ok
    assert 0 < len(memory.memory_for(SPECIFICATION, STRICT.target())) <= 10


def test_it_holds_nothing_of_the_input(monkeypatch):
    sources, make = weakref.WeakSet(), Source.__init__
    monkeypatch.setattr(
        Source, "__init__", lambda self, *rest: sources.add(self) or make(self, *rest)
    )
    weight = f'dense<"0x{"00" * 400}"> : tensor<100xf32>'
    validate(op("abs", ["77xf32"], "77xf32", f"own = {weight}"))
    validate(op("identity", [f'101xf32="0x{"00" * 404}"'], "101xf32"))
    gc.collect()
    assert not sources


@pytest.mark.slow
def test_threads_get_the_verdicts_of_an_engine_without_memory(monkeypatch):
    texts = []
    for name in sorted(spec.operator_names()):
        for seed in range(6):  # a graph comes sound, and then with single faults
            case = sound_case(name, Random(0))
            if seed:
                mutate(case, Random(seed))
            texts.append(case.text())

    def findings(text, engine=None):
        return [finding for _, finding in check(TextFile(text).graph(), DRAFT, engine).findings]

    forgetful = engine_for(caching=False)
    expected = [findings(text, forgetful) for text in texts]
    monkeypatch.setattr(memory, "_MOST_REMEMBERED", 100)
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(findings, texts * 2)) == expected * 2
