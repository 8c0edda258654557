"""What ExecuTorch records about an operator: in its location, or in a debug.json beside it."""

from __future__ import annotations

import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...ir import Frame
from ...ir.files import read_text
from ...ir.messages import UsageError

# This text is unchecked, and is searched with patterns.
_LONGEST_RECORD = 8192
_TRACEBACK_LINE = re.compile(r'File \\?"([^"\n]{1,4096}?)\\?", line ([0-9]{1,10})')
_NODE_NAME = re.compile(r'"aten_info": ?\{"node_name": ?"([^"\\]{1,256})"')
_TARGET_IN_NAME = re.compile(r"(TOSA-\d[\w.]*(?:\+\w+)+)\.tosa$")


def read_record(record: str) -> tuple[tuple[Frame, ...], str | None]:
    """The frames, innermost first, and the node's name, from JSON that holds a traceback."""
    record = record[:_LONGEST_RECORD]
    lines = _TRACEBACK_LINE.findall(record)
    # JSON doubles backslashes.
    frames = [Frame(path.replace("\\\\", "\\"), int(line)) for path, line in lines]
    name = _NODE_NAME.search(record)
    return tuple(reversed(frames)), name and name[1]


def records_beside(path: str) -> dict[str, str]:
    """The records of ExecuTorch's debug.json, by each operator's result. Other files give none."""
    with suppress(UsageError, ValueError, LookupError, TypeError, RecursionError):
        events = json.loads(read_text(os.path.join(os.path.dirname(path), "debug.json")))
        return {each["tosa_info"]["node_name"]: _as_record(each) for each in events}
    return {}


def target_in_name(file: str | None) -> str | None:
    found = _TARGET_IN_NAME.search(os.path.basename(file or ""))
    return found and found[1]


def target_of_twin(path: str | None) -> str | None:
    twin = _twin_of(path) if path else None
    return target_in_name(twin.name) if twin else None


def other_dumps(path: str) -> list[Path]:
    """The .tosa files of the program's other partitions."""
    own = _twin_of(path) or Path(path)
    return [dump for dump in _dumps_beside(path) if dump.name != own.name]


def _twin_of(path: str) -> Path | None:
    """For Vela, ExecuTorch leaves a copy of a dump that is named out.tosa."""
    if os.path.basename(path) != "out.tosa":
        return None
    from filecmp import cmp

    return next((dump for dump in _dumps_beside(path) if cmp(dump, path, shallow=False)), None)


def _dumps_beside(path: str) -> list[Path]:
    return sorted(filter(Path.is_file, Path(path).parent.glob("*TOSA-*.tosa")))


def _as_record(event: dict[str, Any]) -> str:
    return json.dumps([{"aten_info": event["aten_info"]}, event["torch_info"]], ensure_ascii=False)
