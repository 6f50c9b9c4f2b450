"""What is held against a golden, and what is not."""

import pytest

from support import case, literal
from xref.commands.audit import AuditSettings, audit_all, discover
from xref.engine import Target
from xref.ttk import lookup
from xref.ttk.plugin import write_plugin

HEADER = "testcase_name,op_name,input_shapes,input_dtypes,output_shapes,output_dtypes,attributes\n"
NO_HALVES = """
    __golden__ = {"kernel": {"neg": "golden"}}
    def golden(x, **kwargs):
        return {"float32": np.negative, "float64": np.negative}.get(x.dtype.name)(x)
"""


def kinds(result, severity):
    return {finding.kind for finding in result.findings if finding.severity == severity}


def row(op, dtype, attributes="{}"):
    return (
        f'{HEADER}t1,{op},"((2,3),)","(\'{dtype}\',)","((2,3),)","(\'{dtype}\',)","{attributes}"\n'
    )


def definition(name, *dtypes):
    listed = ", ".join(f"ge::DT_{dtype}" for dtype in dtypes)
    return f"""
        class {name} : public OpDef {{
            this->Input("x").DataType({{{listed}}});
            this->Output("y").DataType({{{listed}}});
        }};
    """


def test_a_refusal_is_a_defect_only_in_a_required_dtype(audit, script):
    golden = script(NO_HALVES)
    assert audit(golden, None).verdict == "pass"
    assert audit(golden, "float16").verdict == "fail"

    script(row("neg", "fp16"), "cases.csv")
    assert audit(golden, None).verdict == "fail"
    assert audit(golden, "float32").verdict == "pass"


@pytest.mark.parametrize(("defined", "verdict"), [("FLOAT", "pass"), ("BF16", "fail")])
def test_the_operators_definition_tells_the_dtypes(audit, script, defined, verdict):
    script(definition("Neg", "FLOAT", defined), "neg/op_host/neg_def.cpp")

    assert audit(script(NO_HALVES, "neg/tests/assets/golden.py"), None).verdict == verdict


def test_a_csv_outranks_the_definition(audit, script):
    script(definition("Neg", "FLOAT", "BF16"), "neg/op_host/neg_def.cpp")
    script(row("neg", "float32"), "neg/tests/st/cases.csv")

    result = audit(script(NO_HALVES, "neg/tests/assets/golden.py"), None)

    assert (result.verdict, result.dtypes) == ("pass", ["float32"])
    assert ["bfloat16"] in [finding.dtypes for finding in result.findings]
    means_to = script(f"{NO_HALVES}    'bfloat16'\n", "neg/tests/assets/golden.py")
    assert audit(means_to, None).verdict == "fail"


@pytest.mark.parametrize(("at_two", "verdict"), [(-2, "pass"), (7, "fail")])
def test_the_sign_of_zero_is_excused_for_ttk_and_hides_nothing(audit, script, at_two, verdict):
    golden = script(f"""
        __golden__ = {{"kernel": {{"neg": "golden"}}}}
        def golden(x, **kwargs): return np.where(x == 2, {at_two}, 0 - x)
    """)

    result = audit(golden)

    assert result.verdict == verdict
    assert "signed_zero" in kinds(result, "note")


def test_overflow_is_a_note_on_extreme_inputs_only(audit, script):
    golden = script("""
        def hypot(x, y):
            return np.where(np.isinf(x) | np.isinf(y), np.inf, np.sqrt(x * x + y * y))
    """)

    assert audit(golden, "float32").verdict == "pass"
    assert "overflow" in kinds(audit(golden, "float32"), "note")
    assert "overflow" in kinds(audit(golden, "float16"), "defect")


def test_a_complex_infinity_is_extreme_and_a_real_one_is_not(audit, script):
    golden = script("def add(x, y): return np.where(np.isfinite(y), x + y, np.nan)")

    assert audit(golden, "complex64").verdict == "pass"
    assert audit(golden, "float32").verdict == "fail"


