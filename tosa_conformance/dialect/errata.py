"""Where we depart from tosa.xml, and why. docs/differences.md tells users the same."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache

from . import Argument, Extension, Needs, Operator, Row

# Hosts have ARGMIN, which the draft snapshot predates. It has ARGMAX's arguments and rows.
BORROWED_OPERATORS = {"argmin": "argmax"}

# Hosts and Arm's tests have these rows, which the snapshot lacks. Gather and scatter take
# ROW_GATHER's block-scaled rows. Convolutions of narrow floats keep a 16-bit result: for each
# result type, these are its accumulators.
_ROW_LENDERS = {"gather": "row_gather", "scatter": "row_gather"}
_MIXED_CONVOLUTIONS = ("conv2d", "conv3d", "transpose_conv2d")
_NARROW_RESULTS = {"f16": ("f16",), "bf16": ("bf16", "f32")}

# Hosts still gate bare MX types on the one extension that the draft has since split.
HOST_EXTENSIONS = {"mxfp": Extension(("pro_fp",), "1.1")}

ENUM_NEEDS: dict[str, Needs] = {
    # It means "not block-scaled", and Arm's conformance tests use it without any MX extension.
    "BLOCK_SIZE_1": (),
    "BLOCK_SIZE_32": (frozenset({"mx_common"}), frozenset({"mxfp"})),
}

DIALECT_ENUMS = {
    "nan_mode": "nan_propagation_mode_t",
    "rounding_mode": "rounding_mode_t",
    "resize_mode": "resize_mode_t",
    "block_size": "block_size_t",
}

# The XML names the entries of these lists only in prose, yet its level limits use the names.
COMPONENTS = {
    ("kernel", 2): ("kernel_y", "kernel_x"),
    ("stride", 2): ("stride_y", "stride_x"),
    ("stride", 3): ("stride_d", "stride_y", "stride_x"),
    ("dilation", 2): ("dilation_y", "dilation_x"),
    ("dilation", 3): ("dilation_d", "dilation_y", "dilation_x"),
    ("pad", 4): ("pad_top", "pad_bottom", "pad_left", "pad_right"),
    ("pad", 6): ("pad_d0", "pad_d1", "pad_top", "pad_bottom", "pad_left", "pad_right"),
    ("out_pad", 4): ("out_pad_top", "out_pad_bottom", "out_pad_left", "out_pad_right"),
    ("scale", 4): ("scale_y_n", "scale_y_d", "scale_x_n", "scale_x_d"),
    ("offset", 2): ("offset_y", "offset_x"),
    ("border", 2): ("border_y", "border_x"),
}


def correct(operator: Operator) -> Operator:
    since = "1.1" if operator.name in BORROWED_OPERATORS else operator.since
    return operator._replace(
        since=since,
        inputs=tuple(_correct_argument(operator.name, each) for each in operator.inputs),
        outputs=tuple(_correct_argument(operator.name, each) for each in operator.outputs),
        attributes=tuple(_correct_argument(operator.name, each) for each in operator.attributes),
        rows=tuple(_correct_row(row, since) for row in operator.rows),
    )


def with_host_additions(operator: Operator, look_up: Callable[[str], Operator]) -> Operator:
    """An operator as hosts take it at 1.1, where they are ahead of the draft snapshot."""
    if operator.name in ("matmul", "matmul_t"):
        return _with_batches(operator)
    added: Iterable[Row] = ()
    if lender := _ROW_LENDERS.get(operator.name):
        added = (row for row in look_up(lender).rows if _is_block_scaled(row.types))
    elif operator.name in _MIXED_CONVOLUTIONS:
        added = _narrow_results(operator.rows)
    return operator._replace(rows=(*operator.rows, *added))


def _narrow_results(rows: Iterable[Row]) -> Iterator[Row]:
    """Each mixed row into f32 has twins into a 16-bit type, unless an input is wider than that."""
    for row in rows:
        if row.since == "1.0" or row.types["out_t"] != "f32":
            continue
        wide_inputs = {row.types["in_t"], row.types["weight_t"]} & {"f16", "bf16", "f32"}
        for result, accumulators in _NARROW_RESULTS.items():
            needs = (
                tuple(names | {"bf16"} for names in row.needs) if result == "bf16" else row.needs
            )
            for accumulator in accumulators if wide_inputs <= {result} else ():
                yield Row({**row.types, "out_t": result, "acc_t": accumulator}, needs, row.since)


def _with_batches(operator: Operator) -> Operator:
    """Any number of batch dimensions, which broadcast."""

    def widen(argument: Argument) -> Argument:
        if argument.min_rank != 3:
            return argument
        return argument._replace(shape=None, letters=(), min_rank=2, max_rank=None)

    return operator._replace(
        inputs=tuple(map(widen, operator.inputs)), outputs=tuple(map(widen, operator.outputs))
    )


def _correct_argument(operator: str, argument: Argument) -> Argument:
    if operator == "dim":
        # DIM reads a shape, not data; held to constants it could never see a graph input.
        return argument._replace(constant=False)
    if operator == "row_gather_block_scaled" and argument.is_list:
        # The XML says rank 4; its description and the pseudocode index three dimensions.
        return argument._replace(min_rank=3, max_rank=3)
    if argument.name == "nan_mode":
        return argument._replace(optional=True)  # it has a default, and MLIR leaves it out
    return argument


def _correct_row(row: Row, operator_since: str) -> Row:
    needs = _correct_needs(row.needs, _is_block_scaled(row.types))
    return Row(row.types, needs, max(row.since, operator_since), row.mode)


def _is_block_scaled(types: Mapping[str, str]) -> bool:
    return "block_scaled" in "".join(types.values())


@cache
def _correct_needs(written: Needs, is_block_scaled: bool) -> Needs:
    # Fifteen f16 and f32 convolution rows deduce no extension and name no profile.
    needs = [names or frozenset({"pro_fp"}) for names in written]
    for names in () if is_block_scaled else written:  # for bare MX types, hosts ask for mxfp
        if split := {name for name in names if name.startswith("mx_")}:
            needs.append(names - split | {"mxfp"})
    return tuple(needs)
