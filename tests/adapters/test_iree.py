"""Needs IREE alone, so that it can be run against older releases."""

import io
import re
from pathlib import Path

import pytest
from iree import build, runtime
from iree.compiler import CompilerToolError, api, compile_str, ir

from harness.graphs import op
from tosa_conformance import TosaInputError, TosaValidationError, TosaValidationOptions, validate
from tosa_conformance.adapters.iree import (
    IREE_TARGET,
    compile_module,
    validate_action,
    validate_invocation,
)
from tosa_conformance.api.explanations import examples

CONFORMING = Path(__file__).parents[2] / "examples" / "conforming.mlir"
SOUND = op("exp", ["2xf32"], "2xf32")
FAULTY = op("exp", ["2xf64"], "2xf64").replace(
    "-> (tensor<2xf64>)\n", '-> tensor<2xf64> loc("model.py":3:0)\n'
)
CPU = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=generic",
]


def function_names(compiled):
    return runtime.VmModule.copy_buffer(runtime.VmInstance(), compiled).function_names


def test_a_module_of_irees_gives_the_users_line():
    assert validate(ir.Module.parse(SOUND, context=ir.Context())).ok
    (error,) = validate(ir.Module.parse(FAULTY, context=ir.Context())).errors
    assert (error.rule, error.location.source) == ("element-type", "model.py:3")


@pytest.mark.slow
def test_compile_module_takes_every_form(tmp_path):
    module, bytecode = ir.Module.parse(SOUND, context=ir.Context()), io.BytesIO()
    module.operation.write_bytecode(bytecode)
    with_enum = "\ufeff" + op("maximum", ["2xf32"] * 2, "2xf32").replace(
        '"tosa.maximum"(%a0, %a1)', "tosa.maximum %a0, // comment\r\n %a1 {nan_mode = IGNORE}"
    )
    for source in (module, module.body.operations[0], bytecode.getvalue(), CONFORMING, with_enum):
        assert "main" in function_names(compile_module(source, extra_args=CPU))
    output = tmp_path / "out.vmfb"
    assert compile_module(SOUND, output_file=str(output)) == output.read_bytes()


def test_compile_module_refuses_before_iree_starts():
    with pytest.raises(TosaValidationError, match=r"^model\.py:3: error: f64"):
        compile_module(FAULTY)
    with pytest.raises(TosaValidationError, match="pro_fp"):
        compile_module(SOUND, TosaValidationOptions.parse("TOSA-1.0+INT"))
    with pytest.raises(TosaInputError, match="elided"):
        compile_module(
            op("exp", ["2xf32=1.0"], "2xf32").replace("dense<1.0>", "dense_resource<__elided__>")
        )


def with_live_result(text):
    """IREE drops unused operations before it validates."""
    results = re.findall(r"^  %y = .*(?:->|:) (tensor<\S*>)(?: \{)?$", text, re.MULTILINE)
    if not results or "\n  return\n" not in text:
        return text
    text = text.replace("\n  return\n", f"\n  return %y : {results[-1]}\n")
    return re.sub(r"(func.func @main\(.*\)) \{", rf"\1 -> {results[-1]} {{", text)


@pytest.mark.slow
def test_the_preset_refuses_what_irees_own_validation_refuses():
    from tosa_conformance.adapters.portable import to_portable

    every = [each for pair in examples().values() for each in pair if "// inputs" not in each.text]
    graphs = {with_live_result(example.text) for example in every}
    refusals = 0
    for graph in sorted(graphs):
        try:
            compile_str(
                to_portable(graph), input_type="tosa", extra_args=[*CPU, "--compile-to=input"]
            )
        except CompilerToolError as error:
            if re.search(r"error: 'tosa\.\w+' op", str(error)):  # not a gap in its lowering
                refusals += 1
                assert not validate(graph, IREE_TARGET).ok, f"{graph}\n{error}"
    assert refusals > 25


