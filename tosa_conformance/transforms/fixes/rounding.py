"""A rounding mode that the target lacks.

rescale(x, DOUBLE_ROUND)  ->  rescale(x, SINGLE_ROUND)
"""

from __future__ import annotations

from ...validator.options import Safety
from . import Fix, replacing

SINGLE_ROUND = Fix(
    "single-round",
    Safety.APPROXIMATE,
    "rescale with SINGLE_ROUND instead of DOUBLE_ROUND",
    lambda site: site.op.attribute("rounding_mode") == "DOUBLE_ROUND",
    replacing(lambda builder, op: builder.like(op, [], rounding_mode="SINGLE_ROUND")),
    "each rescaled value may be off by 1, and later operations may enlarge that",
)
