"""What Windows refuses, and other systems let pass."""

import concurrent.futures
import io
import ntpath
import os
import tempfile
from types import SimpleNamespace

from harness.graphs import op
from tosa_conformance import validate
from tosa_conformance.cli import main
from tosa_conformance.ir import files


def test_no_open_file_is_deleted(ir, monkeypatch):
    written, size = io.BytesIO(), 1 << 21
    graph = op("identity", [f'{size}xi8="0x{"0102" * (size // 2)}"'], f"{size}xi8")
    ir.Module.parse(graph).operation.write_bytecode(written)
    deleted_while_open = []

    class Folder(tempfile.TemporaryDirectory):
        def cleanup(self):
            files = (os.path.realpath(each) for each in os.scandir("/proc/self/fd"))
            deleted_while_open.append([each for each in files if each.startswith(self.name)])
            super().cleanup()

    monkeypatch.setattr(tempfile, "TemporaryDirectory", Folder)
    assert validate(written.getvalue()).ok
    assert deleted_while_open and not any(deleted_while_open)


def test_a_file_on_another_drive_keeps_its_whole_path(monkeypatch):
    monkeypatch.setattr(files, "os", SimpleNamespace(path=ntpath))
    assert files.relative_path(r"C:\project\a\x.mlir", r"C:\project") == "a/x.mlir"
    assert files.relative_path(r"D:\models\x.mlir", r"C:\project") == "D:/models/x.mlir"
    assert files.matches(r"D:\models\x.mlir", ["/other", "*.mlir"], r"C:\project")


def test_at_most_61_workers_start(tmp_path, monkeypatch):
    asked = []

    class Pool(concurrent.futures.ProcessPoolExecutor):
        def __init__(self, workers, **settings):
            asked.append(workers)
            super().__init__(2, **settings)

    monkeypatch.setattr(concurrent.futures, "ProcessPoolExecutor", Pool)
    for number in range(70):
        (tmp_path / f"{number}.mlir").write_text(op("abs", ["2xf32"], "2xf32"))
    assert (main(["check", str(tmp_path), "-j", "128"]), asked) == (0, [61])
