"""Variable operators, whose rules span a whole module."""

from __future__ import annotations

from collections.abc import Iterator

from ..graph import Constant, Finding, Form, Operation, Type, tensor_type
from .attributes import integer_list
from .call import Call, Findings, checks


def declared_type(form: Form) -> Type | None:
    element, written = form.attributes.get("type"), form.attributes.get("var_shape")
    sizes = None if written is None else integer_list(written)
    if not isinstance(element, str) or sizes is None:
        return None
    return tensor_type(tuple(None if size == -1 else size for size in sizes), element)


def declare_as_tensor(call: Call) -> None:
    """Let the table-driven checks see a variable as one of the operation's tensors."""
    if type := declared_type(call.form):
        initial = next(each for each in call.operator.attributes if each.name == "initial_value")
        call.types["the variable"], call.arguments["the variable"] = type, initial


@checks("variable")
def initial_value(call: Call) -> Findings:
    initial: Constant | None = call.attributes.get("initial_value")
    declared = call.types.get("the variable")
    if initial and declared and not initial.type.could_be(declared):
        message = f"initial_value is {initial.type}, but the variable is {declared}"
        yield Finding("variable-mismatch", message, f"Make initial_value a {declared}.")


class Variables:
    """The variables of one module, as its operations are met."""

    def __init__(self) -> None:
        self._declarations: dict[str, Operation] = {}
        self._written: set[str] = set()
        self._reads: list[tuple[str, Operation]] = []

    def note(self, declaration: Operation) -> None:
        """Make a variable known. Those at a module's top level are known throughout it."""
        if (name := _name(declaration.form)) is not None:
            self._declarations.setdefault(name, declaration)

    def check(self, operation: Operation) -> Findings:
        form, name = operation.form, _name(operation.form)
        if name is None:
            return
        if form.name == "tosa.variable":
            self.note(operation)
            if self._declarations[name] is not operation:
                message = f"the variable {name!r} is already declared"
                yield Finding("variable-duplicate", message, "Rename or remove one declaration.")
            return

        if form.name == "tosa.variable_write":
            self._written.add(name)
        if name not in self._declarations:
            message = f"no variable {name!r} is declared before this"
            yield Finding("variable-undeclared", message, "Declare it with tosa.variable.")
            return
        if form.name == "tosa.variable_read":
            self._reads.append((name, operation))
        declared = declared_type(self._declarations[name].form)
        for type in form.operand_types + form.result_types:
            if declared and not type.could_be(declared):
                message = f"this uses {type}, but the variable {name!r} is {declared}"
                yield Finding("variable-mismatch", message, f"Read and write it as {declared}.")

    def unwritten_reads(self) -> Iterator[tuple[Operation, Finding]]:
        """State outlives a call, so a write anywhere in the module may come first."""
        for name, read in self._reads:
            is_initialised = "initial_value" in self._declarations[name].form.attributes
            if not is_initialised and name not in self._written:
                message = f"the variable {name!r} has no initial value and is never written"
                yield read, Finding("variable-unwritten", message, "Give it an initial value.")


def _name(form: Form) -> str | None:
    name = form.attributes.get("sym_name", form.attributes.get("name"))
    return name if isinstance(name, str) else None
