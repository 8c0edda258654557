"""The command line's grammar, and the options that it stands for."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from typing import NoReturn

from ..common.errors import UsageError
from ..common.version import VERSION
from ..options import TosaValidationOptions
from ..options.strings import Settings, parse_target_string

_FLAGS = {
    "strict_op_spec_alignment": "refuse all that the specification forbids on the target",
    "allow_invalid_op_datatype_combinations": "let type combinations pass that no row lists",
    "validate_function_signature": "check the arguments and results of functions too",
}
_UPSTREAM_PASSES = ("--tosa-attach-target", "--tosa-validate")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see {self.prog} --help)")


def parse_arguments(arguments: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(
        prog="tosa-conformance",
        description="Tells whether TOSA graphs conform to the specification on your target.",
        epilog="Exit codes: 0 conforms, 1 does not, 2 unreadable input or bad usage.",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {VERSION}")
    commands = parser.add_subparsers(dest="command", required=True)
    _add_check(commands.add_parser("check", help="validate graphs"))
    infer = commands.add_parser("infer", help="find the smallest target that a graph passes")
    infer.add_argument("file", metavar="FILE", help="a graph, or - for standard input")
    explain = commands.add_parser("explain", help="describe a rule or an operator")
    explain.add_argument("name", nargs="?", metavar="RULE|OP", help="leave out to list the rules")
    explain.add_argument("--all", action="store_true", help="list a long table's draft rows too")

    parsed, rest = parser.parse_known_args(_with_pass_values(arguments))
    # argparse stops collecting files at the first flag.
    files = [each for each in rest if each == "-" or not each.startswith("-")]
    if rest and (parsed.command != "check" or files != rest):
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    if files:
        parsed.files += files
    return parsed


def options_from(parsed: argparse.Namespace) -> TosaValidationOptions:
    """A flag of its own outranks the same setting in a target string."""
    settings: Settings = parse_target_string(parsed.target or "")
    for flag in _UPSTREAM_PASSES:
        given = getattr(parsed, flag.lstrip("-").replace("-", "_"))
        if given is not None:
            settings |= parse_target_string(f"{flag} {given}")
    names = ("profiles", "extensions", "level", "specification_version", "warnings_as_errors")
    for name in (*names, *_FLAGS):
        if getattr(parsed, name) is not None:
            settings[name] = getattr(parsed, name)

    severities = dict(settings.get("severities", {}))
    for change in ",".join(parsed.severity).split(",") if parsed.severity else ():
        rule, equals, severity = change.partition("=")
        if not equals:
            raise UsageError(f"--severity takes RULE=error or RULE=warning, not {change!r}")
        severities[rule] = severity
    settings["severities"] = severities
    return TosaValidationOptions(**settings, ignore=parsed.ignore)


def _with_pass_values(arguments: Sequence[str]) -> list[str]:
    """Upstream's passes may stand bare, and then must not take the next file for their options."""
    result = []
    for argument, following in zip(arguments, [*arguments[1:], ""], strict=False):
        has_options = "=" in following or following.replace("-", "_") in _FLAGS
        is_bare = argument in _UPSTREAM_PASSES and (following.startswith("-") or not has_options)
        result.append(f"{argument}=" if is_bare else argument)
    return result


def _add_check(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files",
        nargs="+",
        metavar="FILE",
        help="MLIR text or bytecode, a .tosa file, a directory of those, or - for standard input",
    )
    target = parser.add_argument_group(
        "target",
        "A part left out comes from the module's tosa.target_env, or else is TOSA 1.0 with both"
        " profiles, no extension and level 8k.",
    )
    target.add_argument(
        "--target",
        help="a string such as TOSA-1.0+INT+FP+8k, or iree, ethos-u55, ethos-u85 or vgf (a"
        " device's own limits beyond TOSA are not checked)",
    )
    target.add_argument("--profiles", action="append", metavar="A,B", help="pro_int, pro_fp, none")
    target.add_argument("--extensions", action="append", metavar="A,B", help="such as bf16,int16")
    target.add_argument("--level", help="8k or none")
    target.add_argument(
        "--spec-version",
        "--specification-version",
        dest="specification_version",
        metavar="VERSION",
        help="1.0 or 1.1.draft",
    )
    for flag in _UPSTREAM_PASSES:
        target.add_argument(flag, metavar="OPTIONS", help="the options of MLIR's pass, as written")

    rules = parser.add_argument_group("rules")
    for name, help in _FLAGS.items():
        short = ["--strict"] if name == "strict_op_spec_alignment" else []
        flag = "--" + name.replace("_", "-")
        rules.add_argument(*short, flag, dest=name, action="store_true", default=None, help=help)
    rules.add_argument("--ignore", action="append", default=[], metavar="RULE", help="drop a rule")
    rules.add_argument(
        "--severity",
        action="append",
        metavar="RULE=LEVEL",
        help="make a rule an error or a warning",
    )
    rules.add_argument(
        "--warnings-as-errors",
        "-Werror",
        action="store_true",
        default=None,
        help="fail on warnings",
    )

    output = parser.add_argument_group("output")
    output.add_argument("--all", action="store_true", help="list every diagnostic, not the causes")
    output.add_argument("--format", choices=("text", "json", "sarif"), default="text")
    output.add_argument(
        "--jobs",
        "-j",
        type=int,
        metavar="N",
        help="processes; by default, all cores for many files",
    )
