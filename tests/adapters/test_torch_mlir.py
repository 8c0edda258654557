import inspect
import threading
from importlib.metadata import version

import pytest
import torch
from torch import nn
from torch_mlir import compiler_utils, fx
from torch_mlir.compiler_utils import lower_mlir_module, run_pipeline_with_repro_report
from torch_mlir.passmanager import PassManager

from harness.networks import EncoderLayer
from tosa_conformance import TosaValidationError, TosaValidationOptions, run, validate
from tosa_conformance.adapters import HostError
from tosa_conformance.adapters.torch_mlir import export_and_validate, post_lowering_hook

FLOAT = TosaValidationOptions.parse("TOSA-1.0+FP+8k")
TO_TOSA = "builtin.module(torch-backend-to-tosa-backend-pipeline)"
INTEGER = TosaValidationOptions.parse("TOSA-1.0+INT+8k")


class Convolutional(nn.Module):
    def __init__(self):
        super().__init__()
        self.convolution, self.head = nn.Conv2d(3, 4, 3, stride=2, padding=1), nn.Linear(16, 5)

    def forward(self, image):
        features = nn.functional.max_pool2d(torch.relu(self.convolution(image)), 2)
        return self.head(features.flatten(1))


class Best(nn.Module):
    def forward(self, scores):
        return torch.argmax(scores, dim=1)


def line_of(function, text):
    lines, start = inspect.getsourcelines(function)
    return f"{inspect.getfile(function)}:{start + next(i for i, line in enumerate(lines) if text in line)}"


def lower(output_type="tosa"):
    return fx.export_and_import(Best(), torch.randn(2, 3), output_type=output_type)


def test_a_convolutional_network():
    module = fx.export_and_import(
        Convolutional().eval(), torch.randn(1, 3, 8, 8), output_type="tosa"
    )
    assert validate(module, FLOAT).diagnostics == ()
    errors = validate(module, INTEGER).errors
    sources = {error.op_name: error.location.source for error in errors}
    assert {error.rule for error in errors} == {"profile-required"}
    assert sources["tosa.conv2d"] == line_of(Convolutional.forward, "self.convolution")
    assert sources["tosa.matmul"] == line_of(Convolutional.forward, "self.head")


def test_a_transformer_layer():
    module = fx.export_and_import(
        EncoderLayer(16, 2).eval(), torch.randn(1, 4, 16), output_type="tosa"
    )
    report = validate(module, TosaValidationOptions.parse("TOSA-1.0+INT+FP+8k"))
    (cause,) = report.causes
    assert "f64" in cause.title
    assert line_of(EncoderLayer.forward, "first_norm") in [
        each.location.source for each in cause.origins
    ]
    assert all(
        "networks.py" in e.location.source for e in report.errors if e.op_name != "tosa.const"
    )


def test_the_hook_stops_an_i64_argmax_at_the_users_line():
    original = fx.lower_mlir_module
    with pytest.raises(TosaValidationError) as raised, post_lowering_hook(FLOAT) as reports:
        lower()
    assert str(raised.value).startswith(line_of(Best.forward, "argmax") + ": error: i64")
    assert reports == [raised.value.report]
    assert fx.lower_mlir_module is original


def test_hooks_nest_collect_and_pass_other_outputs_through():
    original = fx.lower_mlir_module
    with post_lowering_hook(TosaValidationOptions.parse("TOSA-1.1+FP+int64")) as outer:
        with post_lowering_hook(FLOAT, raise_on_error=False) as inner:
            lower()
            lower("torch")
        lower()
    assert [report.ok for report in inner] == [False]
    assert [report.ok for report in outer] == [True, True]
    assert fx.lower_mlir_module is original


def test_other_threads_are_left_alone():
    lowered = []
    with post_lowering_hook(FLOAT) as reports:
        thread = threading.Thread(target=lambda: lowered.append(lower()))
        thread.start()
        thread.join()
    assert (len(lowered), reports) == (1, [])


@pytest.mark.parametrize("name", ["lower_mlir_module", "_module_lowering"])
def test_a_moved_api_is_an_error_that_names_the_version(monkeypatch, name):
    monkeypatch.delattr(fx, name)
    with pytest.raises(HostError, match=version("torch-mlir")), post_lowering_hook():
        pass


