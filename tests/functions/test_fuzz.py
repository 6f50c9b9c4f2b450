"""`xref.fuzz` finds faults, shrinks them and repeats them. No test here depends on the clock."""

import math
import re
from functools import partial

import jax
import numpy as np
import pytest
import torch

import xref
from fuzzing import FAULTY, SOUND, outcome, softmax, softmax_kernel
from xref.base.frameworks import framework_of
from xref.commands.fuzz import cases
from xref.errors import Inconclusive, XrefError
from xref.testing import edge_cases

UNTIMED = {"budget": math.inf, "max_cases": 30}
SMALL = {"sizes": {"m": range(1, 9), "n": range(1, 200)}, **UNTIMED}


def double(x):
    return x * 2


def failure(kernel, reference=double, shapes=("m n",), **options):
    """Its message, whose last line must fail in the same way."""
    with pytest.raises(AssertionError) as first:
        xref.fuzz(kernel, reference, shapes, **{"framework": "torch", **SMALL, **options})
    *lines, _, repeat = str(first.value).splitlines()
    with pytest.raises(AssertionError) as again:
        eval(repeat.strip(), globals(), locals())
    repeated = str(again.value).splitlines()
    assert repeated[:2] == lines[:2]
    assert repeated[-1] == repeat
    assert len(str(first.value)) < 1200
    return str(first.value)


@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
@pytest.mark.parametrize("name", FAULTY)
def test_a_fault_is_found_and_shrunk_to_its_boundary(name, dtype):
    kernel, reference, shapes, *boundary = FAULTY[name]
    sizes = {"b": 1, "d": 4, "s": "1..100"} if "flash" in name else {"m": "1..2", "n": "1..2100"}

    is_right, words = outcome(
        kernel, reference, shapes, boundary, dtypes=dtype, sizes=sizes, **UNTIMED
    )

    assert is_right, words


@pytest.mark.parametrize(
    "name", ["rms_norm", "online softmax", "online attention", "cross_entropy"]
)
def test_a_sound_kernel_passes(name):
    kernel, reference, shapes = SOUND[name]
    sizes = {"b": 1, "d": 4, "s": "1..70"} if "attention" in name else {"m": "1..2"}

    result = xref.fuzz(kernel, reference, shapes, "bf16,f32", sizes=sizes, **UNTIMED)

    assert result.passed >= 25
    assert len(result.layouts) >= 4


def test_a_seed_fixes_the_cases_which_cover_the_edges():
    def seen(seed, most):
        calls = []

        def kernel(x):
            calls.append((x.shape, x.strides, x.tobytes()))
            return -x

        xref.fuzz(
            kernel, "negative", ["n"], framework="numpy", seed=seed, budget=math.inf, max_cases=most
        )
        return calls

    calls = seen(1, 80)

    assert calls[:20] == seen(1, 10) != seen(2, 10)
    edges = {2**power + step for power in range(1, 17) for step in (-1, 0, 1)}
    assert {shape[0] for shape, _, _ in calls} >= edges | {97, 1531}


def test_the_message_says_what_a_failure_needs():
    message = failure(
        lambda x: x.as_strided(x.shape, (x.shape[1], 1)) * 2, layouts="contiguous,padded"
    )

    assert "wrong answer in float32, m=2, n=1\n  Inputs (torch): float32[2, 1] padded" in message
    assert "It passes with m=1, or with contiguous inputs." in message


def test_a_read_past_the_end_meets_poison():
    def kernel(x):
        weights = torch.arange(len(x) + 1) < len(x)
        return (x.as_strided([len(x) + 1], [1]) * weights).sum()

    assert "wrong answer" in failure(kernel, torch.sum, ["n: contiguous"], sizes={})


def test_an_exception_is_a_failure_with_its_line():
    def kernel(x):
        assert len(x) > 1, "another failure, which the shrinking must not slip to"
        return x.reshape(-3)

    message = failure(kernel, sizes={})

    assert "raises an exception in float32, m=2, n=1" in message
    assert re.search(r"RuntimeError: .*\n  at test_fuzz.py:\d+: return x.reshape\(-3\)", message)


