"""Rules are values, and no cache or fast path changes what they say."""

from pathlib import Path
from random import Random

import pytest

from harness.differential.mutations import mutate
from harness.differential.sound import sound_case
from harness.graphs import DRAFT, STRICT, chain, op
from tosa_conformance import TosaInputError
from tosa_conformance.api.explanations import examples
from tosa_conformance.api.validation import report_on
from tosa_conformance.dialect import spec
from tosa_conformance.formats.mlir.document import TextFile
from tosa_conformance.ir import Finding, walk
from tosa_conformance.ir.messages import UsageError
from tosa_conformance.validator import SPECIFICATION, check, engine_for
from tosa_conformance.validator.call import Call
from tosa_conformance.validator.devices.neighbours import producer_of, users_of
from tosa_conformance.validator.rules import RuleSet, rule


def outcome(text, options, *, quick, rules=SPECIFICATION):
    try:
        graph = TextFile(text, fast_path=quick).graph()
        verdict = check(graph, options, engine_for(rules, caching=quick))
    except (TosaInputError, UsageError) as error:
        return str(error)
    return report_on(graph, verdict).to_dict()


def messages(text, *rules):
    report = outcome(text, STRICT, quick=True, rules=SPECIFICATION | RuleSet(rules))
    return [each["message"] for each in report["diagnostics"]]


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(spec.operator_names()))
def test_the_same_diagnostics_with_every_cache_and_fast_path_off(name):
    functions = []
    for seed in range(24):  # each graph comes sound, and with several single faults
        case = sound_case(name, Random(seed // 6))
        if seed % 6:
            mutate(case, Random(seed))
        functions.append(case.text().replace("@main", f"@f{seed}"))
    text = "".join(functions * 2)
    quick = outcome(text, DRAFT, quick=True)
    assert quick == outcome(text, DRAFT, quick=False)
    assert quick["diagnostics"]


@pytest.mark.slow
def test_the_same_for_whole_files_and_for_damaged_twins():
    samples = [
        path.read_text("utf-8") for path in (Path(__file__).parents[1] / "samples").glob("*.mlir")
    ]
    samples += [example.text for pair in examples().values() for example in pair]
    random, refused = Random(0), 0
    for text in samples:
        assert outcome(text, DRAFT, quick=True) == outcome(text, DRAFT, quick=False)
        lines = text.splitlines()
        for index in (index for index, line in enumerate(lines) if line.lstrip().startswith("%")):
            twin = lines[index].replace("%", "%twin", 1)
            for at in random.sample(range(len(twin)), 6):
                damaged = (
                    twin[:at] + random.choice(["", "(", ")", " ", '"', ",", "#"]) + twin[at + 1 :]
                )
                both = "\n".join(
                    [
                        *lines[: index + 1],
                        damaged,
                        twin.replace("twin", "third"),
                        *lines[index + 1 :],
                    ]
                )
                quick = outcome(both, DRAFT, quick=True)
                assert quick == outcome(both, DRAFT, quick=False), damaged
                refused += isinstance(quick, str)
    assert refused > 500


def test_a_rule_can_be_added_after_a_run_and_reads_floats():
    graph = chain(
        ["2xf32"],
        ("add", [0, "2xf32=1.0"], "2xf32"),
        ("add", [0, "2xf32=2.0"], "2xf32"),
        ("add", [0, 0], "2xf32"),
    )
    assert messages(graph) == []

    @rule("add", values=["input2"])
    def addend(call):
        yield Finding("broadcast", f"{call.values('input2')}", "")

    assert messages(graph, addend) == ["(1.0,)", "(2.0,)", "None"]
    assert messages(graph) == []


def test_a_rule_that_reads_neighbours_runs_for_each_operation():
    @rule("abs", neighbours=True)
    def context(call):
        producer = producer_of(call, "input1")
        yield Finding(
            "broadcast", f"{producer and producer.name} {len(users_of(call, 'output'))}", ""
        )

    graph = chain(["2xf32"], ("abs", [0], "2xf32"), ("abs", [1], "2xf32"), ("add", [1, 2], "2xf32"))
    assert messages(graph, context) == ["None 2", "tosa.abs 1"]


@pytest.mark.parametrize("question", [Call.values, Call.bounds, users_of])
def test_a_rule_cannot_read_what_it_does_not_declare(question):
    sly = rule("exp")(lambda call: question(call, "input1") or ())
    with pytest.raises(KeyError):
        messages(op("exp", ["2xf32=1.0"], "2xf32"), sly)


def test_a_rule_on_types_alone_sees_no_shapes():
    seen = []
    messages(
        op("exp", ["2xf32"], "2xf32"),
        rule("exp", shapes=False)(lambda call: seen.extend(call.types.values()) or ()),
    )
    assert [(type.element, type.shape) for type in seen] == [("f32", None)] * 2


def test_forms_are_immutable_and_operations_know_their_place():
    text = chain(["2xf32"], *[("reverse", [-1], "2xf32", "axis = 0 : i32")] * 3)
    graph = TextFile(text).graph()
    first, second, _ = operations = [
        each for each in walk(graph.roots) if each.name == "tosa.reverse"
    ]
    with pytest.raises(TypeError):
        first.form.attributes["axis"] = 1
    with pytest.raises(AttributeError):
        first.form.name = "tosa.abs"
    assert [text[slice(*each.span)] for each in operations] == [
        line.strip() for line in text.splitlines()[1:4]
    ]
    assert graph.producers[second.operands[0]] is first
    assert list(graph.users[first.results[0]]) == [second]