@pytest.mark.parametrize(
    "graph",
    [
        op("add", ["?x1x1x1x1x1x2xi64"] * 2, "?x1x1x1x1x1x2xi64"),
        op("reshape", ["?x4xf32", [-1, 2]], "?x2xf32"),
        with_live_result(examples()["enum-extension"][0].text),
        with_live_result(examples()["constant-operand"][0].text),
    ],
    ids=["level none", "relaxed", "doubleround", "dynamic"],
)
def test_the_preset_allows_what_iree_allows(graph):
    assert compile_module(graph, extra_args=[*CPU, "--compile-to=input"])


def invocation_of(text):
    session = api.Session()
    session.set_flags(*CPU[:2])
    invocation = session.invocation()
    assert invocation.parse_source(api.Source.wrap_buffer(session, text.encode()))
    return session, invocation


def test_a_stage_between_parse_and_execute():
    _session, invocation = invocation_of(SOUND)
    assert validate_invocation(invocation).op_counts["tosa.exp"] == 1
    assert invocation.execute()
    output = api.Output.open_membuffer()
    invocation.output_vm_bytecode(output)
    assert "main" in function_names(bytes(output.map_memory()))

    session, invocation = invocation_of(FAULTY)
    with pytest.raises(TosaValidationError, match="f64"):
        validate_invocation(invocation)
    with pytest.raises(ValueError, match="parse_source"):
        validate_invocation(session.invocation())


@pytest.mark.parametrize("is_sound", [True, False])
def test_a_build_action(tmp_path, is_sound):
    source = tmp_path / "model.mlir"
    source.write_text(CONFORMING.read_text() if is_sound else FAULTY)

    @build.entrypoint(description="one model")
    def model():
        fetched = validate_action(name="first", source=source)
        return build.compile(name="model", source=validate_action(name="second", source=fetched))

    log = io.StringIO()
    arguments = [
        "--output-dir",
        str(tmp_path),
        "--iree-hal-target-device=cpu",
        "--iree-llvmcpu-target-cpu=generic",
    ]
    project = type("Project", (), {"model": model})
    if is_sound:
        build.iree_build_main(project, arguments, stdout=log, stderr=log)
    else:
        with pytest.raises(SystemExit, match="1"):
            build.iree_build_main(project, arguments, stdout=log, stderr=log)
        assert "model.py:3: error: f64" in log.getvalue()
    assert len(list(tmp_path.rglob("*.vmfb"))) == is_sound


def test_only_tosa_operations_are_rewritten_for_iree():
    from tosa_conformance.adapters.iree import compile_module
    from tosa_conformance.adapters.portable import to_portable

    text = """func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> attributes {mode = "IGNORE"} {
      // tosa.abs %x {nan_mode = IGNORE}
      %y = tosa.maximum %x, %x {nan_mode = IGNORE, note = "mode = BILINEAR"} : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
      return %y : tensor<2xf32>
    }"""
    before = 'tosa.maximum %x, %x {nan_mode = IGNORE, note = "mode = BILINEAR"}'
    after = (
        '"tosa.maximum"(%x, %x) <{nan_mode = #tosa.nan_mode<IGNORE>}> {note = "mode = BILINEAR"}'
    )
    assert to_portable(text).decode() == text.replace(before, after)
    assert compile_module(text)


@pytest.mark.parametrize("output", ["-o 'my model.vmfb'", '--o="my model.vmfb"'])
def test_flags_in_a_file_choose_the_backend_and_the_output(output, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "backend").write_bytes(b"\xef\xbb\xbf--iree-hal-target-backends=vmvx\r\n")
    (tmp_path / "flags").write_text(f"@backend\n{output}\n")
    compiled = compile_module(op("abs", ["2xf32"], "2xf32"), extra_args=["@flags"])
    assert compiled == (tmp_path / "my model.vmfb").read_bytes()
    assert (b"vmvx" in compiled, b"embedded-elf" in compiled) == (True, False)
