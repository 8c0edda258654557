"""Has a host print an operation in the generic form, without its weights."""

from __future__ import annotations

import os
import re
import sys
from contextlib import suppress
from math import prod
from typing import Any

from ...graph import FUNCTIONS
from ..mlir.literals import ELIDED
from ..mlir.source import ENCODING

# A longer constant is fetched if a rule asks for it. For a resource that is slow, so the small
# ones, such as the variances of batch normalization, are printed where that is cheap.
_LONGEST_PRINTED = 16  # elements
LONGEST_RESOURCE = 16_400  # characters
_MOST_RESOURCE_ELEMENTS = 1 << 20

_RESOURCE_SHAPE = re.compile(rf"dense_resource<(?!{ELIDED})[^<>]*> : tensor<((?:[0-9]{{1,19}}x)*)")
_FOREIGN_VALUE = "<<UNKNOWN SSA VALUE>>"  # how hosts print a value of another module, or of none


def without_weights(host: Any, longest_resource: int = 0) -> str:
    """Without a local scope, a host numbers the values of the whole module for each part of it."""
    is_isolated = host.name in ("builtin.module", "tosa.variable", *FUNCTIONS)
    options = {
        "binary": True,
        "print_generic_op_form": True,
        "assume_verified": True,
        "large_elements_limit": _LONGEST_PRINTED,
        "large_resource_limit": longest_resource,
        "use_local_scope": is_isolated and not longest_resource,  # it leaves out the resources
    }
    printed: bytes = _through_memory_file(host, options) or host.get_asm(**options)
    return printed.decode(*ENCODING).replace(_FOREIGN_VALUE, "%defined_elsewhere")


def has_light_resources(printed: str) -> bool:
    """With any limit but 0, a host writes every resource out before it drops the long ones."""
    shapes = (sizes.split("x")[:-1] for sizes in _RESOURCE_SHAPE.findall(printed))
    return 0 < sum(prod(map(int, shape)) for shape in shapes) <= _MOST_RESOURCE_ELEMENTS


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
