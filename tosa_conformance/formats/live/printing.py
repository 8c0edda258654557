"""Has a host print an operation in the generic form, without its weights."""

from __future__ import annotations

import os
import re
import sys
from contextlib import suppress
from typing import Any

from ...ir import FUNCTIONS
from ..mlir.source import ENCODING

_LONGEST_PRINTED = 16  # elements; a longer constant is fetched if a rule asks for it
_FOREIGN_VALUE = "<<UNKNOWN SSA VALUE>>"  # how hosts print a value of another module, or of none
# Data is fetched from the operation. Without their names, most weights repeat an earlier line.
_RESOURCE_NAME = re.compile(rb'"tosa\.const"\(\) <\{values = dense_resource<(?!__elided__>)[\w.]+>')
_NAMELESS = b'"tosa.const"() <{values = dense_resource<nameless>'


def without_weights(host: Any) -> str:
    """Without a local scope, a host numbers the values of the whole module for each part of it."""
    options = {
        "binary": True,
        "print_generic_op_form": True,
        "assume_verified": True,
        "large_elements_limit": _LONGEST_PRINTED,
        "large_resource_limit": 0,
        "use_local_scope": host.name in ("builtin.module", "tosa.variable", *FUNCTIONS),
    }
    printed: bytes = _through_memory_file(host, options) or host.get_asm(**options)
    printed = _RESOURCE_NAME.sub(_NAMELESS, printed)
    return printed.decode(*ENCODING).replace(_FOREIGN_VALUE, "%defined_elsewhere")


def _through_memory_file(host: Any, options: dict[str, Any]) -> bytes | None:
    """Twice as quick as `get_asm`, which calls into Python for every token."""
    if sys.platform == "linux":
        import resource

        # A host ends the process if a write fails. Older ones take no file name.
        if resource.getrlimit(resource.RLIMIT_FSIZE)[0] == resource.RLIM_INFINITY:
            with (
                suppress(AttributeError, OSError, RuntimeError, TypeError, ValueError),
                open(os.memfd_create("mlir"), "rb") as file,
            ):
                host.print(file=f"/proc/self/fd/{file.fileno()}", **options)
                return file.read()
    return None