def test_integers_through_floats_are_a_defect_only_if_required(audit, script):
    golden = script(
        "def square(x): return (x.astype(np.promote_types(x.dtype, 'd')) ** 2).astype(x.dtype)"
    )

    assert audit(golden, None).verdict == "pass"
    assert audit(golden, "int64").verdict == "fail"


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ("np.abs(x.astype(np.float32))", "output_dtype"),
        ("np.abs(x.astype(np.longdouble))", "output_dtype"),
        ("np.abs(x).ravel()", "output_shape"),
        ("np.abs(x[:])", "zero_rank"),
    ],
)
def test_a_weakness_of_form_is_a_note(audit, script, body, kind):
    result = audit(script(f"def golden(x): return {body}"), "float16", "abs")

    assert result.verdict == "pass"
    assert kind in kinds(result, "note")


@pytest.mark.parametrize("body", ["None", "'text'", "np.abs(x).T", "np.abs(x).sum()", "[]"])
def test_an_answer_of_the_wrong_form_fails(audit, script, body):
    assert audit(script(f"def golden(x): return {body}"), op="abs").verdict == "fail"


@pytest.mark.parametrize(
    ("name", "parameters", "body"),
    [
        ("sign", "x", "np.nan_to_num(np.sign(x))"),
        ("clip_by_value", "x, low, high", "np.maximum(np.minimum(x, high), low)"),
        ("clip_by_value_v2", "x, low, high", "np.minimum(np.maximum(x, low), high)"),
        ("rsqrt", "x", "(1 / np.sqrt(x.astype('d'))).astype(kwargs['output_dtypes'][0])"),
    ],
)
def test_a_devices_convention_is_no_defect(audit, script, name, parameters, body):
    golden = script(f"""
        __golden__ = {{"kernel": {{"{name}": "golden"}}}}
        def golden({parameters}, **kwargs): return {body}
    """)

    assert audit(golden).verdict == "pass"


@pytest.mark.parametrize(
    ("op", "parameters", "body"),
    [
        ("exp", "x", "np.exp(wide)"),
        ("mean", "x, axis=None", "wide.mean(axis)"),
        (
            "softmax",
            "x, axis",
            "(e := np.exp(wide - wide.max(axis, keepdims=True))) / e.sum(axis, keepdims=True)",
        ),
    ],
)
def test_the_textbook_form_in_float64_passes(audit, script, op, parameters, body):
    golden = script(f"""
        def {op}({parameters}):
            wide = x.astype(np.float64)
            return ({body}).astype(x.dtype)
    """)

    result = audit(golden, None)

    assert result.verdict == "pass"
    assert "promote_precision" not in kinds(result, "note")


def test_complex32_is_judged(audit, script):
    def squaring_in(dtype):
        return script(f"""
            __golden__ = {{"kernel": {{"abs": "golden"}}}}
            def golden(x, **kwargs):
                assert kwargs["input_dtypes"] == ("complex32",)
                return np.sqrt(np.square(x.astype("{dtype}")).sum(-1, "{dtype}")).astype(x.dtype)
        """)

    assert audit(squaring_in("float32"), "complex32").verdict == "pass"
    assert kinds(audit(squaring_in("float16"), "complex32"), "defect") == {"overflow", "underflow"}


def test_an_option_that_is_built_in_is_recognised(audit, script):
    golden = script("""
        def gelu(x):
            x64 = x.astype(np.float64)
            inner = np.sqrt(2 / np.pi) * (x64 + 0.044715 * x64**3)
            return (x64 / (1 + np.exp(-2 * inner))).astype(x.dtype)
    """)

    result = audit(golden)

    assert result.verdict == "pass"
    assert "built_in_attribute" in kinds(result, "note")


def test_a_case_of_the_users_own_is_run(audit, script):
    golden = script("def negative(x): return np.where(x == 1234.5, 0, -x)")

    assert audit(golden).verdict == "pass"
    assert audit(golden, cases=[case("negative", literal([1.0, 1234.5]))]).verdict == "fail"


