"""A quick slice of the comparisons whose long runs are in benchmarks/."""

import re
import subprocess
from pathlib import Path

import pytest

from harness import arm_generator
from harness.differential.compare import UNEXPLAINED, draw_cases, judge
from harness.differential.known import KNOWN
from harness.graphs import chain, op
from harness.peers import TOSA_OPT
from tosa_conformance import TosaValidationOptions, validate
from tosa_conformance.dialect import spec


@pytest.mark.slow
@pytest.mark.parametrize("operator", sorted(spec.operator_names()))
def test_every_disagreement_has_an_explanation(operator):
    cases = draw_cases(operator, count=5, seed=0)
    assert cases
    for case in cases:
        for oracle, outcome, details in judge(case):
            assert outcome != UNEXPLAINED, f"{oracle}\n{details}\n{case.text()}"


def test_every_explanation_is_in_the_docs():
    page = (Path(__file__).parents[2] / "docs" / "differences.md").read_text("utf-8")
    assert set(re.findall(r"^\| `([a-z-]+)` \|", page, re.MULTILINE)) == {
        each.name for each in KNOWN
    }


@pytest.mark.slow
def test_arms_generator():
    for version in arm_generator.VERSIONS:
        counts = arm_generator.verdict_counts(version, 1, 6, ["add", "slice", "argmax"])
        assert (counts["sound"] > 0, counts["wrong"]) == (True, 0)


BILINEAR = "mode = #tosa.resize_mode<BILINEAR>"


@pytest.mark.parametrize(
    ("graph", "ours", "theirs"),
    [
        (op("row_gather", ["1x9x2xf32", "1x3xi32", "1xi32"], "1x6x2xf32"), False, True),
        (op("slice_shape", [[1, 2, 3], "1xi32", "1xi32=1"], "!tosa.shape<1>"), False, True),
        (op("reshape", ["?x6xf32", [0, 6]], "?x6xf32"), False, True),
        (
            chain(
                ["6xf32"],
                ("add_shape", [[4], [1]], "!tosa.shape<1>"),
                ("slice", [0, -1, [2]], "2xf32"),
            ),
            False,
            True,
        ),
        (op("resize", ["*xf32", [2, 1, 2, 1], [0, 0], [0, 0]], "*xf32", BILINEAR), True, False),
        (
            op("resize", ["1x?x?x1xf32", [2, 1, 2, 1], [-9, 0], [0, 0]], "1x?x?x1xf32", BILINEAR),
            False,
            False,
        ),
    ],
)
def test_the_differences_that_the_docs_list(graph, ours, theirs):
    target = "profiles=pro_fp specification_version=1.1.draft extensions=dynamic,shape level=none"
    command = [
        TOSA_OPT,
        f"--tosa-attach-target={target}",
        "--tosa-validate=strict-op-spec-alignment validate-function-signature=false",
    ]
    assert (
        subprocess.run(command, input=graph, text=True, capture_output=True).returncode == 0
    ) == theirs
    assert (
        validate(graph, TosaValidationOptions.parse(f"strict-op-spec-alignment {target}")).ok
        == ours
    )


@pytest.mark.parametrize(
    ("graph", "rule"),
    [
        (op("table", ["4xi16", "257xi16=0"], "4xi32"), "table-size"),
        (op("mul", ["2xf32", "2xf32", "1xi8=1"], "2xf32"), "mul-shift"),
        (op("mul", ["2xi32", "2xi32", "1xi8=64"], "2xi32"), "mul-shift"),
        (op("scatter", ["1x4x1xf32", "1x2xi32=0", "1x2x1xf32"], "1x4x1xf32"), "duplicate-index"),
    ],
)
def test_requires_that_tosa_opt_refuses_in_relaxed_mode(graph, rule):
    judged = subprocess.run(
        [TOSA_OPT, "--tosa-validate"], input=graph, text=True, capture_output=True
    )
    assert (judged.returncode, [each.rule for each in validate(graph).errors]) == (1, [rule])
