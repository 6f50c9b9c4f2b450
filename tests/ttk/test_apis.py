"""Rows of aclnn and PyTorch functions, against the PyTorch functions themselves."""

import warnings
from functools import reduce

import numpy as np
import pytest

from support import judge_of, xref
from ttk_tables import entry_of, written
from xref.engine import checked, materialise
from xref.errors import Unmapped
from xref.ttk.table import apis

SPACES = ("torch", "torch.Tensor", "torch.nn.functional", "torch.special", "torch.linalg")


def api_row(api, shapes, dtypes, attrs="{}"):
    columns = ("testcase_name", "api_name", "tensor_view_shapes", "tensor_dtypes", "attributes")
    return dict(zip(columns, map(str, ("t", api, shapes, dtypes, attrs)), strict=True))


def mapped_functions(torch):
    for space in SPACES:
        members = reduce(getattr, space.split(".")[1:], torch)
        for name in dir(members):
            try:
                op = apis.operator_for(f"{space}.{name}")
            except Unmapped:
                continue
            yield f"{space}.{name}", getattr(members, name), op


@pytest.mark.parametrize(("dtype", "at_least"), [("float32", 300), ("int32", 200)])
def test_each_function_that_is_taken_gives_the_catalogues_answer(tmp_path, dtype, at_least):
    import torch

    judged, wrong = 0, []
    for api, function, op in mapped_functions(torch):
        count = sum(not tensor.optional for tensor in op.signature.tensors)
        cells = api_row(api, ((3, 3, 3),) * count, (dtype,)) | {"input_data_ranges": "((1,3),)"}
        entry = entry_of(tmp_path, cells)
        if entry.case is None:
            continue
        try:
            case = checked(entry.case)
            judge = judge_of(case)
            with warnings.catch_warnings(action="ignore"):
                result = function(
                    *(torch.tensor(array) for _, array in materialise(case).tensors())
                )
            answers = [x.numpy() for x in (result if isinstance(result, tuple) else [result])]
        except Exception:  # either side refuses, so there is nothing to compare
            continue
        judged += 1
        is_cast = apis.is_in_place(api) and judge.expectation.outputs[0].array.dtype != dtype
        if not is_cast and judge.verdict(answers).status == "wrong":
            wrong.append(api)

    assert wrong == []
    assert judged >= at_least


@pytest.mark.parametrize(
    ("api", "dtypes", "attrs", "cause"),
    [
        ("torch.clamp", ["int32"], {"min": 1.0}, "a float bound"),
        ("torch.kl_div", ["float32"] * 2, {}, "by default has none"),
        ("torch.ops.aten.kl_div.default", ["float32"] * 2, {}, "by default has none"),
        ("torch.nn.functional.softmax", ["float32"], {}, "without dim"),
        ("torch.nn.functional.log_softmax", ["float32"], {"dim": None}, "without dim"),
        ("torch.Tensor.select", ["float32"], {}, "takes a slice"),
        ("torch.Tensor.__and__", ["int32"] * 2, {}, "outside xref's catalogue"),
    ],
)
def test_a_call_that_only_resembles_an_operator_is_outside(tmp_path, api, dtypes, attrs, cause):
    entry = entry_of(tmp_path, api_row(api, ((2, 3, 4),) * len(dtypes), tuple(dtypes), attrs))

    assert entry.is_outside
    assert cause in entry.error


@pytest.mark.parametrize(
    ("api", "dtypes", "cause"),
    [
        ("torch.Tensor.eq_", ("int8", "int8"), "is int8, where the operator gives bool"),
        ("torch.ops.aten.lt_.Tensor", ("int8", "int8"), "is int8, where the operator gives bool"),
        ("aclnnNeg", ("float16", "int16"), "is int16, where the operator gives float16"),
    ],
)
def test_an_output_of_another_dtype_is_neither_judged_nor_written(tmp_path, api, dtypes, cause):
    table = written(tmp_path, api_row(api, ((4,), (4,)), dtypes))
    np.zeros(4, dtypes[0]).tofile(tmp_path / "out.bin")

    for run in (
        xref("check", "--case", table, "--actual", tmp_path / "out.bin"),
        xref("golden", table, "--from", "exact", "--out", tmp_path / "golden"),
        xref("golden", table, "--from=exact", "--precision=promoted", "--out", tmp_path / "golden"),
    ):
        assert run.returncode == 2
        assert cause in run.stderr
    assert not (tmp_path / "golden").exists()


def test_indices_may_be_declared_as_int32(tmp_path):
    table = written(tmp_path, api_row("aclnnArgMax", ((4,), ()), ("float32", "int32"), {"dim": 0}))
    np.float32([1, 2, 9, 3]).tofile(tmp_path / "in.bin")
    np.int32([2]).tofile(tmp_path / "out.bin")

    run = xref("check", "--case", table, "--input", "in.bin", "--actual", "out.bin", cwd=tmp_path)

    assert run.returncode == 0
