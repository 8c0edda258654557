"""Asks Vela whether it compiles a graph. Each run is a forked child, as Vela may crash."""

from __future__ import annotations

import os
import signal
import tempfile
from pathlib import Path

from ethosu.vela import vela

ACCELERATORS = {
    "ethos-u55": "ethos-u55-128",
    "ethos-u65": "ethos-u65-256",
    "ethos-u85": "ethos-u85-256",
}
_PATIENCE = 10  # seconds


def compiles(flatbuffer: bytes, device: str) -> bool | None:
    """None if Vela does not finish."""
    with tempfile.TemporaryDirectory() as folder:
        graph = Path(folder, "graph.tosa")
        graph.write_bytes(flatbuffer)
        child = os.fork()
        if child == 0:
            _compile(graph, device)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return None if status == -signal.SIGALRM else status == 0


def arguments(graph: Path, device: str) -> list[str]:
    output = ["--output-format", "raw", "--output-dir", str(graph.parent)]
    return [str(graph), "--accelerator-config", ACCELERATORS[device], *output]


def _compile(graph: Path, device: str) -> None:
    status = 1
    try:
        signal.alarm(_PATIENCE)
        signal.signal(signal.SIGSEGV, signal.SIG_DFL)
        for stream in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
        status = vela.main(arguments(graph, device)) or 0
    finally:
        os._exit(status)
