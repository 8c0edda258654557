"""Text and files that a host refuses, beside neighbours that it takes. tosa-opt is the judge."""

import subprocess
from dataclasses import replace

import pytest

from harness.differential.flatbuffer import operator_record, write_graph
from harness.graphs import DRAFT, STRICT, broken_rules, op
from harness.peers import TOSA_OPT
from tosa_conformance import TosaInputError, TosaValidationOptions, validate
from tosa_conformance.cli import main

T = "tensor<4xf32>"
FUNCTION = (
    f"func.func @f(%a: {T}) -> {T} {{\n%z = tosa.abs %a : ({T}) -> {T}\nreturn %z : {T}\n}}\n"
)
BLOCKS = "!tosa.block_scaled<BLOCK_SHAPE_32:f8E8M0FNU:f8E4M3FN"


def inside(line):
    return FUNCTION.replace("return", f"{line}\n%last = tosa.exp %a : ({T}) -> {T}\nreturn")


def maximum(syntax):
    return inside(f"%0 = {syntax} : ({T}, {T}) -> {T}")


def constant(literal, type):
    return inside(
        f'%0 = "tosa.const"() <{{values = dense<{literal}> : tensor<{type}>}}> : () -> tensor<{type}>'
    )


def blocks(scales, data="1.0 : f8E4M3FN", in_result=""):
    values = f"dense<tensor<64x{BLOCKS}{scales}>> : {data}>"
    return inside(
        f'%0 = "tosa.const"() <{{values = {values}}}> : () -> tensor<64x{BLOCKS}{in_result}>>'
    )


def generic_function(properties, body='{"func.return"() : () -> ()}'):
    return f'{FUNCTION}"func.func"() <{{{properties}}}> ({body}) : () -> ()\n'


TEXTS = [
    *(maximum(f"tosa.maximum %a, %a {each}") for each in ["nan_mode<IGNORE>", "nan_mod<IGNORE>", "axis(1)", "nan_mode(IGNORE)", "{nan_mod = IGNORE}", "{mine = 1}"]),
    *(
        maximum(f'"tosa.maximum"(%a, %a) {each}')
        for each in [
            *("<{nan_mode = #tosa<nan_mode<IGNORE>>}>", "{nan_mode = #tosa.nan_mode<IGNORE> : i32}", "<{nan_mode = IGNORE}>"),
            *('<{nan_mode = "IGNORE"}>', "<{nan_mode = #tosa.rounding_mode<SINGLE_ROUND>}>", "{mine = #tosa.nan_mod<IGNORE>}"),
            *("{mine = 1,}", "{mine = 1 : f32}", "{mine = array<i8: 300>}", "{mine = 255 : i8}"),
        ]
    ),
    "#p = {nan_mode = #tosa.nan_mode<IGNORE>}\n#q = #p\n" + maximum('"tosa.maximum"(%a, %a) <#q>'),
    "#p = {nan_mode = 3}\n" + maximum('"tosa.maximum"(%a, %a) <#p>'),
    f"!signature = ({T}) -> {T}\n" + inside('%0 = "tosa.abs"(%a) : !signature'),
    inside('%0 = "tosa.const_shape"() <{values = dense<1> : tensor<1xindex>}> : () -> !tosa<shape<1>>'),
    *(inside(f'%0 = "tosa.transpose"(%a) <{{perms = {each}}}> : ({T}) -> {T}') for each in ["array<i32: 0>", "array<i64: 0>", "[0]"]),
    inside(f"%0 = tosa.abs(%a : ({T}) -> {T}"),
    *(constant(each, "2x1xi8") for each in ["[[1], [255]]", "[1, 2]", "[[1, 2]]", "[[1], [256]]", "true", "1.0", '"0x0102"', '"0x010"']),
    *(constant(each, "2xf32") for each in ["1.0e300", "1", "1e3", "[1.0, 2]", "0x7FC00000", "0x7FC000001", "-0x7FC00000"]),
    *(constant(str([1] * 199 + [last]), "200xi8") for last in (1, 300)),
    *(blocks(each) for each in [", {1.0, 2.0}", ", {1.0}", "", ", {1.0, -2.0}"]),
    *(blocks(", {1.0, 2.0}", each) for each in ["1.0 : f32", "[1.0 : f8E4M3FN]"]),
    blocks(", {1.0, 2.0}", in_result=", {1.0, 2.0}"),
    *(inside(f"%0 = call @{name}(%a) : ({T}) -> {result}") for name, result in [("f", T), ("g", T), ("f", "tensor<4xi8>")]),
    inside(f"return %a : {T}"),
    inside("func.bogus %a"),
    *(FUNCTION + each for each in [FUNCTION, "return\n", "tosa.variable @f : tensor<f32>", "func.func private @g()", "func.func @g() {}"]),
    *(FUNCTION + each for each in ["func.func @g(f32) { return }", "func.func @g(f32) { ^b(%b: f32): return }", "func.func @g() { ^a: return ^a: return }"]),
    *(generic_function(each) for each in ['function_type = () -> (), sym_name = "g"', 'function_type = (i8) -> (), sym_name = "g"', 'sym_name = "g"', "function_type = () -> ()"]),
    generic_function('function_type = () -> (), sym_name = "g"', "{}"),
    *(FUNCTION + each for each in ["model.py:12: error: failed\n", "torch.export failed\n", "Done.\n"]),
]  # fmt: skip


