"""Modules of both hosts, and the other forms that they write."""

import gc
import io
import weakref
from random import Random

import numpy
import pytest

from harness.differential.flatbuffer import to_flatbuffer
from harness.differential.mutations import mutate
from harness.differential.sound import sound_case
from harness.graphs import BLOCKS, DRAFT, STRICT, broken_rules, nested, op
from tosa_conformance import TosaInputError, TosaValidationOptions, validate
from tosa_conformance.dialect import spec

NEGATE = op("negate", ["2xf32", "1xf32=0.0", "1xf32=0.0"], "2xf32")


def body_of(module):
    return list(
        module.body.operations[len(module.body.operations) - 1].regions[0].blocks[0].operations
    )


def bytecode_of(module):
    buffer = io.BytesIO()
    module.operation.write_bytecode(buffer)
    return buffer.getvalue()


@pytest.mark.parametrize("place", ['"src/model.py":3:1', "unknown"])
def test_text_with_pretty_locations_names_the_cause(ir, place):
    module = ir.Module.parse(f"module {{}} loc({place})")
    text = module.operation.get_asm(enable_debug_info=True, pretty_debug_info=True)
    with pytest.raises(TosaInputError, match="without pretty_debug_info"):
        validate(text)


@pytest.mark.slow
def test_every_form_of_a_graph_gives_the_same_rules(ir):
    compared, broken = 0, set()
    for name in sorted(spec.operator_names()):
        for seed in range(4):
            random = Random(f"{name}{seed}")
            case = sound_case(name, random)
            mutate(case, random)
            try:
                module = ir.Module.parse(case.text())
            except ir.MLIRError:
                continue  # the host's verifier refuses it
            expected = broken_rules(case.text(), case.options)
            forms = [module, str(module), module.operation.get_asm(print_generic_op_form=True)]
            if expected and not broken.issuperset(expected):  # decoding takes a process
                forms.append(bytecode_of(module))
            if "element-type" not in expected:
                forms.append(to_flatbuffer(case))
            for form in forms:
                assert set(broken_rules(form, case.options)) == set(expected), case.text()
            compared += 1
            broken.update(expected)
    assert compared > 100
    assert len(broken) >= 6


def test_an_unverified_module_is_checked_and_left_alone(ir):
    module = ir.Module.parse(op("reverse", ["2xf32"], "2xf32", "axis = 0 : i32"))
    body_of(module)[0].attributes["axis"] = ir.IntegerAttr.get(ir.IntegerType.get_signless(32), 5)
    before = module.operation.get_asm(print_generic_op_form=True, enable_debug_info=True)
    assert broken_rules(module) == broken_rules(bytecode_of(module)) == ["axis"]
    assert module.operation.get_asm(print_generic_op_form=True, enable_debug_info=True) == before


def test_a_use_ahead_of_its_definition(ir):
    module = ir.Module.parse(NEGATE)
    first, _, negate, _ = body_of(module)
    first.move_after(negate)
    assert "undefined-value" in broken_rules(module)


def test_a_use_of_a_value_that_left_the_module(ir):
    module = ir.Module.parse(op("intdiv", ["2xi32", "2xi32=1"], "2xi32"))
    divisor = body_of(module)[0].detach_from_parent()
    assert broken_rules(module) == ["undefined-value"]
    ir.InsertionPoint(body_of(module)[0]).insert(divisor)
    assert broken_rules(module) == []


def test_a_clone_and_its_parts(ir):
    module = ir.Module.parse(op("intdiv", ["2xi32", "2xi32=0"], "2xi32"))
    clone = module.operation.clone(ip=False)
    function = clone.regions[0].blocks[0].operations[0]
    for part in (clone, function, function.operation.clone(ip=False)):
        assert broken_rules(part) == ["division-by-zero"]


