"""Cases that no generator makes, where NumPy or PyTorch could get the verdict for its adapter."""

import subprocess
import sys
from math import inf

import pytest

from support import case, literal, trail
from xref.records.case import Input

NATIVE, COMPOSITE = [("native", "ok")], [("composite", "ok")]
NATIVE_REFUSES = [("native", "unsupported"), ("composite", "ok")]
NO_ROUTE = []

VECTOR, MATRIX, BOX, IMAGES = map(Input, [(3,), (5, 7), (3, 4, 5), (2, 3, 4, 5)])
HEADS = [Input((2, 3, 4))] * 3
SCALAR, BYTES, WHOLE = Input(()), Input((3,), "uint8"), Input((3,), "int32")
# As a mask, these would be of the right length.
MASK_LIKE = literal([0, 0, 2], "uint8")
SHARES, FLAGS = Input((5, 7), "float32", fill=0.5), literal([True, False, True], "bool")
ATTENTION = "scaled_dot_product_attention"
BAG = [MATRIX, Input((3,))]


def indices(*values):
    return literal(values, "int64")


# (reference, attempts, operator, inputs, attributes)
CASES = {
    # A spelling that means something else to the framework, or nothing.
    "normalize no axes": ("torch", COMPOSITE, "normalize", [MATRIX], {"axis": []}),
    "logsumexp no axes": ("torch", COMPOSITE, "logsumexp", [MATRIX], {"axis": []}),
    "unfold one size": ("torch", NATIVE, "unfold", [IMAGES], {"kernel_size": [2]}),
    "fold one size": (
        "torch",
        NATIVE,
        "fold",
        [Input((4, 4))],
        {"output_size": [3], "kernel_size": [2]},
    ),
    "interpolate one size": ("torch", NATIVE, "interpolate", [IMAGES], {"size": [3]}),
    "addr whole float": ("torch", NATIVE, "addr", [WHOLE] * 3, {"alpha": 2.0}),
    "foreach of two dtypes": (
        "torch",
        NATIVE,
        "foreach_add_scalar",
        [(Input((3,), "float32"), WHOLE)],
        {"value": 2},
    ),
    # Indices that are not int64.
    "index uint8": ("torch", COMPOSITE, "index", [VECTOR, (MASK_LIKE,)], {}),
    "index_put uint8": ("torch", COMPOSITE, "index_put", [VECTOR, (MASK_LIKE,), SCALAR], {}),
    "gather_v2 uint8": ("torch", COMPOSITE, "gather_v2", [VECTOR, MASK_LIKE], {}),
    "gather_nd int8": ("torch", COMPOSITE, "gather_nd", [BOX, Input((6, 2), "int8")], {}),
    "scatter_div uint8": ("torch", COMPOSITE, "scatter_div", [VECTOR, MASK_LIKE, VECTOR], {}),
    "segment_sum uint8": ("torch", COMPOSITE, "segment_sum", [VECTOR, MASK_LIKE], {}),
    "rotary uint8": (
        "torch",
        COMPOSITE,
        "rotary_embedding",
        [Input((1, 1, 3, 4)), Input((5, 2)), Input((5, 2)), Input((1, 3), "uint8")],
        {},
    ),
    "take int32": ("torch", NATIVE_REFUSES, "take", [MATRIX, WHOLE], {}),
    "one_hot int32": ("torch", NATIVE_REFUSES, "one_hot", [WHOLE], {"num_classes": 5}),
    "nll_loss int32": ("torch", NATIVE_REFUSES, "nll_loss", [Input((3, 5)), WHOLE], {}),
    "gather int8": ("torch", NATIVE_REFUSES, "gather", [VECTOR, Input((3,), "int8")], {}),
    # A composition is not the framework's own function.
    "prod of two axes": ("torch", COMPOSITE, "prod", [BOX], {"axis": [0, 2]}),
    "prod of all": ("torch", NATIVE, "prod", [BOX], {"keepdims": True}),
    "median of two axes": ("torch", COMPOSITE, "median", [BOX], {"axis": [0, 2]}),
    "median of all": ("torch", NATIVE, "median", [BOX], {}),
    "nansum no axes": ("torch", COMPOSITE, "nansum", [BOX], {"axis": [], "keepdims": True}),
    "initial zero": ("torch", COMPOSITE, "cumulative_sum", [VECTOR], {"include_initial": True}),
    "no endpoint": (
        "torch",
        COMPOSITE,
        "linspace",
        [],
        {"start": 0, "stop": 1, "num": 4, "endpoint": False},
    ),
    "flat concat": ("torch", COMPOSITE, "concat", [(BOX, MATRIX)], {"axis": None}),
    "two masks": (
        "torch",
        COMPOSITE,
        ATTENTION,
        [*HEADS, None, Input((3, 3))],
        {"is_causal": True},
    ),
    "exp10": ("numpy", COMPOSITE, "exp10", [VECTOR], {}),
    "descending sort": ("numpy", COMPOSITE, "sort", [MATRIX], {"descending": True}),
    "reverse logcumsumexp": ("numpy", COMPOSITE, "logcumsumexp", [MATRIX], {"reverse": True}),
    "embedding": ("numpy", COMPOSITE, "embedding", [MATRIX, VECTOR], {}),
    "index_select": ("numpy", COMPOSITE, "index_select", [MATRIX, VECTOR], {}),
    "scatter_add": ("numpy", COMPOSITE, "scatter_add", [VECTOR] * 3, {}),
    "scatter_max": ("numpy", COMPOSITE, "scatter_max", [VECTOR] * 3, {}),
    # An invalid case that a route would make valid, or trip over.
    "layout of another rank": (
        "torch",
        NO_ROUTE,
        "max_pool1d",
        [BOX],
        {"kernel_size": 2, "data_format": "NHWC"},
    ),
    "norm's layout": ("torch", NO_ROUTE, "instance_norm", [IMAGES], {"data_format": "NLC"}),
    "stride of 0": ("numpy", NO_ROUTE, "max_pool1d", [BOX], {"kernel_size": 2, "stride": 0}),
    "stride of 0 as an image": (
        "torch",
        COMPOSITE,
        "avg_pool1d",
        [BOX],
        {"kernel_size": 2, "stride": 0, "divisor_override": 3},
    ),
    "one size of two": ("numpy", NO_ROUTE, "adaptive_avg_pool2d", [IMAGES], {"output_size": [1]}),
    "endless correction": ("torch", NO_ROUTE, "nanvar", [MATRIX], {"correction": inf}),
    "empty rows": ("numpy", NO_ROUTE, "conv_transpose1d", [Input((2, 3, 0)), BOX], {}),
    "classes for shares": (
        "torch",
        NO_ROUTE,
        "softmax_cross_entropy_with_logits",
        [MATRIX, Input((5,), "int64", fill=1)],
        {},
    ),
    "bits of a float": ("numpy", NATIVE, "population_count", [Input((3,), "float32")], {}),
    "constant beyond the dtype": ("numpy", NO_ROUTE, "add_scalar", [BYTES], {"value": 300}),
    "fractional alpha": ("numpy", NO_ROUTE, "index_add", [WHOLE, VECTOR, WHOLE], {"alpha": 0.5}),
    "source that broadcasts": ("numpy", NO_ROUTE, "index_copy", [VECTOR, VECTOR, Input((1,))], {}),
    "src that broadcasts": ("numpy", NO_ROUTE, "scatter", [VECTOR, VECTOR, Input((1,))], {}),
    "rows that broadcast": ("torch", NO_ROUTE, "scatter_sub", [VECTOR, VECTOR, Input((1,))], {}),
    "points that broadcast": (
        "torch",
        NO_ROUTE,
        "scatter_nd_add",
        [MATRIX, Input((3, 1)), Input((1, 7))],
        {},
    ),
    "offsets that fall": ("numpy", NO_ROUTE, "embedding_bag", [*BAG, indices(0, 2, 1)], {}),
    "no class": ("numpy", NO_ROUTE, "one_hot", [indices(-1, -1)], {}),
    "no coordinates": ("numpy", NO_ROUTE, "pairwise_distance", [Input((2, 0))] * 2, {"p": -1}),
    "topk of a scalar": ("numpy", NO_ROUTE, "topk", [SCALAR], {"k": 1}),
    "sorted scalar": ("numpy", NO_ROUTE, "sort_with_indices", [SCALAR], {}),
    "position in a scalar": ("numpy", NO_ROUTE, "max_with_indices", [SCALAR], {}),
    "moments of a scalar": ("numpy", NO_ROUTE, "var_mean", [SCALAR], {"axis": 0}),
    "log_softmax of a scalar": ("numpy", COMPOSITE, "log_softmax", [SCALAR], {}),
    "tril of a scalar": ("numpy", NO_ROUTE, "tril", [SCALAR], {}),
    "scalar logits": (
        "numpy",
        NO_ROUTE,
        "sparse_softmax_cross_entropy_with_logits",
        [SCALAR, SCALAR],
        {},
    ),
    "scalar caches": (
        "numpy",
        NO_ROUTE,
        "rotary_embedding",
        [Input((1, 1, 3, 4)), SCALAR, SCALAR, Input((1, 3))],
        {},
    ),
    # A dtype that the framework documents as asking for another operator.
    "shares for classes": ("torch", NO_ROUTE, "cross_entropy", [MATRIX, SHARES], {}),
    "shares for sparse classes": (
        "torch",
        NO_ROUTE,
        "sparse_softmax_cross_entropy_with_logits",
        [MATRIX, SHARES],
        {},
    ),
    "fractional exponent": ("torch", NO_ROUTE, "ldexp", [VECTOR, literal([0.5, 1, 2])], {}),
    "floating mask": ("torch", NO_ROUTE, ATTENTION, [*HEADS, Input((3,), "float32", fill=1)], {}),
    "boolean bias": ("torch", NO_ROUTE, ATTENTION, [*HEADS, None, FLAGS], {}),
    **{
        f"{op} by a mask in {reference}": (reference, NO_ROUTE, op, [VECTOR, (FLAGS,), *values], {})
        for reference in ("numpy", "torch")
        for op, values in (("index", []), ("index_put", [SCALAR]))
    },
    "blended bytes": (
        "torch",
        NO_ROUTE,
        "interpolate",
        [Input((1, 1, 4, 5), "uint8")],
        {"size": 7, "mode": "bicubic"},
    ),
    # A number that the call would change on its way to the framework.
    "negative zero off": (
        "torch",
        COMPOSITE,
        "one_hot",
        [indices(0, 1)],
        {"off_value": -0.0, "dtype": "float32"},
    ),
    "padding beyond a double": (
        "torch",
        NATIVE,
        "constant_pad",
        [indices(1)],
        {"paddings": [[1, 0]], "value": 2**53 + 1},
    ),
    "zero point beyond int32": (
        "torch",
        NO_ROUTE,
        "fake_quantize",
        [Input((2, 2)), literal([0.5, 0.5]), indices(2**32 + 1, 1)],
        {},
    ),
    "zero point refused": (
        "torch",
        NATIVE,
        "fake_quantize",
        [VECTOR, literal(0.5), indices(2**32 + 1)],
        {},
    ),
    "fractional zero point": (
        "torch",
        NO_ROUTE,
        "quantize_linear",
        [VECTOR, literal(0.5), literal(2.5)],
        {},
    ),
    "two zero points": (
        "torch",
        NO_ROUTE,
        "quantize_linear",
        [VECTOR, literal(0.5), indices(1, 2)],
        {},
    ),
    # The framework's own reading stands, and a composition gives the specified one.
    "a matrix that could be vectors": (
        "torch",
        [("native", "differs"), *COMPOSITE],
        "solve",
        [Input((3, 3, 3)), Input((3, 3))],
        {},
    ),
    "its gradient": (
        "torch",
        NATIVE_REFUSES,
        "solve_backward",
        [Input((3, 3, 3)), Input((3, 3, 3)), Input((3, 3))],
        {},
    ),
    "values with leading ones": (
        "numpy",
        NATIVE_REFUSES,
        "index_put",
        [MATRIX, (indices(0, 0),), Input((1, 1, 7))],
        {"accumulate": True},
    ),
    # PyTorch documents that an empty index is not checked.
    "gather nothing": ("torch", NATIVE, "gather", [MATRIX, indices()], {}),
    "gather no long rows": ("numpy", COMPOSITE, "gather", [MATRIX, Input((0, 9))], {}),
    "scatter nothing": ("torch", NATIVE, "scatter", [MATRIX, indices(), BOX], {}),
    "add nothing": ("torch", NATIVE, "scatter_add", [MATRIX, indices(), BOX], {}),
    # PyTorch's own way with a single image.
    "unbatched channels last": (
        "torch",
        NATIVE,
        "adaptive_avg_pool2d",
        [BOX],
        {"output_size": [None, 2], "data_format": "NHWC"},
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_verdict_is_the_frameworks_own(compare, name):
    reference, attempts, op, inputs, attrs = CASES[name]

    result = compare(case(op, *inputs, **attrs), [reference])

    assert not result.references[reference].adapter_errors
    assert trail(result, reference) == attempts


def test_numpy_adds_values_that_broadcast(compare):
    places, values = literal([[0, 1], [1, 2]], "int64"), literal([1, 10])

    result = compare(case("index_put", VECTOR, (places,), values, accumulate=True), ["numpy"])

    assert trail(result, "numpy")[-1][1] == "ok"  # np.add.at itself reads past the values


def test_the_largest_uint64_is_no_reason_to_refuse(compare):
    made = case("unsorted_segment_min", Input((2,), "uint64"), indices(0, 0), num_segments=2)

    first = compare(made, ["torch"]).references["torch"].attempts[0]

    assert "ulonglong" not in str(first.to_json())


# As on an accelerator: NumPy cannot read these tensors, and index_select takes no others.
ELSEWHERE = """
import torch
from xref_adapters.torch_adapter import layout, nn

class Remote(torch.Tensor):
    def __array__(self, *args, **kwargs):
        raise TypeError("not in host memory")

    def cpu(self):
        return self.as_subclass(torch.Tensor)

def select(x, axis, index, own=torch.index_select):
    assert index.device == x.device
    return own(x, axis, index)

torch.index_select = select
x, table, ids = torch.ones(1, 1, 2, 2), torch.ones(2, 1), torch.tensor([[0, 1]]).as_subclass(Remote)
nn.BINDINGS["rotary_embedding"][1].compute(
    x, table, table, ids, interleaved=False, rotary_embedding_dim=0, num_heads=0
)
nn.BINDINGS["one_hot"][1].compute(
    ids, num_classes=-1, axis=-1, on_value=2, off_value=0, dtype="int64"
)
layout.BINDINGS["reverse_sequence"].compute(table, ids[0], seq_axis=1, batch_axis=0)
layout.BINDINGS["mirror_pad"].compute(table.to("meta"), paddings=[[1, 0], [0, 0]], mode="REFLECT")
"""


def test_compositions_do_not_take_tensors_to_be_on_the_cpu():
    ran = subprocess.run([sys.executable, "-c", ELSEWHERE], capture_output=True, text=True)

    assert ran.returncode == 0, ran.stderr
