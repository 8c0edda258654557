"""Logs of dumps, and the habits of lit suites."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch_mlir import fx

from harness.graphs import chain, op
from tosa_conformance import TosaInputError, compare, repair, run, validate
from tosa_conformance.adapters.torch_mlir import post_lowering_hook
from tosa_conformance.cli import main

BAD, GOOD = op("abs", ["2xi1"], "2xi1"), op("abs", ["2xi32"], "2xi32")
UNREADABLE = op("abs", ["3xi32=[1, 2]"], "3xi32")
MODEL = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.LayerNorm(8)).eval()
TIMES_ZERO = chain(["2xf32"], ("mul", [0, "2xf32=0.0", "1xi8=0"], "2xf32"), ("exp", [-1], "2xf32"))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def log_of(tool, graph, *flags):
    command = [Path(sys.executable).with_name(tool), "--mlir-print-ir-after-all", *flags]
    return subprocess.run(command, input=graph, text=True, capture_output=True).stderr


@pytest.mark.slow
def test_the_pass_of_torch_mlir_that_brings_in_f64_is_named():
    module = fx.export_and_import(MODEL, torch.ones(2, 8), output_type="torch")
    whole = "--mlir-print-ir-module-scope", "--mlir-disable-threading"
    log = log_of("torch-mlir-opt", str(module), "--torch-backend-to-tosa-backend-pipeline", *whole)
    (cause,) = validate(f"a warning ahead of it all\n{log}").causes
    assert (cause.title, cause.fix) == (
        "f64 is not a TOSA element type, after convert-torch-to-tosa",
        None,
    )
    assert cause.count < log.count("xf64>\n") / 4
    skipped, unchecked = compare(log).report.notes
    assert skipped == "1 dump skipped, with no TOSA yet or no longer"
    assert "after convert-torch-to-tosa, so that pass is not checked" in unchecked
    with pytest.raises(TosaInputError, match="log of dumps"):
        repair(log)


@pytest.mark.parametrize("tool", ["torch-mlir-opt", "iree-opt"])
def test_the_first_pass_that_changes_results_is_named(tool, capsys):
    log = log_of(tool, TIMES_ZERO, "--cse", "--symbol-dce", "--canonicalize", "--cse")
    Path("dump.log").write_bytes(
        f"{log}model.py:3:1: error: it failed\n".replace("\n", "\r\n").encode()
    )
    assert main(["compare", "dump.log"]) == 1
    assert "after canonicalize, result 0 is 1.0" in capsys.readouterr().out
    assert main(["compare", "dump.log", "--finite"]) == 0


def test_the_first_pass_is_checked_with_the_flag_that_a_note_names():
    graph = op("mul", ["4xf32", "4xf32=0.0", "1xi8=0"], "4xf32")
    passes = "--canonicalize", "--cse", "--mlir-print-ir-module-scope", "--mlir-disable-threading"
    (note,) = compare(log_of("iree-opt", graph, *passes)).report.notes
    assert not compare(log_of("iree-opt", graph, *passes, note.split()[-1])).ok


def test_the_older_title_of_a_dump_is_read():
    log = "".join(
        f"// -----// IR Dump After {title} //----- //\n{graph}"
        for title, graph in [("CSE (cse)", GOOD), ("Mine (my-pass)", BAD), ("CSE (cse)", BAD)]
    )
    (error,) = validate(log).errors
    assert error.message.endswith("after my-pass")


def test_a_finding_in_the_hook_names_the_operator_and_the_module_keeps_its_locations():
    def lowered():
        module = fx.export_and_import(MODEL, torch.ones(2, 8), output_type="tosa")
        return module.operation.get_asm(enable_debug_info=True)

    with post_lowering_hook(raise_on_error=False) as reports:
        assert "lowered from" not in lowered()
    sums = [each.message for each in reports[0].errors if each.op_name == "tosa.reduce_sum"]
    assert sums[0].endswith("(from aten.sum.dim_IntList)")


def test_a_chunk_that_cannot_be_read_hides_no_other(capsys):
    Path("a.mlir").write_text("// -----\n".join([UNREADABLE, BAD, UNREADABLE, GOOD]))
    assert main(["check", "a.mlir"]) == 2
    output, errors = capsys.readouterr()
    assert (errors.count("do not fill"), output.count("[type-combination]")) == (2, 1)
    with pytest.raises(TosaInputError):
        validate(Path("a.mlir"))


def expecting(graph, comment):
    head, _, rest = graph.partition("\n")
    return f"{head}\n  // expected-error{comment}\n{rest}"


@pytest.mark.parametrize(
    ("graph", "complaints"),
    [
        (expecting(BAD, "@+1 {{'tosa.abs' op in upstream's words}}"), []),
        (expecting(BAD, "-re @below {{any {{.*}}}}"), []),
        (expecting(UNREADABLE, "@+1 {{literal}}"), []),
        (expecting(GOOD, "@+1 {{x}}"), ['a.mlir:7: error: expected error "x" was not produced']),
        (
            expecting(BAD, "@+1 {{'tosa.add' op}}"),
            ["not produced", "a.mlir:8: error: unexpected error: tosa.abs"],
        ),
        (BAD, ["unexpected error"]),
    ],
)
def test_errors_are_matched_with_comments(graph, complaints, capsys):
    Path("a.mlir").write_text(f"{GOOD}// -----\n{graph}")
    flags = [
        "-split-input-file",
        "-verify-diagnostics",
        "-tosa-validate=strict-op-spec-alignment",
        "-q",
    ]
    assert main(["check", "a.mlir", *flags]) == bool(complaints)
    lines = capsys.readouterr().out.splitlines()
    assert all(words in line for words, line in zip(complaints, lines, strict=True))


def test_the_input_is_echoed_byte_for_byte():
    data = f"\ufeff// größe\r\n{BAD}".encode()
    command = [sys.executable, "-m", "tosa_conformance", "check", "-", "--echo"]
    done = subprocess.run(command, input=data, capture_output=True)
    assert (done.returncode, done.stdout, b"type-combination" in done.stderr) == (1, data, True)


def test_the_wrappers_of_tests_are_run():
    graph = """
    func.func private @printMemrefF32(tensor<*xf32>)
    func.func @main() {
      %x = util.unfoldable_constant dense<[-2, 3]> : tensor<2xi8>
      %wide = arith.extui %x : tensor<2xi8> to tensor<2xi32>
      %y = tosa.add %wide, %wide : (tensor<2xi32>, tensor<2xi32>) -> tensor<2xi32>
      %real = arith.sitofp %y : tensor<2xi32> to tensor<2xf32>
      %any = tensor.cast %real : tensor<2xf32> to tensor<*xf32>
      call @printMemrefF32(%any) : (tensor<*xf32>) -> ()
      return
    }"""
    assert run(graph).outputs[0].tolist() == [508, 6]
    assert not compare(graph, graph.replace("extui", "extsi")).ok
