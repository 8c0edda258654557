"""Every rule: its stable id, what it asks for, and which modes refuse a graph that breaks it."""

from __future__ import annotations

from typing import Literal, NamedTuple

# "always" is an error in both modes, "strict" only in strict mode, and "never" a warning.
Refusal = Literal["always", "strict", "never"]


class Rule(NamedTuple):
    id: str
    refused: Refusal
    summary: str
    keeps_meaning: bool  # whether an operation that breaks it can still be run and rewritten


def _rules(summaries: dict[str, str], refused: Refusal, *, keeps_meaning: bool) -> dict[str, Rule]:
    return {id: Rule(id, refused, summary, keeps_meaning) for id, summary in summaries.items()}


# Errors in any mode, after which an operation has no defined result.
_ILL_FORMED = {
    "attribute": "Each required attribute is there, with a value of the right kind and length.",
    "axis": "The axis is one of the input's dimensions, counted from 0.",
    "bias-size": "A convolution has one bias value, or one for each output channel.",
    "block-size": "Block-scaled data holds whole blocks, with one scale for each block.",
    "broadcast": "Elementwise operands have equal rank, and only a dimension of 1 stretches.",
    "cannot-run": "A graph that is run has its weights, and only operations with a known meaning.",
    "cast-unsigned": "input_unsigned is set only on a cast from an integer.",
    "clamp-range": "The bounds of a clamp are numbers, and min_val is not above max_val.",
    "condition": "A condition is a tensor of exactly one i1 element.",
    "control-flow-signature": "Regions take and yield the types that their operation lists.",
    "dimension-mismatch": "Arguments agree on the dimensions that they share, such as N or IC.",
    "fft-size": "The height and width of a Fourier transform are powers of two.",
    "function-call": "A call names a function of its module, and has that function's types.",
    "function-definition": "A function has a name and a signature, which its block agrees with.",
    "function-return": "A function ends with one return, of the types that its signature lists.",
    "no-tosa-operations": "The input holds TOSA, and not some other stage of the pipeline.",
    "operand-count": "An operation has the operands, results and regions that its operator has.",
    "operand-kind": "Tensors and !tosa.shape values each stand where the operator expects them.",
    "output-shape": "The result has the shape that the inputs and attributes give.",
    "padding": "Padding is not negative, and a pool's padding is smaller than its kernel.",
    "permutation": "perms names each dimension of the input exactly once.",
    "pre-1-0-operator": "Operations have the form of TOSA 1.0, not that of 0.80 or earlier.",
    "rank": "Each argument has a rank that the operator allows.",
    "rescale-flags": "The flags of a rescale suit its types and each other.",
    "reshape-size": "A reshape keeps the number of elements.",
    "resize-parameters": "The image size, scale, offset and border of a resize are in range.",
    "result-mismatch": "A run gives the results that are expected of it.",
    "row-count": "row_count is at least 1.",
    "run-limit": "A run's loops end, and its tensors fit in memory.",
    "shape-assertion": "The shapes that assert_equal_shape compares are equal.",
    "slice-bounds": "A slice is not empty and lies inside its input.",
    "stride-remainder": "The stride divides the distance that the window travels.",
    "symbol-duplicate": "No two functions or variables of a module have the same name.",
    "type-mismatch": "Arguments that share an element type have the same one.",
    "undefined-value": "Each value is defined once, before it is used.",
    "unknown-operator": "Each tosa operation is an operator that we know.",
    "value-type": "A value is used with the type that it was defined with.",
    "variable-duplicate": "A variable is declared once.",
    "variable-mismatch": "Reads, writes and the initial value have the variable's shape and type.",
    "variable-undeclared": "A variable is declared before it is read or written.",
    "variable-unwritten": "A variable that is read has an initial value or is written somewhere.",
    "window-size": "Kernel sizes, strides and dilations are at least 1.",
    "zero-dimension": "Every dimension is at least 1.",
    "zero-point": "A zero point is 0, except on i8 and (as 32768) on unsigned i16 in a rescale.",
}

