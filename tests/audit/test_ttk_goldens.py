"""Goldens as TTK calls them, at each level, with and without a known meaning."""

import pytest

from xref.commands.audit import discover

HEADER = "testcase_name,op_name,input_shapes,input_dtypes,output_shapes,output_dtypes,attributes"
ASSETS = "op/tests/assets/golden.py"


def kinds(result, severity="defect"):
    return {finding.kind for finding in result.findings if finding.severity == severity}


def row(op="fusion", shapes="((3,4),)", dtype="float16", out="((3,4),)", attrs="{}", **more):
    cells = ["t1", op, shapes, f"('{dtype}',)", out, f"('{dtype}',)", attrs, *more.values()]
    return ",".join([HEADER, *more]) + "\n" + ",".join(f'"{cell}"' for cell in cells) + "\n"


def kernel(name, body, parameters="x"):
    return f"""
        __golden__ = {{"kernel": {{"{name}": "golden"}}}}
        def golden({parameters}, **kw): return {body}
    """


def definition(name, inputs="x", dtypes="FLOAT", more=""):
    listed = ", ".join(f"ge::DT_{dtype}" for dtype in dtypes.split())
    ports = [*(f'Input("{port}")' for port in inputs.split()), 'Output("y")']
    body = "".join(f"this->{port}.DataType({{{listed}}});\n" for port in ports)
    return f"class {name} : public OpDef {{ {body} {more} }};"


@pytest.mark.parametrize("name", ["abs", "fusion"])
def test_a_golden_that_is_wrong_only_in_promote_mode_fails(audit, script, name):
    script(row(name), "cases.csv")
    golden = script(kernel(name, "-abs(x) if kw['golden_mode'] == 'Promote' else abs(x)"))

    assert kinds(audit(golden, "float16")) == {"promote_mode"}


@pytest.mark.parametrize(("standard", "verdict"), [("cross_check", "pass"), ("isclose", "fail")])
def test_a_dtype_that_is_always_promoted_need_not_be_taken(audit, script, standard, verdict):
    golden = script(f"""
        __spec__ = {{"neg": "Spec"}}
        class Spec:
            tolerance = {{"bfloat16": {{"standard": "{standard}"}}}}
            def golden(x, **kw): return {{"float32": np.negative}}.get(x.dtype.name)(x)
    """)

    assert audit(golden, "bfloat16").verdict == verdict


def test_a_table_of_tolerances_requires_no_dtype(audit, script):
    script(definition("Neg", dtypes="FLOAT BF16"), "op/op_host/neg_def.cpp")
    script(row("neg", dtype="float32"), "op/tests/st/cases.csv")
    body = "None if x.itemsize == 2 and 1 / 0 else -x"
    text = kernel("neg", body) + '    TOL = {"bfloat16": {"standard": "isclose"}}'

    result = audit(script(text, ASSETS), None)

    assert (result.verdict, result.untested) == ("pass", {"dtypes": ["bfloat16"]})


@pytest.mark.parametrize(("named", "verdict"), [("torch.abs", "pass"), ("np.negative", "fail")])
def test_a_golden_may_be_a_functions_name(audit, script, named, verdict):
    golden = script(f'__spec__ = {{"abs": "Spec"}}\nclass Spec: golden = "{named}"')

    assert audit(golden, "bfloat16").verdict == verdict


def test_a_class_is_given_its_attributes_when_it_is_made(audit, script):
    golden = script("""
        __spec__ = {"leaky_relu": "Spec"}
        class Leaky:
            def __init__(self, negative_slope): self.slope = negative_slope
            def __call__(self, x): return np.where(x > 0, x, x * np.float64(self.slope))
        class Spec: golden = Leaky
    """)

    result = audit(golden)

    assert (result.verdict, result.basis) == ("pass", "exact")


