"""Scripts that derive the package's tables and reference, and check that they are current."""

from __future__ import annotations

import sys
from pathlib import Path


def write_or_check(path: Path, content: str, *, check: bool) -> int:
    """Write a generated file, or compare it with what would be written. Returns an exit code."""
    if not check:
        path.write_text(content, encoding="utf-8")
    elif path.read_text(encoding="utf-8") != content:
        print(f"{path} is stale: run this command without --check", file=sys.stderr)
        return 1
    return 0
