"""The three Python functions."""

import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest

import xref

ONES = np.ones(4096, ml_dtypes.bfloat16)


def test_compare_takes_arrays_and_attributes():
    result = xref.compare("reduce_sum", ONES, axis=(0,), refs=["numpy"])

    assert result.references["numpy"].status == "wrong"
    assert result.to_json()["best"] == {"reference": "numpy", "route": "widen"}


def test_golden_falls_back_and_keeps_the_dtype():
    want = xref.golden("sum", ONES, refs=["numpy"], prefer=["numpy"])

    assert (want.dtype, float(want)) == (ONES.dtype, 4096)


def test_golden_of_a_list_is_a_list_and_a_number_takes_its_neighbours_dtype():
    assert len(xref.golden("foreach_tanh", [ONES], refs=[])) == 1
    assert xref.golden("multiply", ONES, 2.0, refs=[]).dtype == ONES.dtype
    assert xref.golden("cast", ONES, dtype=np.int8, refs=[]).dtype == np.int8


def test_an_invalid_case_has_no_golden():
    with pytest.raises(xref.XrefError, match="do not broadcast"):
        xref.golden("add", np.ones(2), np.ones(3), refs=[])


def test_assert_matches_gives_the_diagnosis():
    xref.assert_matches(np.array(4096, ONES.dtype), "sum", ONES)
    with pytest.raises(AssertionError, match=r"(?s)accumulation.*expected +4096.*actual +256"):
        xref.assert_matches(ONES.sum(), "sum", ONES)


def test_arrays_of_the_frameworks_are_taken_and_the_host_imports_none_itself():
    script = """
import sys, numpy, xref
xref.compare("exp", numpy.ones(2), refs=["numpy"])
assert not {"torch", "tensorflow", "jax"} & set(sys.modules)
import torch, jax.numpy as jnp, tensorflow as tf
for x in (
    torch.tensor([[1.5, 2.0]], dtype=torch.bfloat16, requires_grad=True).T,
    jnp.array([[1.5], [2.0]], jnp.bfloat16),
    tf.constant([[1.5], [2.0]], tf.bfloat16),
):
    xref.assert_matches(x + x, "add", x, x)
    assert xref.golden("cast", x, dtype=x.dtype, refs=[]).tolist() == [[1.5], [2.0]]
"""
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)

    assert ran.returncode == 0, ran.stderr
