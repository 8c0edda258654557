"""`run`, and `check` with inputs."""

import os
import pty
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy
import pytest

from harness.graphs import chain
from tosa_conformance.cli import main

SUM = chain(["2xi32", "2xi32"], ("add", [0, 1], "2xi32"))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sum.mlir").write_text(SUM)
    numpy.savez("x.npz", [1, 2], [10, 20])
    return tmp_path


@pytest.mark.parametrize("inputs", ["x.npz", "named.npz", "a.npy b.npy", "a.npy --inputs b.npy"])
def test_run_writes_the_results(inputs):
    numpy.savez_compressed("named.npz", c1=[10, 20], c0=[1, 2])
    numpy.save("a.npy", numpy.array([1, 2], ">i4"))
    numpy.save("b.npy", [10, 20])
    assert main(["run", "--inputs", *inputs.split(), "sum.mlir", "-o", "y.npz"]) == 0
    assert numpy.load("y.npz")["arr_0"].tolist() == [11, 22]
    assert main(["check", "sum.mlir", "--inputs", *inputs.split(), "--expected", "y.npz"]) == 0


def test_a_fault_and_a_mismatch_exit_with_1(folder, capsys):
    numpy.savez("large.npz", [1, 2**31 - 1], [1, 1])
    (folder / "other.mlir").write_text(SUM.replace("add", "sub"))
    assert main(["run", "sum.mlir", "--inputs", "large.npz"]) == 1
    assert main(["check", "sum.mlir", "--inputs", "x.npz", "--expected", "other.mlir"]) == 1
    printed = capsys.readouterr().out
    assert "[integer-overflow]" in printed
    assert "is 22 at [1], but -18 is expected" in printed


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("run sum.mlir", "add --inputs"),
        ("check sum.mlir --inputs a.npy", "a.npy: error: cannot be read"),
        ("run sum.mlir --inputs sum.mlir", "no .npy or .npz"),
        ("run sum.mlir --inputs pickled.npz", "Python objects"),
        ("run sum.mlir --inputs cut.npz", "cut short"),
        ("run sum.mlir --inputs x.npz -o x.npz", "place of an input"),
        ("run sum.mlir --inputs x.npz -o sum.mlir", "an .npz or a .npy"),
        ("check sum.mlir --inputs x.npz -o x.npz", "place of an input"),
        ("check sum.mlir --inputs x.npz --expected x.npz", "has 1 result"),
        ("check sum.mlir --tolerance 1", "is for --expected"),
    ],
)
def test_what_cannot_be_used_exits_with_2(arguments, words, folder, capsys):
    class Trap:
        def __reduce__(self):
            return os.mkdir, ("unpickled",)

    numpy.savez("pickled.npz", numpy.array([Trap()]), [1, 2])
    (folder / "cut.npz").write_bytes((folder / "x.npz").read_bytes()[:-30])
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert main(arguments.split()) == 2
    assert words in capsys.readouterr().err
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_random_inputs_keep_indices_in_range(folder, capsys):
    graph = chain(
        ["1x9x2xf32", "8xi64"],
        ("cast", [1], "8xi32"),
        ("add", [-1, "1xi32=3"], "8xi32"),
        ("reshape", [-1, [1, 8]], "1x8xi32"),
        ("gather", [0, -1], "1x8x2xf32"),
    )
    (folder / "lookup.mlir").write_text(graph)
    assert [main(["run", "lookup.mlir", "--inputs", "random"]) for _ in range(2)] == [0, 0]
    first, _, second, _ = capsys.readouterr().out.splitlines()
    assert first == second


@pytest.mark.parametrize(
    ("line", "title"), [("run sum.mlir", b"Running"), ("fix sum.mlir -o out.mlir", b"Repairing")]
)
def test_progress_shows_on_a_terminal(line, title):
    code = "from tosa_conformance.cli import main, terminal; terminal._PATIENCE = 0; main()"
    ours, theirs = pty.openpty()
    command = [sys.executable, "-c", code, *line.split(), "--inputs", "x.npz"]
    subprocess.run(command, stderr=theirs, stdout=subprocess.DEVNULL, env={"TERM": "xterm"})
    assert title in os.read(ours, 4096)


def test_arrays_go_by_the_names_that_a_frontend_gave(folder):
    (folder / "named.mlir").write_text("""
    func.func @main(%arg0: tensor<1xi32> {tosa.tensor_name = "a"}, %arg1: tensor<1xi32> {tosa.tensor_name = "b"}) -> (tensor<1xi32> {tosa.tensor_name = "d"}) {
      %0 = tosa.sub %arg0, %arg1 : (tensor<1xi32>, tensor<1xi32>) -> tensor<1xi32>
      return %0 : tensor<1xi32>
    }""")
    numpy.savez("d.npz", d=[7])
    for names in (("b", "a"), ("arg1", "arg0")):
        numpy.savez("ab.npz", **dict(zip(names, ([3], [10]), strict=True)))
        assert main(["check", "named.mlir", "--inputs", "ab.npz", "--expected", "d.npz"]) == 0


