"""CANN's activations and their gradients."""

from functools import partial
from typing import Any

from xref.base.dtypes import FLOATS
from xref.ttk.kernel import Link, View
from xref.ttk.links import flat, need, number, only, pinned, same, truth, words
from xref.ttk.table.shared import ONE_SHAPE, plain, unconfirmed

_forward = partial(unconfirmed, dtypes=FLOATS)
_gradient = partial(_forward, limits=[ONE_SHAPE])
_gradients = partial(plain, dtypes=FLOATS, limits=[ONE_SHAPE], confirmed=False)


def _only_axis(view: View) -> dict[str, int]:
    need(len(axes := flat(view["axes"])) == 1, "several axes are outside xref's catalogue")
    return {"axis": axes[0]}


def _half_to_float(view: View) -> dict[str, Any]:
    """The output's dtype says the same, and becomes the case's `out_dtype`."""
    is_set = truth(view["half_to_float"])
    need(not is_set or view.output_dtype == "float32", "half_to_float needs an output of float32")
    return {}


_HALF_TO_FLOAT = Link(
    {"half_to_float": False},
    [],
    _half_to_float,
    lambda view: [{"half_to_float": view.output_dtype == "float32" != view.tensors[0].dtype.name}],
)
_AXES = Link({"axes": [-1]}, ["axis"], _only_axis, lambda view: [{"axes": [view["axis"]]}])
_DIM = number("dim", -1, "axis")
_ELU = [number("alpha", 1.0), number("scale", 1.0), number("input_scale", 1.0)]
_FORM = words("approximate", "none", none="none", tanh="tanh")
_TANH_FORM = pinned(approximate="tanh")
_SLOPE = number("negative_slope", 0.0)

KERNELS = [
    *plain(
        "relu sigmoid mish softplus bnll:softplus log_sigmoid:logsigmoid fast_gelu:quick_gelu",
        "x",
        dtypes=FLOATS,
        confirmed=False,
    ),
    _forward("gelu", "gelu", "x", [_TANH_FORM]),
    _forward("gelu_v2", "gelu", "x", [_FORM]),
    _forward("elu", "elu", "x", _ELU),
    _forward("leaky_relu", "leaky_relu", "x", [_SLOPE]),
    _forward("swish", "silu", "x", [number("scale", 1.0, "beta")]),
    _forward(
        "hard_sigmoid", "hardsigmoid", "x", [number("alpha", 0.16666666), number("beta", 0.5)]
    ),
    _forward(
        "threshold_v2",
        "threshold",
        "x threshold=* value=*?",
        [number("threshold"), number("value", 0.0)],
    ),
    _forward("prelu", "prelu", "x weight", layout="NCHW"),
    _forward("glu", "glu", "x", [_DIM]),
    _forward("swi_glu", "swiglu", "x", [_DIM]),
    _forward("swi_glu_grad", "swiglu_backward", "y_grad x", [_DIM]),
    _forward(
        "ge_glu_v2",
        "geglu",
        "x",
        [
            _DIM,
            same("approximate", 1, read=("none", "tanh").__getitem__, write=("none", "tanh").index),
            only(False, activate_left=True),
        ],
        outputs=[0, None],
    ),
    _forward("softmax_v2", "softmax", "x", [_AXES, _HALF_TO_FLOAT]),
    _forward("log_softmax_v2", "log_softmax", "logits", [_AXES]),
    *_gradients(
        """relu_grad:relu_backward relu6_grad:relu6_backward softplus_grad:softplus_backward
        softsign_grad:softsign_backward""",
        "gradients features",
    ),
    *_gradients("silu_grad:silu_backward fast_gelu_grad:quick_gelu_backward", "dy x"),
    _gradient("logsigmoid_grad", "logsigmoid_backward", "grads features"),
    _gradient("hard_swish_grad_v2", "hardswish_backward", "grad_output self"),
    _gradient("mish_grad", "mish_backward", "grad x -tanhx?"),
    _gradient("gelu_grad", "gelu_backward", "dy x -y", [_TANH_FORM]),
    _gradient("gelu_grad_v2", "gelu_backward", "dy x", [_FORM]),
    _gradient("leaky_relu_grad", "leaky_relu_backward", "gradients features", [_SLOPE]),
    _gradient("elu_grad_v2", "elu_backward", "grads activations", [*_ELU, only(is_result=False)]),
    _gradient(
        "hardtanh_grad",
        "hardtanh_backward",
        "result:1 grad:0",
        [number("min_val", -1.0), number("max_val", 1.0)],
    ),
    _gradient(
        "threshold_grad_v2_d",
        "threshold_backward",
        "gradients features",
        [number("threshold"), pinned(value=0.0)],
    ),
    _gradient("sigmoid_grad", "sigmoid_grad", "y dy", [only(complex_conj=False)]),
]
