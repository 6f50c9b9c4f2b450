"""CANN's own operators, against answers that were worked out without xref."""

import numpy as np
import openpyxl
import pytest

from xref.errors import Unmapped
from xref.ttk import Call, RowTensor, lookup
from xref.ttk.entries import entries_in
from xref.ttk.layouts import logical
from xref.ttk.methods import tolerances_in


def f(*values):
    return np.array(values, np.float32)


def i(*values):
    return np.array(values, np.int64)


X, HALF, ONE, ZERO = f([1, 2], [3, 6]), f(0.5), f(1), f(0)
STATISTICS = [X, f(4, 8), f(10, 40), f(2, 1), f(0, 1)]
ADAM = [f(10), f(2), f(4), HALF, f(0.75), ONE]
WORKED = [
    ("bn_training_update_v2", STATISTICS, {"epsilon": 0}, [[[-2, 0], [2, 2]], [2, 4], [1, 4]]),
    ("bn_training_update_v3", STATISTICS, {"epsilon": 0}, [None, None, [2, 8], [2, 4], [1, 4]]),
    ("bn_training_reduce", [X], {}, [[4, 8], [10, 40]]),
    ("in_infer_v2", [f([[3, 5]]), f([3]), f([1]), f([1]), f([3])], {"epsilon": 1}, [[[[4, 7]]]]),
    ("mvn_v2", [f(1, 5)], {"eps": 2}, [[-0.5, 0.5]]),
    (
        "deep_norm",
        [f([1, 3]), f([0, 0]), f(1, 1), f(2, 2)],
        {"alpha": 2},
        [[[4]], [[0.5]], [[-1, 3]]],
    ),
    ("group_norm_silu", [f([1, 3])], {"num_groups": 1, "eps": 0}, [[[-0.268941, 0.731059]], [[2]]]),
    ("rms_norm_grad", [f([1, 0]), f([2, 2]), HALF, f(3, 3)], {}, [[[0.75, -0.75]], [1, 0]]),
    (
        "layer_norm_grad_v3",
        [f([3, 0, 0]), f([1, 2, 3]), ONE, f(2), f(1, 1, 1)],
        {},
        [[[1, -1, 0]], [-3, 0, 0], [3, 0, 0]],
    ),
    (
        "group_norm_grad",
        [f([3, 0, 0]), f([2]), f([1]), f([1, 2, 3]), f(1, 1, 1)],
        {"num_groups": 1},
        [[[1, -1, 0]], [-3, 0, 0], [3, 0, 0]],
    ),
    (
        "batch_norm_grad_v3",
        [f([3], [0], [0]), f([1], [2], [3]), f(2), ZERO, ONE, f(2), ONE],
        {},
        [[[2], [-2], [0]], [-3], [3]],
    ),
    ("sync_batch_norm_backward_reduce", [f(2), f(9), f(3), f(5)], {}, [[3], [15]]),
    ("sync_batch_norm_backward_elemt", [f(9), f(3), f(2), f(2), f(5), ONE, ONE], {}, [[40]]),
    ("lp_norm_v2", [f(-3, 4)], {"p": -np.inf}, [3]),
    ("lp_norm_update", [f(9, 0)], {"epsilon": 0.5}, [[3, 0.5]]),
    ("apply_adam_d", [*ADAM, HALF, HALF, ONE, f(2)], {}, [[10 - 2 / 3], [2], [4]]),
    ("apply_ftrl", [ONE, f(9), f(9), f(4), ONE, ONE, HALF, -HALF], {}, [[-10 / 6]]),
    ("inplace_apply_keras_momentum", [f(9), f(4), ONE, f(3), HALF], {}, [[8], [-1]]),
    ("nll_loss_grad", [X, f(6), i(1, 0), f(1, 2), f(3)], {}, [[[0, -4], [-2, 0]]]),
    ("cross_entropy_loss_grad", [ONE, np.log(f([0.25, 0.75])), i(1)], {}, [[[0.25, -0.25]]]),
    ("softmax_grad", [f(0.25, 0.75), f(4, 0)], {}, [[0.75, -0.75]]),
    (
        "chamfer_distance",
        [f([[0, 5]], [[0, 0]]), f([[4, 1]], [[0, 1]])],
        {},
        [[[2, 1]], [[1, 2]], [[1, 0]]],
    ),
    ("foreach_div_scalar_list", [[f(6), f(6)], f(2, 3)], {}, [[3], [2]]),
    ("mat_mul_v3", [X, X[:, :1]], {"transpose_x1": True}, [[[10], [20]]]),
    ("drop_out_do_mask", [f(1, 2, 3), np.full(16, 6, np.uint8), HALF], {}, [[0, 4, 6]]),
    (
        "stride_add",
        [f(1, 2).reshape(1, 2, 1, 1, 1), f(10, 20, 30).reshape(1, 3, 1, 1, 1)],
        {"x1_c1_offset": 0, "x2_c1_offset": 2, "c1_len": 1},
        [31],
    ),
    ("tensor_equal", [f(1, 1), ONE], {}, [0]),
    ("sparse_reshape", [i([1, 2]), i(2, 3), i(-1, 2)], {}, [[[2, 1]], [3, 2]]),
    ("ascend_quant", [f(1, 3, 99)], {"scale": 1.5, "offset": 1.0}, [[2, 6, 127]]),
    ("ascend_quant_v2", [X, f(1, 2)], {"axis": -2, "sqrt_mode": True}, [[[1, 2], [12, 24]]]),
    ("quant_max", [f(1, -9), f(3)], {}, [[3, -28], 9]),
    ("dynamic_quant", [f([254, 3], [0, 1]), f(1, 127)], {}, [[[85, 127], [0, 127]], [3, 1]]),
    (
        "dynamic_quant_v2",
        [f([0, 1], [510, 256])],
        {"quant_mode": "perchannel"},
        [[[-128, -128], [127, 127]], [2, 1], [-128, -129]],
    ),
    (
        "dynamic_mx_quant",
        [f([6, 1], [12, 2])],
        {"axis": 0, "blocksize": 1},
        [[[6, 4], [6, 4]], [[[1, 2], [0.25, 0.5]]]],
    ),
    ("dynamic_block_quant", [f([896, 2])], {"dst_type": 36}, [[[448, 1]], [[2]]]),
]


