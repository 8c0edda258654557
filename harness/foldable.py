"""Seeded graphs of a few operations, with the constants and the repetitions that passes look for."""

from __future__ import annotations

from functools import partial
from random import Random

from tosa_conformance import Diagnostic, validate
from tosa_conformance.dialect import spec
from tosa_conformance.ir import elements

from .differential.sound import sound_case
from .graphs import STRICT, chain

_WITHOUT_DATA = ("custom", "cond_if", "while_loop", "const", "const_shape", "variable")
_ON_TYPES = ("type-combination", "version-required")
_ELEMENTS = ("i1", "i8", "i16", "i32", "f16", "f32")
_UNARY = ("abs", "ceil", "floor", "exp", "log", "reciprocal", "bitwise_not", "logical_not")
_BINARY = (
    *("add", "sub", "maximum", "minimum", "intdiv", "pow"),
    *("bitwise_and", "bitwise_or", "logical_and", "logical_or", "logical_xor"),
)
_OTHERS = ("cast", "cast", "clamp", "mul", "negate", "select", "transpose", "reverse")
_COMPARISONS = ("equal", "greater", "greater_equal")
_REDUCTIONS = ("reduce_sum", "reduce_product", "reduce_max", "reduce_min", "reduce_any")


def foldable_graph(seed: int) -> str:
    """It has a meaning, though it may use a type that only frontends do."""
    random = Random(seed)
    while True:
        graph = _chain(random) if seed % 4 else _one_operation(random)
        if all(map(_is_emitted_by_frontends, validate(graph, STRICT).errors)):
            return graph


def _is_emitted_by_frontends(error: Diagnostic) -> bool:
    return error.rule in _ON_TYPES and error.op_name[len("tosa.") :] in ("cast", *_COMPARISONS)


def _special(random: Random, element: str) -> float:
    if element == "i1":
        return random.randint(0, 1)
    if elements.is_float(element):
        return random.choice([0, 0, 1, 1, -1, 2, 0.5, -0.5, 1.5, 2.5, 300])
    return random.choice([0, 0, 1, 1, -1, 2, 7, *elements.integer_range(element)])


def _one_operation(random: Random) -> str:
    """Some of its operands, or all, are constants."""
    names = [each for each in sorted(spec.operator_names()) if not each.startswith(_WITHOUT_DATA)]
    case, share = sound_case(random.choice(names), random), random.choice([0.5, 1])
    for operand in case.operands.values():
        if operand.values is None and operand.element in _ELEMENTS and random.random() < share:
            count = random.choice([1, operand.size])
            operand.values = [_special(random, operand.element) for _ in range(count)]
    return case.text()


def _chain(random: Random) -> str:
    """An operator is often followed by itself."""
    first = element = random.choice(_ELEMENTS)
    steps, name = [], ""
    for _ in range(random.randint(1, 3)):
        if not name or random.random() < 0.5:
            name = random.choice([*_UNARY, *_BINARY, *_COMPARISONS, *_REDUCTIONS, *_OTHERS * 3])
        *step, element = _step(random, name, element)
        steps.append(step)
    start = f"={_literal(random, first)}" if random.random() < 0.4 else ""
    return chain([f"1x2x2x{first}{start}"], *steps)


def _literal(random: Random, element: str) -> str:
    value = _special(random, element)
    return f"{value:.1f}" if elements.is_float(element) else str(value)


def _step(random: Random, name: str, element: str) -> tuple[str, list[int | str], str, str, str]:
    """As `chain` takes it, and then the result's element type."""
    number = partial(_literal, random, element)
    other = random.choice([-1, f"1x2x2x{element}={number()}", f"1x1x1x{element}={number()}"])
    operands: list[int | str] = [-1]
    result, attributes = element, ""
    if name in (*_BINARY, *_COMPARISONS, "mul"):
        operands = random.sample([-1, other], 2) + ["1xi8=0"] * (name == "mul")
        result = "i1" if name in _COMPARISONS else element
    elif name in (*_REDUCTIONS, "reverse"):
        attributes = "axis = 0 : i32"
    elif name == "cast":
        result = random.choice(_ELEMENTS)
    elif name == "clamp":
        lowest, highest = sorted([number(), number()], key=float)
        mode = random.choice(["PROPAGATE", "IGNORE"])
        attributes = f"min_val = {lowest} : {element}, max_val = {highest} : {element}"
        attributes += f", nan_mode = #tosa.nan_mode<{mode}>"
    elif name == "negate":
        zero = "0.0" if elements.is_float(element) else "0"
        operands += [f"1x{element}={number() if element == 'i8' else zero}" for _ in range(2)]
    elif name == "select":
        operands = [f"1x2x2xi1={random.randint(0, 1)}", *random.sample([-1, other], 2)]
    elif name == "transpose":
        attributes = "perms = array<i32: 0, 2, 1>"
    return name, operands, f"1x2x2x{result}", attributes, result