def test_named_shapes_go_with_inputs(folder, capsys):
    (folder / "dynamic.mlir").write_text(chain(["?x2xf32"], ("tanh", [0], "?x2xf32")))
    numpy.save("three.npy", numpy.zeros((3, 2)))
    command = ["fix", "dynamic.mlir", "-o", "out.mlir", "--input-shape", "4x2", "--inputs"]
    assert main([*command, "three.npy"]) == 2
    assert "given the shape [4, 2], but its array has [3, 2]" in capsys.readouterr().err
    assert main([*command, "random"]) == 0
    assert "?" not in (folder / "out.mlir").read_text()


def test_fix_names_the_faults_that_the_inputs_set_off(folder, capsys):
    steps = ("cast", [1], "1x1xi32"), ("gather", [0, -1], "1x1x1xf32")
    (folder / "lookup.mlir").write_text(chain(["1x2x1xf32", "1x1xi64"], *steps))
    numpy.savez("far.npz", [[[1], [2]]], [[9]])
    main(["fix", "lookup.mlir", "-o", "out.mlir", "--inputs", "far.npz"])
    assert "but they set off index-range" in capsys.readouterr().out


@pytest.mark.parametrize("place", [["--in-place"], ["-o", "./sum.mlir"]])
def test_no_source_is_replaced_by_another_format(folder, place):
    assert main(["fix", "sum.mlir", *place, "--emit", "tosa"]) == 2
    assert (folder / "sum.mlir").read_text() == SUM


def test_an_expected_graph_with_other_inputs_is_named(folder, capsys):
    (folder / "other.mlir").write_text(chain(["2xi32"], ("abs", [0], "2xi32")))
    assert main(["check", "sum.mlir", "--inputs", "x.npz", "--expected", "other.mlir"]) == 2
    assert "cannot take the same data: this has 2 inputs, but had 1" in capsys.readouterr().err


NUMBERS = numpy.float32([1.5, -24, 0.375])


def identity_on(element, array):
    Path("copy.mlir").write_text(chain([f"3x{element}"], ("identity", [0], f"3x{element}")))
    numpy.save("a.npy", array)
    return main(["run", "copy.mlir", "--inputs", "a.npy", "-o", "y.npy"])


@pytest.mark.parametrize(("element", "type"), [("bf16", "bfloat16"), ("f8E4M3FN", "float8_e4m3fn")])
def test_a_saved_small_float_is_read_as_its_own_type(element, type):
    assert identity_on(element, NUMBERS.astype(getattr(ml_dtypes, type))) == 0
    assert numpy.load("y.npy").tolist() == NUMBERS.tolist()


@pytest.mark.parametrize(
    ("element", "array", "words"),
    [
        ("bf16", NUMBERS.astype(ml_dtypes.bfloat16).view("uint16"), "the bits of bf16"),
        ("bf16", NUMBERS.astype(ml_dtypes.bfloat16).view("int16"), "the bits of bf16"),
        ("f8E5M2", NUMBERS.astype(ml_dtypes.float8_e5m2).view("uint8"), "the bits of f8E5M2"),
        ("f16", NUMBERS.astype(ml_dtypes.bfloat16), "as NumPy saves bf16, that are no f16"),
        ("f8E5M2", NUMBERS.astype(ml_dtypes.float8_e4m3fn), "as NumPy saves f8E4M3FN"),
        ("f8E5M2", NUMBERS.astype(ml_dtypes.float8_e5m2), "holds f8E5M2, which NumPy cannot"),
    ],
)
def test_an_array_that_could_be_misread_is_refused_with_a_way_out(element, array, words, capsys):
    assert identity_on(element, array) == 2
    message = capsys.readouterr().err
    assert words in message
    advised = eval(message.split()[-1], {"array": array, "ml_dtypes": ml_dtypes})
    assert identity_on(element, advised) == 0
    assert numpy.load("y.npy").tolist() == NUMBERS.tolist()


def test_an_unreadable_file_of_arrays_gets_its_own_cause(capsys):
    import torch

    torch.save(torch.ones(2), "zipped.pt")
    torch.save(torch.ones(2), "pickled.pt", _use_new_zipfile_serialization=False)
    numpy.save("whole.npy", numpy.ones(100))
    numpy.save("objects.npy", {"a": 1})
    Path("cut.npy").write_bytes(Path("whole.npy").read_bytes()[:-9])
    Path("cut.npz").write_bytes(Path("x.npz").read_bytes()[:-40])
    for name, words in {
        "zipped.pt": "torch.save",
        "pickled.pt": "torch.save",
        "objects.npy": "Python objects",
        "cut.npy": ".npy file is cut short",
        "cut.npz": ".npz file is cut short",
    }.items():
        assert main(["run", "sum.mlir", "--inputs", name]) == 2
        assert words in capsys.readouterr().err
