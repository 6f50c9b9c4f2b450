"""Every kept defect is still found by running the frameworks."""

from importlib.resources import files
from pathlib import Path

import pytest

from support import wrong_in
from xref.files.cases import read_cases

FILES = sorted(Path(str(files("xref_cases"))).glob("*_defects.toml"))
CASES = {entry.name: entry.case for entry in read_cases(FILES)}
SWEPT = list(read_cases([FILES[0].with_name("sweep_defects.jsonl")]))
CULPRITS = {
    "floor_divide_two_negatives": "jax",
    "remainder_exact_multiple": "torch tf jax",
    "fmod_huge_quotient": "torch",
    "hypot_backward_equal_operands": "tf",
    "logaddexp_backward_equal_operands": "tf",
    "isclose_to_infinity": "tf",
    "reciprocal_large": "tf",
    "pow_scalar_minus_zero": "torch",
    "cbrt_subnormal": "tf jax",
    "clip_bfloat16": "numpy",
    "avg_pool2d_bfloat16": "tf",
    "conv2d_empty_batch": "tf",
    "max_pool3d_backward_near_tie": "tf",
    "local_response_norm_nan": "tf",
    "adam_step_large_gradient": "tf",
    "index_put_narrow_total": "numpy torch tf jax",
    "embedding_backward_narrow_total": "torch tf jax",
    "pixel_unshuffle_empty_batch": "torch",
    "roll_shift_beyond_32_bits": "tf",
    "soft_margin_loss_large_logit": "torch",
    "soft_margin_loss_backward_large_logit": "torch",
    "median_of_an_odd_count": "jax",
    "var_without_freedom": "numpy torch",
    "cumulative_sum_bfloat16": "numpy tf",
    "prod_bfloat16": "numpy torch tf",
    "nansum_bfloat16": "numpy",
    "vector_norm_bfloat16": "numpy",
}
# Which kernel runs here depends on the processor's vector instructions.
BY_PROCESSOR = {"reciprocal_large", "fmod_huge_quotient", "conv2d_empty_batch"}


@pytest.mark.parametrize("name", CASES)
def test_the_culprits_are_wrong(compare, name):
    if name == "eigvals_large":  # the LAPACK of SciPy 1.14 is right
        pytest.importorskip("scipy", "1.17")
    wrong = wrong_in(compare(CASES[name]))

    if name in CULPRITS:
        assert wrong == set(CULPRITS[name].split()) or (name in BY_PROCESSOR and not wrong)
    else:
        assert wrong


@pytest.mark.parametrize("entry", SWEPT[::16], ids=lambda entry: entry.name)
def test_a_sample_of_the_sweeps_defects(compare, entry):
    assert wrong_in(compare(entry.case))


def test_a_float16_accumulator_is_named(compare):
    (attempt, *_) = compare(CASES["avg_pool2d_float16"], ["tf"]).references["tf"].attempts

    assert (attempt.status, attempt.kind) == ("wrong", "accumulation")