@pytest.mark.parametrize(("name", "inputs", "attrs", "wanted"), WORKED, ids=[w[0] for w in WORKED])
def test_an_operator_gives_the_defined_answer(name, inputs, attrs, wanted):
    outputs = Call(lookup(name)[-1], tuple(inputs), attrs).expectation.outputs

    for output, each in zip(outputs, wanted, strict=False):
        if each is not None:
            np.testing.assert_allclose(output.array.astype(float), each, rtol=1e-5, atol=1e-6)


def test_a_tiled_tensor_is_read_in_its_logical_layout():
    image, matrix = np.zeros((1, 2, 1, 2, 16)), np.zeros((2, 3, 16, 16))
    image[0, 1, 0, 1, 3] = matrix[1, 2, 4, 3] = 1
    as_image = RowTensor(image.shape, "float64", "NC1HWC0", (1, 1, 2, 20), "NHWC")
    as_matrix = RowTensor(matrix.shape, "float64", "FRACTAL_NZ", (40, 20), "ND")

    assert np.argwhere(logical(image, as_image)).tolist() == [[0, 0, 1, 19]]
    assert np.argwhere(logical(matrix, as_matrix)).tolist() == [[36, 19]]
    with pytest.raises(Unmapped):
        logical(matrix[:1], as_matrix)


def test_a_row_has_further_attributes_its_own_tolerances_and_a_sheet(tmp_path):
    book = openpyxl.Workbook()
    columns = "op_name input_shapes input_dtypes attributes attributes2 precision_tolerances"
    for name, slope in (("first", 0.25), ("second", 0.5)):
        sheet, later = book.create_sheet(name), f"{{'negative_slope': {slope}}}"
        sheet.append(columns.split())
        sheet.append(
            ["leaky_relu", "((2,),)", "fp32", "{'negative_slope': 9}", later, "((1,0.5),)"]
        )
    book.save(tmp_path / "a.xlsx")

    (entry,) = entries_in([tmp_path / "a.xlsx:second"])

    assert entry.case.attrs == {"negative_slope": 0.5}
    assert tolerances_in(entry.row, "close", 0) == (1, None, 0.5)
    assert tolerances_in(entry.row, "mixed", 0) == (None, None, None)
