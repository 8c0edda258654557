import io
import re
import signal
import time
from pathlib import Path

import numpy
import pytest
from torch_mlir import ir

from benchmarks.miscompiles import after_pass
from harness.graphs import BRANCH, LOOP, VARIABLE, chain, op
from harness.reference_model import serialized
from tosa_conformance import TosaInputError, compare, reduce, run, validate
from tosa_conformance.cli import main

T, SHIFT = "4x8xf32", "1xi8=0"
WEIGHT = f"{T}={numpy.arange(1.0, 33).reshape(4, 8).tolist()}"


def network(*special, layers=30):
    """The special operators stand far apart."""
    steps = []
    for layer in range(layers):
        steps += [("mul", [-1, WEIGHT, SHIFT], T), ("tanh", [-1], T), ("add", [-1, -3], T)]
        steps += [(name, [-1], T) for at, name in enumerate(special) if layer == 3 + 20 * at]
    return chain([T], ("abs", [0], T), ("abs", [-1], T), *steps)


def operators(graph):
    counts = validate(graph).op_counts
    names = (name for name, count in counts.items() for _ in range(count))
    return sorted(each[5:] for each in names if re.match(r"tosa\.(?!const|yield)", each))


def having(*names):
    def fails(candidate, inputs=None):
        if isinstance(candidate, str):
            assert ir.Module.parse(candidate, ir.Context()).operation.verify()
        return set(names) <= set(operators(candidate))

    return fails


@pytest.mark.parametrize("special", [["erf"], ["erf", "sin"]])
def test_only_what_the_fault_needs_is_left(special):
    result = reduce(network(*special), having(*special))
    assert (operators(result.module), result.inputs) == (special, None)
    assert result.tests <= 12 * len(special) + 4


def test_two_that_are_linked_stay_linked():
    def fails(candidate):
        return re.search(r'(%\w+) = "tosa.erf".*"tosa.mul"\(\1,', candidate, re.DOTALL)

    assert operators(reduce(network("erf"), fails).module) == ["erf", "mul"]


def as_bytecode(graph):
    ir.Module.parse(graph, ir.Context()).operation.write_bytecode(saved := io.BytesIO())
    return saved.getvalue()


@pytest.mark.parametrize(
    "form", [str.encode, serialized, as_bytecode, lambda text: ir.Module.parse(text, ir.Context())]
)
def test_a_candidate_is_of_the_kind_of_its_source(form):
    source = form(network("erf", layers=4))
    result = reduce(source, having("erf"))
    assert type(result.module) is type(source)
    if isinstance(source, bytes):
        assert [each in result.module[:8] for each in (b"TOSA", b"ML")] == [
            each in source[:8] for each in (b"TOSA", b"ML")
        ]
    assert (operators(result.module), len(operators(source))) == (["erf"], 15)


def test_a_new_input_holds_what_flowed_there():
    graph = chain(
        [T], ("exp", [0], T), ("add", [-1, WEIGHT], T), ("log", [-1], T), ("sin", [-1], T)
    )
    result = reduce(graph, having("log"), inputs=[numpy.zeros((4, 8))])
    assert result.inputs[0].ravel().tolist() == list(range(2, 34))
    assert run(result.module, result.inputs).ok


def test_weights_become_splats_unless_the_fault_needs_them():
    assert "32.0" not in reduce(network(layers=2), having("mul")).module
    assert "32.0" in reduce(network(layers=2), lambda text: "32.0" in text).module


CALLED = op("erf", [T], T).replace("@main", "private @inner") + chain([T], ("abs", [0], T)).replace(
    '"tosa.abs"(%c0)', "func.call @inner(%c0)"
)


@pytest.mark.parametrize(
    ("graph", "needed", "left"),
    [
        (BRANCH, ["clz"], ["clz"]),
        (BRANCH, ["cond_if"], ["cond_if"]),
        (LOOP.replace("T", "tensor<2xf32>"), ["mul"], ["mul"]),
        (LOOP.replace("T", "tensor<2xf32>"), ["while_loop", "mul"], ["mul", "while_loop"]),
        (VARIABLE, ["variable_read"], ["variable", "variable_read"]),
        (CALLED, ["erf"], ["erf"]),
        (f"{network(layers=1)}// -----\n{CALLED}", ["erf"], ["erf"]),
    ],
)
def test_regions_calls_and_chunks(graph, needed, left):
    def fails(candidate):
        if "// -----" not in candidate and candidate != graph:
            assert ir.Module.parse(candidate, ir.Context()).operation.verify()
        return set(needed) <= set(operators(candidate))

    result = reduce(graph, fails)
    assert (operators(result.module), result.module.count("func.func")) == (left, 1)


