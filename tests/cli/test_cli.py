"""The command, as a process. UPDATE_SNAPSHOTS=1 rewrites the expected output."""

import json
import os
import pty
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from harness.graphs import op
from tosa_conformance import ValidationReport
from tosa_conformance.cli import main

TESTS = Path(__file__).parents[1]
COMMAND = [sys.executable, "-m", "tosa_conformance"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(TESTS / "samples" / "two_causes.mlir", "failing.mlir")
    shutil.copy(TESTS.parent / "examples" / "conforming.mlir", "passing.mlir")
    Path("bf16.mlir").write_text(op("cast", ["?xbf16"], "?xi8"))
    Path("cut.mlir").write_text(Path("passing.mlir").read_text()[:300])
    return tmp_path


@pytest.fixture
def run(capsys):
    def run(line):
        code = main(shlex.split(line))
        return code, *capsys.readouterr()

    return run


def many_files(count):
    Path("many").mkdir()
    for index in range(count):
        shutil.copy(
            ["passing.mlir", "failing.mlir", "cut.mlir"][index % 3], f"many/{index:03}.mlir"
        )


def in_terminal(line, **environment):
    reader, writer = pty.openpty()
    environment = {"PATH": os.environ["PATH"], "TERM": "xterm", **environment}
    with subprocess.Popen([*COMMAND, *line.split()], stdout=writer, stderr=writer, env=environment):
        os.close(writer)
        shown = b""
        with suppress(OSError):  # how a terminal says that its writer has gone
            while chunk := os.read(reader, 4096):
                shown += chunk
    os.close(reader)
    return shown.decode()


@pytest.mark.parametrize(
    ("name", "line", "code"),
    [
        ("passing", "check passing.mlir --strict", 0),
        ("causes", "check failing.mlir --target TOSA-1.0+INT+FP+8k", 1),
        ("all", "check failing.mlir --all", 1),
        ("unreadable", "check cut.mlir", 2),
        ("device", "check passing.mlir --target ethos-u55", 1),
        ("infer", "infer bf16.mlir", 0),
        ("infer_none", "infer failing.mlir", 1),
        ("explain_rule", "explain stride-remainder", 0),
        ("explain_operator", "explain tosa.table", 0),
        ("sarif", "check bf16.mlir cut.mlir --format sarif", 2),
    ],
)
def test_snapshot(run, name, line, code):
    found_code, out, err = run(line)
    snapshot = TESTS / "snapshots" / f"{name}.txt"
    if os.environ.get("UPDATE_SNAPSHOTS"):
        snapshot.write_text(out + err)
    assert (found_code, out + err) == (code, snapshot.read_text())


@pytest.mark.parametrize(
    ("flags", "code"),
    [
        ("--level none", 0),
        ("--level none --strict", 1),
        ("--level none --strict --extensions bf16 --profiles PRO-FP", 0),
        ("--spec-version 1.1.draft -Werror", 1),
        ("--ignore dynamic-dimension", 0),
        ("--severity dynamic-dimension=warning", 0),
        ("--level none --validate-function-signature", 1),
        ("--tosa-validate='strict-op-spec-alignment profile=pro_fp extension=bf16 level=none'", 0),
        (
            "--tosa-attach-target='profiles=pro_fp level=none' --tosa-validate=strict-op-spec-alignment",
            1,
        ),
        ("--tosa-attach-target 'profiles=pro_fp level=none' --tosa-validate", 0),
        ("--target TOSA-1.0+FP --extensions bf16", 0),
        ("--target iree", 0),
    ],
)
def test_flags(run, flags, code):
    assert run(f"check {flags} bf16.mlir")[0] == code


def test_inferred_flags_can_be_pasted(run):
    forms = dict(
        line.strip().split(": ", 1) for line in run("infer bf16.mlir")[1].splitlines()[-5:]
    )
    for flags in (forms["flags"], forms["upstream"], f"--target {forms['ExecuTorch']}"):
        assert run(f"check bf16.mlir {flags}")[1].startswith(
            "bf16.mlir: passes (TOSA 1.0, pro_fp+bf16, level none, strict)"
        )


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("check missing.mlir", "no such file"),
        ("check empty.mlir", "empty"),
        ("check bare", "no graphs"),
        ("check passing.mlir --profiles pro_f", "pro_fp"),
        ("check passing.mlir --ignore axes", "axis"),
        ("check passing.mlir --extensions int64", "1.1.draft"),
        ("check passing.mlir --jobs 0", "at least 1"),
        ("check passing.mlir --strcit", "unrecognized"),
        ("check", "required"),
        ("explain conv2", "conv2d"),
        ("infer cut.mlir", "cut short"),
    ],
)
def test_bad_input_and_usage_get_one_line(run, line, words):
    Path("empty.mlir").touch()
    Path("bare").mkdir()
    code, out, err = run(line)
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert words in err


def test_standard_input():
    done = subprocess.run(
        [*COMMAND, "check", "-"], input=Path("failing.mlir").read_bytes(), capture_output=True
    )
    assert done.returncode == 1
    assert b"<stdin>: fails" in done.stdout
    assert b"\x1b" not in done.stdout


def test_json(run):
    code, out, _ = run("check passing.mlir failing.mlir --format json cut.mlir")
    document = json.loads(out)
    assert (code, document["ok"], document["unreadable"][0]["line"]) == (2, False, 4)
    assert [ValidationReport.from_dict(each).ok for each in document["reports"]] == [True, False]


def test_processes_keep_the_order_and_go_past_bad_files():
    many_files(30)
    serial, parallel = (
        subprocess.run([*COMMAND, "check", "many", "--jobs", jobs], capture_output=True)
        for jobs in "13"
    )
    assert (parallel.returncode, parallel.stdout, parallel.stderr) == (
        2,
        serial.stdout,
        serial.stderr,
    )
    assert parallel.stdout.endswith(b"30 files: 10 pass, 10 fail, 10 unreadable\n")


def test_linked_directories_are_searched_once(run):
    many_files(2)
    Path("top").mkdir()
    Path("top/link").symlink_to("../many")
    Path("many/back").symlink_to("../top")
    assert run("check top")[1].endswith("2 files: 1 pass, 1 fail, 0 unreadable\n")


def test_long_tables_of_the_draft_are_listed_on_request(run):
    assert "block_scaled" not in run("explain conv2d")[1]
    assert "block_scaled" in run("explain conv2d --all")[1]


def test_a_terminal_gets_colour_and_progress_unless_told_not_to():
    many_files(18)
    assert "\x1b[1;31merror: " in in_terminal("check failing.mlir")
    assert "\x1b" not in in_terminal("check failing.mlir", NO_COLOR="1")
    assert "Checking" in in_terminal("check many")


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_a_closed_pipe(jobs):
    line = [*COMMAND, "check", "passing.mlir", "failing.mlir", "--jobs", jobs]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 141


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_interruption(jobs, default_signals):
    os.mkfifo("endless.mlir")
    line = [*COMMAND, "check", "endless.mlir", "passing.mlir", "--jobs", jobs]
    with (
        subprocess.Popen(
            line, stderr=subprocess.PIPE, start_new_session=True, preexec_fn=default_signals
        ) as process,
        open("endless.mlir", "w"),
    ):
        os.killpg(process.pid, signal.SIGINT)  # opening has waited for the command to start reading
        assert process.stderr.read() == b"tosa-conformance: error: interrupted\n"
    assert process.returncode == 130
