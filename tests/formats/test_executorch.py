"""ExecuTorch's dumps and programs."""

import json

import pytest

from harness.graphs import op
from harness.programs import program
from harness.reference_model import serialized
from tosa_conformance import TosaInputError, TosaValidationOptions, repair, validate
from tosa_conformance.formats.flatbuffer.debug_info import read_record

AUTO = TosaValidationOptions.parse("auto")
DIVISION = op("intdiv", ["4xi32", "4xi32"], "4xi32")
FLOAT = op("abs", ["4xf32"], "4xf32")
PASS = '  File "/src/executorch/backends/arm/_passes/rewrite.py", line 9, in call'
USER = 'File "/home/executorch/model.py", line 16, in forward'


def event(tensor, *stack):
    return {
        "aten_info": {"node_name": "div_1"},
        "tosa_info": {"node_name": tensor},
        "torch_info": {"stack_trace": stack},
    }


def rules(module):
    return [each.rule for each in validate(module, AUTO).errors]


@pytest.mark.parametrize(
    ("target", "expected"),
    [("TOSA-1.0+INT+int16+int4+u55", ["device-operator"]), ("TOSA-1.00.0+INT", [])],
)
def test_auto_takes_the_target_in_a_dumps_name(tmp_path, target, expected):
    (dump := tmp_path / f"output_tag0_{target}.tosa").write_bytes(serialized(DIVISION))
    assert rules(dump) == expected
    (copy := tmp_path / "out.tosa").write_bytes(dump.read_bytes())
    assert rules(copy) == expected


def test_auto_takes_a_modules_target_and_never_guesses():
    env = '#tosa.target_env<specification_version = "1.0", level = "8k", profiles = [pro_int], extensions = []>'
    assert rules(f"module attributes {{tosa.target_env = {env}}} {{\n{FLOAT}\n}}") == [
        "profile-required"
    ]
    with pytest.raises(ValueError, match="states none"):
        validate(FLOAT, AUTO)


def test_debug_json_gives_the_users_line(tmp_path):
    (dump := tmp_path / "x_TOSA-1.0+INT+u55.tosa").write_bytes(serialized(DIVISION))

    def location(content):
        (tmp_path / "debug.json").write_text(json.dumps(content))
        return validate(dump, AUTO).errors[0].location

    tensor = location({"someone": "else's"}).tensor
    found = location([event(tensor, USER, PASS)])
    assert (found.source, found.name) == ("/home/executorch/model.py:16", "div_1")
    assert location([event(tensor, PASS)]).source == '"div_1"'


def test_a_record_in_a_location():
    frames, name = read_record(json.dumps(event("t", USER, PASS)))
    assert ([frame.line for frame in frames], name) == ([9, 16], "div_1")


@pytest.mark.parametrize("in_segments", [True, False])
def test_each_tosa_delegate_is_a_graph_with_its_own_target(in_segments):
    graph = serialized(FLOAT)
    delegates = [
        ("TOSABackend", graph, "TOSA-1.0+FP"),
        ("XnnpackBackend", b"x", ""),
        ("TOSABackend", graph, "TOSA-1.0+INT"),
    ]
    (error,) = validate(program(delegates, in_segments=in_segments), AUTO).errors
    assert (error.rule, error.location.region) == ("profile-required", "forward/delegate 2")


def test_programs_that_cannot_be_used():
    with pytest.raises(TosaInputError, match=r"only delegates of EthosUBackend.*dump_intermediate"):
        validate(program([("EthosUBackend", b"vela", "TOSA-1.0+INT+u55")]))
    whole = program([("TOSABackend", serialized(FLOAT), "TOSA-1.0+FP")])
    with pytest.raises(TosaInputError, match="cut short"):
        validate(whole[:-20])
    with pytest.raises(TosaInputError, match="not repaired"):
        repair(whole)


def test_a_dump_is_repaired_for_its_own_target(tmp_path):
    (dump := tmp_path / "x_TOSA-1.0+INT+u55.tosa").write_bytes(
        serialized(op("slice", ["4xi8", [1], [-1]], "3xi8"))
    )
    result = repair(dump, AUTO)
    assert (result.ok, len(result.changes), result.report.options.device) == (True, 1, "ethos-u55")
