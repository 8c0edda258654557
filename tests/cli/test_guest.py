"""The library in someone else's process, and the command in someone else's pipeline."""

import os
import signal
import subprocess
import sys
import time
import tracemalloc
from contextlib import suppress
from pathlib import Path

import pytest

from harness.graphs import chain, op
from harness.reference_model import serialized
from tosa_conformance import TosaInputError, TosaValidationOptions, repair, validate
from tosa_conformance.api.validation import examine
from tosa_conformance.cli import checking, main
from tosa_conformance.formats import files, opened

COMMAND = f"{sys.executable} -m tosa_conformance"
STRICT = TosaValidationOptions(strict_op_spec_alignment=True)
SOUND = op("abs", ["2xf32"], "2xf32")
HEAVY = op(
    "intdiv", ["1000000xi32", f'1000000xi32="0x{"01000000" * 999_999}02000000"'], "1000000xi32"
)


@pytest.mark.parametrize("encode", [str.encode, serialized])
def test_a_file_that_is_truncated_while_it_is_read(tmp_path, encode):
    (path := tmp_path / "heavy").write_bytes(encode(HEAVY))
    with opened(path) as document, pytest.raises(TosaInputError):
        os.truncate(path, 1000)
        examine(document.graph(), STRICT)


@pytest.mark.parametrize("call", [validate, repair])
def test_errors_that_are_kept_hold_no_file(tmp_path, call):
    (path := tmp_path / "cut.mlir").write_text(HEAVY[:-30])
    before, kept = len(os.listdir("/proc/self/fd")), []
    for _ in range(3):
        with pytest.raises(TosaInputError) as caught:
            call(path)
        kept.append(caught.value)
    assert len(os.listdir("/proc/self/fd")) == before


def test_a_row_against_a_column_is_decided_without_their_product():
    numbers = list(range(4096))
    graph = op(
        "sub", [f"4096x1xi64={[[n] for n in numbers]}", f"1x4096xi64={[numbers]}"], "4096x4096xi64"
    )
    options = TosaValidationOptions.parse("TOSA-1.1+INT+int64")
    tracemalloc.start()
    report = validate(graph, options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (report.ok, report.skipped_checks, peak < 20e6) == (True, 0, True)


def test_live_locations_that_share_their_parts(ir):
    location = ir.Location.file("model.py", 7, 1)
    for depth in range(40):
        location = ir.Location.callsite(location, [ir.Location.name(f"n{depth}", location)])
    module = ir.Module.create()
    with ir.InsertionPoint(module.body):
        ir.Operation.create("tosa.add", loc=location)
    assert validate(module).errors[0].location.source == "model.py:7"


def test_other_dialects_meet_the_quick_limit(monkeypatch):
    monkeypatch.setattr(files, "MAX_OPERATIONS", 100)
    with pytest.raises(TosaInputError, match="operations"):
        validate('%0 = "other.op"() : () -> i32\n' * 200 + "and this is never reached")


def shell(line, folder):
    (folder / "sound.mlir").write_text(SOUND)
    (folder / "long.mlir").write_text(chain(["2xf64"], *[("sin", [-1], "2xf64")] * 2000))
    return subprocess.run(
        ["bash", "-o", "pipefail", "-c", f"env -u PYTHONUNBUFFERED {COMMAND} {line}"],
        capture_output=True,
        text=True,
        cwd=folder,
        timeout=60,
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("check long.mlir --all | head -1", 141),
        ("check long.mlir --all 2>&1 | head -1", 141),
        ("fix long.mlir -o - | head -1", 141),
        ("check sound.mlir 2>&-", 0),
        ("check missing.mlir 2>&-", 2),
        ("check missing.mlir 2>/dev/full", 2),
        ("check sound.mlir >&- 2>&-", 2),
    ],
)
def test_closed_streams_are_silent_and_no_verdict(tmp_path, line, code):
    done = shell(line, tmp_path)
    assert (done.returncode, done.stderr) == (code, "")


def test_a_pipe_in_a_directory_is_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "pipe.mlir")
    done = shell("check .", tmp_path)
    assert (done.returncode, "not a regular file" in done.stderr) == (2, True)
    assert shell("check <(cat sound.mlir)", tmp_path).returncode == 0


@pytest.mark.parametrize(
    ("fault", "code", "words"),
    [(MemoryError, 2, "not enough memory"), (KeyError, 70, "please report")],
)
def test_our_own_failures_have_their_own_codes(monkeypatch, capsys, fault, code, words):
    def fail(_):
        raise fault

    monkeypatch.setattr(checking, "Check", fail)
    assert main(["check", "any.mlir"]) == code
    assert words in capsys.readouterr().err


@pytest.mark.slow
def test_an_interrupted_command_does_not_wait_for_a_stuck_pool():
    program = """
import sys, threading
from tosa_conformance import cli
from tosa_conformance.cli import checking

def check(_):
    threading.Thread(target=threading.Event().wait).start()
    raise KeyboardInterrupt

checking.Check = check
sys.exit(cli.run())
"""
    line = [sys.executable, "-c", program, "check", "any.mlir"]
    done = subprocess.run(line, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (130, "tosa-conformance: error: interrupted\n")


@pytest.mark.parametrize("death", [signal.SIGTERM, signal.SIGKILL])
def test_workers_do_not_outlive_the_command(tmp_path, death):
    for name in "ab":
        os.mkfifo(tmp_path / name)  # the workers wait on these for ever
    process = subprocess.Popen(
        [*COMMAND.split(), "check", "-j2", "a", "b"],
        stdout=subprocess.PIPE,
        cwd=tmp_path,
        start_new_session=True,
    )
    try:
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
        while process.poll() is None and len(children.read_text().split()) < 2:
            time.sleep(0.05)
        process.send_signal(death)
        assert process.communicate(timeout=30)[0] == b""  # it ends when the last writer has gone
        assert process.returncode in (128 + death, -death)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


@pytest.mark.parametrize("death", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT])
def test_a_signal_while_workers_start_ends_the_command(tmp_path, death, default_signals):
    for name in "ab":
        os.mkfifo(tmp_path / name)
    program = (
        "import os, signal, sys; from tosa_conformance import cli;"
        f"os.register_at_fork(after_in_parent=lambda: signal.raise_signal({death.value}));"
        "sys.exit(cli.run())"
    )
    line = [sys.executable, "-c", program, "check", "-j2", "a", "b"]
    done = subprocess.run(line, cwd=tmp_path, timeout=30, preexec_fn=default_signals)
    assert done.returncode == 128 + death
