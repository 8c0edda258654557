from pathlib import Path

from harness.graphs import STRICT, op
from tosa_conformance import validate

TWO_CAUSES = Path(__file__).parents[1] / "samples" / "two_causes.mlir"


def origins(cause):
    return [(each.kind, each.description, each.location.source) for each in cause.origins]


def test_causes_group_by_what_must_change_largest_first():
    report = validate(TWO_CAUSES, STRICT)
    f64, i64 = report.causes
    assert (f64.count, f64.op_counts) == (4, {"tosa.cast": 2, "tosa.const": 1, "tosa.add": 1})
    assert (i64.count, i64.rule) == (2, "extension-required")
    assert {*f64.diagnostics, *i64.diagnostics} == set(report.diagnostics)


def test_origins_are_where_the_type_enters():
    f64, i64 = validate(TWO_CAUSES, STRICT).causes
    assert origins(f64) == [
        ("operation", "tosa.cast from f32 to f64", "model.py:17"),
        ("constant", "tosa.const", "model.py:17"),
    ]
    assert origins(i64) == [
        ("input", "input 1 of @main, tensor<2xi64>", "model.py:19"),
        ("operation", "tosa.argmax", "model.py:18"),
    ]


def test_a_dynamic_dimension_is_followed_into_control_flow():
    graph = """func.func @f(%c: tensor<i1>, %x: tensor<?xf32>) {
      %y = tosa.cond_if %c (%a = %x) : tensor<i1> (tensor<?xf32>) -> tensor<?xf32> {
        %e = tosa.exp %a : (tensor<?xf32>) -> tensor<?xf32>
        tosa.yield %e : tensor<?xf32>
      } else {
        tosa.yield %a : tensor<?xf32>
      }
      return
    }"""
    (cause,) = validate(graph, STRICT).causes
    assert [origin.description for origin in cause.origins] == ["input 1 of @f, tensor<?xf32>"]


def test_a_cause_takes_the_hint_that_clears_all_of_it():
    has_a_row = op("abs", ["2xi64"], "2xi64")
    has_none = op("gather", ["1x2x1xi64", "1x2xi32"], "1x2x1xi64")
    (cause,) = validate("// -----\n".join([has_a_row, has_a_row, has_none]), STRICT).causes
    assert cause.count == 3
    assert "Compute in i32" in cause.hint
    assert "Enable" not in cause.hint
