"""Holds a repair to what every repair promises, and runs its result on Arm's reference model."""

import subprocess
from dataclasses import replace

import numpy

from harness import reference_model
from harness.peers import TOSA_OPT
from tosa_conformance import TosaValidationOptions, repair, validate
from tosa_conformance.validator.options.strings import as_attach_options

PLAIN = TosaValidationOptions.parse("TOSA-1.0+INT+FP+8k")


def mended(graph, fixes, options=PLAIN, **settings):
    """The repaired text. tosa-opt takes it, and a second repair changes nothing."""
    assert validate(graph, options).diagnostics, graph
    result = repair(graph, options, **settings)
    assert result.report.diagnostics == (), f"{result}\n{graph}"
    assert set(fixes.split()) <= {change.fix for change in result.changes}, str(result)
    again = repair(result.module, options, safety="approximate")
    assert (again.module, again.changes) == (result.module, ())
    target = f"--tosa-attach-target={as_attach_options(options)}"
    judged = subprocess.run(
        [TOSA_OPT, target, "--tosa-validate=strict-op-spec-alignment"],
        input=result.module,
        text=True,
        capture_output=True,
    )
    assert judged.returncode == 0, judged.stderr
    return result.module


def assert_computes(graph, inputs, *expected, tolerance=1e-5):
    for found, wanted in zip(reference_model.run(graph, inputs), expected, strict=True):
        wanted = numpy.asarray(wanted)
        slack = tolerance if wanted.dtype.kind == "f" else 0
        numpy.testing.assert_allclose(
            found.astype(float).ravel(),
            wanted.astype(float).ravel(),
            slack,
            slack,
            err_msg=str(graph)[:3000],
        )


def typed(shape, element):
    return "x".join([*map(str, shape), element])


def random_array(random, shape, element, reach=100):
    if element == "i1":
        return random.random(shape) < 0.5
    if element.startswith("i"):
        half = 1 << (int(element[1:]) - 1)
        return random.integers(max(-half, -reach), min(half, reach), shape).astype(
            f"i{int(element[1:]) // 8}"
        )
    return (random.integers(-reach, reach, shape) / 8).astype(
        "f4" if element == "bf16" else f"f{int(element[1:]) // 8}"
    )


def random_shape(random, rank=None, largest=4):
    return random.integers(1, largest + 1, rank or random.integers(1, 4)).tolist()


BRANCHING = replace(PLAIN, extensions="controlflow")