def test_a_write_outside_a_view_is_found():
    def kernel(x):
        x.as_strided([len(x) + 1], [1])[-1] = 0
        return x * 2

    assert "writes outside an input" in failure(kernel, double, ["n: contiguous inplace"], sizes={})


def test_an_input_changes_only_if_it_is_declared_or_the_reference_changes_it():
    def scratch(x):
        return x.mul_(2)

    def silent(x):
        x *= 2

    assert "changes an input" in failure(scratch)
    for kernel, reference, shape in [
        (scratch, double, "m n: inplace"),
        (silent, double, "m n: inplace"),
        (silent, silent, "m n"),
    ]:
        assert xref.fuzz(
            kernel, reference, [shape], framework="torch", **SMALL | {"max_cases": 8}
        ).passed


@pytest.mark.parametrize("framework", ["torch", "numpy"])
def test_what_the_reference_writes_is_judged(framework):
    def reference(x, residual):
        residual += x
        return residual * 2

    def forgetful(x, residual):
        return (residual + x) * 2

    options = {"shapes": ["m n", "m n"], "framework": framework, "max_cases": 8}
    assert xref.fuzz(reference, reference, **SMALL | options).passed == 8
    assert "Output 1 is input 1 after the call" in failure(forgetful, reference, **options)


def test_results_that_vary_fail_unless_that_is_allowed():
    calls = []

    def atomics(x):
        calls.append(None)
        return sum((x.flip(-1) if len(calls) % 2 else x).unbind(-1))

    def racy(x):
        calls.append(None)
        return x.sum(-1) + len(calls) % 2

    reference = partial(torch.sum, dim=-1)
    assert "vary between calls" in failure(atomics, reference)
    assert xref.fuzz(atomics, reference, ["m n"], deterministic=False, **SMALL).varying
    assert "wrong answer" in failure(racy, reference, deterministic=False)


def test_a_failure_that_does_not_come_again_still_fails():
    calls = []

    def flaky(x):
        calls.append(None)
        return x * (3 if len(calls) == 1 else 2)

    with pytest.raises(AssertionError, match="It passed when it was run again"):
        xref.fuzz(flaky, double, ["4"], framework="numpy", **UNTIMED)


def test_the_line_that_repeats_spells_the_arguments_as_they_were_written():
    with pytest.raises(AssertionError) as failed:
        xref.fuzz(
            lambda x: x.float(), partial(torch.mul, other=1), ["2"], [torch.bfloat16], **UNTIMED
        )
    line = str(failed.value).splitlines()[-1].strip()

    assert line.startswith("xref.fuzz(lambda x: x.float(), partial(torch.mul, other=1), shapes=")
    with pytest.raises(AssertionError, match="dtype float32, not bfloat16"):
        eval(line)


def test_a_jax_reference_gives_the_kernel_jax_arrays():
    def kernel(x):
        assert isinstance(x, jax.Array)
        return -x if len(x) < 4 else x

    def reference(x):
        return jax.numpy.negative(x)

    message = failure(kernel, reference, ["n"], framework=None, sizes={"n": [3, 4]})

    assert "wrong answer in float32, n=4\n  Inputs (jax)" in message


def test_gradients_are_fuzzed():
    class Doubling(torch.autograd.Function):
        forward = staticmethod(lambda context, x: x * 2)
        backward = staticmethod(lambda context, grad: grad * (2 if grad.shape[1] < 40 else 1))

    message = failure(Doubling.apply, gradients=True)

    assert "wrong gradient in float32, m=1, n=40" in message
    assert xref.fuzz(
        softmax_kernel, softmax, ["m n"], gradients=True, **SMALL | {"max_cases": 8}
    ).passed


def test_shapes_take_formulas_dtypes_indices_and_ranges():
    def reference(x, index, scale, *, shift):
        return x[index] * scale + shift

    def kernel(x, index, scale, shift):
        assert (x.shape[0] - 1) % 2 == 0 and x.shape[1] in (64, 128) and x.flags.c_contiguous
        assert index.dtype == np.int32 and 0 <= index.min() <= index.max() == len(x) - 1
        assert scale.shape == () and scale.dtype == np.float16 and 0.5 <= scale <= 2
        return reference(x, index, scale, shift=shift)

    shapes = ["2 * v + 1, d: contiguous", "3 n: int32 <2*v+1", ": float16 0.5..2"]
    sizes = {"d": [64, 128], "v": "1..9", "n": range(4, 40, 4)}
    result = xref.fuzz(kernel, reference, shapes, sizes=sizes, shift=1, **UNTIMED)

    assert result.passed == 30
    assert result.sizes["d"] == {64, 128}


