"""What a device asks beyond TOSA: a table for each device, and functions where no table serves."""

from .. import RuleSet
from . import ethos_u55, iree, limits, vela
from .adjustments import adjusted

DEVICE_RULES = RuleSet.of(limits, vela, ethos_u55, iree)

__all__ = ["DEVICE_RULES", "adjusted"]
