"""The table of CANN's operators: each entry is usable, and means what its definition says."""

from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

from support import small_cases
from xref.engine import materialise
from xref.errors import Invalid, Unmapped
from xref.judge import Judge
from xref.ops.catalogue import spelling_key
from xref.spec.sample import Sort
from xref.spec.signature import REQUIRED
from xref.ttk import calls_for, lookup
from xref.ttk.plugin import EXACT_ONLY, answer
from xref.ttk.table import KERNELS
from xref.ttk.table.uncertain import UNCERTAIN

ONLY_READ = ("avg_pool3_d", "max_pool3_d")


def calls_of(kernel):
    op = kernel.operator
    dtype = next(d for d in ("float32", *op.dtypes) if d in op.dtypes and d in kernel.dtypes)
    for made in small_cases(op, dtype, [Sort.ORDINARY, Sort.EDGE]):
        with suppress(Unmapped, Invalid):
            problem = replace(materialise(made.case), op=op)
            calls = calls_for(kernel, problem)
            yield from [call for call in calls if call.expectation.outputs[0].array.size]


def test_each_entry_fits_its_operators_signature():
    for kernel in KERNELS:
        tensors, attributes = (
            kernel.operator.signature.tensors,
            kernel.operator.signature.attributes,
        )
        linked = {name for link in kernel.links for name in link.ours}
        needed = {n for n, tensor in enumerate(tensors) if not tensor.optional}
        required = {name for name, known in attributes.items() if known.default is REQUIRED}

        assert needed <= kernel.positions <= set(range(len(tensors))), kernel.name
        assert required <= linked <= set(attributes), kernel.name


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: f"{kernel.name}-{kernel.op}")
def test_an_entry_can_be_called_and_its_answer_judged(kernel):
    calls = list(islice(calls_of(kernel), 2))

    assert calls or kernel.name in ONLY_READ
    for call in calls:
        right = [output.array for output in call.expectation.outputs]
        wrong = [
            ~x if x.dtype == bool else np.where(x.real > 25, 0, 99).astype(x.dtype) for x in right
        ]
        judge = Judge(call.expectation)  # a wrong answer makes it try each convention

        assert len(call.keywords()["input_dtypes"]) == len(kernel.slots)
        assert [judge.verdict(given).status == "ok" for given in (right, wrong)] == [True, False]


def f(*values):
    return np.array(values, np.float32)


def i(*values):
    return np.array(values, np.int32)


