"""The command line's grammar, and the options that it stands for."""

from __future__ import annotations

import argparse
import re
from collections.abc import Sequence
from functools import partial
from typing import Any, NoReturn

from ..ir import VERSION
from ..ir.files import descriptor_named
from ..ir.messages import UsageError
from ..validator.options.configuration import OPTIONS, UPSTREAM_PASSES, Option
from ..validator.options.strings import UPSTREAM_FLAGS

_STANDARD_OUTPUT = 1
_UPSTREAM_PASSES = [f"--{name}" for name in UPSTREAM_PASSES]
_LIT_FLAGS = {
    "--split-input-file": "has no effect, as a file is always split at // -----",
    "--verify-diagnostics": "match the errors with the expected-error comments",
    "--echo": "pass the input on unchanged, and report on standard error",
}


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        # argparse makes a formatter for each flag, and finding the terminal's width is slow.
        super().__init__(**settings, formatter_class=partial(argparse.HelpFormatter, width=80))

    def format_help(self) -> str:
        self.formatter_class = argparse.HelpFormatter
        return super().format_help()

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see {self.prog} --help)")


def parse_arguments(arguments: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(
        prog="tosa-conformance",
        description="Tells whether TOSA graphs conform to the specification on your target.",
        epilog="Exit codes: 0 conforms, 1 does not, 2 unreadable input or bad usage, 70 our bug.",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {VERSION}")
    commands = parser.add_subparsers(dest="command", required=True)
    every_command = [
        ("check", "validate graphs", _add_check),
        ("fix", "repair a graph so that it conforms", _add_fix),
        ("run", "run a graph, and find the faults that depend on data", _add_run),
        ("compare", "search for inputs on which two graphs differ", _add_compare),
        ("reduce", "cut a graph down to what still shows a fault", _add_reduce),
        ("convert", "write a graph as generic MLIR or as a .tosa file", _add_convert),
        ("infer", "find the smallest target that graphs pass", _add_infer),
        ("explain", "describe a rule, a fix or an operator", _add_explain),
    ]
    chosen = [each for each in every_command if each[0] in arguments[:1]]
    for name, summary, add_flags in chosen or every_command:  # the others would slow the start
        add_flags(commands.add_parser(name, help=summary))

    parsed, rest = parser.parse_known_args(
        _with_data_flags(_with_pass_values(list(map(_with_two_dashes, arguments))))
    )
    # argparse stops collecting files at the first flag.
    files = [each for each in rest if each == "-" or not each.startswith("-")]
    if rest and ("files" not in parsed or files != rest):
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    if files:
        parsed.files += files
    return parsed


def _with_two_dashes(argument: str) -> str:
    """Upstream's tools take their long flags with one, too."""
    is_upstreams = f"-{argument}".partition("=")[0] in (*_UPSTREAM_PASSES, *_LIT_FLAGS)
    return f"-{argument}" if is_upstreams else argument


def _with_pass_values(arguments: Sequence[str]) -> list[str]:
    """Upstream's passes may stand bare, and then must not take the next file for their options."""
    result = []
    for argument, following in zip(arguments, [*arguments[1:], ""], strict=False):
        has_options = "=" in following or following.replace("_", "-") in UPSTREAM_FLAGS
        is_bare = argument in _UPSTREAM_PASSES and (following.startswith("-") or not has_options)
        result.append(f"{argument}=" if is_bare else argument)
    return result


def _with_data_flags(arguments: Sequence[str]) -> list[str]:
    """Several .npy files may follow one flag, and a range that starts with a minus is no flag."""
    result: list[str] = []
    for argument in arguments:
        if result[-1:] == ["--input-range"]:
            result[-1] += f"={argument}"
            continue
        if result[-2:-1] in (["--inputs"], ["--expected"]) and argument.lower().endswith(".npy"):
            result.append(result[-2])
        result.append(argument)
    return result


def _add_inputs(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--inputs",
        action="append",
        metavar="ARRAYS",
        help="run on an .npz, on a .npy for each input, or on seeded data with the word random",
    )


def _add_run(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a graph, or - for standard input")
    _add_inputs(parser)
    parser.add_argument("--function", metavar="NAME", help="by default, @main or the only one")
    parser.add_argument("--output", "-o", metavar="OUT", help="an .npz, or a .npy for one result")
    parser.add_argument("--all", action="store_true", help="list every diagnostic, not the causes")


def _add_compare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("before", metavar="BEFORE", help="a graph, or - for standard input")
    parser.add_argument("after", nargs="?", metavar="AFTER", help="leave out for a log of dumps")
    _add_inputs(parser)
    _add_options(parser, "data")
    parser.add_argument("--finite", action="store_true", help="try no NaN and no infinity")
    _add_tolerance(parser)
    parser.add_argument("--save-inputs", metavar="OUT", help="an .npz for those that differ")
    output = parser.add_argument_group("output")
    _add_flags(output, [each for each in OPTIONS if each.name in ("format", "output", "quiet")])


def _add_reduce(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a graph, or - for standard input")
    parser.add_argument("--output", "-o", metavar="OUT", required=True, help="the smallest so far")
    fault = parser.add_mutually_exclusive_group(required=True)
    fault.add_argument("--rule", metavar="ID", help="keep a finding of this rule")
    fault.add_argument(
        "--test",
        metavar="CMD",
        help="keep this shell command failing; {} is the graph's path, and {inputs} its arrays'",
    )
    parser.add_argument("--match", metavar="TEXT", help="what the command's output must hold")
    parser.add_argument(
        "--timeout", type=float, default=300, metavar="SECONDS", help="for one test (default: 300)"
    )
    _add_inputs(parser)
    _add_configuration(parser)
    _add_target(parser)


def _add_tolerance(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--tolerance", type=float, metavar="T", help="for floats; by default, the graph gives it"
    )


def _add_convert(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a graph, or - for standard input")
    _add_destination(parser, required=True)
    _add_emit(parser)


def _add_destination(parser: argparse._ActionsContainer, *, required: bool) -> None:
    parser.add_argument(
        "--output",
        "-o",
        type=lambda path: "-" if descriptor_named(path) == _STANDARD_OUTPUT else path,
        metavar="OUT",
        required=required,
        help="a file, or - for standard output",
    )


def _add_emit(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--emit",
        choices=("generic", "tosa"),
        help="MLIR text that every build reads, or a FlatBuffer; by default as OUT's name says",
    )


def _add_files(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files",
        nargs="+",
        metavar="FILE",
        help="MLIR text or bytecode, a .tosa or .pte file, a directory, or - for standard input",
    )
    _add_options(parser, "files")
    _add_configuration(parser)


def _add_check(parser: argparse.ArgumentParser) -> None:
    _add_files(parser)
    _add_target(parser)
    running = parser.add_argument_group("running")
    _add_inputs(running)
    running.add_argument(
        "--expected", action="append", metavar="ARRAYS", help="the right results, or a graph"
    )
    _add_tolerance(running)
    lit = parser.add_argument_group("lit tests")
    for flag, help in _LIT_FLAGS.items():
        lit.add_argument(flag, action="store_true", help=help)
    baseline = parser.add_argument_group("baseline")
    _add_options(baseline, "baseline")
    baseline.add_argument("--write-baseline", metavar="FILE", help="accept today's findings")
    _add_options(parser.add_argument_group("output"), "output")


def _add_infer(parser: argparse.ArgumentParser) -> None:
    _add_files(parser)
    parser.add_argument("--format", choices=("text", "json"), default="text")


def _add_explain(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "name", nargs="?", metavar="RULE|FIX|OP", help="leave out to list the rules"
    )
    parser.add_argument("--all", action="store_true", help="list a long table's draft rows too")


def _add_fix(parser: argparse.ArgumentParser) -> None:
    parser.description = "The target is strict unless it says otherwise."
    parser.add_argument("file", metavar="FILE", help="a graph, or - for standard input")
    result = parser.add_mutually_exclusive_group(required=True)
    _add_destination(result, required=False)
    result.add_argument("--in-place", action="store_true", help="replace FILE")
    result.add_argument("--diff", action="store_true", help="print the edits, and write nothing")
    _add_emit(parser)
    parser.add_argument(
        "--input-shape",
        action="append",
        type=_shape,
        metavar="1x49x10x1",
        help="once for each input, in order; _ leaves one as it is",
    )
    _add_inputs(parser)
    _add_options(parser, "data", "repair")
    _add_configuration(parser)
    _add_target(parser)


def _shape(text: str) -> list[int] | None:
    if text != "_" and not re.fullmatch(r"([0-9]{1,10}([x,][0-9]{1,10})*)?", text):
        raise argparse.ArgumentTypeError(f"{text!r} is no shape such as 1x49x10x1")
    return None if text == "_" else list(map(int, re.findall("[0-9]+", text)))


def _add_options(parser: argparse._ActionsContainer, *groups: str) -> None:
    _add_flags(parser, [each for each in OPTIONS if each.group in groups])


def _add_flags(parser: argparse._ActionsContainer, options: Sequence[Option]) -> None:
    for option in options:
        flags = [f"--{name}" for name in (option.name, *option.aliases)]
        flags += [option.short] if option.short else []
        if option.kind is bool:  # with --no-..., so that a flag can outrank a file
            parser.add_argument(*flags, action=argparse.BooleanOptionalAction, help=option.help)
        else:
            parser.add_argument(
                *flags,
                action="append" if option.kind in (list, dict) else "store",
                type=int if option.kind is int else str,
                choices=option.choices,
                metavar=option.metavar,
                help=option.help,
            )


def _add_target(parser: argparse.ArgumentParser) -> None:
    target = parser.add_argument_group(
        "target",
        "A part left out comes from the module's tosa.target_env, or else is TOSA 1.0 with both"
        " profiles, no extension and level 8k.",
    )
    _add_options(target, "target")
    _add_options(parser.add_argument_group("rules"), "rules")


def _add_configuration(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("configuration").add_mutually_exclusive_group()
    group.add_argument(
        "--config",
        metavar="FILE",
        help="in place of the nearest tosa-conformance.toml or pyproject.toml",
    )
    group.add_argument("--no-config", action="store_true", help="read no such file")
