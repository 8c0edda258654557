from dataclasses import replace
from random import Random

import pytest

from harness.differential.sound import sound_case
from harness.graphs import op
from tosa_conformance import TosaValidationOptions, minimal_target, validate
from tosa_conformance.dialect import spec


def one_part_less(options):
    changes = [{"profiles": options.profiles - {each}} for each in options.profiles]
    changes += [{"extensions": options.extensions - {each}} for each in options.extensions]
    changes += [{"level": "8k"}] * (options.level != "8k")
    return changes + [{"specification_version": "1.0"}] * (options.specification_version != "1.0")


def passes(graph, options, change):
    try:
        return validate(graph, replace(options, **change)).ok
    except ValueError:  # an extension has lost its profile or version
        return False


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(spec.operator_names()))
def test_the_smallest_target_passes_and_has_nothing_to_spare(name):
    for seed in range(3):
        graph = sound_case(name, Random(seed)).text()
        options = minimal_target(graph)
        assert options.strict_op_spec_alignment
        assert validate(graph, options).ok
        assert not any(passes(graph, options, change) for change in one_part_less(options))


@pytest.mark.parametrize(
    ("graph", "target"),
    [
        (op("abs", ["?xf32"], "?xf32"), "TOSA-1.0+FP"),
        (op("cast", ["2xbf16"], "2xf8E5M2"), "TOSA-1.0+FP+bf16+fp8e5m2+8k"),
        (op("add", ["2xi32", "2xi32"], "2xi32"), "TOSA-1.0+INT+8k"),
        (op("abs", ["2xi64"], "2xi64"), "TOSA-1.1+INT+int64+8k"),
        (op("mul", ["2xf32", "2xf32", "1xi8"], "2xf32"), "TOSA-1.0+FP+dynamic+8k"),
    ],
)
def test_known_answers(graph, target):
    assert minimal_target(graph) == TosaValidationOptions.parse(target)


def test_the_modules_own_target_plays_no_part():
    env = '#tosa.target_env<specification_version = "1.1.draft", level = none, profiles = [pro_int], extensions = [int64]>'
    graph = f"module attributes {{tosa.target_env = {env}}} {{ {op('exp', ['2xf32'], '2xf32')} }}"
    assert minimal_target(graph) == TosaValidationOptions.parse("TOSA-1.0+FP+8k")


def test_no_target_allows_f64():
    assert minimal_target(op("abs", ["2xf64"], "2xf64")) is None