GRID = np.arange(6, dtype=np.float32).reshape(2, 3)
IMAGE = np.arange(9, dtype=np.float32).reshape(1, 3, 3, 1)
WINDOW = {"ksize": [1, 3, 3, 1], "strides": [1, 2, 2, 1]}
# Each answer is worked out from the operator's definition, without xref.
WORKED = [
    ("gelu", [f(1)], {}, [[0.8411920]]),
    ("gelu_v2", [f(1)], {}, [[0.8413447]]),
    ("leaky_relu", [f(-2, 2)], {}, [[0, 2]]),
    ("hardtanh_grad", [f(0.5, 3), f(7, 7)], {}, [[7, 0]]),
    ("tanh_grad", [f(0.5), f(2)], {}, [[1.5]]),
    ("asin_grad", [f(0.6), f(2)], {}, [[2.5]]),
    ("mod", [f(-7), f(2)], {}, [[-1]]),
    ("floor_mod", [f(-7), f(2)], {}, [[1]]),
    ("log", [f(8)], {"base": 2.0}, [[3]]),
    ("fused_mul_add", [f(2), f(3), f(5)], {}, [[11]]),
    ("fused_mul_add_n", [f(2), f(3), f(5)], {}, [[13]]),
    ("axpy_v2", [f(2), f(3), f(5)], {}, [[17]]),
    ("reduce_sum", [GRID, i()], {}, [GRID]),
    ("reduce_sum", [GRID, i()], {"noop_with_empty_axes": False}, [[15]]),
    ("concat", [i(-1), [f(1), f(2, 3)]], {"N": 2}, [[1, 2, 3]]),
    ("split", [i(0), f(1, 2, 3, 4)], {"num_split": 2}, [[1, 2], [3, 4]]),
    ("split_v", [f(1, 2, 3), i(-1, 1), i(0)], {"num_split": 2}, [[1, 2], [3]]),
    ("expand", [f(1, 2), i(2, -1)], {}, [[[1, 2], [1, 2]]]),
    ("roll", [GRID], {"shifts": [1]}, [[[5, 0, 1], [2, 3, 4]]]),
    ("trilu", [GRID, i(1)], {"upper": 1}, [[[0, 1, 2], [0, 0, 5]]]),
    ("strided_slice_v3", [GRID, i(2), i(0), i(-1), i(-1)], {}, [[[2, 1], [5, 4]]]),
    ("pad", [GRID, i(1, 0, 0, -2)], {}, [[[0], [0], [3]]]),
    ("pad_v3", [GRID[:1], i(0, 1, 1, 0)], {"mode": "edge"}, [[[0, 0, 1, 2]] * 2]),
    ("pad_v3", [GRID[:1], i(0, 1, 0, 0), f(9)], {"paddings_contiguous": False}, [[[9, 0, 1, 2]]]),
    ("pad_v3_grad", [f(1, 2, 3, 4), i(1, 0)], {"mode": "reflect"}, [[2, 4, 4]]),
    (
        "one_hot",
        [i(2, 0), i(3), f(5), f(-1)],
        {"output_dtypes": ("float32",)},
        [[[-1, -1, 5], [5, -1, -1]]],
    ),
    ("scatter_elements", [f(2, 3), i(1, 1), f(4, 5)], {"reduction": "mul"}, [[2, 60]]),
    ("arg_max_with_value", [GRID], {"dimension": 1}, [[2, 2], [2, 5]]),
    ("reduce_var", [f(1, 3, 5)], {}, [[4], [3]]),
    ("cumsum", [f(1, 2, 3), i(0)], {"exclusive": True, "reverse": True}, [[5, 3, 0]]),
    ("mse_loss_grad", [f(3, 1), f(1, 1), f(5)], {}, [[10, 0]]),
    ("bincount", [i(1, 1, 0), i(3), f(1, 2, 4)], {}, [[4, 3, 0]]),
    (
        "space_to_depth",
        [f([[[0, 1], [2, 3]], [[4, 5], [6, 7]]])],
        {"block_size": 2, "data_format": "NCHW"},
        [np.arange(8).reshape(1, 8, 1, 1)],
    ),
    ("eye", [], {"num_rows": 2, "dtype": 3}, [[[1, 0], [0, 1]]]),
    ("range", [f(1), f(2), f(0.5)], {"output_dtypes": ("float32",)}, [[1, 1.5]]),
    ("avg_pool", [IMAGE], {**WINDOW, "padding": "SAME"}, [[[[[2], [3]], [[5], [6]]]]]),
    ("avg_pool_grad", [i(1, 3, 3, 1), f([[[9]]])], {**WINDOW, "padding": "VALID"}, [IMAGE * 0 + 1]),
    ("mat_mul_v3", [GRID, GRID[:1], f(10)], {"transpose_x2": True}, [[[15], [24]]]),
    ("gemm_v3", [f([2]), f([3]), f([5])], {"alpha": 10.0}, [[[65]]]),
    ("foreach_add_list_inplace", [[f(1), f(2)], [f(3), f(4)], f(2)], {}, [[7], [10]]),
    ("apply_momentum", [f(10), f(2), f(0.5), f(3), f(0.25)], {}, [[8.25]]),
]


@pytest.mark.parametrize(
    ("name", "inputs", "keywords", "wanted"), WORKED, ids=[w[0] for w in WORKED]
)
def test_a_call_in_canns_terms_gets_the_defined_answer(monkeypatch, name, inputs, keywords, wanted):
    monkeypatch.setenv(EXACT_ONLY, "1")

    outputs = answer(name, inputs, keywords, verified=None)

    assert [output.shape for output in outputs] == [np.shape(each) for each in wanted]
    for output, each in zip(outputs, wanted, strict=True):
        np.testing.assert_allclose(output, each, rtol=1e-6)


def test_an_uncertain_operator_has_a_reason_and_no_entry():
    assert not {spelling_key(kernel.name) for kernel in KERNELS} & set(map(spelling_key, UNCERTAIN))
    with pytest.raises(Unmapped, match="random generator"):
        lookup("DropOutV3")