def test_an_operator_takes_its_attributes_and_its_own_domains():
    options = {"shapes": ["m n"], "axis": 0}
    assert xref.fuzz(lambda x: torch.softmax(x, 0), "softmax", **options, **SMALL).passed == 30
    assert "axis=0)" in failure(softmax, "softmax", **options)
    gathered = xref.fuzz(lambda x, index: np.take(x, index, 0), "take", ["n", "m"], axis=0, **SMALL)
    assert gathered.passed == 30


def test_rejected_cases_are_counted_and_never_pass():
    def pairs(x):
        return x.reshape(len(x), -1, 2) * 2

    with pytest.warns(UserWarning, match="could not judge most cases"):
        result = xref.fuzz(pairs, pairs, ["m n"], framework="torch", **SMALL)
    assert result.skipped + result.passed == 30 > result.skipped
    with pytest.raises(Inconclusive, match=r"no case in float32 was judged(.|\n)*RuntimeError"):
        xref.fuzz(pairs, pairs, ["m 2*n+1"], framework="torch", **SMALL)
    with pytest.raises(Inconclusive, match="no finite number"):
        xref.fuzz(torch.log, torch.log, ["m n: -2..-1"], **SMALL | {"max_cases": 3})
    with pytest.raises(XrefError, match="random"):
        xref.fuzz(double, lambda x: x + torch.rand_like(x), ["m n"], **SMALL | {"max_cases": 3})


def test_a_size_that_is_squared_stays_affordable(monkeypatch):
    def outer(x):
        assert len(x) < 4096
        return (x[:, None] * x).max()

    monkeypatch.setattr(cases, "_LIMIT", 1 << 17)
    result = xref.fuzz(outer, outer, ["n"], framework="torch", **UNTIMED)

    assert not result.skipped
    assert 100 < max(result.sizes["n"]) < 300


def test_the_framework_is_that_which_the_functions_show():
    def annotated(x: "torch.Tensor"):
        return x

    def helped(x):
        return softmax(x) / np.sqrt(2)

    for function in (annotated, helped, torch.nn.GELU(), torch.Tensor.exp, partial(torch.add, 1)):
        assert framework_of(function, np.exp) == "torch"
    assert framework_of(lambda x: np.exp(x), torch.exp) == "numpy"
    assert framework_of(double, np.exp) == "numpy"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shapes": ["m n**2"]}, "not a number, a name, or a formula"),
        ({"shapes": ["__import__('os')"]}, "not a number, a name, or a formula"),
        ({"shapes": ["m: wide"]}, "'wide' is none of"),
        ({"shapes": ["n-n"]}, "no sizes were found"),
        ({"shapes": []}, "a shape for each input"),
        ({"sizes": {"k": 3}}, "unknown size 'k'"),
        ({"sizes": {"n": [0]}}, "positive whole numbers"),
        ({"dtypes": ["float33"]}, "unknown dtype"),
        ({"layouts": ["sparse"]}, "unknown layout"),
        ({"budget": 0}, "positive number of seconds"),
        ({"device": "abacus"}, "cannot put the inputs on abacus"),
        ({"framework": "tf"}, "unknown framework"),
        ({"repeat": "float32 n=3 0:padded"}, "'0:padded' in the case does not fit"),
        ({"repeat": "float32"}, "no size for n"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(XrefError, match=message):
        xref.fuzz(torch.exp, torch.exp, **{"shapes": ["n"], **options})


@edge_cases("negative", dtypes=["bfloat16"], max_elements=300, framework="torch")
def test_edge_cases_come_as_torch_tensors(case):
    (x,) = case.inputs

    assert x.dtype is torch.bfloat16
    case.assert_matches(-x)


@edge_cases("negative", dtypes=["bfloat16"], max_elements=1, framework="jax")
def test_edge_cases_come_as_jax_arrays(case):
    (x,) = case.inputs

    assert isinstance(x, jax.Array)
    case.assert_matches(-x)