def test_an_undeclared_function_in_an_operators_tests_is_no_golden(script, tmp_path):
    script(definition("Neg"), "op/op_host/neg_def.cpp")
    script(kernel("neg", "-x"), ASSETS)
    script("def prod_func(x): return 1", "op/tests/assets/input.py")

    assert [golden.name for golden in discover(str(tmp_path))] == ["neg"]


@pytest.mark.parametrize(("made", "found"), [("[abs(x)]", set()), ("x[9]", {"input_function"})])
def test_an_input_function_in_any_script_is_run(audit, script, made, found):
    script(row(), "cases.csv")
    script(f'__input__ = {{"kernel": {{"fusion": "f"}}}}\ndef f(x, **kw): return {made}', "ins.py")
    golden = script(kernel("fusion", "np.sqrt(x) if (x >= 0).all() else 1 / 0"))

    assert kinds(audit(golden, None)) == found


@pytest.mark.parametrize(
    ("body", "found"),
    [
        ("(x.astype('f') ** 2 / 999).astype(x.dtype)", set()),
        ("x * x / 999", {"overflow"}),
        ("np.broadcast_to(np.cumsum(x, 0)[-1], x.shape)", {"accumulation"}),
        ("(x + 1).reshape(-1, x.shape[-1])", {"output_shape"}),
    ],
)
def test_a_golden_with_no_known_meaning_is_held_to_its_own_steps(audit, script, body, found):
    script(row(shapes="((3,2,4),)", out="((3,2,4),)"), "cases.csv")

    result = audit(script(kernel("fusion", body)), None)

    assert (result.basis, kinds(result), result.reason) == ("traced", found, None)


def test_steps_are_followed_into_torch_and_back_on_a_row_from_the_definition(audit, script):
    script(definition("Fusion", dtypes="FLOAT16"), "op/op_host/fusion_def.cpp")
    body = "(__import__('torch').from_numpy(x + 1).square() / 999).numpy() - 1"

    result = audit(script(kernel("fusion", body), ASSETS), None)

    assert (result.basis, kinds(result)) == ("traced", {"overflow"})


def test_a_golden_that_only_ran_does_not_pass(audit, script):
    script(row(), "cases.csv")

    result = audit(script(kernel("fusion", "(x.view('i2') ^ 1).view(x.dtype)")), "float16")

    assert (result.verdict, result.basis) == ("not_judged", "ran")
    assert "cannot be traced" in result.reason


@pytest.mark.parametrize(("theirs", "verdict"), [("x + gain", "pass"), ("x - gain", "not_judged")])
def test_a_third_party_must_agree(audit, script, theirs, verdict):
    script(row(dtype="float32", attrs="{'gain': 5}"), "cases.csv")
    golden = script(f"""
        import torch
        __spec__ = {{"fusion": "Spec"}}
        class Spec:
            def golden(x, gain, **kw): return x + gain
            third_party = {{"torch": lambda x, gain: {theirs}}}
    """)

    assert audit(golden, None).verdict == verdict


def test_a_function_that_disagrees_with_its_kernels_golden_does_not_pass(audit, script):
    script(row(dtype="float32"), "cases.csv")
    script(kernel("fusion", "x + 5"), "kernel_golden.py")
    api = '__golden__ = {"aclnn": {"aclnnFusion": "f"}}\ndef f(x, out, **kw): return x %s 5'

    assert audit(script(api % "+"), None).verdict == "pass"
    assert kinds(audit(script(api % "-"), None), "note") >= {"disagreement"}


@pytest.mark.parametrize(("dim", "found"), [("dim", set()), ("-1", {"attribute_ignored"})])
def test_an_aclnn_function_is_called_as_its_header_says(audit, script, dim, found):
    header = """aclnnStatus aclnnSoftmaxGetWorkspaceSize(const aclTensor* self, int64_t dim,
        const aclTensor* y, uint64_t* workspaceSize, aclOpExecutor** executor);"""
    script(header, "op/op_api/aclnn_softmax.h")
    golden = f"""
        __golden__ = {{"aclnn": {{"aclnnSoftmax": "f"}}}}
        def f(a, dim, b, **kw): return a.double().softmax({dim}).to(b.dtype)
    """

    result = audit(script(golden, ASSETS))

    assert (result.basis, kinds(result)) == ("exact", found)


