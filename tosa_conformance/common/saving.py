"""Writes a file so that a failure or an interrupt leaves the old one whole."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable
from pathlib import Path


def save(path: str | os.PathLike[str], pieces: Iterable[bytes]) -> None:
    if os.path.exists(path) and not os.path.isfile(path):  # such as /dev/null, or a pipe
        with open(path, "wb") as stream:
            stream.writelines(pieces)
        return
    place = Path(os.path.realpath(path))  # a link stays a link
    draft = place.with_name(f".{place.name[:100]}.{os.urandom(4).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            file.writelines(pieces)
        if place.exists():
            shutil.copymode(place, draft)
        draft.replace(place)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        draft.unlink(missing_ok=True)
