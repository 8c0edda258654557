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
LAYOUT = ("concat", "pad", "reshape", "reverse", "slice", "tile", "transpose")
# These only choose among the elements of their operands.
MOVING = (*LAYOUT, "identity", "select", "gather", "row_gather", "scatter")
REDUCTIONS = (
    *("reduce_all", "reduce_any", "reduce_max", "reduce_min", "reduce_product", "reduce_sum"),
)
SEARCHES = ("argmax", "argmin")
CONVOLUTIONS = ("conv2d", "conv3d", "depthwise_conv2d", "transpose_conv2d")
AVERAGE_POOLS = ("avg_pool2d", "avg_pool2d_adaptive")
POOLS = (*AVERAGE_POOLS, "max_pool2d", "max_pool2d_adaptive")
MATMULS = ("matmul", "matmul_t")


def data_positions(operator: str, operand_count: int) -> range | tuple[int, ...]:
    """The operands whose elements flow into the result, without zero points, indices and such."""
    if operator in ("pad", "scatter"):
        return (0, 2)
    if operator == "select":
        return (1, 2)
    if operator == "concat":
        return range(operand_count)
    return (0, 1) if operator in BROADCASTING or operator in MATMULS else (0,)
