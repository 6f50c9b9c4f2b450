"""CANN's losses. A gradient is for the prediction alone."""

from collections.abc import Sequence
from typing import Any

from xref.base.dtypes import FLOATS
from xref.spec.problem import Problem
from xref.ttk.kernel import Kernel, Link, Remark
from xref.ttk.links import flag, number, only, pinned, words
from xref.ttk.table.shared import NOT_EMPTY, ONE_SHAPE, rank, unconfirmed


def _operands_differ(problem: Problem) -> bool:
    return len({array.shape for array in problem.data()[1:]}) > 1


def _loss(name: str, op: str, inputs: str, links: Sequence[Link], **fields: Any) -> Kernel:
    fields = {"limits": [ONE_SHAPE, NOT_EMPTY], **fields}
    return unconfirmed(name, op, inputs, links, dtypes=FLOATS, **fields)


def _gradient(name: str, op: str, inputs: str, links: Sequence[Link], *limits: Remark) -> Kernel:
    every = [Remark(ONE_SHAPE.text, _operands_differ), NOT_EMPTY, *limits]
    return _loss(name, f"{op}_backward", inputs, links, outputs=[0], limits=every)


_MODES = {mode: mode for mode in ("mean", "sum", "none")}
_REDUCTION = words("reduction", "mean", "", **_MODES)
_KL = [words("reduction", "mean", "", batchmean="batchmean", **_MODES), flag("log_target")]
_SMOOTH = [number("sigma", 1.0, "beta"), _REDUCTION]
_CLASSES = [_REDUCTION, number("ignore_index", -100)]
_ROWS = [rank(2), NOT_EMPTY]
_GRADIENT_LAST = "predict:1 label:2 dout:0"

KERNELS = [
    Kernel("kl_div_v2", "kl_div", "x target", _KL, dtypes=FLOATS, limits=[ONE_SHAPE]),
    _gradient("kl_div_loss_grad", "kl_div", "grad input target", _KL),
    _loss("mse_loss", "mse_loss", "predict label", [_REDUCTION], limits=[ONE_SHAPE]),
    _loss("mse_loss_v2", "mse_loss", "input target", [_REDUCTION]),
    _gradient("mse_loss_grad", "mse_loss", _GRADIENT_LAST, [_REDUCTION]),
    _loss("lp_loss", "l1_loss", "predict label", [only(p=1), _REDUCTION]),
    _gradient("l1_loss_grad", "l1_loss", "grads predict label", [_REDUCTION]),
    _loss("smooth_l1_loss_v2", "smooth_l1_loss", "predict label", _SMOOTH),
    _gradient("smooth_l1_loss_grad_v2", "smooth_l1_loss", _GRADIENT_LAST, _SMOOTH),
    _gradient(
        "smooth_l1_loss_grad",
        "smooth_l1_loss",
        _GRADIENT_LAST,
        [only(sigma=1.0), pinned(reduction="none")],
        Remark("a reduced loss", lambda problem: problem.attrs["reduction"] != "none"),
    ),
    _gradient("soft_margin_loss_grad", "soft_margin_loss", _GRADIENT_LAST, [_REDUCTION]),
    _loss(
        "binary_cross_entropy",
        "binary_cross_entropy",
        "x y weight?",
        [_REDUCTION],
        limits=[ONE_SHAPE],
    ),
    _gradient(
        "binary_cross_entropy_grad",
        "binary_cross_entropy",
        "x:1 y:2 grad_output:0 weight:3?",
        [_REDUCTION],
    ),
    _loss(
        "poisson_nll_loss",
        "poisson_nll_loss",
        "input_x target",
        [flag("log_input", True), flag("full"), number("eps", 1e-8), _REDUCTION],
    ),
    _loss("l2_loss", "l2_loss", "x", []),
    _loss("nll_loss", "nll_loss", "x target weight?", _CLASSES, outputs=[0, None], limits=_ROWS),
    _loss(
        "cross_entropy_loss",
        "cross_entropy",
        "input target weight?",
        [
            *_CLASSES,
            number("label_smoothing", 0.0),
            only(lse_square_scale_for_zloss=0.0, return_zloss=False),
        ],
        outputs=[0, None, None, None],
        limits=_ROWS,
    ),
    *(
        _loss(name, name, "features labels", [], outputs=[0, None], limits=_ROWS)
        for name in (
            "softmax_cross_entropy_with_logits",
            "sparse_softmax_cross_entropy_with_logits",
        )
    ),
]
