"""Each test reads a hint, does what it says, and sees the cause go."""

import re
from dataclasses import replace
from random import Random

import pytest
from torch_mlir import ir, passmanager

from harness.differential.sound import sound_case
from harness.graphs import STRICT, broken_rules, chain, lists, op
from tosa_conformance import TosaValidationOptions, run, validate
from tosa_conformance.api.explanations import examples
from tosa_conformance.dialect import spec

BARE = TosaValidationOptions(strict_op_spec_alignment=True)


def hint_for(graph, options=BARE):
    (error,) = validate(graph, options).errors
    return error.hint


def after_pass(text, pipeline):
    with ir.Context():
        module = ir.Module.parse(text)
        passmanager.PassManager.parse(f"builtin.module({pipeline})").run(module.operation)
        return str(module)


def follow_target_hint(hint, options):
    enabled = re.match(r"Enable (.*?)(?: at version| if your)", hint)
    names = re.split(", | and ", enabled[1]) if enabled else []
    return replace(
        options,
        profiles=[*options.profiles, *(name for name in names if name.startswith("pro_"))],
        extensions=[*options.extensions, *(name for name in names if not name.startswith("pro_"))],
        specification_version="1.1.draft"
        if "version 1.1.draft" in hint
        else options.specification_version,
    )


@pytest.mark.parametrize("profile", ["pro_int", "pro_fp"])
def test_enabling_what_a_hint_names(profile):
    followed = 0
    for name in sorted(spec.operator_names()):
        for seed in range(3):
            graph, options = (
                sound_case(name, Random(seed)).text(),
                replace(BARE, profiles=profile).resolve(),
            )
            for cause in validate(graph, options).causes:
                options = follow_target_hint(cause.hint, options)
                followed += 1
            assert broken_rules(graph, options) == [], graph
    assert followed > 100


