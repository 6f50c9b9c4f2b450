"""The sample goldens of the manual: each defect is found, named and traced to its line."""

from pathlib import Path

import numpy as np
import pytest

SAMPLES = Path(__file__).parents[2] / "examples" / "goldens"
# The kind is the file's name. Then: a dtype that shows it, the status, and part of the line.
DEFECTS = {
    "accumulation": ("float16", "wrong", "np.sum"),
    "attribute_ignored": ("float32", "wrong", "axis=-1)"),
    "broadcast_rank": ("float32", "unsupported", "MulNoNan"),
    "call_order": ("float32", "wrong", "def floor"),
    "crash": ("float32", "crash", "os.abort()"),
    "dtype_interop": ("bfloat16", "unsupported", "torch.from_numpy"),
    "input_changed": ("float32", "wrong", "out=x"),
    "integer_width": ("int32", "wrong", "return"),
    "load_error": ("float32", "crash", "__golden__"),
    "nan_handling": ("float32", "wrong", "np.clip"),
    "nondeterministic": ("float32", "wrong", "def round_golden"),
    "overflow": ("float16", "wrong", "x * x"),
    "promote_mode": ("float32", "wrong", "-np.abs"),
    "scalar_conversion": ("float32", "unsupported", "int(dimension)"),
    "wrong_value": ("float32", "wrong", "start - end"),
}


def finding_of(result, kind):
    return next(finding for finding in result.findings if finding.kind == kind)


def test_every_sample_defect_is_tested():
    assert {file.stem for file in (SAMPLES / "defects").glob("*.py")} == set(DEFECTS)


@pytest.mark.parametrize("kind", DEFECTS)
def test_a_defect_fails_with_its_kind_and_line(audit, kind):
    if kind == "scalar_conversion" and np.lib.NumpyVersion(np.__version__) < "2.4.0":
        pytest.skip("this NumPy still converts an array of shape (1,)")
    dtype, status, code = DEFECTS[kind]

    result = audit(SAMPLES / "defects" / f"{kind}.py", dtype)

    finding = finding_of(result, kind)
    assert (result.verdict, finding.severity, finding.status) == ("fail", "defect", status)
    assert code in finding.code


@pytest.mark.parametrize("name", ["softmax.py", "torch_tensors.py", "mul_no_nan"])
def test_a_clean_golden_passes_in_every_dtype(audit, name):
    result = audit(SAMPLES / "clean" / name, None)

    assert result.verdict == "pass"
    assert result.cases > 50


@pytest.mark.parametrize(
    ("kind", "dtype", "verdict", "code"),
    [
        ("promote_precision", "float32", "pass", "np.float32"),
        ("side_effect", "float32", "pass", "disable_eager_execution"),
        ("environment", "float32", "not_judged", "import vendor"),
    ],
)
def test_a_weakness_is_a_note(audit, kind, dtype, verdict, code):
    result = audit(SAMPLES / "notes" / f"{kind}.py", dtype)

    finding = finding_of(result, kind)
    assert (result.verdict, finding.severity) == (verdict, "note")
    assert code in finding.code


def test_the_reported_case_is_small_and_fails_by_itself(audit):
    sample = SAMPLES / "defects" / "nan_handling.py"
    case = finding_of(audit(sample), "nan_handling").case
    (tensor,) = case.tensors()

    assert tensor.size == 1
    assert abs(tensor.fill or tensor.values[0]) > 1


def test_the_reported_case_shows_a_large_error_where_there_is_one(audit):
    result = audit(SAMPLES / "defects" / "accumulation.py", "float16")

    worst = finding_of(result, "accumulation").worst
    assert abs(worst.actual / worst.expected - 1) > 0.1


def test_the_advice_on_bfloat16_works(audit, script):
    advice = finding_of(
        audit(SAMPLES / "defects" / "dtype_interop.py", "bfloat16"), "dtype_interop"
    ).advice
    there = "torch.from_numpy(x.view(np.int16)).view(torch.bfloat16)"
    back = "t.view(torch.int16).numpy().view(ml_dtypes.bfloat16)"
    mended = script(f"import ml_dtypes, torch\ndef tanh(x):\n t = {there}.tanh()\n return {back}")

    assert there in advice
    assert back in advice
    assert audit(mended, "bfloat16").verdict == "pass"


def test_the_advice_on_broadcasting_works(audit, script):
    mended = script("""
        import tensorflow as tf
        def mul_no_nan(x, y):
            x, y = np.broadcast_arrays(x, y)
            return tf.raw_ops.MulNoNan(x=x.ravel(), y=y.ravel()).numpy().reshape(x.shape)
    """)

    assert audit(mended).verdict == "pass"
