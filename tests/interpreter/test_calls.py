"""Functions that call each other: in a check, a run and a repair."""

import numpy
import pytest

from tosa_conformance import repair, run, validate

T = "tensor<2xf32>"


def function(head, *lines, type=T):
    """From %x to %y. `%y = @f(%x)` is a call, and `%y = abs %x` an operator."""
    body = []
    for line in lines:
        result, _, rest = line.partition(" = ")
        types = ", ".join([type] * rest.count("%"))
        if rest.startswith("dense"):
            body.append(f'{result} = "tosa.const"() <{{values = {rest} : {type}}}> : () -> {type}')
        else:
            name = "func.call " if rest.startswith("@") else "tosa."
            body.append(f"{result} = {name}{rest} : ({types}) -> {type}")
    return (
        f"func.func {head}(%x: {type}) -> {type} {{\n"
        + "\n".join(body)
        + f"\nfunc.return %y : {type}\n}}\n"
    )


TWICE = function("private @f", "%y = abs %x") + function(
    "@main", "%a = @f(%x)", "%b = sub %x, %a", "%y = @f(%b)"
)


@pytest.mark.parametrize("tied", [False, True])
def test_irees_own_calls_run(tied):
    from iree.compiler import ir

    text = TWICE.replace("func.", "util.")
    if tied:
        text = text.replace(f"@f(%x) : ({T}) -> {T}", f"@f(%x) : ({T}) -> %x")
    sources = [text] if tied else [text, ir.Module.parse(text, ir.Context())]
    for source in sources:
        assert run(source, [[-3, 4]]).outputs[0].tolist() == [6, 0]
    wrong = text.replace(f"@f(%b) : ({T})", f"@f(%b, %b) : ({T}, {T})")
    assert [each.rule for each in run(wrong, [[-3, 4]]).report.errors] == ["function-call"]


@pytest.mark.parametrize(("size", "depth"), [(2, "1,001"), (1 << 24, "17")])
def test_an_endless_recursion_stops_soon(size, depth):
    type = f"tensor<{size}xf32>"
    graph = function("@main", "%a = identity %x", "%b = @main(%a)", "%y = add %a, %b", type=type)
    (error,) = run(graph, [numpy.zeros(size, "float32")]).report.errors
    assert (error.rule, f"is {depth} calls deep" in error.message) == ("run-limit", True)


INFINITY = ("%zero = dense<0.0>", "%inf = log %zero")


@pytest.mark.parametrize(
    ("inner", "outer", "is_reported"),
    [
        (["%y = abs %x"], [*INFINITY, "%y = @f(%inf)"], True),
        (["%y = tanh %x"], [*INFINITY, "%y = @f(%inf)"], False),
        (["%y = abs %x"], [*INFINITY, "%unused = @f(%inf)", "%y = @f(%x)"], False),
        ([*INFINITY, "%y = add %x, %inf"], ["%y = @f(%x)"], True),
        ([*INFINITY, "%y = add %x, %inf"], ["%a = @f(%x)", "%y = exp %a"], False),
    ],
)
def test_an_infinity_is_followed_through_calls(inner, outer, is_reported):
    graph = function("private @f", *inner) + function("@main", *outer)
    for report in (validate(graph), run(graph, [[1, 2]]).report):
        found = [(each.rule, each.op_name) for each in report.diagnostics]
        assert found == [("non-finite-value", "tosa.log")] * is_reported


def test_the_origin_is_that_of_the_call_whose_result_counts():
    outer = function("@main", "%unused = @f(%x)", "%zero = sub %x, %x", "%y = @f(%zero)")
    (warning,) = run(function("private @f", "%y = log %x") + outer, [[-1, 2]]).report.warnings
    assert "makes -inf from 0.0" in warning.message


def test_a_function_that_is_called_twice_takes_the_shape_that_both_calls_have():
    result = repair(TWICE.replace(T, "tensor<?xf32>"), input_shapes=[[2]])
    assert (result.ok, "?" in result.module) == (True, False)
    assert run(result.module, [[-3, 4]]).outputs[0].tolist() == [6, 0]


def test_calls_that_disagree_on_a_shape_are_named():
    type = "tensor<?xf32>"
    graph = function("private @f", "%y = abs %x", type=type) + function(
        "@main", "%a = @f(%x)", "%b = concat %a, %a {axis = 0 : i32}", "%y = @f(%b)", type=type
    )
    with pytest.raises(ValueError, match="goes to @f, which is called with other shapes too"):
        repair(graph, input_shapes=[[2]])
    behind = graph.replace(
        "%a = func.call @f(%x)", f"%n = tosa.abs %x : ({type}) -> {type}\n%a = func.call @f(%n)"
    )
    result = repair(behind, input_shapes=[[2]])
    assert "function-call" not in {each.rule for each in result.report.errors}
    assert run(result.module, [[-3, 4]]).outputs[0].tolist() == [3, 4, 3, 4]
