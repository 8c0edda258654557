"""Reports as compiler-style text.

A line is a list of (text, style) spans and never markup, so nothing from the input can pose as any.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from ...ir import Location
from ...ir.messages import counted, printable
from ..options import Safety, Severity, TosaValidationOptions
from ..options.strings import as_words
from . import Remedy, Report

if TYPE_CHECKING:
    from .diagnostics import Cause, Diagnostic, Origin

Span = tuple[str, str]
Line = list[Span]

STYLES = {Severity.ERROR: "bold red", Severity.WARNING: "bold yellow"}
_LONGEST_IR = 160
_LONGEST_NAME = 60
_LONGEST_SPAN = 600
_CAUSES_SHOWN = 20
_ORIGINS_SHOWN = 4
_OPERATORS_SHOWN = 5

_TRAILING_LOCATION = re.compile(r" loc\(.*")
_PACKAGES_FOLDER = re.compile(r"(?:site|dist)-packages[/\\]")

_ROWS_SHOWN = 20

_Row = tuple[Severity, str, str]


def render(
    report: Report,
    *,
    every_diagnostic: bool = False,
    name: str | None = None,
    suggests_repair: bool = True,
) -> Iterator[Line]:
    """`name` is the input's, for the closing line."""
    yield from render_findings(report, every_diagnostic=every_diagnostic)
    yield from render_verdict(report, name, _repair_call(report) if suggests_repair else None)


def _repair_call(report: Report) -> str:
    needed = safety_needed(report, report.options)
    safety = f', safety="{needed}"' if needed is Safety.APPROXIMATE else ""
    return f"repair(module, options{safety})"


def render_findings(
    report: Report, *, every_diagnostic: bool, hints_shown: set[str] | None = None
) -> Iterator[Line]:
    """The causes or the diagnostics. With `hints_shown`, a hint is given only once."""
    if every_diagnostic:
        for diagnostic in report.diagnostics:
            yield from _diagnostic(diagnostic, hints_shown)
    else:
        yield from render_causes(report, report.causes, hints_shown)


def render_verdict(
    report: Report,
    name: str | None,
    fixer: str | None,
    fixer_options: TosaValidationOptions | None = None,
) -> Iterator[Line]:
    """`fixer_options` are those that `fixer` repairs with, if not the report's."""
    causes = causes_to_fix(report, fixer_options or report.options) if fixer else []
    tentative = sum(bool((fix := report.remedy(each)) and fix.is_tentative) for each in causes)
    offers = {"is ready": len(causes) - tentative, "can be tried": tentative}
    if causes:
        offered = " and ".join(f"{offer} for {count}" for offer, count in offers.items() if count)
        yield note(f"a fix {offered} of {counted(len(report.causes), 'cause')}: {fixer}")
    yield from notes(report)
    verdict = (summary(report), "bold green" if report.ok else "bold red")
    yield [(f"{name}: ", "bold"), verdict] if name else [verdict]


def causes_to_fix(report: Report, options: TosaValidationOptions) -> list[Cause]:
    """A repair fixes what its options make an error, and warnings whose fix is equivalent."""
    return [
        cause
        for cause in report.causes
        if (fix := report.remedy(cause))
        and (fix.safety is Safety.EQUIVALENT or options.severity_of(cause.rule) is Severity.ERROR)
    ]


def safety_needed(report: Report, options: TosaValidationOptions) -> Safety:
    fixes = filter(None, map(report.remedy, causes_to_fix(report, options)))
    return max((fix.safety for fix in fixes), key=list(Safety).index, default=Safety.EQUIVALENT)


def notes(report: Report) -> Iterator[Line]:
    """What the verdict does not cover."""
    yield from map(note, report.notes)
    if report.skipped_checks:
        operations = counted(report.skipped_checks, "operation")
        yield note(
            f"{operations} not fully checked, as constant data is elided or too large to fold"
        )
    if report.ignored:
        counts = ", ".join(f"{rule} ({count})" for rule, count in report.ignored.items())
        yield note(f"ignored: {counts}")
    if report.accepted:
        yield note(f"{counted(report.accepted, 'finding')} accepted by the baseline")
    yield from gone_notes(report)


def gone_notes(report: Report) -> Iterator[Line]:
    if report.gone:
        findings = counted(report.gone, "accepted finding")
        yield note(f"{findings} now gone; --write-baseline prunes the baseline")


def render_causes(
    report: Report, causes: Sequence[Cause], hints_shown: set[str] | None
) -> Iterator[Line]:
    for cause in causes[:_CAUSES_SHOWN]:
        yield from _cause(cause, report.remedy(cause), hints_shown)
    if len(causes) > _CAUSES_SHOWN:
        yield note(f"{len(causes) - _CAUSES_SHOWN} more causes; --all lists every diagnostic")


def finding_counts(report: Report) -> str:
    counts = []
    for severity in Severity:
        causes = [cause for cause in report.causes if cause.severity is severity]
        if causes:
            found = counted(sum(cause.count for cause in causes), str(severity))
            counts.append(f"{found} from {counted(len(causes), 'cause')}")
    return ", ".join(counts)


def summary(report: Report) -> str:
    if report.compared:
        return f"{'no difference found' if report.ok else 'results differ'} in {report.compared}"
    if report.is_of_run:
        return f"the run met {finding_counts(report) or 'no fault'}"
    checked = sum(count for name, count in report.op_counts.items() if name.startswith("tosa."))
    found = finding_counts(report) or counted(checked, "TOSA operation")
    if report.ok and report.unchecked_operations:
        found += f"; {unchecked(report)}"
    return f"{'passes' if report.ok else 'fails'} ({as_words(report.options)}): {found}"


