"""Operators that rules, the analysis and rewrites treat alike. Names are without "tosa."."""

SHIFTS = ("arithmetic_right_shift", "logical_left_shift", "logical_right_shift")
COMPARISONS = ("equal", "greater", "greater_equal")
BROADCASTING = (
    *SHIFTS,
    *COMPARISONS,
    *("add", "sub", "mul", "intdiv", "pow", "maximum", "minimum", "select"),
    *("bitwise_and", "bitwise_or", "bitwise_xor", "logical_and", "logical_or", "logical_xor"),
)
UNARY = (
    *("abs", "bitwise_not", "ceil", "clz", "cos", "exp", "floor", "log", "logical_not", "negate"),
    *("reciprocal", "rsqrt", "sin", "clamp", "erf", "sigmoid", "tanh", "cast", "identity"),
    *("rescale", "table"),
)
ELEMENTWISE = (*UNARY, *BROADCASTING)
LAYOUT = ("concat", "pad", "reshape", "reverse", "slice", "tile", "transpose")
# These only choose among the elements of their operands.
MOVING = (*LAYOUT, "identity", "select", "gather", "row_gather", "scatter")
REDUCTIONS = (
    *("reduce_all", "reduce_any", "reduce_max", "reduce_min", "reduce_product", "reduce_sum"),
)
EXTREME_REDUCTIONS = ("reduce_all", "reduce_any", "reduce_max", "reduce_min")
SEARCHES = ("argmax", "argmin")
CONVOLUTIONS = ("conv2d", "conv3d", "depthwise_conv2d", "transpose_conv2d")
AVERAGE_POOLS = ("avg_pool2d", "avg_pool2d_adaptive")
MAX_POOLS = ("max_pool2d", "max_pool2d_adaptive")
POOLS = (*AVERAGE_POOLS, *MAX_POOLS)
MATMULS = ("matmul", "matmul_t")

# Each result is one of the elements of the data, or a bound: nothing is computed or rounded.
CHOOSING = (*MOVING, *MAX_POOLS, "reduce_max", "reduce_min", "maximum", "minimum", "clamp")
# On floats, every implementation gives the same result.
NOT_ROUNDING = (*CHOOSING, "abs", "negate", "floor", "ceil")

FLOAT_ONLY = (
    *("ceil", "cos", "erf", "exp", "floor", "log", "pow", "reciprocal", "rsqrt", "sigmoid", "sin"),
    *("tanh", "fft2d", "rfft2d"),
)
INTEGER_ONLY = (
    *SHIFTS,
    *("bitwise_and", "bitwise_not", "bitwise_or", "bitwise_xor"),
    *("clz", "intdiv", "rescale", "table"),
)
MEANINGLESS_ON_BOOL = (
    *(*SHIFTS, *AVERAGE_POOLS, *CONVOLUTIONS),
    *("sub", "negate", "clz", "intdiv", "rescale", "table"),
)


def data_positions(operator: str, operand_count: int) -> range | tuple[int, ...]:
    """The operands whose elements flow into the result, without zero points, indices and such."""
    if operator in ("pad", "scatter"):
        return (0, 2)
    if operator == "select":
        return (1, 2)
    if operator == "concat":
        return range(operand_count)
    return (0, 1) if operator in BROADCASTING or operator in MATMULS else (0,)