@pytest.mark.parametrize("length", [2, 5000, 2_000_000])
@pytest.mark.parametrize("name", ["d", "a:b é"])
@pytest.mark.parametrize(("divisor", "rules"), [(1, []), (0, ["division-by-zero"])])
def test_resources_are_read_when_a_rule_needs_them(ir, divisor, rules, name, length):
    type = f"{length}xi32"
    module = ir.Module.parse(op("intdiv", [type, f"{type}=1"], type))
    constant = body_of(module)[0]
    data = numpy.array([7] * (length - 1) + [divisor], numpy.int32)
    constant.attributes["values"] = ir.DenseResourceElementsAttr.get_from_buffer(
        data, name, constant.results[0].type
    )
    for whole_or_part in (module, module.body.operations[0]):
        report = validate(whole_or_part, STRICT)
        assert ([error.rule for error in report.errors], report.skipped_checks) == (rules, 0)


def test_long_constants_that_print_alike_keep_their_own_values(ir):
    def division(index, last):
        return (
            f'%d{index} = "tosa.const"() <{{values = dense<{[1] * 199 + [last]}> : tensor<200xi32>}}> : () -> tensor<200xi32>\n'
            f'%y{index} = "tosa.intdiv"(%x, %d{index}) : (tensor<200xi32>, tensor<200xi32>) -> tensor<200xi32> loc("{index}":1:1)\n'
        )

    divisions = "".join(map(division, range(12), [2, 0, *range(3, 12), 0]))
    module = ir.Module.parse(f"func.func @f(%x: tensor<200xi32>) {{ {divisions} return }}")
    assert [error.location.source for error in validate(module, STRICT).errors] == ["1:1", "11:1"]
    assert broken_rules(body_of(module)[3]) == ["division-by-zero"]


def test_a_part_of_a_module_sees_its_surroundings(ir):
    module = ir.Module.parse(
        """module attributes {tosa.target_env = #tosa.target_env<specification_version = "1.0", level = none, profiles = [pro_fp], extensions = [variable]>} {
          tosa.variable @v = dense<0.0> : tensor<2xf32>
          func.func @main() {
            %x = tosa.variable_read @v : tensor<2xf32>
            %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
            %y = tosa.negate %x, %zero, %zero : (tensor<2xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<2xf32>
            return
          }
        }"""
    )
    strict = TosaValidationOptions(strict_op_spec_alignment=True)
    for part in (module.body.operations[1], *body_of(module)[:3]):
        report = validate(part, strict)
        assert (report.diagnostics, report.options.level) == ((), "none")
    assert report.op_counts == {"tosa.negate": 1}


def test_control_flow_as_each_host_prints_it(ir):
    no_values = """func.func @f(%c: tensor<i1>) {
      "tosa.cond_if"(%c) ({"tosa.yield"() : () -> ()}, {"tosa.yield"() : () -> ()}) {note} : (tensor<i1>) -> ()
      return
    }
    "tosa.variable"() <{sym_name = "v", type = f32, var_shape = dense<2> : tensor<1xindex>}> {sym_visibility = "private"} : () -> ()"""
    for text in (no_values, nested(6)):
        module = ir.Module.parse(text)
        assert broken_rules(module.operation.get_asm(enable_debug_info=True)) == []
    assert broken_rules(ir.Module.parse(nested(256)), TosaValidationOptions(level="none")) == []


def test_block_scaled_constants_which_the_bindings_cannot_wrap():
    from iree.compiler import ir

    with_scales = BLOCKS[:-1] + ", {1.0}>"
    values = f"dense<tensor<32x{with_scales}> : [{', '.join(['1.0 : f8E4M3FN'] * 32)}]>"
    text = f'%0 = "tosa.const"() <{{values = {values}}}> : () -> tensor<32x{BLOCKS}>'
    module = ir.Module.parse(text, context=ir.Context())
    assert broken_rules(module, DRAFT) == broken_rules(text, DRAFT) == []
    assert broken_rules(module) == ["extension-required"]


def test_a_report_does_not_keep_the_module_alive(host):
    module = host.ir.Module.parse(op("abs", ["2xf64=1.0"], "2xf64"), context=host.ir.Context())
    gc.collect()
    contexts, watched = host.ir.Context._get_live_count(), weakref.ref(module)
    report = validate(module)
    del module
    assert watched() is None
    assert host.ir.Context._get_live_count() == contexts - 1
    assert not report.ok


def test_damaged_bytecode(ir):
    with pytest.raises(TosaInputError, match="damaged"):
        validate(bytecode_of(ir.Module.parse(NEGATE))[:-20])
