"""Device and configuration files as 0.2.0 read them."""

from pathlib import Path

from harness.graphs import lists, op
from tosa_conformance import TosaValidationOptions, validate

SAMPLES = Path(__file__).parents[1] / "samples"


def test_a_device_file_of_format_1_still_holds():
    options = TosaValidationOptions(device=SAMPLES / "device_format_1.toml")
    window = lists(kernel=[1, 1], stride=[1, 3], pad=[0] * 4)
    report = validate(op("max_pool2d", ["1x1x4x1xi8"], "1x1x2x1xi8", window), options)
    (error,) = report.errors
    assert (error.rule, error.message) == (
        "device-stride",
        "stride_x is 3, but stored takes at most 2 when padding is 0",
    )
    assert error.hint.endswith("Pool in steps.")
    assert "memory is not checked" in str(report)
    assert [each.rule for each in validate(op("cast", ["2xi8"], "2xi8"), options).diagnostics] == [
        "device-tolerated"
    ]


def test_a_configuration_of_0_2_0_still_holds():
    path = SAMPLES / "configuration_0_2_0.toml"
    plain, npu = (
        TosaValidationOptions.from_config(path, SAMPLES / name) for name in ("a.mlir", "npu/a.mlir")
    )
    assert (plain.device, plain.level, npu.device) == (None, "8k", "stored")
    assert (npu.ignore, npu.severity_of("pow-domain-risk")) == ({"foreign-operation"}, "error")