@pytest.mark.parametrize("target", [Target(max_rank=8), Target(dtypes=["float32"])])
def test_a_case_beyond_the_target_must_be_refused(audit, script, target):
    lenient = script("def negative(x): return -x", "lenient.py")
    strict = script(
        "def negative(x):\n assert x.ndim <= 8 and x.dtype == 'f'\n return -x", "strict.py"
    )
    dtypes = None if target.dtypes else "float32"

    assert "accepts_invalid" in kinds(audit(lenient, dtypes, target=target), "note")
    assert "accepts_invalid" not in kinds(audit(strict, dtypes, target=target), "note")


def test_an_input_function_shapes_the_cases(audit, script):
    body = """
        __golden__ = {"kernel": {"abs": "golden"}}
        def golden(x, **kwargs): return x
    """
    assert audit(script(body)).verdict == "fail"

    script(
        '__input__ = {"kernel": {"abs": "make"}}\ndef make(x, **kw): return [abs(x)]', "input.py"
    )
    assert audit(script(body)).verdict == "pass"


def test_a_spec_class_and_ttks_helpers_work(audit, script):
    golden = script("""
        from ttk.utilities.dtypes import numpy_to_torch_tensor, torch_to_numpy_tensor
        __spec__ = {"neg": "Neg"}
        class Neg:
            def __init__(self): raise AssertionError
            def golden(self, **kwargs):
                import torch
                return [torch_to_numpy_tensor(torch.neg(numpy_to_torch_tensor(self)))]
    """)

    assert audit(golden, "bfloat16").verdict == "pass"


@pytest.mark.parametrize(
    ("level", "name", "body", "verdict"),
    [
        ("e2e", "torch.eq", "x == y", "pass"),
        ("e2e", "torch.equal", "torch.tensor(torch.equal(x, y))", "not_judged"),
        ("e2e", "torch.Tensor.eq_", "x.clone().eq_(y)", "not_judged"),
        ("aclnn", "aclnnEqual", "torch.tensor(torch.equal(x, y))", "not_judged"),
        ("aclnn", "aclnnMaximum", "torch.minimum(x, y)", "fail"),
    ],
)
def test_a_function_is_not_taken_for_an_operator_of_its_name(
    audit, script, level, name, body, verdict
):
    golden = script(f"""
        import torch
        __golden__ = {{"{level}": {{"{name}": "golden"}}}}
        def golden(x, y, *out, **kwargs): return {body}
    """)

    assert audit(golden).verdict == verdict


@pytest.mark.parametrize(("gain", "verdict"), [(2, "pass"), (0, "fail")])
def test_an_unknown_operator_is_still_run_on_its_rows(audit, script, gain, verdict):
    script(row("my_own_fusion", "float32", f"{{'gain': {gain}}}"), "cases.csv")
    golden = script("""
        __golden__ = {"kernel": {"my_own_fusion": "golden"}}
        def golden(x, *, gain, **kwargs): return x * (1 / gain)
    """)

    result = audit(golden, None)

    assert (result.verdict, result.cases) == (verdict, 1)
    assert result.basis == ("traced" if gain else None)


@pytest.mark.parametrize(
    ("port", "body", "verdict"),
    [("a", "x + 1", "not_judged"), ("a", "np.fmax(x, 0) % 9", "fail"), ("x", "x + 1", "fail")],
)
def test_an_entry_needs_its_definition_or_one_right_answer(audit, script, port, body, verdict):
    assert not lookup("relu")[0].confirmed
    script(definition("Relu", "FLOAT").replace('"x"', f'"{port}"'), "relu/op_host/relu_def.cpp")
    text = f'__golden__ = {{"kernel": {{"relu": "f"}}}}\ndef f(x, **kwargs): return {body}'

    assert audit(script(text, "relu/tests/assets/golden.py")).verdict == verdict


