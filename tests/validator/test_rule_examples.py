"""Each rule is tripped by its failing example, and not by the passing one just inside it."""

from dataclasses import replace

import pytest

from tosa_conformance import validate
from tosa_conformance.api.explanations import examples
from tosa_conformance.validator.options.catalog import RULES


def test_every_rule_has_examples():
    assert examples().keys() == RULES.keys() - {
        "uint8-lowering",
        "device-file",
    }  # which no text shows


@pytest.mark.parametrize("rule", sorted(examples()))
def test_failing_example_has_that_one_fault(rule):
    failing, _ = examples()[rule]
    (diagnostic,) = failing.report().diagnostics
    assert diagnostic.rule == rule
    assert diagnostic.hint.endswith(".")
    assert diagnostic.location.line


@pytest.mark.parametrize("rule", sorted(examples()))
def test_passing_example_is_clean(rule):
    _, passing = examples()[rule]
    assert passing.report().diagnostics == ()


def test_relaxed_mode_turns_only_these_rules_into_warnings():
    warnings = set()
    for rule, (failing, _) in examples().items():
        if "// inputs" in failing.text:
            continue
        report = validate(failing.text, replace(failing.options, strict_op_spec_alignment=False))
        assert [diagnostic.rule for diagnostic in report.diagnostics] == [rule]
        if report.ok:
            warnings.add(rule)
    not_enabled = {"profile-required", "extension-required", "version-required"}
    dialect = {"inferred-dimension", "region-capture", "unsigned-type", "dialect-only-operator"}
    requires = {
        *("division-by-zero", "index-range", "int4-range", "integer-overflow"),
        *("pow-domain", "rescale-multiplier", "rescale-shift", "shape-domain"),
        *("cast-nan", "shift-range", "table-slope"),
    }
    assert warnings == not_enabled | dialect | requires | {
        "device-documented-limit",
        "device-entry-point",
        "device-tolerated",
        "foreign-operation",
        "misspelt-attribute",
        "non-finite-value",
        "pow-domain-risk",
        "table-slope-risk",
    }
