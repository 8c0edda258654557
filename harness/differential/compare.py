"""Draws cases with Hypothesis and sorts the verdicts on each."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from random import Random

import hypothesis
from hypothesis import strategies

from tosa_conformance import Diagnostic, Level, SpecificationVersion, validate
from tosa_conformance.api import inference

from .case import Case
from .flatbuffer import NotExpressibleError, to_flatbuffer
from .known import explain
from .mutations import mutate
from .oracles import NO_ANSWER, ask_reference_model, ask_tosa_opt
from .sound import sound_case

UNEXPLAINED = "UNEXPLAINED"

# The reference model is given constants for all inputs, and stands for the largest target.
_UNSEEN_BY_MODEL = ("constant-operand",)


def draw_cases(operator: str, count: int, seed: int) -> list[Case]:
    """Distinct cases; about one in six is left sound."""
    cases: dict[tuple[str, object], Case] = {}

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=2 * count,
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(strategies.randoms(use_true_random=True))
    def collect(random: Random) -> None:
        case = sound_case(operator, random)
        if random.randint(0, 5):
            mutate(case, random)
        cases.setdefault((case.text(), case.options), case)

    collect()
    return list(cases.values())[:count]


def judge(case: Case) -> Iterator[tuple[str, str, str]]:
    """For each judge: its name, how it compares with us, and the details of a disagreement."""
    errors = validate(case.text(), case.options).errors
    if case.mutation == "none":
        yield "generator", UNEXPLAINED if errors else "both accept", _describe(errors, None)
    yield _compare("tosa-opt", case, errors, ask_tosa_opt(case))
    try:
        stored = validate(to_flatbuffer(case), case.options).errors
    except NotExpressibleError:
        return
    same = {error.rule for error in stored} == {error.rule for error in errors}
    yield ".tosa", "same rule ids" if same else UNEXPLAINED, _describe(stored, str(errors))

    level = case.options.level or Level.EIGHT_K
    largest = replace(
        inference.largest_target(SpecificationVersion.V1_1_DRAFT, level), ignore=_UNSEEN_BY_MODEL
    )
    errors = validate(to_flatbuffer(case, inputs_as_constants=True), largest).errors
    yield _compare("reference model", case, errors, ask_reference_model(case))


def _compare(
    oracle: str, case: Case, errors: list[Diagnostic], refusal: str | None
) -> tuple[str, str, str]:
    if refusal == NO_ANSWER:
        return oracle, NO_ANSWER, ""
    if bool(errors) == (refusal is not None):
        return oracle, "both refuse" if errors else "both accept", ""
    return oracle, explain(oracle, case, errors, refusal) or UNEXPLAINED, _describe(errors, refusal)


def _describe(errors: list[Diagnostic], refusal: str | None) -> str:
    ours = "; ".join(f"{error.op_name} [{error.rule}] {error.message}" for error in errors)
    return f"we: {ours or 'accept'}\nthey: {refusal or 'accept'}"
