import json
import pickle
from pathlib import Path

import pytest

from harness.graphs import STRICT, op
from tosa_conformance import TosaValidationError, ValidationReport, validate
from tosa_conformance.testing import assert_conforms

TESTS = Path(__file__).parents[1]
TWO_CAUSES = (TESTS / "samples" / "two_causes.mlir").read_text()


def test_the_exception_carries_the_report_and_leads_with_the_users_line():
    report = validate(TWO_CAUSES, STRICT)
    with pytest.raises(TosaValidationError) as raised:
        report.raise_for_errors()
    assert raised.value.report is report
    assert str(raised.value) == str(report)
    assert str(report).startswith("model.py:17: error: f64")
    assert pickle.loads(pickle.dumps(raised.value)).report == report


def test_warnings_do_not_raise():
    report = validate(op("abs", ["2xbf16"], "2xbf16"))
    report.raise_for_errors()
    assert (report.ok, len(report.warnings), report.errors) == (True, 1, [])


def test_validation_prints_nothing(capfd):
    validate(TWO_CAUSES, STRICT)
    assert capfd.readouterr() == ("", "")


def test_a_report_survives_json():
    report = validate(TWO_CAUSES, STRICT)
    assert ValidationReport.from_dict(json.loads(json.dumps(report.to_dict()))) == report


def with_the_keys_of(stored, written):
    if isinstance(stored, dict):
        return {key: with_the_keys_of(each, written[key]) for key, each in stored.items()}
    if isinstance(stored, list):
        return [with_the_keys_of(*pair) for pair in zip(stored, written, strict=True)]
    return written


@pytest.mark.parametrize("name", ["report_format_1.json", "report_0_3_0.json"])
def test_a_stored_report_opens_whole(name):
    stored = json.loads((TESTS / "samples" / name).read_text())
    report = ValidationReport.from_dict(stored)
    assert with_the_keys_of(stored, report.to_dict()) == stored
    assert ("compute in i32 instead of i64" in str(report)) == (name == "report_0_3_0.json")


@pytest.mark.parametrize("stored", [{"format_version": 99}, {"format_version": 1}])
def test_other_data_is_refused(stored):
    with pytest.raises(ValueError, match="report"):
        ValidationReport.from_dict(stored)


def test_text_from_the_input_stays_text():
    hostile = r'"tosa.\1B[31m[bold]x"() : () -> () loc("a\0Afake: line\E2\80\AE.py":1:1)'
    report = validate(hostile)
    for text in (
        str(report),
        report.format(all=True),
        str(report.errors[0]),
        str(report.causes[0]),
    ):
        assert all(line.isprintable() for line in text.split("\n"))
        assert r"a\nfake: line\u202e.py:1" in text
        assert r"\x1b[31m[bold]x" in text


def test_assert_conforms():
    assert assert_conforms(op("abs", ["2xf32"], "2xf32")).op_counts["tosa.abs"] == 1
    with pytest.raises(AssertionError, match=r"^model\.py:17: error: f64"):
        assert_conforms(TWO_CAUSES, STRICT)
