import subprocess
import tracemalloc

import pytest

from harness.differential.flatbuffer import operator_record, write_graph
from harness.graphs import DRAFT, STRICT, broken_rules, op
from harness.peers import TOSA_OPT, TOSA_TOOLS
from tosa_conformance import TosaInputError, repair, validate
from tosa_conformance.formats.flatbuffer.tensors import ELEMENTS

ARM_EXAMPLES = sorted((TOSA_TOOLS / "assets").rglob("*.tosa"))


def tensor(name, shape=(2,), type="INT32", **more):
    return {"name": name, "shape": list(shape), "type": type, **more}


def block(operators, tensors, inputs=("x",), outputs=("y",), name="main"):
    return {
        "name": name,
        "operators": operators,
        "tensors": tensors,
        "inputs": list(inputs),
        "outputs": list(outputs),
    }


def one_block(*operators, extra=()):
    return write_graph([block(list(operators), [tensor("x"), tensor("y"), *extra])])


def branching(name, then_graph, else_graph):
    branch = operator_record(
        "cond_if", ["x", "x"], ["y"], then_graph=then_graph, else_graph=else_graph
    )
    return block([branch], [tensor(each, (), "BOOL") for each in "xy"], name=name)


def serialized(text, tmp_path):
    path = tmp_path / "graph.tosa"
    flag = f"--tosa-serialize=tosa-flatbuffer-filename={path}"
    subprocess.run([TOSA_OPT, flag], input=text, text=True, check=True, capture_output=True)
    return path


ABS = operator_record("abs", ["x"], ["y"])


def test_arms_example_files():
    assert len(ARM_EXAMPLES) >= 7
    for path in ARM_EXAMPLES:
        # The converter's LSTM loop takes its weights from outside its regions.
        assert broken_rules(path) == (["region-capture"] if "lstm" in path.name else []), path


def test_a_location_names_region_block_and_tensor():
    (error,) = validate(one_block(operator_record("ceil", ["x"], ["y"]))).errors
    assert error.location.place == "region main, block main, tensor y"


@pytest.mark.parametrize(
    ("operators", "rules"),
    [
        ([ABS], []),
        ([operator_record("abs", ["x", "x"], ["y"])], ["operand-count"]),
        ([operator_record("abs", ["ghost"], ["y"])], ["undefined-value"]),
        ([operator_record("abs", ["t"], ["y"])], ["undefined-value"]),
        ([ABS, ABS], ["undefined-value"]),
        ([operator_record("abs", ["t"], ["y"]), operator_record("abs", ["x"], ["t"])], []),
        (
            [operator_record("abs", ["t"], ["y"]), operator_record("abs", ["y"], ["t"])],
            ["undefined-value"],
        ),
    ],
)
def test_wiring(operators, rules):
    report = validate(one_block(*operators, extra=[tensor("t")]))
    assert [(error.op_name, error.rule) for error in report.errors] == [
        ("tosa.abs", rule) for rule in rules
    ]


@pytest.mark.parametrize("size", [0, -3])
def test_faulty_dimensions_are_not_taken_for_dynamic_ones(size):
    graph = write_graph([block([ABS], [tensor("x", [size]), tensor("y", [size])])])
    assert broken_rules(graph, DRAFT) == ["zero-dimension"]


@pytest.mark.parametrize("type", ["?x2xf32", "*xf32"])
def test_unknown_sizes_as_mlir_serializes_them(type, tmp_path):
    text = op("abs", [type], type)
    assert broken_rules(serialized(text, tmp_path)) == broken_rules(text) != []


@pytest.mark.parametrize(("data", "rules"), [(b"\x21\x89", []), (b"\x81\x09", ["int4-range"])])
def test_packed_data_ends_with_its_last_element(data, rules):
    constant = operator_record("const", [], ["y"])
    graph = write_graph([block([constant], [tensor("y", [3], "INT4", data=data)], inputs=())])
    assert broken_rules(graph) == rules


@pytest.mark.parametrize("type", [*ELEMENTS, "UNKNOWN"])
def test_a_constant_without_elements_is_reported_in_every_type(type):
    constant = operator_record("const", [], ["y"])
    graph = write_graph([block([constant], [tensor("y", [0], type)], inputs=())])
    assert "zero-dimension" in broken_rules(graph)
    assert not repair(graph).ok


def test_variables_as_mlir_serializes_them(tmp_path):
    text = "tosa.variable @v : tensor<2xf32>\n" + op("variable_read", [], "2xf32", 'name = "v"')
    assert broken_rules(serialized(text, tmp_path)) == broken_rules(text) == ["variable-unwritten"]


def test_data_behind_the_buffer():
    def graph(offset):
        divisor = tensor("d", offset=offset, size=8)
        division = operator_record("intdiv", ["x", "d"], ["y"])
        return one_block(operator_record("const", [], ["d"]), division, extra=[divisor])

    length = len(graph(2))
    assert broken_rules(graph(length) + bytes([1, 0, 0, 0] * 2)) == []
    assert broken_rules(graph(length) + bytes(8)) == ["division-by-zero"]
    with pytest.raises(TosaInputError, match="cut short"):
        validate(graph(length) + bytes(7))


def test_weights_are_not_copied(tmp_path):
    path = tmp_path / "heavy.tosa"
    weight = tensor("y", [1 << 24], "INT8", data=bytes(1 << 24))
    path.write_bytes(
        write_graph([block([operator_record("const", [], ["y"])], [weight], inputs=())])
    )
    tracemalloc.start()
    report = validate(path, STRICT)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert report.ok
    assert peak < 1 << 22


def test_a_file_cut_anywhere_is_refused():
    whole = one_block(ABS)
    padding = 3
    for length in range(8, len(whole) - padding):
        with pytest.raises(TosaInputError, match="cut short"):
            validate(whole[:length])


@pytest.mark.parametrize(
    ("graph", "words"),
    [
        (write_graph([block([], [])], major=0, minor=80), r"pre-1\.0"),
        (write_graph([block([], [])], major=2), "version 2.0"),
        (write_graph([]), "no block"),
        (write_graph([branching("main", "main", "main")]), "contains itself"),
        (
            write_graph([branching(f"b{i}", f"b{i + 1}", f"b{i + 1}") for i in range(60)]),
            "too often",
        ),
        (
            one_block(operator_record("const", [], ["d"]), extra=[tensor("d", data=b"1")]),
            "1 bytes of data",
        ),
    ],
    ids=["old", "new", "blockless", "cycle", "doubling", "short data"],
)
def test_unreadable_files_say_why(graph, words):
    with pytest.raises(TosaInputError, match=words):
        validate(graph)
