"""`compare=True`: the lowering against PyTorch itself."""

import inspect
import logging

import pytest
import torch
from torch import nn
from torch_mlir import fx

from tosa_conformance import TosaValidationError, TosaValidationOptions
from tosa_conformance.adapters.torch_mlir import export_and_validate, post_lowering_hook

LENIENT = TosaValidationOptions(allow_invalid_op_datatype_combinations=True)


class Image(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.last = nn.Linear(4, 4), nn.Linear(4, 2)

    def forward(self, x, pixels):
        features = self.first(x).relu_()
        scaled = pixels.float() / 255  # here
        return self.last(features + scaled)


class IntegerPool(nn.Module):
    def forward(self, x):
        doubled = x + x + 1
        pooled = nn.functional.avg_pool1d(doubled, 4)  # here
        return (pooled + 3).float().tanh(), pooled * 2


class HalfNorm(nn.Module):
    def forward(self, x):
        large = x.abs() + 300
        normed = nn.functional.rms_norm(large, (4,))  # here
        return torch.sigmoid(normed) * 2


EXAMPLES = {
    Image: (torch.ones(1, 4), torch.tensor([[1, 100, 200, 255]], dtype=torch.uint8)),
    IntegerPool: (torch.tensor([[[1, 1, 1, 2, 0, 0, 3, 4]]]),),
    HalfNorm: (torch.ones(2, 4).half(),),
}


def marked_line(model):
    lines, first = inspect.getsourcelines(model)
    return first + next(index for index, line in enumerate(lines) if "# here" in line)


@pytest.mark.slow
@pytest.mark.parametrize("repair", [False, True])
@pytest.mark.parametrize(
    ("model", "operator", "words"),
    [
        (Image, "aten.to", "is -56.0 at [0, 2], but 200.0 is expected; 2 of 4 elements differ"),
        (IntegerPool, "aten.avg_pool1d", "is 4 at [0, 0, 0], but 3 is expected"),
        (HalfNorm, "aten.rms_norm", "8 of 8 elements differ"),
    ],
)
def test_a_wrong_lowering_is_reported_once_at_its_line(model, operator, words, repair):
    options = None if repair else LENIENT
    ranges = [(-1000, 1000) if each.dtype == torch.int64 else None for each in EXAMPLES[model]]
    keywords = {"repair": True, "input_ranges": ranges} if repair else {}
    with pytest.raises(TosaValidationError) as raised:
        export_and_validate(model(), *EXAMPLES[model], options=options, compare=True, **keywords)
    (error,) = [each for each in raised.value.report.errors if each.rule == "result-mismatch"]
    assert error.op_name == operator
    assert words in error.message
    assert error.location.user_frame[:2] == (__file__, marked_line(model))


def test_following_the_hints_gives_models_that_match():
    class WideNorm(nn.Module):
        def forward(self, x):
            return nn.functional.rms_norm((x.abs() + 300).float(), (4,)).half()

    class FloatPool(nn.Module):
        def forward(self, x):
            return nn.functional.avg_pool1d(x.float(), 4).floor().int()

    x, pixels = EXAMPLES[Image]
    for model, example in [
        (Image(), (x, pixels.to(torch.int16))),
        (WideNorm(), EXAMPLES[HalfNorm]),
        (FloatPool(), EXAMPLES[IntegerPool]),
    ]:
        assert "tosa." in str(export_and_validate(model, *example, compare=True, repair=True))


def test_keywords_programs_and_nested_results_are_compared():
    class Masked(nn.Module):
        def forward(self, ids, *, mask):
            scores = ids.float().masked_fill(mask == 0, -torch.inf).softmax(-1)
            return {"scores": scores, "rest": (ids + 1, scores.sum(-1))}

    ids, mask = torch.tensor([[3, 1, 2]]), torch.tensor([[1, 1, 0]])
    program = torch.export.export(Masked(), (ids,), {"mask": mask})
    with post_lowering_hook(LENIENT) as reports:
        export_and_validate(Masked(), ids, mask=mask, compare=True, repair=True)
        export_and_validate(program, compare=True, repair=True)
    assert len(reports) == 2


def test_the_example_and_the_model_stay_as_they_are():
    model, x = nn.Sequential(nn.ReLU(inplace=False), nn.BatchNorm1d(2)).eval(), torch.randn(3, 2)
    before = [each.clone() for each in (x, *model.state_dict().values())]
    export_and_validate(model, x, compare=True)
    assert all(map(torch.equal, before, (x, *model.state_dict().values())))


def test_the_hook_warns_of_uint8(caplog):
    with caplog.at_level(logging.WARNING), post_lowering_hook() as reports:
        fx.export_and_import(Image(), *EXAMPLES[Image], output_type="tosa")
        fx.export_and_import(nn.ReLU(), torch.ones(2), output_type="tosa")
    (warning,), nothing = (report.diagnostics for report in reports)
    assert (warning.rule, nothing) == ("uint8-lowering", ())
    assert warning.location.user_frame.line == marked_line(Image)
    assert caplog.text.count("reads uint8 as signed") == 1


def test_a_widened_model_is_held_to_the_precision_that_pytorch_computes_in():
    torch.manual_seed(0)
    model, example = nn.Linear(6, 5).bfloat16(), torch.randn(2, 6).bfloat16()
    options = TosaValidationOptions.parse("TOSA-1.0+INT+FP+8k")
    module = export_and_validate(model, example, options=options, compare=True, repair=True)
    assert "bf16>" not in str(module)


class Hash(nn.Module):
    def forward(self, ids):
        return (ids * 1103515245 + 12345) % 1000


@pytest.mark.parametrize(
    ("model", "example", "words"),
    [
        (nn.Dropout(), torch.ones(64), "model.eval()"),
        (Hash(), torch.tensor([9, 70]), "within int32"),
    ],
)
def test_the_hint_fits_the_cause(model, example, words):
    with pytest.raises(TosaValidationError) as raised:
        export_and_validate(model, example, options=LENIENT, compare=True)
    (mismatch,) = [each for each in raised.value.report.errors if each.rule == "result-mismatch"]
    assert words in mismatch.hint


class Average(nn.Module):
    def forward(self, x):
        return nn.functional.avg_pool1d(x, 2)


def test_the_hook_compares_an_unchanged_export():
    example = torch.tensor([[[1, 2, 5, 8]]])
    with post_lowering_hook(compare=True, raise_on_error=False) as reports:
        fx.export_and_import(Average(), example, output_type="tosa")
        fx.export_and_import(Average(), example.float(), output_type="tosa")
    found = [[each.rule == "result-mismatch" for each in report.errors] for report in reports]
    assert list(map(any, found)) == [True, False]


def test_errors_may_be_logged_in_place_of_raised(caplog):
    example = torch.tensor([[[1, 2, 5, 8]]])
    assert export_and_validate(Average(), example, compare=True, raise_on_error=False)
    assert "result-mismatch" in caplog.text


def test_a_comparison_without_an_example_is_no_pass():
    with pytest.raises(ValueError, match="example with data"), post_lowering_hook(compare=True):
        fx.export_and_import(Average(), torch.zeros(1, 1, 4, device="meta"), output_type="tosa")


class Next(nn.Module):
    def forward(self, t):
        return t + 1


def test_the_hook_checks_its_repair_on_the_example():
    with post_lowering_hook(repair=True, input_ranges=[(0, 99)]):
        assert "i64>" not in str(
            fx.export_and_import(Next(), torch.tensor([5]), output_type="tosa")
        )
    with pytest.raises(TosaValidationError), post_lowering_hook(repair=True):
        fx.export_and_import(Next(), torch.tensor([2**40]), output_type="tosa")