def test_export_and_validate():
    assert "tosa.argmax" in str(export_and_validate(Best(), torch.randn(2, 3), func_name="best"))
    with pytest.raises(TosaValidationError, match="i64"):
        export_and_validate(Best(), torch.randn(2, 3), options=FLOAT)
    with pytest.raises(ValueError, match="linalg"):
        export_and_validate(Best(), torch.randn(2, 3), output_type="linalg-on-tensors")


@pytest.mark.slow
def test_from_pytorch_through_iree_to_the_same_numbers():
    from iree import runtime

    from tosa_conformance.adapters.iree import compile_module

    torch.manual_seed(0)
    model, image = Convolutional().eval(), torch.randn(1, 3, 8, 8)
    with post_lowering_hook(FLOAT) as reports:
        module = fx.export_and_import(model, image, output_type="tosa")
    assert len(reports) == 1
    for source in (module, str(module)):
        compiled = runtime.load_vm_flatbuffer(compile_module(source), driver="local-sync")
        torch.testing.assert_close(
            torch.tensor(compiled.main(image.numpy()).to_host()), model(image)
        )


def through_the_module(module):
    return compiler_utils.lower_mlir_module(False, compiler_utils.OutputType.TOSA, module)


def through_an_imported_name(module):
    return lower_mlir_module(False, compiler_utils.OutputType.TOSA, module)


def through_a_pipeline(module):
    run_pipeline_with_repro_report(module, TO_TOSA, "lowering")
    return module


@pytest.mark.slow
@pytest.mark.parametrize(
    "route", [through_the_module, through_an_imported_name, through_a_pipeline]
)
def test_the_hook_sees_and_repairs_each_route(route, caplog):
    with pytest.raises(TosaValidationError, match="i64"), post_lowering_hook(FLOAT):
        route(lower("torch"))
    with post_lowering_hook(FLOAT, repair=True) as reports:
        module = route(lower("torch"))
    assert [report.ok for report in reports] == [True]
    assert module.operation.verify() and validate(module, FLOAT).ok
    assert run(module, [[[1, 9, 2], [7, 3, 5]]]).outputs[0].tolist() == [1, 0]
    assert "no lowering" not in caplog.text
    assert not validate(route(lower("torch")), FLOAT).ok  # the hook has gone


def test_a_block_without_a_lowering_is_warned_of(caplog):
    with post_lowering_hook(FLOAT):
        module = lower("torch")
        PassManager.parse(TO_TOSA, module.context).run(module.operation)
    assert "saw no lowering to TOSA" in caplog.text


class Keywords(nn.Module):
    def forward(self, pair, *, scale, shift):
        return ((pair["left"] - pair["right"]) * scale + shift).argmax(0), scale - shift


@pytest.mark.slow
@pytest.mark.parametrize("repair", [False, True])
def test_a_program_gets_its_inputs_in_the_order_of_its_export(repair):
    left, right, scale, shift = torch.randn(4, 5, 3, generator=torch.manual_seed(0)) * 50
    program = torch.export.export(
        Keywords(), ({"left": left, "right": right},), {"scale": scale, "shift": shift}
    )
    options = FLOAT if repair else TosaValidationOptions()
    settings = {"options": options, "compare": True, "repair": repair}
    swapped = {"right": right, "left": left}
    module = export_and_validate(program, swapped, shift=shift, scale=scale, **settings)
    best, _ = run(module, [left, right, scale, shift]).outputs
    assert best.tolist() == ((left - right) * scale + shift).argmax(0).tolist()
    with pytest.raises(ValueError, match="exported with"):
        export_and_validate(program, swapped, offset=shift, scale=scale, **settings)


class Siamese(nn.Module):
    def __init__(self):
        super().__init__()
        self.convolution = nn.Conv2d(3, 8, 3)

    def forward(self, first, second):
        distance = (self.convolution(first) - self.convolution(second)) ** 2
        return distance, distance.flatten(1).argmax(1)


def test_one_convolution_on_two_inputs():
    torch.manual_seed(0)
    model, images = Siamese().eval(), torch.randn(2, 1, 3, 8, 8) * 40 + 100
    module = export_and_validate(model, *images, options=FLOAT, repair=True, compare=True)
    distance, farthest = run(module, images.unbind()).outputs
    torch.testing.assert_close(torch.tensor(distance), model(*images)[0], rtol=1e-3, atol=1e-2)
    assert farthest.tolist() == model(*images)[1].tolist()
