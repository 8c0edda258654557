"""Reports as compiler-style text.

A line is a list of (text, style) spans and never markup, so nothing from the input can pose as any.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from ..common.wording import counted, printable
from ..graph import Location
from ..options import Severity
from ..options.spellings import as_words
from .contents import ReportContents
from .diagnostics import Cause, Diagnostic, Origin

Span = tuple[str, str]
Line = list[Span]

_STYLES = {Severity.ERROR: "bold red", Severity.WARNING: "bold yellow"}
_LONGEST_IR = 160
_LONGEST_NAME = 60
_LONGEST_SPAN = 600
_CAUSES_SHOWN = 20
_ORIGINS_SHOWN = 4
_OPERATORS_SHOWN = 5

_TRAILING_LOCATION = re.compile(r" loc\(.*")
_PACKAGES_FOLDER = re.compile(r"(?:site|dist)-packages[/\\]")


def render(
    report: ReportContents, *, every_diagnostic: bool = False, name: str | None = None
) -> Iterator[Line]:
    """`name` is the input's, for the closing line."""
    if every_diagnostic:
        for diagnostic in report.diagnostics:
            yield from _diagnostic(diagnostic)
    else:
        yield from render_causes(report.causes)
    yield from notes(report)
    verdict = (summary(report), "bold green" if report.ok else "bold red")
    yield [(f"{name}: ", "bold"), verdict] if name else [verdict]


def notes(report: ReportContents) -> Iterator[Line]:
    """What the verdict does not cover."""
    if report.skipped_checks:
        operations = counted(report.skipped_checks, "operation")
        yield note(
            f"{operations} not fully checked, as constant data is elided or too large to fold"
        )
    if report.ignored:
        counts = ", ".join(f"{rule} ({count})" for rule, count in report.ignored.items())
        yield note(f"ignored: {counts}")


def render_causes(causes: tuple[Cause, ...]) -> Iterator[Line]:
    for cause in causes[:_CAUSES_SHOWN]:
        yield from _cause(cause)
    if len(causes) > _CAUSES_SHOWN:
        yield note(f"{len(causes) - _CAUSES_SHOWN} more causes; --all lists every diagnostic")


def summary(report: ReportContents) -> str:
    counts = []
    for severity in Severity:
        causes = [cause for cause in report.causes if cause.severity is severity]
        if causes:
            found = counted(sum(cause.count for cause in causes), str(severity))
            counts.append(f"{found} from {counted(len(causes), 'cause')}")
    checked = sum(count for name, count in report.op_counts.items() if name.startswith("tosa."))
    found = ", ".join(counts) or counted(checked, "TOSA operation")
    if report.ok and report.unchecked_operations:
        found += f"; {unchecked(report)}"
    return f"{'passes' if report.ok else 'fails'} ({as_words(report.options)}): {found}"


def unchecked(report: ReportContents) -> str:
    return f"{counted(report.unchecked_operations, 'operation')} of other dialects not checked"


def operator_counts(counts: Mapping[str, int]) -> str:
    ranked = [f"{name} ({count})" for name, count in Counter(counts).most_common()]
    others = len(ranked[_OPERATORS_SHOWN:])
    return ", ".join(ranked[:_OPERATORS_SHOWN]) + (f" and {others} more" if others else "")


def note(message: str) -> Line:
    return [("note: ", "bold cyan"), (message, "")]


def headline(place: str, severity: Severity, message: str, rule: str | None = None) -> Line:
    line = [(f"{place}: ", "bold")] if place else []
    line += [(f"{severity}: ", _STYLES[severity]), (message, "bold")]
    return [*line, (f" [{rule}]", "dim")] if rule else line


def safe(line: Line) -> Line:
    return [(printable(_cut(text, _LONGEST_SPAN)), style) for text, style in line]


def plain(lines: Iterable[Line]) -> str:
    return "\n".join("".join(text for text, _ in safe(line)) for line in lines)


def _cause(cause: Cause) -> Iterator[Line]:
    first, lead = cause.diagnostics[0], _lead(cause.location)
    yield headline(lead, cause.severity, cause.title, cause.rule)
    example = f"{first.op_name}: {first.message}"
    if example != cause.title:
        yield _labelled("first" if cause.count > 1 else "found", example)
    yield from _excerpt(first.location, lead)
    if cause.count > 1:
        operators = operator_counts(cause.op_counts)
        yield _labelled("affects", f"{counted(cause.count, 'operation')}: {operators}")
    if any(each.count > 1 or each.location != first.location for each in cause.origins):
        for origin in cause.origins[:_ORIGINS_SHOWN]:
            yield _labelled("from", _origin(origin))
        if rest := cause.origins[_ORIGINS_SHOWN:]:
            yield _labelled("from", counted(len(rest), "more place"))
    yield _labelled("hint", cause.hint)
    yield []


def _diagnostic(diagnostic: Diagnostic) -> Iterator[Line]:
    message = f"{diagnostic.op_name}: {diagnostic.message}"
    lead = _lead(diagnostic.location)
    yield headline(lead, diagnostic.severity, message, diagnostic.rule)
    yield from _excerpt(diagnostic.location, lead)
    yield _labelled("hint", diagnostic.hint)
    yield []


def _lead(location: Location) -> str:
    """The user's source line if there is one, as that is what they can change."""
    frame = location.user_frame
    return str(frame) if frame and frame.line else location.place or _source(location)


def _source(location: Location) -> str:
    """Converters name a node after all that they fused into it, which runs long."""
    source = location.source
    return _cut(source, _LONGEST_NAME) if source.startswith('"') else source


def _excerpt(location: Location, lead: str) -> Iterator[Line]:
    details = [each for each in (location.place, _source(location)) if each != lead]
    if any(details):
        yield _labelled("at", ", ".join(filter(None, details)))
    if location.ir:
        ir = _cut(_TRAILING_LOCATION.sub("", location.ir).replace("\t", " "), _LONGEST_IR)
        yield [("        | ", "blue"), (ir, "")]


def _origin(origin: Origin) -> str:
    location = origin.location
    text = origin.description + (f" ({origin.count} times)" if origin.count > 1 else "")
    if lead := _lead(location):
        text += f" at {lead}"
    if location.library_frame:
        text += f", in {_PACKAGES_FOLDER.split(str(location.library_frame))[-1]}"
    elif _source(location) not in ("", lead):
        text += f", {_source(location)}"
    return text


def _labelled(label: str, text: str) -> Line:
    return [(f"{label:>8}: ", "green" if label == "hint" else "blue"), (text, "")]


def _cut(text: str, length: int) -> str:
    """Drops the middle, since both ends of a line of IR say the most."""
    half = (length - len(" ... ")) // 2
    return text if len(text) <= length else f"{text[:half]} ... {text[-half:]}"