# Errors in any mode, though the operation would have a result on a target that allowed it.
_UNSUPPORTED = {
    "accumulator-type": "acc_type is one that the operator lists for its tensor types.",
    "attribute-version": "An attribute that is set exists in the target's version.",
    "constant-operand": "An operand that must be known at compile time comes from a constant.",
    "device-axis": "An axis has a position and a length that the device takes.",
    "device-constant": "What the device compiles in, such as a weight, is a constant it reads.",
    "device-dimension": "Dimensions stay within the device's range.",
    "device-file": "A .tosa file is stored in a way that the device's compiler reads.",
    "device-follower": "A result goes into the operator that the device needs, such as a rescale.",
    "device-kernel": "Kernels, dilation and padding stay within the device's range.",
    "device-operator": "The device has the operator.",
    "device-rank": "A tensor's rank stays within the device's range.",
    "device-resize": "A resize has factors and offsets that the device takes.",
    "device-result": "Each result is written by an operator, for a device that needs that.",
    "device-shape": "Shapes are static, for a device that needs that.",
    "device-stride": "Strides stay within the device's range.",
    "device-type": "The device has the operator for these element types.",
    "duplicate-index": "A scatter writes each position at most once.",
    "dynamic-dimension": "At level 8k, TOSA 1.0 needs every dimension to be static.",
    "element-type": "Elements have a type that TOSA has: no f64, quantized or unsigned types.",
    "enum-extension": "An enum value that belongs to an extension has that extension enabled.",
    "function-signature": "With validate_function_signature, functions take and return tensors.",
    "level-kernel": "Kernels, dilated kernels and padding stay within the level's MAX_KERNEL.",
    "level-list-size": "A list of operands or results stays within MAX_TENSOR_LIST_SIZE.",
    "level-nesting": "Control flow nests at most MAX_NESTING deep.",
    "level-rank": "A tensor's rank stays within the level's MAX_RANK.",
    "level-scale": "A resize enlarges by at most the level's MAX_SCALE.",
    "level-shape-length": "Shape operators work on at most MAX_SHAPE_LEN values.",
    "level-shape-value": "Shape values fit the signed range that MAX_LOG2_SIZE gives.",
    "level-stride": "Strides stay within the level's MAX_STRIDE.",
    "level-tensor-size": "A tensor takes fewer than 2^MAX_LOG2_SIZE bytes.",
    "mul-shift": "The shift of a mul is 0 to 63 for i32, and 0 for every other type.",
    "table-size": "A table has 256 entries for i8 input and 513 for i16.",
    "target-env": "A module's tosa.target_env names a target that exists.",
    "type-combination": "The element types form one of the operator's supported rows.",
    "unranked-tensor": "At level 8k, every tensor has a known rank.",
}

# Errors in strict mode, and else warnings.
_STRICT = {
    "cast-nan": "What is cast to an integer holds no NaN.",
    "dialect-only-operator": "Operations are in the specification, not only in MLIR's dialect.",
    "division-by-zero": "A divisor holds no zero.",
    "extension-required": "The extension that an operator's types need is enabled.",
    "index-range": "Indices lie inside the tensor that they index, and fit their type.",
    "inferred-dimension": "Shape operands give real sizes, not MLIR's -1 for 'infer this'.",
    "int4-range": "i4 constants lie in -7..7.",
    "integer-overflow": "Integer arithmetic does not overflow.",
    "pow-domain": "pow has a finite base of at least 0 and a finite exponent, positive at base 0.",
    "profile-required": "The profile that an operator's types need is enabled.",
    "region-capture": "A region gets its values through its arguments, not from around it.",
    "rescale-multiplier": "The multipliers of a rescale are not negative.",
    "rescale-shift": "The shifts of a rescale are 2 to 62.",
    "shift-range": "A shift operator moves by 0 up to one less than the element's bits.",
    "table-slope": "The steps of an i16 table that the input reaches fit 16 bits.",
    "unsigned-type": "A rescale takes signless types; its flags say which are unsigned.",
    "version-required": "The operator and its types exist in the target's version.",
}

_STRICT_AND_ILL_FORMED = {
    "shape-domain": "Shape arithmetic is defined for its values: no division by 0, no log of 0.",
}

_WARNINGS = {
    "device-documented-limit": "A limit in the device's documents, which its compiler lets pass.",
    "device-entry-point": "A module has one function, for a device that compiles no more.",
    "device-tolerated": "The graph does not rely on the device to take what TOSA forbids.",
    "foreign-operation": "Operations of other dialects are outside TOSA, and are not checked.",
    "misspelt-attribute": "No unknown attribute looks like an optional one that is missing.",
    "non-finite-value": "No operation makes a NaN or an infinity that reaches a result.",
    "pow-domain-risk": "A pow with a constant whole exponent has a base known to be at least 0.",
    "table-slope-risk": "No input, whatever its values, can reach an i16 table step over 16 bits.",
    "uint8-lowering": "No uint8 tensor goes into torch-mlir's lowering, which reads it as signed.",
}

RULES = {
    **_rules(_ILL_FORMED, "always", keeps_meaning=False),
    **_rules(_UNSUPPORTED, "always", keeps_meaning=True),
    **_rules(_STRICT, "strict", keeps_meaning=True),
    **_rules(_STRICT_AND_ILL_FORMED, "strict", keeps_meaning=False),
    **_rules(_WARNINGS, "never", keeps_meaning=True),
}
