from pathlib import Path

import pytest

from harness.graphs import STRICT, broken_rules, op
from tosa_conformance import TosaInputError, validate

EVERYTHING = Path(__file__).parents[1] / "samples" / "everything.mlir"
ABS = op("abs", ["2xf32"], "2xf32")


def test_every_operation_is_found():
    report = validate(EVERYTHING, STRICT)
    assert report.ok
    assert report.skipped_checks == 0
    once = (
        "avg_pool2d maximum gather variable variable_read variable_write while_loop cond_if exp add"
    )
    assert report.op_counts == {
        **{f"tosa.{name}": 1 for name in once.split()},
        **dict.fromkeys(["builtin.module", "func.return", "arith.constant", "cf.br"], 1),
        **dict.fromkeys(["scf.for", "scf.yield", "linalg.generic", "linalg.yield"], 1),
        **{"tosa.const": 2, "tosa.yield": 4, "func.func": 2},
    }


@pytest.mark.parametrize(
    ("before", "after", "op_name", "rule"),
    [
        ("0x0400000003", "0x0400000004", "tosa.gather", "index-range"),
        ("#zero = dense<0.0>", "#zero = dense<1.0>", "tosa.avg_pool2d", "zero-point"),
        ("stride([2, 2])", "stride([2, 0])", "tosa.avg_pool2d", "window-size"),
        ("nan_mode = IGNORE", "nan_mode = KEEP", "tosa.maximum", "attribute"),
        ("tosa.add %carried", "tosa.intdiv %carried", "tosa.intdiv", "type-combination"),
    ],
)
def test_faults_are_found_wherever_they_stand(before, after, op_name, rule):
    (error,) = validate(EVERYTHING.read_text("utf-8").replace(before, after), STRICT).errors
    assert (error.op_name, error.rule) == (op_name, rule)


def test_a_location_has_the_place_and_the_frames(tmp_path):
    path = tmp_path / "modèle 1.mlir"
    path.write_text(
        EVERYTHING.read_text("utf-8").replace("acc_type(f32)", "acc_type(f16)"), "utf-8"
    )
    location = validate(path, STRICT).errors[0].location
    assert (location.file, location.line, location.column) == (str(path), 13, 5)
    assert list(map(str, location.frames)) == [
        "site-packages/torch/nn/functional.py:9",
        "modèle.py:7",
    ]
    assert str(location) == f"modèle.py:7 ({path}:13:5)"


def test_chunks_are_separate_modules():
    declared = "tosa.variable @v = dense<0.0> : tensor<f32>\n"
    read = "%0 = tosa.variable_read @v : tensor<f32>\n"
    assert broken_rules(f"{declared}{read}// -----\n{declared}{read}") == []
    (error,) = validate(f"{declared}// -----\r\n{read}// -----\n", STRICT).errors
    assert (error.rule, error.location.line) == ("variable-undeclared", 3)


def test_weights_are_passed_over_and_fetched_only_for_a_rule(tmp_path):
    def graph(name, last):
        return op(name, ["100xi32", f'100xi32="0x{"01000000" * 99}{last}"'], "100xi32")

    path = tmp_path / "weights.mlir"
    path.write_text(graph("intdiv", "00000000"))
    assert broken_rules(path) == broken_rules(path.read_text()) == ["division-by-zero"]
    assert broken_rules(graph("add", "not hex!")) == []
    with pytest.raises(TosaInputError, match="not hexadecimal"):
        validate(graph("intdiv", "not hex!"))


def test_columns_count_the_weights_before_them():
    line = f'%0 = "tosa.const"() <{{values = dense<"0x{"00" * 400}"> : tensor<400xi8>}}> ? ()'
    with pytest.raises(TosaInputError) as raised:
        validate(line)
    assert raised.value.column == line.index("?") + 1


def test_a_hex_string_in_a_comment_hides_nothing():
    graph = f'// "0x{"AB" * 400}\n' + op("abs", ["2xf64"], "2xf64")
    assert broken_rules(graph) == ["element-type"]


@pytest.mark.parametrize(
    "operation",
    [
        '"tosa.reshape"(%x) {new_shape = array<i64: 2>} : (tensor<2xf32>) -> tensor<2xf32>',
        "tosa.mul %x, %x {shift = 0 : i8} : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>",
        "tosa.negate %x : (tensor<2xf32>) -> tensor<2xf32>",
        "tosa.fully_connected %x : (tensor<2xf32>) -> tensor<2xf32>",
    ],
)
def test_pre_1_0_operations_are_called_that(operation):
    (error,) = validate(f"func.func @f(%x: tensor<2xf32>) {{ %y = {operation} return }}").errors
    assert "pre-1.0" in error.message


