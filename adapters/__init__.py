"""Validation inside the pipelines of torch-mlir and IREE. Importing this imports neither."""

from .hosts import HostError
from .passes import ValidationPass, add_validation_pass, attach_target

__all__ = ["HostError", "ValidationPass", "add_validation_pass", "attach_target"]
