"""Results as the workflow commands that GitHub Actions turns into annotations."""

from __future__ import annotations

from ...ir.errors import TosaInputError
from ...ir.wording import printable
from .results import Place, Repository, Result

_IN_DATA = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_DATA | str.maketrans({":": "%3A", ",": "%2C"})


def annotation(result: Result) -> str:
    message = f"{printable(result.message)}\n{printable(result.hint)}"
    return _command(
        str(result.severity), result.place, f"tosa-conformance ({result.rule})", message
    )


def for_unreadable(error: TosaInputError, repository: Repository) -> str:
    file = error.file or "<input>"
    place = Place(repository.name_of(file) or file, error.line, error.column)
    return _command("error", place, "tosa-conformance", printable(error.cause))


def _command(level: str, place: Place, title: str, message: str) -> str:
    properties = {"file": place.file, "line": place.line, "col": place.column, "title": title}
    written = ",".join(
        f"{name}={printable(str(value).translate(_IN_PROPERTY))}"
        for name, value in properties.items()
        if value
    )
    return f"::{level} {written}::{message.translate(_IN_DATA)}\n"
