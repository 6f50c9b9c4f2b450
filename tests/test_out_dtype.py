"""`out_dtype`: what it means, what accuracy it asks for, and where a case keeps it."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from ml_dtypes import bfloat16, float8_e4m3fn

import xref
from support import case, literal, trail
from support import xref as run_xref
from xref.commands.sweep.script import script_for
from xref.engine import Engine, checked
from xref.errors import XrefError
from xref.records.case import Case, Input
from xref.report.repeat import repeat_command
from xref.runtime.pool import references_named
from xref.testing import edge_cases
from xref.ttk.entries import entries_in
from xref.ttk.plugin import answer

HUNDREDS = np.int8([[100, 100]])


def normal(*shape, dtype=bfloat16, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def single(x):
    return x.astype(np.float32)


def exact(op, *inputs, **attrs):
    return xref.golden(op, *inputs, refs=[], **attrs)


def softmax(x):
    weights = np.exp(x - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def test_an_integer_product_is_exact_in_the_wider_dtype():
    xref.assert_matches(np.int32([[20000]]), "matmul", HUNDREDS, HUNDREDS.T, out_dtype=np.int32)
    for wrong in (19999, 32):  # the second has wrapped in int8
        with pytest.raises(AssertionError, match="wrong"):
            xref.assert_matches(
                np.int32([[wrong]]), "matmul", HUNDREDS, HUNDREDS.T, out_dtype="i32"
            )


def test_an_operator_of_floats_sums_integers_exactly():
    x = np.full((1, 2, 2048), 127, np.int8)

    assert exact("conv1d", x, x, out_dtype="int32").tolist() == [[[4096 * 127**2]]]


def test_another_dtype_fails_with_a_message_that_names_out_dtype():
    with pytest.raises(AssertionError, match='out_dtype="int32"'):
        xref.assert_matches(np.int32([[20000]]), "matmul", HUNDREDS, HUNDREDS.T)


@pytest.mark.parametrize(("narrow", "wide"), [(bfloat16, np.float32), (float8_e4m3fn, bfloat16)])
def test_a_product_is_held_to_the_wide_dtype(narrow, wide):
    a, b = normal(32, 512, dtype=narrow), normal(512, 32, dtype=narrow, seed=1)
    product = single(a) @ single(b)

    xref.assert_matches(product.astype(wide), "matmul", a, b, out_dtype=wide)
    with pytest.raises(AssertionError, match=f"rounded to {np.dtype(narrow).name} before"):
        xref.assert_matches(
            single(product.astype(narrow)).astype(wide), "matmul", a, b, out_dtype=wide
        )


def test_a_float32_loss_from_bfloat16_logits():
    logits, labels = normal(64, 300), np.arange(64)
    asked = {"reduction": "none", "out_dtype": "float32"}
    shares = softmax(single(logits))[labels, labels]

    xref.assert_matches(-np.log(shares), "cross_entropy", logits, labels, **asked)
    with pytest.raises(AssertionError, match="wrong"):
        coarse = single(shares.astype(bfloat16))
        xref.assert_matches(-np.log(coarse), "cross_entropy", logits, labels, **asked)


@pytest.mark.parametrize(("narrow", "wide"), [(bfloat16, np.float32), (float8_e4m3fn, bfloat16)])
def test_attention_may_round_its_weights_to_the_inputs_dtype(narrow, wide):
    q, k, v = (normal(2, 96, 32, dtype=narrow, seed=seed) for seed in range(3))

    def attention(scale):
        scores = single(q) @ single(k).mT * np.float32(scale)
        weights = np.exp(scores - scores.max(-1, keepdims=True))
        total = weights.sum(-1, keepdims=True)
        return (single(weights.astype(narrow)) @ single(v) / total).astype(wide)

    xref.assert_matches(attention(32**-0.5), "sdpa", q, k, v, out_dtype=wide)
    with pytest.raises(AssertionError, match="wrong"):
        off = 1.02 if narrow is bfloat16 else 1.3
        xref.assert_matches(attention(off * 32**-0.5), "sdpa", q, k, v, out_dtype=wide)


@pytest.mark.parametrize("narrow", [bfloat16, float8_e4m3fn, "float4_e2m1fn"])
def test_a_narrower_output_is_rounded_once_from_the_inputs_as_they_are(narrow):
    a, b = normal(64, 256, dtype="f4") / 8, normal(256, 64, dtype="f4", seed=1)
    a[:, :2], b[:2] = [32.1, 32], [[2], [-2]]  # which cancels

    xref.assert_matches((a @ b).astype(narrow), "matmul", a, b, out_dtype=narrow)
    with pytest.raises(AssertionError, match="wrong"):
        first = single(a.astype(bfloat16)) @ single(b.astype(bfloat16))
        xref.assert_matches(first.astype(narrow), "matmul", a, b, out_dtype=narrow)


def test_an_elementwise_function_is_held_to_the_output():
    x = normal(500)

    xref.assert_matches(np.exp(single(x)), "exp", x, out_dtype="float32")
    xref.assert_matches(np.exp(x), "exp", single(x), out_dtype="bfloat16")
    with pytest.raises(AssertionError, match="wrong"):
        xref.assert_matches(single(np.exp(x)), "exp", x, out_dtype="float32")


def test_indices_stay_indices_and_a_list_gives_one_dtype_for_each_output():
    def names(op, *inputs, **attrs):
        return [output.dtype.name for output in exact(op, *inputs, **attrs)]

    x = normal(8)

    assert names("topk", x, k=2, out_dtype="float32") == ["float32", "int64"]
    assert names("topk", x, k=2, out_dtype=[None, "int16"]) == ["bfloat16", "int16"]
    assert names("foreach_exp", [x, x], out_dtype=["f32", "f16"]) == ["float32", "float16"]
    assert exact("argmax", x, out_dtype="int32").dtype == np.int32
    assert exact("cast", x, out_dtype="float16").dtype == np.float16


def test_indices_are_right_beside_values_that_are_rounded():
    x = normal(50, dtype="f4")
    order = np.argsort(-x)[:5]

    xref.assert_matches([x[order].astype(bfloat16), order], "topk", x, k=5, out_dtype="bf16")
    with pytest.raises(AssertionError, match="wrong"):
        xref.assert_matches(
            [x[order].astype(bfloat16), order[::-1]], "topk", x, k=5, out_dtype="bf16"
        )


def test_each_gradient_is_held_to_its_own_dtype():
    grad, a, b = normal(16, 24), normal(16, 64, seed=1), normal(64, 24, seed=2)
    of_a, of_b = single(grad) @ single(b).T, single(a).T @ single(grad)
    asked = "matmul_backward", grad, a, b

    xref.assert_matches([of_a.astype(bfloat16), of_b], *asked, out_dtype=[None, "float32"])
    with pytest.raises(AssertionError, match="wrong"):
        coarse = [of_a.astype(bfloat16), single(of_b.astype(bfloat16))]
        xref.assert_matches(coarse, *asked, out_dtype=[None, "float32"])


@pytest.mark.parametrize(
    ("op", "attrs", "words"),
    [
        ("exp", {"out_dtype": "int32"}, "gives fractions"),
        ("argmax", {"out_dtype": "float32"}, "gives indices"),
        ("exp", {"out_dtype": ["f32", "f32"]}, "lists 2 dtypes, but there is 1 output"),
        ("exp", {"out_dtype": 3}, "must be a dtype's name"),
        ("sum", {"out_dtype": "float32", "dtype": "float16"}, "not both"),
    ],
)
def test_what_it_cannot_mean_is_an_error(op, attrs, words):
    with pytest.raises(XrefError, match=words):
        exact(op, normal(3), **attrs)


def test_for_a_function_it_casts_the_result():
    def swish(x):
        return x / (1 + np.exp(-x))

    x = normal(200, dtype="f4")

    xref.assert_matches(swish(x).astype(np.float16), swish, x, out_dtype="float16")
    with pytest.raises(AssertionError, match=r"casts the\s+function's result"):
        xref.assert_matches(swish(x).astype(np.float16), swish, x)


@edge_cases("softmax", ["bfloat16"], max_elements=10, out_dtype="float32")
def test_edge_cases_keep_it(case):
    assert case.golden(refs=[]).dtype == case.out_dtype == "float32"
    case.assert_matches(case.golden(refs=[]))


def test_fuzzing_keeps_it():
    xref.fuzz(lambda x: np.exp(single(x)), "exp", ["n"], ["float16"], max_cases=3, out_dtype="f32")
    with pytest.raises(AssertionError, match='out_dtype="float32'):
        xref.fuzz(lambda x: np.exp(single(x)), "exp", ["n"], ["float16"], max_cases=3)


def test_frameworks_take_their_own_way_or_cast_first():
    refs = ["numpy", "torch", "jax"]
    own = xref.compare("matmul", HUNDREDS // 2, HUNDREDS.T // 2, out_dtype="int32", refs=refs)
    other = xref.compare("exp", normal(5), out_dtype="float32", refs=refs)

    assert own.golden[0].tolist() == [[5000]]
    assert [trail(own, name) for name in refs] == [[("native", "ok")]] * 3
    assert [trail(other, name) for name in refs] == [[("cast_first", "ok")]] * 3


def test_a_case_file_and_a_repeat_command_keep_it():
    plain = case("topk", literal([1, 2]), k=1)
    made = checked(replace(plain, out_dtype=(None, "int32")))

    assert Case.from_json(json.loads(json.dumps(made.to_json()))) == made
    assert "out_dtype" not in plain.to_json()
    assert "--out-dtype none,int32" in repeat_command(made)


def test_a_bundle_keeps_it(tmp_path):
    flags = "--shape 2,4 --shape 4,2 --dtype int8 --out-dtype int32 --from exact --format bin"
    assert run_xref("golden", "matmul", *flags.split(), "--out", tmp_path).returncode == 0

    done = run_xref(
        "check", "--case", tmp_path / "case.json", "--actual", tmp_path / "output_0.bin"
    )

    assert (tmp_path / "output_0.bin").stat().st_size == 16
    assert done.returncode == 0 and "out_dtype=int32" in done.stdout


def test_a_standalone_script_casts_as_the_route_did():
    made = replace(case("nansum", Input((1000,), "float8_e4m3fn", fill=1)), out_dtype="bfloat16")
    (numpy,) = references_named(["numpy"])
    with Engine() as engine:
        result = engine.compare(made, [numpy], workarounds=False)
        script = script_for(engine, numpy, result, result.references["numpy"].attempts[0])

    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)

    assert "where the exact answer is 1000.0" in done.stderr


def test_a_row_takes_it_from_its_declared_outputs(tmp_path):
    (table := tmp_path / "cases.csv").write_text(
        "testcase_name,op_name,input_shapes,input_dtypes,output_shapes,output_dtypes,attributes\n"
        """a,softmax_v2,"((2,8),)","('float16',)","((2,8),)","('float32',)","{'half_to_float':True}"
b,softmax_v2,"((2,8),)","('float16',)","((2,8),)","('float16',)",
"""
    )

    assert [entry.case.out_dtype for entry in entries_in([table])] == ["float32", None]


def test_a_plugin_gives_the_wider_output_that_is_declared():
    x, keywords = normal(2, 8, dtype="f2"), {"half_to_float": True, "output_dtypes": ("float32",)}

    (output,) = answer("softmax_v2", [x], keywords, xref.golden, refs=[])

    xref.assert_matches(output, "softmax", x, out_dtype="float32")
