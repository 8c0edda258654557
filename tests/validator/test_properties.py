"""How a file was saved never changes its verdict, and no damage gets past the readers."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.differential.flatbuffer import to_flatbuffer
from harness.differential.sound import sound_case
from harness.graphs import STRICT
from tosa_conformance import TosaInputError, validate
from tosa_conformance.api.explanations import Example, examples
from tosa_conformance.dialect import spec

EVERYTHING = (Path(__file__).parents[1] / "samples" / "everything.mlir").read_text("utf-8")
GRAPHS = [example for pair in examples().values() for example in pair]
graphs = st.sampled_from(GRAPHS) | st.just(Example("extension=variable,controlflow", EVERYTHING))
randoms = st.randoms(use_true_random=True)

TOKEN = re.compile(r'//.*|"(?:[^"\\]|\\.)*"|\{-#|#-\}|->|[<>]=|@"[^"]*"|[%#!@^]?[-+\w$.?*#]+|\S')
SPACES = ["", " ", "  \t", "\n", "\r\n", ' // a "comment" { with <brackets\n']


def verdict(text, example):
    report = validate(text, example.options)
    return [
        (each.op_name, each.rule, each.severity) for each in report.diagnostics
    ], report.op_counts


@pytest.mark.slow
@given(graphs, randoms)
def test_spacing_and_comments(example, random):
    tokens = [token for token in TOKEN.findall(example.text) if not token.startswith("//")]
    spaces = random.sample(SPACES, random.randint(1, len(SPACES)))
    text = ""
    for token in tokens:
        would_join = re.match(r'[-\w$.?*#"]{2}|[<>]=', text[-1:] + token[0])
        text += (random.choice(spaces) or (" " if would_join else "")) + token
    assert verdict(text, example) == verdict(example.text, example)


@given(graphs, st.sampled_from(["\r\n", "\r"]))
def test_line_endings_and_byte_order_mark(example, ending):
    saved = "\ufeff" + example.text.replace("\n", ending)
    assert (
        verdict(saved, example)
        == verdict(saved.encode(), example)
        == verdict(example.text, example)
    )


@given(graphs, st.text("ab_$.-9é", min_size=1, max_size=4))
def test_renamed_values(example, prefix):
    renamed = example.text.replace("%", f"%v{prefix}")
    assert verdict(renamed, example) == verdict(example.text, example)


@pytest.mark.slow
@settings(max_examples=1500)
@given(st.sampled_from(sorted(spec.operator_names())), randoms)
def test_knowing_less_about_shapes_never_makes_an_error(name, random):
    case = sound_case(name, random)
    unranked_share = random.choice([0, 0.4, 1])
    for tensor in [*case.operands.values(), *case.results]:
        if tensor.values is None and tensor.element != "shape":
            vaguer = [random.choice([size, "?"]) for size in tensor.shape]
            tensor.shape = ["*"] if random.random() < unranked_share else vaguer
    assert validate(case.text(), replace(case.options, level="none")).errors == [], case.text()


@pytest.mark.slow
def test_a_graph_cut_short_never_passes():
    # Past the last location, only resources are lost, and the report then counts what it skipped.
    for length in range(EVERYTHING.index("{-#") - 2):
        with suppress(TosaInputError):
            assert not validate(EVERYTHING[:length].encode(), STRICT).ok, length


@settings(max_examples=400)
@given(graphs, randoms)
def test_damaged_text_gives_a_report_or_an_input_error(example, random):
    tokens = TOKEN.findall(re.sub("//.*\n", "\n", example.text))
    for _ in range(random.randint(1, 3)):
        tokens[random.randrange(len(tokens))] = random.choice([*tokens, "", "0", "-1", "9" * 30])
    try:
        assert str(validate(" ".join(tokens).encode(), example.options))
    except TosaInputError as error:
        assert error.line


@settings(max_examples=400)
@given(st.sampled_from(sorted(spec.operator_names())), randoms)
def test_damaged_flatbuffers_give_a_report_or_an_input_error(name, random):
    data = bytearray(to_flatbuffer(sound_case(name, random)))
    for _ in range(random.randint(1, 3)):
        data[random.randrange(8, len(data))] = random.choice([0, 1, 4, 255, random.randrange(256)])
    try:
        assert str(validate(data))
    except TosaInputError as error:
        assert error.cause


def test_threads_give_the_reports_of_serial_calls():
    def run(example):
        return validate(example.text, example.options)

    shuffled = Random(0).sample(GRAPHS * 3, 3 * len(GRAPHS))
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(run, shuffled)) == list(map(run, shuffled))