def test_an_ignored_attribute_is_named_as_cann_spells_it(audit, script):
    golden = script("""
        __golden__ = {"kernel": {"reduce_sum": "golden"}}
        def golden(x, axes, keep_dims=False, **kwargs):
            return x.sum(tuple(axes), x.dtype, keepdims=keep_dims)
    """)

    (finding,) = audit(golden, "int32").findings

    assert finding.message == "It ignores the attribute noop_with_empty_axes."


def test_a_kernel_is_not_asked_for_no_outputs(audit, script):
    golden = script("""
        __golden__ = {"kernel": {"split_v": "golden"}}
        def golden(x, sizes, axis, **kwargs):
            sizes = np.where(sizes < 0, x.shape[axis.item()] - sizes.sum() - 1, sizes)
            return np.split(x, sizes.cumsum()[:-1], axis.item())
    """)

    assert audit(golden).verdict == "pass"


def test_a_partial_product_that_overflows_on_an_outer_axis_is_found(audit, script):
    golden = script("def prod(x, axis): return np.prod(x, axis)")

    assert "overflow" in kinds(audit(golden, "float16"), "defect")


def test_a_dtype_without_a_kernel_does_not_spoil_the_graph_for_the_others(audit, script):
    script(definition("Neg", "FLOAT", "FLOAT8_E5M2"), "neg/op_host/neg_def.cpp")
    script(row("neg", "float32"), "neg/tests/st/cases.csv")
    golden = script(
        """
        import tensorflow.compat.v1 as tf
        __golden__ = {"kernel": {"neg": "golden"}}
        def golden(x, **kwargs):
            tf.disable_eager_execution()
            if x.itemsize == 1:
                tf.batch_to_space_nd(tf.placeholder(tf.bool, (2, 2)), [2], [[0, 0]])
                x = x.astype("float32")
            with tf.Session() as session:
                return session.run(tf.negative(x))
        """,
        "neg/tests/assets/golden.py",
    )

    result = audit(golden, None)

    assert result.verdict == "pass"
    assert any("No OpKernel" in finding.message for finding in result.findings)


def test_graph_mode_fails_a_golden_only_beside_one_that_switches(audit, script):
    script(definition("Neg", "FLOAT"), "neg/op_host/neg_def.cpp")
    golden = script(
        """
        import tensorflow as tf
        __golden__ = {"kernel": {"neg": "golden"}}
        def golden(x, **kwargs): return tf.negative(x).numpy()
        """,
        "neg/tests/assets/golden.py",
    )

    assert "graph_mode" in kinds(audit(golden), "note")
    script("tf.compat.v1.disable_eager_execution()", "neg/tests/assets/other.py")
    assert "graph_mode" in kinds(audit(golden), "defect")


def test_a_wrong_fallback_in_graph_mode_is_the_goldens_own_defect(audit, script):
    script(definition("Neg", "FLOAT"), "neg/op_host/neg_def.cpp")
    golden = """
        import tensorflow as tf
        __golden__ = {"kernel": {"neg": "golden"}}
        def golden(x, **kwargs): return -x if tf.executing_eagerly() else x
    """

    assert kinds(audit(script(golden, "neg/tests/assets/golden.py")), "defect") == {"graph_mode"}


@pytest.mark.parametrize(
    ("op", "dtypes"),
    [
        ("mul_no_nan", "bfloat16,float32"),
        ("reduce_sum", "float16,int32"),
        ("arg_max_v2", "float32"),
        ("abs", "complex32,complex64"),
        ("cast", "float16"),
        ("add_n", "bfloat16"),
    ],
)
def test_the_generated_plugin_passes_its_own_audit(tmp_path, op, dtypes):
    write_plugin(tmp_path / "plugin.py", op, [], [], overwrite=False)

    settings = AuditSettings(dtypes.split(","), trust=True)  # it starts xref
    (result,) = audit_all(discover(str(tmp_path / "plugin.py")), settings)

    assert (result.verdict, result.findings) == ("pass", [])
    assert set(result.dtypes) == set(dtypes.split(","))