def test_what_must_be_constant_stays_so():
    graph = chain([T], ("cast", ["1xi32=0"], "1xi8"), ("exp", [0], T), ("mul", [-1, -1, -2], T))
    assert operators(reduce(graph, having("mul")).module) == ["cast", "mul"]


def test_a_miscompile_is_cut_out_of_a_network():
    def fails(candidate):
        after = after_pass("torch_mlir", "canonicalize", candidate)
        return after and not compare(candidate, after).ok

    steps = [
        ("tanh", [-1], T),
        ("log", [-1], T),
        ("mul", [-1, f"{T}=0.0", SHIFT], T),
        ("exp", [-1], T),
    ]
    assert operators(reduce(chain([T], *steps), fails).module) == ["mul"]


def test_a_graph_that_does_not_fail_is_an_error():
    with pytest.raises(TosaInputError, match="does not fail"):
        reduce(BRANCH, having("erf"))


class TestCommand:
    @pytest.fixture(autouse=True)
    def model(self, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)
        Path("my $(model).mlir").write_text(source := network("erf", "log", layers=24))
        yield
        assert Path("my $(model).mlir").read_text() == source

    def reduce(self, *flags):
        return main(["reduce", "my $(model).mlir", "-o", "out.mlir", *flags])

    def test_a_rule_is_kept(self, capsys):
        assert self.reduce("--rule", "profile-required", "--target", "TOSA-1.0+INT") == 0
        assert "out.mlir: 1 of 76 operations left" in capsys.readouterr().out

    def test_a_fault_of_the_data_comes_with_its_inputs(self):
        Path("g.mlir").write_text(
            chain([T], ("abs", [0], T), ("sub", [0, -1], T), ("log", [-1], T))
        )
        assert (
            main(
                [
                    "reduce",
                    "g.mlir",
                    "-o",
                    "o.tosa",
                    "--rule",
                    "non-finite-value",
                    "--inputs",
                    "random",
                ]
            )
            == 0
        )
        assert operators(Path("o.tosa")) == ["log"]
        assert numpy.load("o.npz")["arr_0"].max() == 0

    def test_a_command_must_fail_with_the_words(self):
        test = "test -s {inputs} && grep -o tosa.erf {}; exit 1"
        assert self.reduce("--test", test, "--match", "erf", "--inputs", "random") == 0
        assert operators(Path("out.mlir")) == ["erf"]

    def test_a_test_that_hangs_is_stopped_with_its_children(self, capsys):
        test = "grep -q tosa.erf {} && exit 1; (sleep 0.4; touch late) & sleep 60"
        assert self.reduce("--test", test, "--timeout", "0.2") == 0
        time.sleep(0.5)
        assert (operators(Path("out.mlir")), Path("late").exists()) == (["erf"], False)
        assert "stopped at the limit" in capsys.readouterr().out

    def test_an_interrupt_leaves_the_best_so_far(self):
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
        test = "test $(wc -l <{}) -lt 45 && kill -INT $PPID && sleep 9; ! grep -q tosa.erf {}"
        assert self.reduce("--test", test) == 130
        assert 1 < len(operators(Path("out.mlir"))) < 76

    @pytest.mark.parametrize(
        "flags",
        [
            ["--test", "true {}"],
            ["--test", "no-such-command {}"],
            ["--test", "false"],
            ["--test", "false {} {inputs}"],
            ["--rule", "no-such-rule"],
            ["--rule", "broadcast"],
            ["--test", "false {}", "-o", "my $(model).mlir"],
        ],
    )
    def test_bad_usage_writes_nothing(self, flags):
        assert (self.reduce(*flags), Path("out.mlir").exists()) == (2, False)
