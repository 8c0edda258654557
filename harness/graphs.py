"""Builds small graphs in MLIR's generic form, which every reader and every host takes."""

from tosa_conformance import TosaValidationOptions, validate

ALL_1_0 = "int16,int4,bf16,fp8e4m3,fp8e5m2,fft,variable,controlflow,doubleround,inexactround"
MX = "mx_common,mx_fp4e2m1,mx_fp8e4m3,mxfp_conv"
STRICT = TosaValidationOptions(strict_op_spec_alignment=True, extensions=ALL_1_0)
DRAFT = TosaValidationOptions(
    strict_op_spec_alignment=True,
    specification_version="1.1.draft",
    extensions=f"{ALL_1_0},int64,shape,{MX}",
)
BLOCKS = "!tosa.block_scaled<BLOCK_SHAPE_32:f8E8M0FNU:f8E4M3FN>"


def type_of(written):
    if isinstance(written, list):
        return f"!tosa.shape<{len(written)}>"
    written = written.partition("=")[0]
    return written if written.startswith("!tosa.shape") else f"tensor<{written}>"


def _define(name, written, arguments, lines):
    """Adds an operand to a function's arguments, or its constant to the lines."""
    type = type_of(written)
    if isinstance(written, list):
        data = f"dense<{written or ''}> : tensor<{len(written)}xindex>"
        lines.append(f'{name} = "tosa.const_shape"() <{{values = {data}}}> : () -> {type}')
    elif "=" in written:
        data = f"dense<{written.partition('=')[2]}> : {type}"
        lines.append(f'{name} = "tosa.const"() <{{values = {data}}}> : () -> {type}')
    else:
        arguments.append(f"{name}: {type}")


def op(name, operands, results, attributes=""):
    """A function around one operation.

    An operand is "2xf32" for an input, "2xf32=1.0" for a constant, or a list for a shape.
    """
    arguments, lines = [], []
    for index, operand in enumerate(operands):
        _define(f"%a{index}", operand, arguments, lines)

    types = [type_of(each) for each in ([results] if isinstance(results, str) else results)]
    names = [f"%r{index}" for index in range(len(types))]
    lines.append(
        f"{', '.join(names)}{' = ' if names else ''}"
        f'"tosa.{name}"({", ".join(f"%a{index}" for index in range(len(operands)))})'
        f"{f' <{{{attributes}}}>' if attributes else ''}"
        f" : ({', '.join(map(type_of, operands))}) -> ({', '.join(types)})"
    )
    returned = {name: type for name, type in zip(names, types, strict=True) if "shape<" not in type}
    returned_types = ", ".join(returned.values())
    lines.append(f'"func.return"({", ".join(returned)}) : ({returned_types}) -> ()')
    body = "".join(f"  {line}\n" for line in lines)
    return f"func.func @main({', '.join(arguments)}) -> ({returned_types}) {{\n{body}}}\n"


def lists(**named):
    return ", ".join(f"{name} = array<i64: {str(values)[1:-1]}>" for name, values in named.items())


def nested(depth):
    """Control flow that nests `depth` deep."""
    opening = "".join(
        f'%y{level} = "tosa.cond_if"(%c{level}, %c{level}) ({{\n^bb0(%c{level + 1}: tensor<i1>):\n'
        for level in range(depth)
    )
    closing = "".join(
        f"tosa.yield %c{level + 1} : tensor<i1>\n}}, {{\n^bb0(%e: tensor<i1>):\n"
        "tosa.yield %e : tensor<i1>\n}) : (tensor<i1>, tensor<i1>) -> tensor<i1>\n"
        for level in reversed(range(depth))
    )
    return f"func.func @main(%c0: tensor<i1>) {{\n{opening}{closing}return\n}}\n"


def broken_rules(graph, options=STRICT):
    """The rule of each error, in order."""
    return [error.rule for error in validate(graph, options).errors]


def chain(inputs, *steps, results=(-1,)):
    """A function of several operations, each given as (name, operands, result[, attributes]).

    Inputs and operands are written as for `op`. An operand may also be a number, which counts
    through the inputs and then the steps; -1 is the step before.
    """
    arguments, lines, values = [], [], []

    def given(written):
        name = f"%c{len(arguments) + len(lines)}"
        _define(name, written, arguments, lines)
        return name, type_of(written)

    def joined(pairs):
        return (", ".join(pair[side] for pair in pairs) for side in (0, 1))

    values += map(given, inputs)
    for name, operands, result, *attributes in steps:
        names, types = joined(
            [values[each] if isinstance(each, int) else given(each) for each in operands]
        )
        properties = f" <{{{attributes[0]}}}>" if any(attributes) else ""
        values.append((f"%v{len(values)}", type_of(result)))
        lines.append(
            f'{values[-1][0]} = "tosa.{name}"({names}){properties} : ({types}) -> {values[-1][1]}'
        )
    names, types = joined([values[each] for each in results])
    body = "".join(f"  {line}\n" for line in [*lines, f"return {names} : {types}"])
    return f"func.func @main({', '.join(arguments)}) -> ({types}) {{\n{body}}}\n"


BRANCH = """
func.func @main(%c: tensor<i1>, %x: tensor<4xi32>) -> tensor<4xi32> {
  %y = "tosa.cond_if"(%c, %x) ({
  ^bb0(%a: tensor<4xi32>):
    %r = "tosa.abs"(%a) : (tensor<4xi32>) -> tensor<4xi32>
    tosa.yield %r : tensor<4xi32>
  }, {
  ^bb0(%b: tensor<4xi32>):
    %s = "tosa.clz"(%b) : (tensor<4xi32>) -> tensor<4xi32>
    tosa.yield %s : tensor<4xi32>
  }) : (tensor<i1>, tensor<4xi32>) -> tensor<4xi32>
  return %y : tensor<4xi32>
}"""


VARIABLE = """
tosa.variable @v = dense<1> : tensor<4xi32>
func.func @main(%x: tensor<4xi32>) -> tensor<4xi32> {
  %y = tosa.variable_read @v : tensor<4xi32>
  tosa.variable_write @v, %x : tensor<4xi32>
  return %y : tensor<4xi32>
}"""


LOOP = """func.func @main(%x: T, %step: T, %flag: tensor<i1>) -> T {
  %zero = "tosa.const"() <{values = dense<0> : tensor<i64>}> : () -> tensor<i64>
  %one = "tosa.const"() <{values = dense<1> : tensor<i64>}> : () -> tensor<i64>
  %three = "tosa.const"() <{values = dense<3> : tensor<i64>}> : () -> tensor<i64>
  %shift = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
  %r:2 = tosa.while_loop (%i = %zero, %sum = %x) : (tensor<i64>, T) -> (tensor<i64>, T) {
    %more = tosa.greater %three, %i : (tensor<i64>, tensor<i64>) -> tensor<i1>
    tosa.yield %more : tensor<i1>
  } do {
  ^bb0(%i: tensor<i64>, %sum: T):
    %next = tosa.add %i, %one : (tensor<i64>, tensor<i64>) -> tensor<i64>
    %new = tosa.cond_if %flag : tensor<i1> -> T {
      %a = tosa.add %sum, %step : (T, T) -> T  // a comment
      tosa.yield %a : T
    } else {
      %b = tosa.mul %sum, %step, %shift : (T, T, tensor<1xi8>) -> T
      tosa.yield %b : T
    }
    tosa.yield %next, %new : tensor<i64>, T
  }
  return %r#1 : T
}
"""