@pytest.mark.parametrize(("axes", "verdict"), [("(2, 3)", "pass"), ("(3, 4)", "fail")])
def test_a_row_in_a_tiled_layout_is_judged(audit, script, axes, verdict):
    layouts = {
        f"{side}_{column}": value
        for side, logical in (("input", "((2,20,4,4),)"), ("output", "((2,20,1,1),)"))
        for column, value in zip(
            ("formats", "ori_formats", "ori_shapes"), ("NC1HWC0", "NCHW", logical), strict=True
        )
    }
    table = row("global_lp_pool", "((2,2,4,4,16),)", "float32", "((2,2,1,1,16),)", **layouts)
    script(table, "cases.csv")
    golden = script(f"""
        __golden__ = {{"kernel": {{"global_lp_pool": "golden"}}}}
        def golden(x, p=2, **kw):
            y = abs(x.astype('d')) ** p
            if x.ndim == 5 and {axes} != (2, 3):
                y = y[:, :, :1]
            return y.sum((2, 3), keepdims=True) ** (1 / p)
    """)

    assert audit(golden).verdict == verdict


def test_a_golden_that_takes_star_args_is_judged_on_a_scalar_for_each_tensor(audit, script):
    body = "[x * given[1][0] for x in given[0]]"

    assert audit(script(kernel("foreach_mul_scalar_list", body, "*given"))).verdict == "fail"


def test_a_mean_of_more_elements_than_float16_counts(audit, script):
    body = "np.sign(x - y) * (dy / np.float16(x.size) if reduction == 'mean' else dy)"

    result = audit(script(kernel("l1_loss_grad", body, "dy, x, y, reduction")), "float16")

    sizes = [t.size for f in result.findings if f.severity == "defect" for t in f.case.tensors()]
    assert max(sizes) > 65504


def test_a_loss_must_take_an_empty_input(audit, script):
    body = "(d := (x.astype('d') - y) ** 2) if reduction == 'none' else %s"
    body %= "((x.astype('d') - y) ** 2).sum() * (1 / x.size if reduction == 'mean' else 1)"

    result = audit(script(kernel("mse_loss", body, "x, y, reduction")))

    assert kinds(result) == {"empty_input"}


def test_saturation_is_noted_as_a_copy_of_the_device(audit, script):
    body = "np.clip(np.exp(x.astype('d')), 0, 65504 if x.itemsize == 2 else None).astype(x.dtype)"

    result = audit(script(kernel("exp", body)), "float16")

    assert result.verdict == "pass"
    assert "copies the device" in next(f.excuse for f in result.findings if f.kind == "saturation")


def test_an_overflow_is_not_taken_for_a_flush(audit, script):
    result = audit(script(kernel("sigmoid", "1 / (1 + np.exp(-x))")), "float16")

    assert "overflow" in kinds(result) | kinds(result, "note")
    assert "subnormal_flush" not in kinds(result, "note")


@pytest.mark.parametrize(
    ("y", "verdict"), [("(y.conj() if complex_conj else y)", "pass"), ("y", "fail")]
)
def test_a_complex_gradient_is_judged(audit, script, y, verdict):
    golden = script(kernel("tanh_grad", f"dy * (1 - {y}.astype('D') ** 2)", "y, dy, complex_conj"))

    assert audit(golden, "complex64").verdict == verdict


def test_a_small_float_arrives_under_the_name_that_ttk_gives_it(audit, script):
    pytest.importorskip("en_dtypes")
    script(row(dtype="float4_e2m1"), "cases.csv")

    result = audit(script(kernel("fusion", "x if x.dtype.name == 'float4_e2m1' else 1 / 0")), None)

    assert (result.basis, kinds(result)) == ("ran", set())


