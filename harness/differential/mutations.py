"""Changes one thing in a sound case. The outcome may be faulty or still sound."""

from __future__ import annotations

from collections.abc import Callable
from random import Random

from tosa_conformance import Extension, TosaValidationOptions
from tosa_conformance.ir import elements

from .case import Case, Tensor

_ELEMENTS = [
    "i1",
    "i4",
    "i8",
    "i16",
    "i32",
    "i48",
    "i64",
    "f16",
    "bf16",
    "f32",
    "f64",
    "f8E5M2",
    "ui8",
]
_CHOICES = {
    "acc_type": ["i32", "i48", "f16", "f32", "bf16"],
    "mode": ["BILINEAR", "NEAREST_NEIGHBOR"],
    "nan_mode": ["PROPAGATE", "IGNORE"],
    "rounding_mode": ["SINGLE_ROUND", "INEXACT_ROUND", "DOUBLE_ROUND"],
    "block_size": ["BLOCK_SIZE_1", "BLOCK_SIZE_32"],
}

Mutation = Callable[[Case, Random], bool]  # False where the case has nothing of that kind


def mutate(case: Case, random: Random) -> None:
    for mutation in random.sample(_MUTATIONS, len(_MUTATIONS)):
        if mutation(case, random):
            case.mutation = mutation.__name__
            return


def _tensors(case: Case) -> list[Tensor]:
    in_regions = [each for arguments, yielded in case.regions for each in (*arguments, *yielded)]
    variable = [case.variable] if case.variable else []
    return [*case.operands.values(), *case.results, *in_regions, *variable]


def _near(value: float, random: Random) -> int:
    return int(random.choice([value + 1, value - 1, 0, -1, value + 2, 2 * value + 1, 64, 8193]))


def dimension(case: Case, random: Random) -> bool:
    if not (tensors := _tensors(case)):
        return False
    tensor = random.choice(tensors)
    if tensor.element == "shape":
        tensor.shape = [tensor.shape[0] + random.choice([1, -1] if tensor.shape[0] else [1])]
    elif not tensor.shape or random.random() < 0.15:
        tensor.shape.insert(0, 1)
    elif random.random() < 0.15:
        tensor.shape.pop(random.randrange(len(tensor.shape)))
    else:
        axis = random.randrange(len(tensor.shape))
        size = tensor.shape[axis]
        tensor.shape[axis] = random.choice([size + 1, max(size - 1, 1), 2 * size, 1])
    if tensor.values is not None and (len(tensor.values) != 1 or not tensor.size):
        tensor.values = ((tensor.values or [1]) * tensor.size)[: tensor.size]
    return True


def type(case: Case, random: Random) -> bool:
    if not (tensors := [each for each in _tensors(case) if each.element != "shape"]):
        return False
    chosen, element = random.choice(tensors), random.choice(_ELEMENTS)
    alike = [each for each in tensors if each.element == chosen.element]
    for tensor in random.choice([[chosen], alike]):
        tensor.element = element
        tensor.values = tensor.values and [min(abs(value), 1) for value in tensor.values]
    if case.operator == "clamp":
        case.attributes |= {"min_val": 0, "max_val": 0}
    return True


def attribute(case: Case, random: Random) -> bool:
    names = [
        n for n, value in case.attributes.items() if n in _CHOICES or not isinstance(value, str)
    ]
    if not names:
        return False
    name = random.choice(names)
    value = case.attributes[name]
    if name in _CHOICES:
        case.attributes[name] = random.choice(_CHOICES[name])
    elif isinstance(value, bool):
        case.attributes[name] = not value
    elif isinstance(value, int):
        case.attributes[name] = random.randint(-2, 7)
    elif random.random() < 0.1:
        value.append(1)
    else:
        index = random.randrange(len(value))
        value[index] = _near(value[index], random)
    return True


def constant(case: Case, random: Random) -> bool:
    tensors = [each for each in (*case.operands.values(), *case.results) if each.values]
    if not (tensors := [each for each in tensors if each.element[0] in "ifsb"]):
        return False
    tensor = random.choice(tensors)
    assert tensor.values
    if tensor in case.operands.values() and random.random() < 0.2:
        tensor.values = None  # it becomes an input
        return True
    index = random.randrange(len(tensor.values))
    value = _near(tensor.values[index], random)
    bits = elements.integer_bits(tensor.element)
    if tensor.element != "shape":
        value = int(elements.from_bits(value, f"i{bits}")) if bits else max(-1, min(value, 2))
    tensor.values[index] = abs(value) if tensor.element in ("i1", "f8E8M0FNU") else value
    return True


def target(case: Case, random: Random) -> bool:
    settings = case.options.to_dict()
    change = random.choice(
        [
            {"profiles": [random.choice(["pro_int", "pro_fp"])]},
            {"profiles": ["pro_int", "pro_fp"], "extensions": []},
            {"extensions": settings["extensions"][1:]},
            {"extensions": [*settings["extensions"], random.choice(list(Extension))]},
            {"specification_version": "1.0"},
            {"level": "none"},
        ]
    )
    try:
        case.options = TosaValidationOptions(**settings | change)
    except ValueError:
        return False
    return True


_MUTATIONS: list[Mutation] = [dimension, dimension, type, attribute, attribute, constant, target]