@pytest.mark.parametrize("target", ["TOSA-1.0+INT", "TOSA-1.0+FP", "TOSA-1.0+INT+FP+bf16"])
def test_the_nearest_rows_are_ones_that_the_target_has(target):
    options = TosaValidationOptions.parse(target)

    def matmul(a, b, output):
        return op(
            "matmul",
            [f"1x2x2x{a}", f"1x2x2x{b}", f'1x{a}="0x{zero(a)}"', f'1x{b}="0x{zero(b)}"'],
            f"1x2x2x{output}",
        )

    def zero(type):
        return "00" * (int(re.search(r"\d+", type)[0]) // 8)

    rows = re.findall(
        r"A (\w+), B (\w+), output (\w+)", hint_for(matmul("i8", "i8", "i16"), options)
    )
    assert rows
    assert all(validate(matmul(*row), options).ok for row in rows)


@pytest.mark.parametrize(
    ("source", "result"), [("i1", "f32"), ("f16", "bf16"), ("f8E5M2", "i8"), ("i32", "f8E5M2")]
)
def test_a_cast_in_two_steps(source, result):
    between = re.search(
        r"two steps: \w+ to (\w+)", hint_for(op("cast", [f"2x{source}"], f"2x{result}"), STRICT)
    )[1]
    assert broken_rules(op("cast", [f"2x{source}"], f"2x{between}")) == []
    assert broken_rules(op("cast", [f"2x{between}"], f"2x{result}")) == []


def test_the_nearest_type_is_of_the_same_kind_or_a_quantized_one():
    assert "this target has: output f32;" in hint_for(
        op("const", [], "bf16", "values = dense<1.0> : tensor<bf16>")
    )
    on_integers = hint_for(
        op("const", [], "f32", "values = dense<1.0> : tensor<f32>"),
        replace(BARE, profiles="pro_int"),
    )
    assert "quantize to types that this target has: output i8;" in on_integers


def test_a_cast_to_bool_through_a_comparison():
    assert "tosa.equal, then tosa.logical_not" in hint_for(op("cast", ["2xf32"], "2xi1"))
    assert broken_rules(op("equal", ["2xf32", "1xf32=0.0"], "2xi1"), BARE) == []
    assert broken_rules(op("logical_not", ["2xi1"], "2xi1"), BARE) == []


def test_no_route_is_offered_that_the_target_refuses():
    integers_only = replace(BARE, profiles="pro_int")
    assert "tosa.equal" not in hint_for(op("cast", ["2xf16"], "2xi1"), integers_only)
    assert "enable pro_fp" in hint_for(op("identity", ["2xf64"], "2xf64"), integers_only)
    assert "level none" not in hint_for(op("abs", ["1x" * 33 + "f32"], "1x" * 33 + "f32"))


@pytest.mark.parametrize("size", range(3, 9))
@pytest.mark.parametrize("pad", range(3))
def test_making_a_stride_divide(size, pad):
    output = (size + pad - 3) // 3 + 1

    def pool(size, pad):
        window = lists(kernel=[3, 1], stride=[3, 1], pad=[0, pad, 0, 0])
        return op("max_pool2d", [f"1x{size}x1x1xf32"], f"1x{output}x1x1xf32", window)

    if (size + pad) % 3:
        hint = hint_for(pool(size, pad))
        sliced, padded = re.search(r"IH = (\d+)", hint), re.search(r"pad_bottom to (\d+)", hint)
        size, pad = int(sliced[1]) if sliced else size, int(padded[1]) if padded else pad
    assert broken_rules(pool(size, pad)) == []


@pytest.mark.parametrize(("bits", "value"), [(8, 200), (16, 40_000)])
def test_the_hint_on_unsigned_types_keeps_the_values(bits, value):
    hint = hint_for(op("identity", [f"1xui{bits}"], f"1xui{bits}"))
    mask = re.search(rf"as i{bits}, cast them to i32, and use bitwise_and with ([0-9,]+)", hint)[1]
    graph = chain(
        [f"1xi{bits}"],
        ("cast", [0], "1xi32"),
        ("bitwise_and", [-1, f"1xi32={mask.replace(',', '')}"], "1xi32"),
    )
    assert validate(graph, STRICT).ok
    assert run(graph, [[value - 2**bits]]).outputs[0] == value


@pytest.mark.parametrize(
    "rule", [rule for rule in examples() if rule.startswith("level-")] + ["dynamic-dimension"]
)
def test_moving_to_level_none(rule):
    failing, _ = examples()[rule]
    assert "level none" in hint_for(failing.text, failing.options)
    assert broken_rules(failing.text, replace(failing.options, level="none")) == []


def convolution(input, weight, bias="12xf32", output="1x2x2x12xf32"):
    element = input.rpartition("x")[2]
    window = lists(pad=[0] * 4, stride=[1, 1], dilation=[1, 1])
    return op(
        "conv2d",
        [input, weight, bias, *[f"1x{element}=0.0"] * 2],
        output,
        f"{window}, acc_type = f32",
    )


@pytest.mark.parametrize(
    ("graph", "words"),
    [
        (convolution("1x2x2x12xf32", "12x1x1x3xf32"), "4 groups"),
        (convolution("1x2x2x12xf32", "12x1x1x1xf32"), "depthwise_conv2d"),
        (convolution("1x2x2x12xf32", "12x1x1x5xf32"), "Make IC the same"),
        (
            convolution("1x2x2x3xf16", "12x1x1x3xf16", output="1x2x2x12xf16"),
            "Make bias a tensor of f16",
        ),
        (convolution("1x2x2x3xf16", "12x1x1x3xf16", bias="12xf16"), "Make output a tensor of f16"),
        (
            op("transpose", ["2x3x4xf32"], "4x2x3xf32", "perms = array<i32: 1, 2, 0>"),
            "inverse, [2, 0, 1]",
        ),
        (
            op("transpose", ["2x3x4xf32"], "4x2x5xf32", "perms = array<i32: 1, 2, 0>"),
            "shape [3, 4, 2]",
        ),
        (op("identity", ["2xf8E5M2FNUZ"], "2xf8E5M2FNUZ"), "f8E5M2, which this target has"),
        ('"tosa.variable"() <{name = "v", type = tensor<2xf32>}> : () -> ()', "emits TOSA 1.0"),
        (op("reshape", ["?x6xf32", [0, 6]], "0x6xf32"), "static input shapes"),
        (
            '%0 = torch.operator "onnx.Relu"(%x) : (!torch.tensor) -> !torch.tensor\n',
            "torch-onnx-to-torch",
        ),
        ("%0 = torch.aten.relu %x : !torch.tensor -> !torch.tensor", 'output_type="tosa"'),
    ],
)
def test_the_hint_names_the_real_mistake(graph, words):
    assert words in hint_for(graph, STRICT)


def test_one_tensor_of_too_high_a_rank_is_one_cause():
    high = "1x" * 6 + "2xf32"
    graph = chain(
        ["2xf32"], ("reshape", [0, [1] * 6 + [2]], high), ("exp", [-1], high), ("abs", [-1], high)
    )
    (cause,) = validate(graph, BARE).causes
    assert (cause.count, [origin.description for origin in cause.origins]) == (3, ["tosa.reshape"])