def unchecked(report: Report) -> str:
    return f"{counted(report.unchecked_operations, 'operation')} of other dialects not checked"


def operator_counts(counts: Mapping[str, int]) -> str:
    ranked = [f"{name} ({count})" for name, count in Counter(counts).most_common()]
    others = len(ranked[_OPERATORS_SHOWN:])
    return ", ".join(ranked[:_OPERATORS_SHOWN]) + (f" and {others} more" if others else "")


def note(message: str) -> Line:
    return [("note: ", "bold cyan"), (message, "")]


def headline(place: str, severity: Severity, message: str, rule: str | None = None) -> Line:
    line = [(f"{place}: ", "bold")] if place else []
    line += [(f"{severity}: ", STYLES[severity]), (message, "bold")]
    return [*line, (f" [{rule}]", "dim")] if rule else line


def safe(line: Line) -> Line:
    return [(printable(_cut(text, _LONGEST_SPAN)), style) for text, style in line]


def plain(lines: Iterable[Line]) -> str:
    return "\n".join("".join(text for text, _ in safe(line)) for line in lines)


def _cause(cause: Cause, fix: Remedy | None, hints_shown: set[str] | None) -> Iterator[Line]:
    first, place = cause.diagnostics[0], lead(cause.location)
    yield headline(place, cause.severity, cause.title, cause.rule)
    example = f"{first.op_name}: {first.message}"
    if example != cause.title:
        yield labelled("first" if cause.count > 1 else "found", example)
    yield from _excerpt(first.location, place)
    for label, neighbours in (("producer", cause.producers), ("user", cause.users)):
        yield from (labelled(label, _ir(each)) for each in neighbours)
    if cause.count > 1:
        operators = operator_counts(cause.op_counts)
        yield labelled("affects", f"{counted(cause.count, 'operation')}: {operators}")
    if any(each.count > 1 or each.location != first.location for each in cause.origins):
        for origin in cause.origins[:_ORIGINS_SHOWN]:
            yield labelled("from", _origin(origin))
        if rest := cause.origins[_ORIGINS_SHOWN:]:
            yield labelled("from", counted(len(rest), "more place"))
    yield from _hint(cause.hint, hints_shown)
    if fix:
        condition = ", where that is shown to be safe" if fix.is_tentative else ""
        yield labelled("fix", f"{fix.description}{condition} ({fix.safety})")
    yield []


def _diagnostic(diagnostic: Diagnostic, hints_shown: set[str] | None) -> Iterator[Line]:
    message = f"{diagnostic.op_name}: {diagnostic.message}"
    place = lead(diagnostic.location)
    yield headline(place, diagnostic.severity, message, diagnostic.rule)
    yield from _excerpt(diagnostic.location, place)
    yield from _hint(diagnostic.hint, hints_shown)
    yield []


def _hint(hint: str, shown: set[str] | None) -> Iterator[Line]:
    if shown is None or hint not in shown:
        yield labelled("hint", hint)
    if shown is not None:
        shown.add(hint)


def lead(location: Location) -> str:
    """The user's source line if there is one, as that is what they can change."""
    frame = location.user_frame
    is_in_a_file = frame and frame.line and frame.file != "<stdin>"
    return str(frame) if is_in_a_file else location.place or _source(location)


def _source(location: Location) -> str:
    """Converters name a node after all that they fused into it, which runs long."""
    source = location.source
    return _cut(source, _LONGEST_NAME) if source.startswith('"') else source


def _excerpt(location: Location, place: str) -> Iterator[Line]:
    details = [each for each in (location.place, _source(location)) if each != place]
    if any(details):
        yield labelled("at", ", ".join(filter(None, details)))
    if location.ir:
        yield [("        | ", "blue"), (_ir(location), "")]


def _ir(location: Location) -> str:
    return _cut(_TRAILING_LOCATION.sub("", location.ir).replace("\t", " "), _LONGEST_IR)


def _origin(origin: Origin) -> str:
    location = origin.location
    text = origin.description + (f" ({origin.count} times)" if origin.count > 1 else "")
    if place := lead(location):
        text += f" at {place}"
    if location.library_frame:
        text += f", in {_PACKAGES_FOLDER.split(str(location.library_frame))[-1]}"
    elif _source(location) not in ("", place):
        text += f", {_source(location)}"
    return text


def labelled(label: str, text: str) -> Line:
    return [(f"{label:>8}: ", "green" if label in ("hint", "fix") else "blue"), (text, "")]


def _cut(text: str, length: int) -> str:
    """Drops the middle, since both ends of a line of IR say the most."""
    half = (length - len(" ... ")) // 2
    return text if len(text) <= length else f"{text[:half]} ... {text[-half:]}"


class Overview:
    def __init__(self) -> None:
        self._files: Counter[_Row] = Counter()
        self._findings: Counter[_Row] = Counter()

    def add(self, report: Report) -> None:
        for cause in report.causes:
            row = (cause.severity, cause.rule, cause.title)
            self._files[row] += 1
            self._findings[row] += cause.count

    def render(self) -> Iterator[Line]:
        """Errors first, then what most files have."""
        rows = sorted(
            self._files, key=lambda row: (row[0], -self._files[row], -self._findings[row])
        )
        if rows:
            yield from [[], [("files  findings  cause", "bold")]]
        for row in rows[:_ROWS_SHOWN]:
            severity, rule, title = row
            counts = f"{self._files[row]:5}  {self._findings[row]:8}  "
            yield [
                (counts, ""),
                (f"{severity}: ", STYLES[severity]),
                (title, ""),
                (f" [{rule}]", "dim"),
            ]
        if rest := rows[_ROWS_SHOWN:]:
            yield note(f"{len(rest)} more causes")
