"""Reports as JUnit XML, with one test case for each file."""

from __future__ import annotations

from collections.abc import Sequence
from xml.etree import ElementTree

from ...ir.messages import TosaInputError, printable
from . import Report, text

_NAME = "tosa-conformance"


def to_junit(reports: Sequence[tuple[str, Report]], unreadable: Sequence[TosaInputError]) -> str:
    counts = {
        "tests": str(len(reports) + len(unreadable)),
        "failures": str(sum(not report.ok for _, report in reports)),
        "errors": str(len(unreadable)),
    }
    suites = ElementTree.Element("testsuites", counts, name=_NAME)
    suite = ElementTree.SubElement(suites, "testsuite", counts, name=_NAME)

    def case(file: str, tag: str, details: str, **attributes: str) -> None:
        element = ElementTree.SubElement(suite, "testcase", classname=_NAME, name=printable(file))
        ElementTree.SubElement(element, tag, attributes).text = details

    for name, report in reports:
        details = text.plain(text.render(report))
        if report.ok:
            case(name, "system-out", details)
        else:
            summary = printable(text.summary(report))
            case(name, "failure", details, message=summary, type=report.causes[0].rule)
    for error in unreadable:
        case(
            error.file or "<input>", "error", printable(str(error)), message=printable(error.cause)
        )
    ElementTree.indent(suites)
    written: bytes = ElementTree.tostring(suites, "us-ascii", xml_declaration=True)
    return written.decode() + "\n"
