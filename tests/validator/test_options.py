import dataclasses

import pytest

from harness.graphs import broken_rules, op
from tosa_conformance import (
    Extension,
    Level,
    Profile,
    TosaInputError,
    TosaValidationOptions,
    validate,
)
from tosa_conformance.dialect import spec
from tosa_conformance.validator.options import strings

Options = TosaValidationOptions
BF16 = op("abs", ["2xbf16"], "2xbf16")


def in_module(graph, target):
    return f"module attributes {{tosa.target_env = #tosa.target_env<{target}>}} {{\n{graph}}}\n"


@pytest.mark.parametrize(
    "profiles",
    [
        "pro_int,pro_fp",
        " PRO-FP , PRO-INT",
        ["Pro_Int", Profile.PRO_FP],
        iter(["pro_fp,pro_int"]),
        Profile,
    ],
)
def test_names_have_many_spellings(profiles):
    options = Options(profiles=profiles, extensions="EXT-BF16", level="8K")
    assert options == Options(
        profiles={"pro_int", "pro_fp"}, extensions=[Extension.BF16], level=Level.EIGHT_K
    )
    assert options.profiles == {"pro_int", "pro_fp"}


def test_options_are_frozen_and_hashable():
    options = Options(severities={"axis": "warning"})
    assert len({options, Options(severities={"AXIS": "Warning"}), Options()}) == 2
    with pytest.raises(dataclasses.FrozenInstanceError):
        options.level = "none"


def test_the_enum_lists_the_tables_extensions():
    assert set(Extension) == set(spec.extensions())


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"profiles": "pro_flt"}, "'pro_flt'; did you mean 'pro_fp'"),
        ({"extensions": ["EXT-BF61"]}, "did you mean 'bf16'"),
        ({"level": "4k"}, "did you mean '8k'"),
        ({"specification_version": "2.0"}, "unknown specification version"),
        ({"profiles": "pro_int", "extensions": "bf16"}, "'bf16' needs the profile pro_fp"),
        (
            {"specification_version": "1.0", "extensions": "int64"},
            "'int64' needs specification version 1.1",
        ),
        ({"ignore": "element-typ"}, "did you mean 'element-type'"),
        ({"severities": {"axis": "fatal"}}, "unknown severity"),
        ({"strict_op_spec_alignment": "false"}, "True or False"),
    ],
)
def test_a_wrong_setting_is_named(settings, words):
    with pytest.raises(ValueError, match=words):
        Options(**settings)


def test_an_extension_may_rely_on_the_modules_version():
    graph, options = op("abs", ["2xi64"], "2xi64"), Options(extensions="int64")
    assert (
        validate(in_module(graph, 'specification_version = "1.1.draft"'), options).diagnostics == ()
    )
    with pytest.raises(ValueError, match="int64"):
        validate(graph, options)


def test_defaults():
    assert validate(BF16).options == Options(
        profiles="pro_int,pro_fp", extensions="none", level="8k", specification_version="1.0"
    )


def test_the_module_supplies_what_the_options_leave_out():
    graph = in_module(
        BF16,
        'specification_version = "1.0", level = none, profiles = [pro_fp], extensions = [bf16]',
    )
    strict = Options(strict_op_spec_alignment=True)
    assert validate(graph, strict).options == dataclasses.replace(
        strict, profiles="pro_fp", extensions="bf16", level="none", specification_version="1.0"
    )
    assert broken_rules(graph, dataclasses.replace(strict, extensions=[])) == ["extension-required"]
    assert broken_rules(graph, dataclasses.replace(strict, profiles="pro_int")) == [
        "extension-required"
    ]


def test_each_module_has_its_own_target():
    graph = in_module(BF16, "extensions = [bf16]") + in_module(BF16, "extensions = []")
    assert [error.location.line for error in validate(graph).warnings] == [9]


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        ("", {}),
        (
            "strict-op-spec-alignment profile=pro_int,pro_fp extension=fp8e4m3 level=8k",
            {"strict_op_spec_alignment": True, "profiles": Profile, "extensions": "fp8e4m3", "level": "8k"},
        ),
        ('--tosa-validate="allow-invalid-op-datatype-combinations=true strict-op-spec-alignment=false"', {"allow_invalid_op_datatype_combinations": True}),
        (
            "tosa-attach-target{profiles=pro_fp level=none},tosa-validate{validate-function-signature}",
            {"profiles": "pro_fp", "extensions": [], "level": "none", "specification_version": "1.0", "validate_function_signature": True},
        ),
        (
            "TOSA-1.0+INT+FP+int16+cf+8k",
            {"strict_op_spec_alignment": True, "profiles": Profile, "extensions": "int16,controlflow", "level": "8k", "specification_version": "1.0"},
        ),
        (
            "Ethos-U55-128",
            {"device": "ethos-u55"},
        ),
    ],
)  # fmt: skip
def test_parse(text, settings):
    assert Options.parse(text) == Options(**settings)


@pytest.mark.parametrize(
    ("text", "words"),
    [("strict-op-spec-alignmnet", "strict-op-spec-alignment"), ("ethos-u58", "ethos-u"), ("TOSA-1.0+INT+imt16", "int16"), ("TOSA-1.0+8k", "no profile")],
)  # fmt: skip
def test_parse_names_the_mistake(text, words):
    with pytest.raises(ValueError, match=words):
        Options.parse(text)


@pytest.mark.parametrize(
    "text", ["TOSA-1.00+FP+INT+int4+int16", "TOSA-1.00.0+INT+cf", "TOSA-1.1+FP+shape+var+8k"]
)
@pytest.mark.parametrize("spell", [strings.as_executorch, strings.as_upstream])
def test_spellings_parse_back(text, spell):
    assert Options.parse(spell(Options.parse(text))) == Options.parse(text)


def test_rules_can_be_ignored_demoted_and_promoted():
    graph = op("add", ["2xf64", "3xf64"], "3xf64")
    report = validate(graph, Options(ignore="element-type", severities={"broadcast": "warning"}))
    assert (report.ok, report.ignored, len(report.warnings)) == (True, {"element-type": 1}, 1)
    assert "ignored: element-type (1)" in str(report)
    assert broken_rules(BF16, Options(warnings_as_errors=True)) == ["extension-required"]


@pytest.mark.parametrize("part", ["extensions = [bf16]\x93", "level = [none", "profiles = [a[b]]"])
def test_a_malformed_target_is_refused(part):
    with pytest.raises(TosaInputError, match=r"in a target|expected"):
        validate(in_module(BF16, part))
