"""What `check` writes for code hosts, test runners and Model Explorer."""

import json
import re
import shlex
import shutil
from pathlib import Path

import junitparser
import pytest
from tosa_adapter_model_explorer.builder import TosaGraphBuilder

from harness.graphs import chain, op
from harness.reference_model import serialized
from tosa_conformance import ValidationReport
from tosa_conformance.cli import main
from tosa_conformance.validator.report import sarif

NASTY = "::error file=x::%0A<b>&[a](b)##[error]"


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copy(Path(__file__).parents[1] / "samples" / "two_causes.mlir", "a.mlir")
    location = f'loc("{NASTY}\\0A::error::y":3:1)'
    Path(f"{NASTY},\n.mlir").write_text(
        op("sin", ["2xf64"], "2xf64").replace(
            "(tensor<2xf64>)\n", f"(tensor<2xf64>) {location}\n", 1
        )
    )

    def check(line):
        main(["check", "--strict", *shlex.split(line)])
        return capsys.readouterr()

    return check


def results_of(output):
    return json.loads(output.out)["runs"][0]["results"]


def test_sarif_has_what_github_requires(check):
    Path("b.tosa").write_bytes(serialized(op("abs", ["2xbf16"], "2xbf16")))
    (run,) = json.loads(check(". --format sarif").out)["runs"]
    for rule in run["tool"]["driver"]["rules"]:
        assert all(rule[key]["text"] for key in ("shortDescription", "fullDescription", "help"))
    assert len(run["results"]) == 8
    for result in run["results"]:
        assert result["partialFingerprints"]["tosaConformance/v1"]
        place = result["locations"][0]["physicalLocation"]
        assert place["region"].keys() == {"startLine", "startColumn", "endLine", "endColumn"}
        links = re.findall(r"\]\((\w+)\)", result["message"]["text"])
        assert links == [str(each["id"]) for each in result.get("relatedLocations", [])]


def test_causes_stand_at_the_users_line_if_that_is_in_the_repository(check):
    def files():
        results = results_of(check("a.mlir --format sarif --causes"))
        return [
            each["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] for each in results
        ]

    assert files() == ["a.mlir"] * 2
    Path("model.py").touch()
    assert files() == ["model.py"] * 2
    assert check("a.mlir --format github").out.startswith("::error file=model.py,line=17,title=")
    assert len(check("a.mlir --format github --no-causes").out.splitlines()) == 6


def test_sarif_warns_past_githubs_limit(check):
    Path("long.mlir").write_text(
        chain(["2xf64"], *[("sin", [-1], "2xf64")] * (sarif.GITHUB_SHOWS + 1))
    )
    assert "--causes" in check("long.mlir --format sarif").err
    assert check("long.mlir --format sarif --causes").err == ""


def test_junit_loads_in_another_parser(check):
    Path("broken.mlir").write_text("?")
    Path("sound.mlir").write_text(op("abs", ["2xf32"], "2xf32"))
    assert check(". --format junit -o report.xml").out == ""
    (suite,) = junitparser.JUnitXml.fromfile("report.xml")
    assert (suite.tests, suite.failures, suite.errors) == (4, 2, 1)
    assert any("<b>&[a](b)" in case.name for case in suite)
    assert [case.name for case in suite if case.is_passed] == ["./sound.mlir"]


@pytest.mark.parametrize(
    "flags", ["", "--all", "--show-context", "--format junit", "--format json", "--format sarif"]
)
def test_no_line_is_a_workflow_command(check, flags):
    output = "".join(check(f"{shlex.quote(NASTY + ',' + chr(10) + '.mlir')} {flags}"))
    assert "f64" in output
    assert not re.search(r"^\s*::|##\[", output, re.MULTILINE)


def test_an_annotation_is_one_command(check):
    (line,) = check(". --exclude a.mlir --format github").out.splitlines()
    assert line.startswith(
        "::error file=%3A%3Aerror file=x%3A%3A%250A<b>&[a](b)##\\x5berror]%2C%0A.mlir,line=2,"
    )


def test_many_files_give_each_hint_once_and_end_with_a_table(check):
    shutil.copy("a.mlir", "b.mlir")
    output = check("a.mlir b.mlir").out
    assert output.count("hint: Compute in f32.") == 1
    assert re.search(r"files  findings  cause\n +2 +8  error: f64 is not", output)


def test_quiet_prints_findings_alone(check):
    assert "fails (" not in check("a.mlir -q").out
    assert check("a.mlir -q --ignore element-type,extension-required").out == ""


def test_context(check):
    Path("c.mlir").write_text(
        chain(
            ["4xi32"], ("abs", [0], "4xi32"), ("intdiv", [-1, 0], "4xi32"), ("clz", [-1], "4xi32")
        )
    )
    assert re.search(
        r"producer: .*tosa.abs.*\n +user: .*tosa.clz",
        check("c.mlir --target ethos-u55 --show-context").out,
    )
    (stored,) = json.loads(check("c.mlir --target ethos-u55 --show-context --format json").out)[
        "reports"
    ]
    assert "tosa.clz" in ValidationReport.from_dict(stored).causes[0].users[0].ir


def test_the_overlay_names_the_adapters_nodes(check):
    graph = chain(
        ["4xi32"],
        ("abs", [0], "4xi32"),
        ("intdiv", [-1, "4xi32=2"], "4xi32"),
        ("clz", [-1], "4xi32"),
    )
    Path("d.tosa").write_bytes(serialized(graph))
    results = json.loads(check("d.tosa --target ethos-u55 --format model-explorer").out)["results"]
    (shown,) = TosaGraphBuilder("d.tosa", {}).graph_collection.graphs
    assert [node.label for node in shown.nodes if node.id in results] == ["INTDIV"]
    assert "one .tosa file" in check("a.mlir --format model-explorer").err
