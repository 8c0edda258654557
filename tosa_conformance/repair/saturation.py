"""Whether a constant that is too large for the narrower type may become that type's limit.

It may if it only serves as a fill value or a bound. So it is followed forwards, to where a
comparison or a bound makes its exact size irrelevant.
"""

from __future__ import annotations

from collections.abc import Collection

from ..analysis import Bounds
from ..graph import Operation, Scalar, Value, elements
from ..graph.attributes import plain
from ..spec import families
from .builder import CannotMendError
from .mender import Mender

_PASSING = (
    *families.MOVING,
    "reduce_max",
    "reduce_min",
    "max_pool2d",
    "maximum",
    "minimum",
    "clamp",
)
_ARITHMETIC = ("add", "sub", "mul")
_FLATTENING = ("exp", "sigmoid", "tanh", "erf")  # far out, these no longer depend on the value


class Saturation:
    def __init__(self, mender: Mender, old: str, new: str, limits: Bounds) -> None:
        self.reached: dict[Value, set[Scalar]] = {}  # with the constants that each may hold
        self._mender = mender
        self._computed: set[Value] = set()  # those that arithmetic has been done on
        self._old, self._new = old, new
        self._limits = limits
        self._numbers: dict[Scalar, None] = {}

    def remarks(self) -> list[str]:
        return [
            f"{_show(self._limits[number > 0])} serves in place of the fill value or bound {number}"
            for number in self._numbers
        ]

    def note(self, number: Scalar) -> None:
        self._numbers[number] = None

    def follow(self, constant: Value, number: Scalar, island: Collection[Operation]) -> None:
        """Raises CannotMendError if the constant's size matters."""
        self.note(number)
        pending = [(constant, False)]
        while pending:
            value, is_fill = pending.pop()
            if number in self.reached.setdefault(value, set()):
                continue
            self.reached[value].add(number)
            for user in self._mender.rewriter.users_of(value):
                if value is constant and user not in island and user.name != "func.return":
                    continue
                if self._passes_on(user, value, number, is_fill):
                    chooses = user.operator not in (
                        *families.LAYOUT,
                        "identity",
                        "gather",
                    )
                    if value in self._computed or user.operator in _ARITHMETIC:
                        self._computed.add(user.results[0])
                    pending.append((user.results[0], is_fill or chooses or user.name == "tosa.pad"))

    def _passes_on(self, user: Operation, value: Value, number: Scalar, is_fill: bool) -> bool:
        """False if the user's result is the same for the constant and for the limit."""
        name = user.operator
        is_float = isinstance(number, float)
        # A type's own limit means "the least" or "the most", whatever the type.
        is_limit = abs(number) >= 0.99 * (elements.LARGEST_FLOAT["f64"] if is_float else 1 << 63)
        others = [each for each in user.operands if each is not value]
        rivals = {
            n
            for each in user.operands
            for n in self.reached.get(each, ())
            if n != number and (n > 0) == (number > 0)
        }
        if rivals and name not in families.MOVING:
            raise self._refusal(number, user)

        if name in families.COMPARISONS and any(
            self._reaches_limit(each, number) for each in others
        ):
            raise self._refusal(number, user)
        if name in families.COMPARISONS or name in families.SEARCHES:
            return False
        if (
            name == ("minimum" if number > 0 else "maximum")
            and others
            and others[0] not in self.reached
        ):
            return False
        if name == "clamp" and self._is_in_range(user, "max_val" if number > 0 else "min_val"):
            return False
        if name in _PASSING and not (name in ("gather", "scatter") and value is user.operands[1]):
            return True
        if is_float and name in _FLATTENING:
            return False
        if is_float and name == "cast":
            result = user.results[0].type.element
            if result in elements.LARGEST_FLOAT and is_limit:
                return True
            if elements.integer_bits(result):
                return False
        is_mask = is_limit or (is_fill and name != "mul")
        if is_float and name in _ARITHMETIC and is_mask and (others or name != "sub"):
            return True  # a mask on its way into a softmax
        if user.name == "func.return" and is_limit and is_fill and value not in self._computed:
            return False
        raise self._refusal(number, user)

    def _reaches_limit(self, value: Value, number: Scalar) -> bool:
        """Whether it is known that a value can be just what the constant becomes."""
        limit, producer = self._limits[number > 0], self._mender.rewriter.producers.get(value)
        is_widened = producer is not None and producer.name == "tosa.cast"
        if producer and is_widened and producer.operands[0].type.element == self._new == "i32":
            return True
        return limit in self._mender.analysis.bounds(value)

    def _is_in_range(self, clamp: Operation, name: str) -> bool:
        bound = plain(clamp.form.attributes.get(name))
        return (
            isinstance(bound, int | float) and self._limits.lowest <= bound <= self._limits.highest
        )

    def _refusal(self, number: Scalar, user: Operation) -> CannotMendError:
        where = "a result" if user.name == "func.return" else f"a {user.name}"
        return CannotMendError(
            f"the constant {number} does not fit {self._new}, and reaches {where}"
        )


def _show(limit: Scalar) -> str:
    return f"{limit:.9g}" if isinstance(limit, float) else str(limit)