@pytest.mark.parametrize(
    ("text", "line", "column", "words"),
    [
        ("hello world", 1, 1, "expected an operation"),
        (ABS.replace(" -> (tensor<2xf32>)\n", "\n"), 3, 3, "expected '->'"),
        (ABS.replace("(%a0) : (tensor<2xf32>)", "(%a0) : (tensor<2x>)"), 2, 28, "no tensor type"),
        (ABS.replace("(%a0) :", "(%a0, %a0) :"), 2, 3, "2 operands, but 1 types"),
        (ABS.replace("%r0 =", "%a0 ="), 2, 3, "%a0 is defined twice"),
        (ABS[:-2], 1, 56, "cut short"),
        ("\x1b[32m" + ABS, 1, 1, "colour codes"),
        (ABS.replace("\n", "\r") + "}", 5, 1, "expected an operation"),
        (ABS + "}", 5, 1, "expected an operation"),
        (ABS[:-1] + " loc(#loc7)", 4, 3, "#loc7 is not defined"),
        (op("abs", ["3xi32=[1, 2]"], "3xi32"), 2, 35, "2 values do not fill"),
        (op("abs", ["1xi8=256"], "1xi8"), 2, 35, "256 does not fit i8"),
        ("%0 = other.op\n%1 = tosa abs %0", 2, 6, "expected an operation"),
        ("other.op : i1,\n%1 = tosa.abs %0", 2, 6, "cannot tell"),
        ("other.op (1, tosa.abs %0)", 1, 14, "cannot tell"),
    ],
)
def test_unreadable_text_has_a_place_and_a_cause(text, line, column, words):
    with pytest.raises(TosaInputError, match=words) as raised:
        validate(text)
    assert (raised.value.line, raised.value.column) == (line, column)


@pytest.mark.parametrize(
    "foreign",
    [
        'pdl.pattern : benefit(1) { %op = operation "tosa.exp"(%a : !pdl.value) -> (%t : !pdl.type) rewrite %op { erase %op } }',
        "affine.for %i = affine_map<(d0) -> (d0 + 1)>(%n) to 10 { }",
        '%r = "make"() : () -> i32 "use"(%r) : (i32) -> ()',
        '%r = emitc.call_opaque "sinf"(%x) : (f32) -> f32',
        "flow.dispatch @a::@b[%c](%x) : (tensor<?xf32>{%n}) -> %x{%n}",
        "stablehlo.while(%a = %x) : tensor<2xf32> cond { other.use %a } do { other.use %a }",
        "util.func private @tied(%a: tensor<2xf32>) -> (%a, %a as tensor<1x2xf32>)",
    ],
)
def test_other_dialects_hide_no_operation(foreign):
    fault = '"tosa.abs"(%x) : (tensor<2xf64>) -> tensor<2xf64>'
    for following in (fault, f"%y = {fault}"):
        report = validate(
            f"util.func @f(%x: tensor<2xf64>) {{ {foreign.replace('%x', '%z')} {following} util.return }}"
        )
        assert [(error.op_name, error.rule) for error in report.errors] == [
            ("tosa.abs", "element-type")
        ]


def test_a_chunk_without_tosa_is_an_error_only_if_all_are():
    other = "func.func @f(%x: f32) { %y = math.absf %x : f32 return }\n"
    assert broken_rules(f"{other}// -----\n{ABS}") == []
    assert broken_rules(f"{other}// -----\n{other}") == ["no-tosa-operations"]


def test_a_value_cannot_feed_itself():
    assert broken_rules(ABS.replace('abs"(%a0)', 'abs"(%r0)')) == ["undefined-value"]


def test_comments_alone_do_not_pass():
    assert broken_rules("// nothing here\n") == ["no-tosa-operations"]


@pytest.mark.parametrize("name", ["model.mlir", "out/graph.tosa", "my model.MLIR", "build/graph"])
def test_a_file_name_in_a_str_says_to_pass_a_path(name):
    with pytest.raises(TosaInputError, match="Path"):
        validate(name)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (b"", "empty"),
        (ABS.encode("utf-16"), "UTF-16"),
        (ABS.encode("utf-16-be"), "UTF-16"),
        (b"\x1c\x00\x00\x00TFL3\x00\x00", "TFLite"),
        (b"\x08\x07\x12\x07pytorch", "ONNX"),
        (b"\x7fELF\x02\x01\x01\x00", "binary file"),
        (Path("no such file.mlir"), "no such file"),
        (Path(__file__).parents[1], "directory"),
        (None, "cannot read a NoneType"),
    ],
)
def test_other_inputs_are_named(source, words):
    with pytest.raises(TosaInputError, match=words):
        validate(source)