@pytest.mark.parametrize(("layout", "verdict"), [("ND", "fail"), ("NC1HWC0", "not_judged")])
def test_a_golden_may_insist_only_on_a_layout_of_its_definition(audit, script, layout, verdict):
    formats = f'this->Input("x").Format({{ge::FORMAT_{layout}}});'
    script(definition("Neg", more=formats), "op/op_host/neg_def.cpp")
    golden = """
        __golden__ = {"kernel": {"neg": "golden"}}
        def golden(x, **kw):
            raise RuntimeError("only NC1HWC0 is supported")
    """

    assert audit(script(golden, ASSETS)).verdict == verdict


@pytest.mark.parametrize(
    ("body", "found"),
    [
        ("x.astype('f') * y * 0.3 / 0.3", set()),
        ("(x * y * x.dtype.type(0.3) / x.dtype.type(0.3)).astype('f')", {"output_dtype"}),
    ],
)
def test_a_wider_result_must_be_the_more_precise_for_it(audit, script, body, found):
    result = audit(script(kernel("mul", body, "x, y")), "float16")

    assert kinds(result) & {"output_dtype"} == found
    assert "output_dtype" in kinds(result, "note")


@pytest.mark.parametrize("name", ["neg", "fusion"])
def test_floats_for_an_output_of_integers_are_a_defect(audit, script, name):
    script(row(name, dtype="int16"), "cases.csv")

    assert "output_dtype" in kinds(audit(script(kernel(name, "(-x).astype('d')")), "int16"))


def test_zeros_for_some_subnormal_results_are_only_noted(audit, script):
    golden = script(kernel("softplus_grad", "dy / (np.exp(-x) + 1)", "dy, x"))

    assert audit(golden, "float16").verdict == "pass"


@pytest.mark.parametrize(
    ("step", "verdict"), [("np.add.at(y, i, u)", "pass"), ("y[i] += u", "fail")]
)
def test_a_scatter_may_add_in_memory_as_its_kernel_does(audit, script, step, verdict):
    golden = script(f"""
        __golden__ = {{"kernel": {{"scatter_nd_add": "golden"}}}}
        def golden(var, indices, u, **kw):
            y, i = var.copy(), tuple(np.moveaxis(indices, -1, 0))
            {step}
            return y
    """)

    assert audit(golden, "float16").verdict == verdict


def test_an_input_function_may_put_a_shape_in_another_dtype(audit, script):
    golden = script("""
        __golden__ = {"kernel": {"scatter_nd": "golden"}}
        __input__ = {"kernel": {"scatter_nd": "inputs"}}
        def inputs(indices, x, shape, **kw): return [indices, x, shape.astype(x.dtype)]
        def golden(indices, x, shape, **kw): return np.zeros(shape.astype(int), x.dtype)
    """)

    assert audit(golden).verdict == "fail"


def test_ttk_wants_the_name_of_a_class_in_its_table(audit, script):
    result = audit(script('class Spec: golden = "np.abs"\n__spec__ = {"abs": Spec}'))

    assert [(finding.kind, finding.line) for finding in result.findings] == [("load_error", 3)]


@pytest.mark.parametrize(("name", "verdict"), [("as_hf32", "pass"), ("shortened", "fail")])
def test_hf32_on_purpose_is_noted_as_a_copy_of_the_device(audit, script, name, verdict):
    golden = script(f"""
        __golden__ = {{"e2e": {{"torch.mm": "golden"}}}}
        def {name}(x): return ((x.float().numpy().view('i4') + 2048) & -4096).view('f').astype('d')
        def golden(x, y, **kw): return {name}(x) @ {name}(y)
    """)

    result = audit(golden)

    assert result.verdict == verdict
    assert any("HF32" in (f.excuse or "") for f in result.findings) == (verdict == "pass")
