"""The adapters that work in any host."""

import pytest

from harness.graphs import op
from tosa_conformance import TosaValidationOptions, validate
from tosa_conformance.adapters import add_validation_pass, attach_target

# Its one fault is dead code, so it passes once that is cleaned up.
DEAD_F64 = """func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %unused = tosa.cast %x : (tensor<2xf32>) -> tensor<2xf64> loc(callsite("torch/nn/f.py":1:1 at "model.py":7:0))
  %y = tosa.exp %x : (tensor<2xf32>) -> tensor<2xf32>
  return %y : tensor<2xf32>
}"""


def test_errors_reach_the_host_and_fail_the_pipeline(host, ir):
    module, passes = ir.Module.parse(DEAD_F64), host.passmanager.PassManager("builtin.module")
    module.context.emit_error_diagnostics = False
    validation = add_validation_pass(passes)
    passes.add("canonicalize")
    with pytest.raises(ir.MLIRError, match=r'"model.py":7:0.*tosa.cast.*f64.*\[element-type\]'):
        passes.run(module.operation)
    assert validation.report.errors[0].location.source == "model.py:7"
    assert "f64" in str(module)


def test_the_pass_sees_the_module_as_it_is_at_its_point(host, ir):
    passes = host.passmanager.PassManager("builtin.module")
    passes.add("canonicalize")
    validation = add_validation_pass(passes)
    assert validation.report is None
    for _ in range(2):
        passes.run(ir.Module.parse(DEAD_F64).operation)
    assert [report.ok for report in validation.reports] == [True, True]


@pytest.mark.parametrize("target", ["TOSA-1.0+FP+8k", "TOSA-1.1+INT+FP+bf16+int64"])
def test_an_attached_target_is_read_back(ir, target):
    module, options = (
        ir.Module.parse(op("abs", ["2xf32"], "2xf32")),
        TosaValidationOptions.parse(target),
    )
    attach_target(module, options)
    for form in (module, str(module)):
        assert (
            validate(form, TosaValidationOptions(strict_op_spec_alignment=True)).options == options
        )
    with pytest.raises(ValueError, match="module"):
        attach_target(module.body.operations[0], options)


def test_upstreams_pass_obeys_an_attached_target():
    from torch_mlir import ir, passmanager

    with ir.Context():
        module = ir.Module.parse(op("exp", ["2xf32"], "2xf32"))
        upstream = passmanager.PassManager.parse(
            "builtin.module(tosa-validate{strict-op-spec-alignment})"
        )
        attach_target(module, TosaValidationOptions(profiles="pro_fp"))
        upstream.run(module.operation)
        attach_target(module, TosaValidationOptions(profiles="pro_int"))
        with pytest.raises(ir.MLIRError):
            upstream.run(module.operation)
