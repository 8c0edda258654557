"""A file for each family of rewrites."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from ...graph import Operation
from ...options.fixes import RETYPINGS
from ..mender import Mender
from . import constants, operators, pools, powers, ranks, regions, retyping, shapes, windows

# In the order of their turns. Each gets the operations whose findings name it.
REWRITES: dict[str, Callable[[Mender, list[Operation]], None]] = {
    "tosa-const": constants.make_tosa_constants,
    "infer-shapes": shapes.infer_shapes,
    "fold-operand": constants.fold_operands,
    "isolate-region": regions.isolate_regions,
    "pow-as-mul": powers.multiply_out,  # ahead of the narrowing, which can see how products grow
    **{
        fix: partial(retyping.retype, source, result) for source, (fix, result) in RETYPINGS.items()
    },
    "cast-route": operators.route_casts,
    "other-operators": operators.use_other_operators,
    "trim-remainder": windows.trim_remainders,
    "split-pool": pools.split_pools,
    "lower-rank": ranks.lower_ranks,
    "single-round": operators.round_once,
}
