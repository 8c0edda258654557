"""The installed command in a team's repository: configuration, baseline and hooks."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from harness.graphs import chain, op
from tosa_conformance import TosaValidationOptions, validate
from tosa_conformance.cli import main
from tosa_conformance.testing import assert_conforms

TESTS = Path(__file__).parents[1]
PYPROJECT = """\
[tool.tosa-conformance]
target = "TOSA-1.0+INT+FP+8k"
exclude = ["old"]

[[tool.tosa-conformance.overrides]]
files = "models/npu/*"
target = "ethos-u55"
"""
DIVIDE = ("intdiv", [-1, "4xi32=3"], "4xi32")
ADD = ("add", [-1, -1], "4xi32")


@pytest.fixture(autouse=True)
def repository(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("npu", "gpu", "old"):
        Path("models", folder).mkdir(parents=True)
    Path("pyproject.toml").write_text(PYPROJECT)
    Path("models/npu/a.mlir").write_text(chain(["4xi32"], DIVIDE, ADD))
    Path("models/gpu/b.mlir").write_text(chain(["4xi32"], DIVIDE))
    Path("models/old/c.mlir").write_text("not a graph")


def installed(program, line, cwd="."):
    done = subprocess.run(
        [Path(sys.executable).with_name(program), *line.split()],
        capture_output=True,
        text=True,
        cwd=cwd,
    )
    return done.returncode, done.stdout + done.stderr


@pytest.mark.slow
def test_adopt_renumber_add_a_fault_fix_and_prune():
    def check(flags="--baseline known.json"):
        return installed("tosa-conformance", f"check models {flags}")

    model = Path("models/npu/a.mlir")
    code, output = check("")
    assert (code, output.splitlines()[-1]) == (1, "2 files: 1 pass, 1 fail, 0 unreadable")
    assert check("--write-baseline known.json")[0] == 0
    assert list(json.loads(Path("known.json").read_text())["files"]) == ["models/npu/a.mlir"]

    model.write_text(
        "\n\n" + chain(["4xi32"], ADD, DIVIDE).replace("%v", "%other").replace("<3>", "<7>")
    )
    code, output = check()
    assert (code, "1 finding accepted" in output, "gone" in output) == (0, True, False)
    assert installed("tosa-conformance", "check npu --baseline ../known.json", "models")[0] == 0

    model.write_text(chain(["4xi32"], DIVIDE, DIVIDE))
    code, output = check()
    assert (code, "1 error from 1 cause" in output) == (1, True)

    model.write_text(chain(["4xi32"], ADD))
    code, output = check()
    assert (code, "1 accepted finding now gone" in output) == (0, True)
    check("--write-baseline known.json")
    assert "gone" not in check()[1]
    assert json.loads(Path("known.json").read_text()) == {"format_version": 1, "files": {}}


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("models/npu --target TOSA-1.0+INT", 0),
        ("models/npu --no-config", 0),
        ("models/npu --ignore device-operator", 0),
        ("models/gpu --profiles none", 1),
        ("models/gpu --profiles none --no-strict", 0),
        ("models --exclude npu", 0),
        ("models/old/c.mlir", 2),
        ("models/old/c.mlir --force-exclude", 0),
        ("models/npu --config missing.toml", 2),
    ],
)
def test_a_flag_outranks_the_file(line, code):
    assert main(["check", *line.split()]) == code


def test_the_nearest_file_counts_as_windows_saves_it():
    Path("models/npu/tosa-conformance.toml").write_bytes(
        b'\xef\xbb\xbf# \xc3\xa9\r\ntarget = "iree"\r\n'
    )
    assert main(["check", "models"]) == 0


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("exclude", "exlude", "unknown key 'exlude'; did you mean 'exclude'"),
        ('exclude = ["old"]', 'format = "sarf"', "did you mean 'sarif'"),
        ('exclude = ["old"]', 'strict = "yes"', "strict is true or false"),
        ('exclude = ["old"]', 'ignore = ["axes"]', "did you mean 'axis'"),
        ('"ethos-u55"', '""', "target is empty"),
        ("ethos-u55", "ethos-u56", "entry 1 of overrides: unknown"),
    ],
)
def test_mistakes_in_the_file(capsys, old, new, words):
    Path("pyproject.toml").write_text(PYPROJECT.replace(old, new))
    assert main(["check", "models/gpu"]) == 2
    assert re.search(f"pyproject.toml: .*{words}", capsys.readouterr().err)


def test_the_library_reads_a_file_only_when_asked():
    model = Path("models/npu/a.mlir")
    assert validate(model).ok
    assert TosaValidationOptions.from_config("pyproject.toml").device is None
    assert not validate(model, TosaValidationOptions.from_config("pyproject.toml", model)).ok


@pytest.mark.parametrize("flag", ["--write-baseline", "-o"])
@pytest.mark.parametrize("victim", ["pyproject.toml", "models/gpu/b.mlir"])
def test_no_file_of_the_users_is_replaced(flag, victim):
    before = Path(victim).read_text()
    assert main(["check", "models", flag, victim]) == 2
    assert Path(victim).read_text() == before


def test_a_baseline_keeps_the_files_that_were_not_checked():
    main(["check", "models", "--write-baseline", "known.json"])
    main(["check", "models/gpu", "--write-baseline", "known.json"])
    assert main(["check", "models", "--baseline", "known.json"]) == 0


def test_a_stored_baseline_of_format_1_still_holds():
    graph, baseline = (
        TESTS / "samples" / name for name in ("two_causes.mlir", "baseline_format_1.json")
    )
    strict = TosaValidationOptions(strict_op_spec_alignment=True)
    report = assert_conforms(graph, strict, baseline=baseline)
    assert (report.accepted, report.gone) == (len(validate(graph, strict).diagnostics), 0)
    assert_conforms(graph.read_text(), strict, baseline=baseline)
    with pytest.raises(AssertionError, match="f64"):
        assert_conforms(op("sin", ["9xf64"], "9xf64"), strict, baseline=baseline)


def test_a_diagnostic_knows_its_place():
    first, second = validate(
        chain(["4xi32"], DIVIDE, DIVIDE), TosaValidationOptions(device="ethos-u55")
    ).errors
    assert (first.function, first.op_index, second.op_index) == ("main", 1, 3)
    assert second.fingerprint == first.fingerprint.replace(":1", ":2")


def test_infer_serves_a_whole_directory(capsys):
    Path("models/gpu/d.mlir").write_text(op("abs", ["2xbf16"], "2xbf16"))
    assert main(["infer", "models", "--format", "json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert (len(found["files"]), found["options"]["extensions"], found["devices"]) == (
        3,
        ["bf16"],
        ["iree", "vgf"],
    )


def test_the_fixtures_give_the_configured_options():
    Path("test_it.py").write_text(
        "def test(tosa_options, tosa_options_for):\n"
        "    assert (tosa_options.level, tosa_options.device) == ('8k', None)\n"
        "    assert tosa_options_for('models/npu/a.mlir').device == 'ethos-u55'\n"
    )
    assert installed("pytest", "-q test_it.py")[0] == 0


def test_the_hook_under_pre_commit(monkeypatch, tmp_path):
    """It runs in this environment, since building one of its own takes most of a minute."""
    manifest = shutil.copy(TESTS.parent / ".pre-commit-hooks.yaml", "manifest.yaml")
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path / ".cache"))
    (hook,) = yaml.safe_load(Path(manifest).read_text())
    hook |= {"language": "system", "entry": f"{Path(sys.executable).parent}/{hook['entry']}"}
    Path(".pre-commit-config.yaml").write_text(
        json.dumps({"repos": [{"repo": "local", "hooks": [hook]}]})
    )
    subprocess.run(
        "git init -q && git add models pyproject.toml .pre-commit-config.yaml",
        shell=True,
        check=True,
    )
    assert installed("pre-commit", f"validate-manifest {manifest}")[0] == 0
    code, output = installed("pre-commit", "run --all-files")
    assert (code, "2 files: 1 pass, 1 fail, 0 unreadable" in output) == (1, True)


def test_settings_and_excluded_graphs_are_not_replaced_either():
    Path("npu.toml").write_text('extends = "iree"')
    model = "models/gpu/b.mlir"
    assert main(["fix", model, "--target", "npu.toml", "-o", "npu.toml"]) == 2
    assert main(["check", model, "--exclude", "gpu", "--force-exclude", "-o", model]) == 2


@pytest.mark.parametrize(
    "pattern", ["/models/npu", "{}/models/npu/a.mlir", "**/npu/*.mlir", "./models/npu/"]
)
def test_spellings_of_a_pattern(pattern, tmp_path):
    assert main(["check", "models", "--exclude", pattern.format(tmp_path)]) == 0


def test_an_excluded_folder_is_not_entered():
    Path("models/old/pyproject.toml").write_text("[tool.tosa-conformance")
    assert main(["check", "models", "--exclude", "npu"]) == 0


def test_a_device_brings_its_own_mode():
    Path("pyproject.toml").write_text(PYPROJECT.replace("exclude", "strict = false\nexclude"))
    assert TosaValidationOptions.from_config(
        "pyproject.toml", "models/npu/a.mlir"
    ).strict_op_spec_alignment


MAXIMUM = op("maximum", ["4xf64", "4xf64"], "4xf64")
SPELT_OUT = op("maximum", ["4xf64", "4xf64"], "4xf64", "nan_mode = #tosa.nan_mode<PROPAGATE>")


def written_baseline(folder, graph, *flags):
    (folder / "a.mlir").write_text(graph)
    main(
        [
            "check",
            str(folder / "a.mlir"),
            "--write-baseline",
            str(folder / "known.json"),
            "--no-config",
            *flags,
        ]
    )
    return folder / "known.json"


@pytest.mark.parametrize("source", [MAXIMUM, SPELT_OUT])
def test_a_default_nan_mode_plays_no_part_in_a_baseline(tmp_path, source):
    baseline = written_baseline(tmp_path, source)
    for graph in (MAXIMUM, SPELT_OUT):
        assert assert_conforms(graph, baseline=baseline).accepted == 1
    with pytest.raises(AssertionError, match="f64"):
        assert_conforms(SPELT_OUT.replace("PROPAGATE", "IGNORE"), baseline=baseline)


def test_a_baseline_of_0_2_0_with_a_spelt_out_nan_mode_still_holds():
    baseline = TESTS / "samples" / "baseline_format_1_nan_mode.json"
    assert assert_conforms(SPELT_OUT, baseline=baseline).accepted == 1


def test_an_accepted_warning_does_not_hide_the_error_that_it_becomes(tmp_path):
    graph, strict = (
        op("abs", ["4xbf16"], "4xbf16"),
        TosaValidationOptions(strict_op_spec_alignment=True),
    )
    baseline = written_baseline(tmp_path, graph)
    assert assert_conforms(graph, baseline=baseline).accepted == 1
    with pytest.raises(AssertionError, match="bf16"):
        assert_conforms(graph, strict, baseline=baseline)
    assert (
        assert_conforms(graph, baseline=written_baseline(tmp_path, graph, "--strict")).accepted == 1
    )


def test_a_module_is_not_spared_the_findings_of_another_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def graph(*names):
        return chain(["2xf64"], *[(name, [-1], "2xf64") for name in names])

    Path("a.mlir").write_text(graph("sin", "cos"))
    Path("b.mlir").write_text(graph("exp"))
    assert main(["check", "a.mlir", "b.mlir", "--write-baseline", "known.json"]) == 0
    assert assert_conforms(graph("sin", "cos"), baseline="known.json").accepted == 2
    assert assert_conforms(graph("exp"), baseline="known.json").accepted == 1
    with pytest.raises(AssertionError, match=r"tosa\.sin"):
        assert_conforms(graph("exp", "sin"), baseline="known.json")
    with pytest.raises(AssertionError, match="pass file="):
        assert_conforms(graph("sin"), baseline="known.json")
    assert assert_conforms(graph("sin"), baseline="known.json", file="a.mlir").gone == 1
    with pytest.raises(AssertionError):
        assert_conforms(graph("exp"), baseline="known.json", file="a.mlir")


@pytest.mark.parametrize(
    ("flags", "configuration", "fixes"),
    [
        ("", "", 2),
        ("--no-strict", "", 1),
        ("", "strict = false", 1),
        ("--severity extension-required=warning", "", 1),
        ("--no-strict -Werror", "", 2),
        ("--strict", 'safety = "equivalent"', 2),
    ],
)
def test_the_command_that_check_prints_makes_what_it_promises(
    flags, configuration, fixes, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    Path("tosa-conformance.toml").write_text(configuration)
    Path("model.mlir").write_text((Path(__file__).parents[2] / "examples/failing.mlir").read_text())
    main(["check", "model.mlir", *flags.split()])
    offer, command = re.search(
        r"a fix (.*) of 2 causes: \S+ (.*)", capsys.readouterr().out
    ).groups()
    promised = sum(map(int, re.findall(r"\d", offer)))
    assert main(command.split()) == 0
    assert int(promised) == capsys.readouterr().out.count("operation (") == fixes
