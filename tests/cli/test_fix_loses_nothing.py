"""Neither a file of the user's nor a part of their graph goes missing."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from harness.graphs import chain, op
from harness.reference_model import serialized
from harness.repairs import PLAIN
from tosa_conformance import Safety, convert, repair, validate
from tosa_conformance.api import repairing
from tosa_conformance.cli import main
from tosa_conformance.formats import opened
from tosa_conformance.formats.flatbuffer.decoder import tosa_schema
from tosa_conformance.formats.flatbuffer.encoder import Blob, Encoder
from tosa_conformance.ir.saving import Draft

WIDE = op("bitwise_not", ["2xi64"], "2xi64")


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (path := Path("model.mlir")).write_text(WIDE)
    return path


@pytest.mark.parametrize("size", [200, 130_900, 131_072, 400_000])
def test_the_report_on_long_weights_is_that_on_the_written_file(size, model):
    weights = [f'{size}xi8="0x{digits * size}"' for digits in ("01", "7F")]
    steps = ("bitwise_not", [0], "2xi64"), ("concat", weights, "3xi8", "axis = 0 : i32")
    model.write_text(
        "\ufeff// größe\n" + chain(["2xi64"], *steps, results=(1, 2)).replace("\n", " ")
    )
    result = repair(model)
    result.write(model)
    written = validate(model, result.report.options)
    assert [change.fix for change in result.changes] == ["signature", "narrow-i64"]
    assert [each.rule for each in written.errors] == ["output-shape"]
    assert result.report.errors[0].location.column == written.errors[0].location.column > 4 * size


@pytest.mark.parametrize("output", [["--in-place"], ["-o", "fixed.mlir"]])
def test_a_file_that_changes_meanwhile_is_not_written(output, model, monkeypatch, capsys):
    write = repairing.write

    def export_again(*arguments):
        model.write_text("// a newer model")
        return write(*arguments)

    monkeypatch.setattr(repairing, "write", export_again)
    assert main(["fix", str(model), *output]) == 2
    assert "changed while it was being repaired" in capsys.readouterr().err
    assert (os.listdir(), model.read_text()) == ([model.name], "// a newer model")


def test_a_private_file_has_a_private_draft_and_keeps_its_owner(model):
    model.chmod(0o600)
    owner = (1234, 1234) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    os.chown(model, *owner)
    with Draft(model) as draft:
        draft.write([b"new"])
        assert {path.stat().st_mode & 0o777 for path in Path().iterdir()} == {0o600}
    assert (model.stat().st_uid, model.stat().st_gid, model.read_text()) == (*owner, "new")


def test_a_read_only_file_and_a_program_stay(model):
    model.chmod(0o444)
    Path("model.pte").write_text("program")
    assert main(["fix", str(model), "--in-place"]) == 2
    assert main(["check", str(model), "-o", "model.pte"]) == 2
    assert (model.read_text(), Path("model.pte").read_text()) == (WIDE, "program")


def test_a_hangup_leaves_no_draft(model, default_signals):
    code = (
        "import os, signal; from tosa_conformance import cli; from tosa_conformance.api import repairing;"
        "repairing.report_on = lambda *_: os.kill(os.getpid(), signal.SIGHUP); cli.run()"
    )
    finished = subprocess.run(
        [sys.executable, "-c", code, "fix", model, "--in-place"], preexec_fn=default_signals
    )
    assert (finished.returncode, os.listdir()) == (128 + signal.SIGHUP, [model.name])
    assert model.read_text() == WIDE


def test_a_long_name(model):
    long = model.rename("模" * 80 + ".mlir")
    assert main(["fix", str(long), "--in-place"]) == 0


def with_weights(element):
    """They stand in a line that changes, or in one beside it."""
    width = int(element[1:]) // 8
    digits = b"".join((each % 100).to_bytes(width, "little") for each in range(400)).hex()
    data = f'400x{element}="0x{digits}"'
    return chain(["400xi64"], ("cast", [data], "400xi64"), ("maximum", [0, 1], "400xi64"))


@pytest.mark.parametrize("name", ["model.mlir", "sub/my modèle.mlir"])
@pytest.mark.parametrize(
    "text",
    [
        *(WIDE, WIDE.replace("\n", "\r\n"), f"\ufeff// a\r// b\n{WIDE}".strip()),
        *(with_weights("i8"), with_weights("i64").replace("\n", "\r\n")),
    ],
    ids=["plain", "crlf", "bom", "weights", "changed weights"],
)
def test_the_diff_applies_with_git(name, text, capsysbinary):
    Path("sub").mkdir()
    Path(name).write_bytes(text.encode())
    assert main(["fix", str(Path(name).absolute()), "--diff"]) == 0
    subprocess.run(["git", "apply"], input=capsysbinary.readouterr().out, check=True)
    assert Path(name).read_bytes() == repair(text.encode()).module


def test_the_command_that_check_prints_keeps_its_flags(model, capsys):
    model.write_text(chain(["2xf32", "2xi64"], ("abs", [0], "2xf32")))
    flags = ["--strict", "--validate-function-signature"]
    assert main(["check", str(model), *flags]) == 1
    command = capsys.readouterr().out.partition("cause: tosa-conformance ")[2].splitlines()[0]
    assert (main(command.split()), main(["check", "OUT", *flags])) == (0, 0)


def test_a_declaration_is_not_held_to_tosa():
    assert repair(f"func.func private @clock() -> f64\n{WIDE}", PLAIN).ok


def test_an_edited_graph_does_not_pass_with_a_signature_that_tosa_opt_refuses():
    square = chain(["0xf32", "2xf32"], ("pow", [1, "1xf32=2.0"], "2xf32"))
    result = repair(square, PLAIN)
    assert ([change.fix for change in result.changes], result.ok) == (["pow-as-mul"], False)


def test_encodings_and_attributes_of_the_users_own_are_kept():
    assert 'tensor<2xi32,"e">' in repair(WIDE.replace("i64>", 'i64, "e">'), PLAIN).module
    tagged = op("pow", ["2xf32", "1xf32=2.0"], "2xf32").replace("%a1) :", '%a1) {my.tag = "x"} :')
    assert '{my.tag = "x"}' in repair(tagged, PLAIN).module


def test_a_quantized_axis_is_not_moved():
    type = "1x1x1x1x1x2x3x!quant.uniform<i8:f32:5, {0.5,0.25}>"
    graph = op("reverse", [type], type, "axis = 6 : i32")
    assert repair(graph, PLAIN, safety="equivalent").module == graph
    assert "input 0 is read as !quant.uniform<i8:f32:5,{0.5,0.25}>" in str(repair(graph, PLAIN))


def test_a_public_function_is_specialised_only_by_assumption():
    any_size = "tensor<?xf32>"
    graph = f"""func.func @f(%x: {any_size}) -> {any_size} {{
      %y = tosa.abs %x : ({any_size}) -> {any_size}
      return %y : {any_size}
    }}
    func.func @main(%x: tensor<3xf32>) -> {any_size} {{
      %y = tosa.abs %x : (tensor<3xf32>) -> {any_size}
      %z = func.call @f(%y) : ({any_size}) -> {any_size}
      return %z : {any_size}
    }}"""
    assert f"@f(%x: {any_size})" in repair(graph, PLAIN, safety="equivalent").module
    (change,) = [each for each in repair(graph, PLAIN).changes if "@f is now" in each.description]
    assert change.safety is Safety.ASSUMING


def test_the_data_of_a_flatbuffers_input_is_converted_with_it():
    def without_spans(record):
        if isinstance(record, dict):
            return {key: without_spans(each) for key, each in record.items() if "data" not in key}
        return (
            list(map(without_spans, record))
            if record and type(record) is tuple and type(record[0]) is dict
            else record
        )

    with opened(serialized(WIDE)) as document:
        record = without_spans(document.record)
    block = record["regions"][0]["blocks"][0]
    tensor = next(each for each in block["tensors"] if each["name"] in block["inputs"])
    tensor["data"] = Blob(16, lambda: [bytes([7, *[0] * 7, 9, *[0] * 7])])
    source = b"".join(Encoder(tosa_schema()).encode("TosaGraph", record, b"TOSA"))
    assert bytes([7, 0, 0, 0, 9, 0, 0, 0]) in repair(source, PLAIN).module


@pytest.mark.slow
@pytest.mark.parametrize("stream", ["/dev/stdout >>", "/dev/fd/3 3>>", "/dev/stderr 2>>"])
@pytest.mark.parametrize(
    ("command", "words"),
    [("check", "passes"), ("fix", "2xi32"), ("convert --emit generic", "2xi64")],
)
def test_a_log_behind_a_stream_is_added_to(command, words, stream):
    Path("build.log").write_text("earlier\n")
    line = f"{sys.executable} -m tosa_conformance {command} model.mlir -o {stream} build.log"
    subprocess.run(line, shell=True, check=True, capture_output=True)
    earlier, _, added = Path("build.log").read_text().partition("\n")
    assert (earlier, words in added) == ("earlier", True)


@pytest.mark.parametrize("name", ["x.pte", "x.mlirbc", "x.tflite", "X.ONNX"])
def test_no_output_takes_the_name_of_another_format(name, model):
    Path(name).write_text("program")
    for command in (["fix"], ["fix", "--emit", "tosa"], ["convert", "--emit", "tosa"], ["check"]):
        assert main([*command, str(model), "-o", name]) == 2
    with pytest.raises(ValueError, match=r"end in \.mlir or \.tosa"):
        repair(model).write(name)
    assert Path(name).read_text() == "program"


def test_a_flag_and_a_name_must_agree(model):
    assert main(["fix", str(model), "--emit", "generic", "-o", "x.tosa"]) == 2
    assert main(["convert", str(model), "--emit", "tosa", "-o", "x.mlir"]) == 2
    assert os.listdir() == [model.name]


@pytest.mark.parametrize("command", ["fix", "convert"])
@pytest.mark.parametrize("sizes", [["1000000x1000000"], ["30000x10000"] * 20])
def test_splats_that_would_fill_the_disk_are_refused(command, sizes, model, capsys):
    copies = [("identity", [f"{each}xf32=1.0"], f"{each}xf32") for each in sizes]
    model.write_text(chain([], *copies, results=range(len(sizes))))
    assert main([command, str(model), "-o", "x.tosa"]) == 2
    assert "has no splats" in capsys.readouterr().err
    assert os.listdir() == [model.name]


@pytest.mark.parametrize("command", ["fix", "convert"])
def test_a_target_that_a_flatbuffer_drops_is_noted(command, model, capsys, caplog):
    target = (
        'specification_version = "1.0", level = "8k", profiles = [pro_int], extensions = [none]'
    )
    model.write_text(
        f"module attributes {{tosa.target_env = #tosa.target_env<{target}>}} {{{WIDE}}}"
    )
    for name in ("x.tosa", "x.mlir"):
        assert main([command, str(model), "-o", name]) == 0
        assert ("cannot keep tosa.target_env" in "".join(capsys.readouterr())) == (name == "x.tosa")
    repair(model).write("x.tosa")
    convert(model, "tosa")
    assert caplog.text.count("cannot keep tosa.target_env") == 2


@pytest.mark.parametrize("command", ["check", "fix -o x.mlir", "convert -o x.mlir"])
def test_missing_weights_are_noted(command, model, capsys):
    graph = op("identity", ["2xi32=7"], "2xi32").replace("dense<7>", "dense_resource<w>")
    resources = '{-# dialect_resources: {builtin: {w: "0x040000000100000002000000"}} #-}'
    for text in (graph, graph + resources):
        model.write_text(text)
        assert main([*command.split(), str(model)]) == 0
        assert ("no dense_resource<w>" in "".join(capsys.readouterr())) == (text == graph)
    report = validate(graph)
    assert type(report).from_dict(report.to_dict()).notes == report.notes != []
