"""The smallest target that a graph conforms to."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..dialect import spec
from ..formats import opened
from ..ir import Finding, Graph, Operation
from ..ir.messages import UsageError
from ..validator import check
from ..validator.options import (
    Extension,
    Level,
    Profile,
    Severity,
    SpecificationVersion,
    TosaValidationOptions,
    largest_target,
)
from ..validator.options.names import BUILT_IN

Options = TosaValidationOptions


def minimal_target(module: Any) -> Options | None:
    """Strict options that `module` passes, or None if no target does.

    They have the oldest version, then the lowest level, and no profile or extension to spare.
    The module's own `tosa.target_env` plays no part.
    """
    with opened(module) as document:
        return smallest_target([document.graph()])


def smallest_target(graphs: Sequence[Graph]) -> Options | None:
    largest = (
        largest_target(version, level) for version in SpecificationVersion for level in Level
    )
    options = next((each for each in largest if not _refused(graphs, each)), None)
    if options is None:
        return None

    # Only an extension that some finding asks for is worth a trial of its own.
    bare = _findings(graphs, replace(options, extensions=frozenset()))
    wanted = {name for _, finding in bare for name in finding.enable}
    extensions = [
        each for each in Extension if each in wanted and each in (options.extensions or ())
    ]
    options = replace(options, extensions=frozenset(extensions))

    # From the back, so that of two that would do, the older and more common one stays.
    for part in [*reversed(extensions), *reversed(Profile)]:
        smaller = _without(options, part)
        if smaller and not _refused(graphs, smaller):
            options = smaller
    return options


def devices_taking(graphs: Sequence[Graph]) -> list[str]:
    return [name for name in BUILT_IN if not _refused(graphs, Options(device=name))]


def reasons(graphs: Sequence[Graph], options: Options) -> dict[str, Counter[str]]:
    """For each part of a smallest target, the operations that would fail without it."""
    smaller: dict[str, Options] = {}
    if options.specification_version is not SpecificationVersion.V1_0:
        smaller["version 1.1.draft"] = largest_target(SpecificationVersion.V1_0)
    if options.level is Level.NONE:
        smaller["level none"] = replace(options, level=Level.EIGHT_K)
    extensions = options.extensions or frozenset()
    for profile in (each for each in Profile if each in (options.profiles or ())):
        profiles = (options.profiles or frozenset()) - {profile}
        kept = {name for name in extensions if profiles & set(spec.extensions()[name].profiles)}
        smaller[f"profile {profile}"] = replace(
            options, profiles=profiles, extensions=frozenset(kept)
        )
    for extension in (each for each in Extension if each in extensions):
        smaller[f"extension {extension}"] = replace(options, extensions=extensions - {extension})
    return {part: _refused(graphs, target) for part, target in smaller.items()}


def _without(options: Options, part: str) -> Options | None:
    """None if an extension that stays depends on the part."""
    profiles = frozenset(each for each in options.profiles or () if each != part)
    extensions = frozenset(each for each in options.extensions or () if each != part)
    try:
        return replace(options, profiles=profiles, extensions=extensions)
    except UsageError:
        return None


def _refused(graphs: Sequence[Graph], options: Options) -> Counter[str]:
    """How many operations of each name have an error."""
    findings = _findings(graphs, options)
    rules = {finding.rule for _, finding in findings}
    errors = {rule for rule in rules if options.severity_of(rule) is Severity.ERROR}
    refused = dict.fromkeys(operation for operation, finding in findings if finding.rule in errors)
    return Counter(operation.form.name for operation in refused)


def _findings(graphs: Sequence[Graph], options: Options) -> list[tuple[Operation, Finding]]:
    return [each for graph in graphs for each in check(graph, options).findings]
