"""Extreme inputs end quickly and clearly. Each runs in a process with capped memory and CPU time."""

import gc
import resource
import subprocess
import sys

import pytest

from harness.graphs import nested, op
from tosa_conformance import TosaInputError, validate
from tosa_conformance.formats import files
from tosa_conformance.validator import memory

MANY = 100_000
HUGE = "1000000x1000000"


def with_attribute(value):
    return f"module attributes {{a = {value}}} {{}}"


def doubling_aliases():
    chain = "".join(f"#loc{i + 1} = loc(callsite(#loc{i} at #loc{i}))\n" for i in range(5000))
    return f'#loc0 = loc(#loc5000)\n{chain}%0 = "tosa.unheard"() : () -> tensor<f32> loc(#loc5000)'


EXTREMES = {
    "regions": (lambda: nested(5000), 2, "1024 deep"),
    "foreign regions": (lambda: "a.b {" * MANY, 2, "1024 deep"),
    "lists": (lambda: with_attribute("[" * MANY + "]" * MANY), 0, "passes"),
    "function types": (lambda: with_attribute("(" * MANY + ")" * MANY + " -> i1"), 2, "expected"),
    "rank": (lambda: op("abs", ["1x" * MANY + "f32"], "f32"), 2, "1024 dimensions"),
    "shape length": (lambda: op("tile", ["f32", "!tosa.shape<999999999>"], "f32"), 2, "1024 dimensions"),
    "dimension": (lambda: op("abs", ["9" * MANY + "xf32"], "f32"), 2, "64 bits"),
    "number": (lambda: with_attribute("9" * MANY), 2, "400 characters"),
    "results": (lambda: "%0:999999999 = a.b", 2, "more results"),
    "results in all": (lambda: "".join(f"%{i}:60000 = a.b\n" for i in range(999)), 2, "more results"),
    "operations": (lambda: "%0 = tosa.abs\n" * 2_000_001, 2, "2,000,000 operations"),
    "splat": (lambda: op("intdiv", [f"{HUGE}xi32=1", f"{HUGE}xi32=0"], f"{HUGE}xi32"), 1, "division-by-zero"),
    "aliases": (doubling_aliases, 1, "unknown-operator"),
    "own alias": (lambda: "!t = tensor<2x!t>", 2, "not defined"),
    "open string": (lambda: with_attribute('"' + "\\\\a" * MANY), 2, "never closed"),
    "foreign operands": (lambda: "a.b " + "%a, " * MANY + "%a", 1, "no-tosa-operations"),
    "foreign labels": (lambda: "a.b " + "^a(" * MANY, 2, "never closed"),
    "nested labels": (lambda: "a.b " + "^a(" * 30_000 + ")" * 30_000, 1, "no-tosa-operations"),
    "foreign arguments": (lambda: "a.b " + "".join(f"%a{i} {{ c.d %x }} " for i in range(20_000)), 1, "no-tosa"),
    "one line": (lambda: "".join(f'%{i} = "tosa.clz"() : () -> tensor<i32> ' for i in range(20_000)), 1, "20000 errors"),
    "yields": (lambda: "func.func @f() {" + "".join(f"^b{i}: tosa.yield " for i in range(20_000)) + "}", 1, "fails"),
    "braced labels": (lambda: "a.b " + "{^a(" * 30_000 + ")}" * 30_000, 2, "expected"),
    "target": (lambda: with_attribute("#tosa.target_env<" + "level=[," * MANY + "]" * MANY + ">"), 2, "in a target"),
    "list": (lambda: op("reshape_block_scaled", ["1xf32"] * 50_000, "1xf32"), 1, "level-list-size"),
    "unknown names": (lambda: "".join(f'"tosa.op{i}"() : () -> ()\n' for i in range(10_000)), 1, "10000 errors"),
    "comments": (lambda: "//\n" * 10 * MANY + "}", 2, "expected an operation"),
}  # fmt: skip


def cap():
    resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


@pytest.mark.slow
@pytest.mark.parametrize("name", EXTREMES)
def test_extreme_input(name):
    build, code, words = EXTREMES[name]
    command = [sys.executable, "-m", "tosa_conformance", "check", "-"]
    run = subprocess.run(command, input=build(), text=True, capture_output=True, preexec_fn=cap)
    assert run.returncode == code, run.stderr[-500:]
    assert words in run.stdout + run.stderr
    assert len(run.stdout + run.stderr) < 10_000


def test_the_limit_on_operations(monkeypatch):
    graph = op("concat", ["1xf32=1.0"] * 9, "9xf32", "axis = 0 : i32")
    monkeypatch.setattr(files, "MAX_OPERATIONS", 13)
    assert validate(graph).ok
    monkeypatch.setattr(files, "MAX_OPERATIONS", 11)
    with pytest.raises(TosaInputError, match="operations"):
        validate(graph)


def test_the_cycle_collector_is_left_as_it_was():
    with pytest.raises(TosaInputError):
        validate("not a graph")
    assert gc.isenabled()
    gc.disable()
    try:
        validate(nested(1))
        assert not gc.isenabled()
    finally:
        gc.enable()


@pytest.mark.slow
def test_a_long_lived_process_does_not_grow(monkeypatch):
    def blocks_after(sizes):
        for size in sizes:
            validate(op("add", [f"{size}xi{size}", f"{size}xf32=1.0"], f"{size}x!my.type{size}"))
        gc.collect()
        return sys.getallocatedblocks()

    # What the rules recall comes and goes within its bound.
    monkeypatch.setattr(memory, "_MOST_REMEMBERED", 4)
    settled = blocks_after(range(1, 600))
    assert blocks_after(range(600, 1600)) - settled < 200