def passes(source, options=DRAFT):
    try:
        return validate(source, options).ok
    except TosaInputError:
        return False


@pytest.mark.parametrize("text", TEXTS, ids=range(len(TEXTS)))
def test_we_take_the_text_that_tosa_opt_takes(text):
    parsed = subprocess.run([TOSA_OPT], input=text, text=True, capture_output=True)
    assert passes(text) == (parsed.returncode == 0), text


def test_text_cut_inside_another_dialects_operation():
    whole = "util.global private @w = dense<[1.0, 2.0]> : tensor<2xf32>"
    assert passes(FUNCTION + whole)
    assert [whole[:n] for n in range(1, len(whole)) if passes(FUNCTION + whole[:n])] == []
    assert not passes(f"{FUNCTION}{whole}\nerror: the build failed\n")


def test_a_resource_must_fill_its_type():
    text = op("abs", ["2xi32=1"], "2xi32").replace("dense<1>", "dense_resource<w>")
    resources = '{{-# dialect_resources: {{ builtin: {{ w: "0x04000000{}" }} }} #-}}'
    assert [passes(text + resources.format("01000000" * count)) for count in (2, 3)] == [
        True,
        False,
    ]


def tosa_file(*, data=bytes(8), names="xy", nan_mode="IGNORE", reader=2026):
    operators = [
        operator_record("const", [], ["x"]),
        operator_record("maximum", ["x", "x"], ["y"], nan_mode=nan_mode),
    ]
    tensors = [
        {"name": name, "shape": [2], "type": "FP32", "data": data * (name == "x")} for name in names
    ]
    block = {
        "name": "main",
        "operators": operators,
        "tensors": tensors,
        "inputs": [],
        "outputs": ["y"],
    }
    version = {"_major": reader, "_minor": 8, "_micro": 0}
    return write_graph([block], compatibility={"min_reader_version": version})


@pytest.mark.parametrize(
    "fault", [{"data": b""}, {"names": "xyy"}, {"nan_mode": "UNKNOWN"}, {"reader": 2027}], ids=str
)
def test_faults_of_a_tosa_file(fault):
    assert (passes(tosa_file()), passes(tosa_file(**fault))) == (True, False)


def test_what_a_signature_needs():
    def rules(element, **settings):
        options = TosaValidationOptions(validate_function_signature=True, **settings)
        return broken_rules(f"func.func @f(%a: tensor<4x{element}>) {{ return }}", options)

    assert rules("i64") == rules("ui8") == []
    assert rules("i64", strict_op_spec_alignment=True) == ["extension-required"]
    assert rules("ui8", strict_op_spec_alignment=True) == ["unsigned-type"]
    assert (
        rules("i64", strict_op_spec_alignment=True, specification_version="1.1", extensions="int64")
        == []
    )


def test_a_model_folded_to_a_constant_passes_and_says_what_was_not_checked(tmp_path, capsys):
    path = tmp_path / "folded.mlir"
    path.write_text(
        f"func.func @f() -> {T} {{ %c = arith.constant dense<1.0> : {T} return %c : {T} }}"
    )
    assert passes(path, STRICT)
    assert passes(path, replace(STRICT, ignore={"foreign-operation"}))
    for command in (["check"], ["check", "--ignore", "foreign-operation"], ["infer"]):
        assert main([*command, str(path)]) == 0
        assert (
            "1 operation of other dialects not checked" in capsys.readouterr().out.splitlines()[-1]
        )
