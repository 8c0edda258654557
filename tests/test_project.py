"""The shape of the project: its imports, its generated files, its examples and its packages."""

import ast
import re
import shutil
import subprocess
import sys
import venv
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

import tosa_conformance
from harness.graphs import chain
from maintenance import accounting, flatbuffer_schema, rule_reference, write_or_check

ROOT = Path(__file__).parent.parent
PACKAGE = ROOT / "tosa_conformance"
FOR_TYPES_ONLY = re.compile(r"^if TYPE_CHECKING:\n(    .*\n|\n)+", re.MULTILINE)


def test_no_imports_run_in_a_circle():
    modules = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts): path
        for path in PACKAGE.rglob("*.py")
    }
    needs = {name: set() for name in modules}
    for name, path in modules.items():
        for node in ast.walk(ast.parse(FOR_TYPES_ONLY.sub("", path.read_text("utf-8")))):
            if isinstance(node, ast.ImportFrom) and node.level:
                source = resolve_name(
                    "." * node.level + (node.module or ""), name.rpartition(".")[0]
                )
                for alias in node.names:
                    choices = (
                        f"{source}.{alias.name}",
                        f"{source}.{alias.name}.__init__",
                        source,
                        f"{source}.__init__",
                    )
                    needs[name].add(next(each for each in choices if each in modules))
    assert len(list(TopologicalSorter(needs).static_order())) == len(modules) > 50


def python(code, *, executable=sys.executable, cwd=ROOT):
    return subprocess.run([executable, "-c", code], cwd=cwd, capture_output=True, text=True)


def test_checking_text_imports_nothing_heavy():
    code = (
        "import sys, tosa_conformance.adapters; from tosa_conformance.cli import main;"
        "main(['check', 'examples/conforming.mlir']);"
        "from tosa_conformance.transforms.fixes import FIXES;"
        "print({'numpy', 'rich', 'flatbuffers', 'torch', 'torch_mlir', 'iree'} & set(sys.modules))"
    )
    assert python(code).stdout.endswith("set()\n")


def modules_loaded_by_a_check(path, *flags):
    code = (
        f"import sys; from tosa_conformance.cli import main; main(['check', '--strict', '{path}', *{flags}]);"
        "print(*[name for name in sys.modules if name.startswith('tosa_conformance') or name == 'numpy'])"
    )
    return python(code).stdout.splitlines()[-1].split()


def test_a_check_loads_only_what_it_needs(tmp_path):
    """The failing graph has a finding with a fix, and a constant to fold."""
    steps = ("sub", ["2xi64=[1, 2]", "2xi64=1"], "2xi64"), ("intdiv", [0, 1], "2xi64")
    (tmp_path / "failing.mlir").write_text(chain(["2xi64"], *steps))
    failing = modules_loaded_by_a_check(tmp_path / "failing.mlir")
    assert {"tosa_conformance.transforms.fixes", "tosa_conformance.dialect.kernels"} < set(failing)
    assert len(set(failing) - {"numpy"}) <= 90
    assert not any("interpreter" in name for name in failing)


def test_a_sound_graph_loads_no_fix_no_other_format_and_no_numpy(tmp_path):
    bounds = "min_val = 0.5 : bf16, max_val = 6.0 : bf16"
    steps = ("add", [0, "1xbf16=0.1"], "2xbf16"), ("clamp", [1], "2xbf16", bounds)
    (tmp_path / "sound.mlir").write_text(chain(["2xbf16"], *steps))
    loaded = " ".join(modules_loaded_by_a_check(tmp_path / "sound.mlir", "--extensions=bf16"))
    assert "report.text" in loaded
    for unwanted in ("transforms", "numpy", "diagnostics", "sarif", "storage", "flatbuffer"):
        assert unwanted not in loaded


def test_no_public_name_hides_a_module():
    assert set(tosa_conformance.__all__).isdisjoint(each.stem for each in PACKAGE.iterdir())


@pytest.mark.parametrize("script", [flatbuffer_schema, rule_reference])
def test_generated_files_are_current(script):
    assert script.main(["--check"]) == 0


def test_a_stale_file_fails_the_check(tmp_path):
    path = tmp_path / "generated"
    assert write_or_check(path, "old", check=False) == 0
    assert write_or_check(path, "new", check=True) == 1
    assert path.read_text() == "old"


def test_the_accounting_names_only_rules_and_reasons_that_exist():
    answers = {each for answer in accounting.read_map().values() for each in answer}
    assert answers <= accounting.RULES.keys() | accounting.REASONS.keys()


def test_the_accounting_reports_a_new_statement(tmp_path, capsys):
    for name in (
        "tosa.xml",
        "chapters/introduction.adoc",
        "chapters/operators.adoc",
        "pseudocode/operators/NEW.tosac",
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("<tosa/>")
    assert accounting.main([str(tmp_path)]) == 0
    (tmp_path / name).write_text("// REQUIRE(a comment)\nERROR_IF(moon(phase) ==\n full);")
    assert accounting.main([str(tmp_path)]) == 1
    assert capsys.readouterr().out.count("unmapped:") == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("torch_mlir_hook.py", "torch_mlir_hook.py:18: error: i64"),
        ("iree_compile.py", "sums to 27.0"),
    ],
)
def test_examples(script, words):
    command = [sys.executable, ROOT / "examples" / script]
    assert words in subprocess.run(command, capture_output=True, text=True).stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A git repository with the sources as they are now, committed or not."""
    path = tmp_path_factory.mktemp("repository")
    for name in ("tosa_conformance", "adapters"):
        shutil.copytree(
            ROOT / name, path / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, path)
    for command in (
        "init",
        "add .",
        "-c user.name=test -c user.email=test@example.org commit -m sources",
    ):
        subprocess.run(["git", *command.split()], cwd=path, check=True, capture_output=True)
    return path


@pytest.mark.parametrize("way", ["wheel", "git", "editable"])
def test_installed_without_a_compiler(way, repository, tmp_path):
    venv.create(tmp_path / "env", symlinks=True)
    executable = tmp_path / "env" / "bin" / "python"
    source = {"git": [f"git+{repository.as_uri()}"], "editable": ["-e", repository]}.get(way)
    if way == "wheel":  # built from the source distribution
        subprocess.run(
            [sys.executable, "-m", "build", "-o", tmp_path, repository],
            check=True,
            capture_output=True,
        )
        source = list(tmp_path.glob("*.whl"))
    pip = [sys.executable, "-m", "pip", "--python", executable, "install", "--no-deps"]
    subprocess.run([*pip, "typing-extensions", *source], check=True, capture_output=True)

    command = executable.with_name("tosa-conformance")
    for arguments in (["check", ROOT / "examples" / "conforming.mlir"], ["explain", "axis"]):
        finished = subprocess.run([command, *arguments], cwd=tmp_path, capture_output=True)
        assert finished.returncode == 0
    (tmp_path / "graph.mlirbc").write_bytes(b"ML\xefR\x0d")
    refusal = subprocess.run(
        [command, "check", "graph.mlirbc"], cwd=tmp_path, capture_output=True, text=True
    )
    assert "tosa-conformance[iree]" in refusal.stderr
    for cwd in (tmp_path, repository):
        for adapter, extra in (("torch_mlir", "torch"), ("iree", "iree")):
            failure = python(
                f"import tosa_conformance.adapters.{adapter}", executable=executable, cwd=cwd
            ).stderr
            assert failure.endswith(f"install the extra tosa-conformance[{extra}]\n")
