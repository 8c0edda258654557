"""A quick slice of the comparisons whose long runs are in benchmarks/."""

import re
from pathlib import Path

import pytest

from benchmarks import arm_generator
from benchmarks.differential.compare import UNEXPLAINED, draw_cases, judge
from benchmarks.differential.known import KNOWN
from tosa_conformance import spec


@pytest.mark.parametrize("operator", sorted(spec.operator_names()))
def test_every_disagreement_has_an_explanation(operator):
    cases = draw_cases(operator, count=5, seed=0)
    assert cases
    for case in cases:
        for oracle, outcome, details in judge(case):
            assert outcome != UNEXPLAINED, f"{oracle}\n{details}\n{case.text()}"


def test_every_explanation_is_in_the_docs():
    page = (Path(__file__).parent.parent / "docs" / "differences.md").read_text("utf-8")
    assert set(re.findall(r"^\| `([a-z-]+)` \|", page, re.MULTILINE)) == {
        each.name for each in KNOWN
    }


def test_arms_generator():
    assert arm_generator.main(["--samples", "6", "--operators", "add", "slice", "argmax"]) == 0
