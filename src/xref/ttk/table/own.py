"""CANN's own operators. `xref.ops.cann` declares them in CANN's terms, so an entry adds little."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from xref.base.dtypes import COMPLEX, FLOATS, INTEGERS, REALS
from xref.ops import cann, catalogue
from xref.ttk.kernel import Kernel, Link, Remark
from xref.ttk.links import flag, idle, number, only, same, unsaid

_LOCKING = idle(use_locking=False)
_FULL_PRECISION = only(enable_hf32=False, offset_x=0)
_OPERANDS = "x1 x2 bias? -offset_w?"
_WITH_LOGITS = "logits_max sum_exp_logits predicted_logits -input? -weight? vocab_parallel_logits?"
_USUAL_ORDER = Remark(
    "an order between 1 and 2, or minus infinity",
    lambda problem: 1 < problem.attrs["order"] < 2 or problem.attrs["order"] < -1e38,
)


def _as_named(name: str, default: Any) -> Link:
    link = flag(name, default) if isinstance(default, bool) else same(name, default)
    return replace(link, write=lambda view: [{}] if view[name] is None else link.write(view))


def entry(name: str, *links: Link, op: str = "", inputs: str = "", **fields: Any) -> Kernel:
    """Its inputs and attributes are the formula's, but for those that are stated."""
    operator = catalogue.find(cann.PREFIX + (op or name))
    tensors, attributes = operator.signature.tensors, operator.signature.attributes
    linked = {own for link in links for own in link.ours}
    plain = [
        _as_named(own, known.default) for own, known in attributes.items() if own not in linked
    ]
    inputs = inputs or " ".join(t.name.rstrip("_") + "?" * t.optional for t in tensors)
    gives_list = tensors[0].is_list
    fields = {"dtypes": FLOATS, "gives_list": gives_list, "confirmed": False, **fields}
    return Kernel(name, operator.name, inputs, [*links, *plain], **fields)


def _entries(names: str, *links: Link, **fields: Any) -> Sequence[Kernel]:
    return [entry(name, *links, **fields) for name in names.split()]


KERNELS = [
    *_entries(
        """adam_apply_one adam_apply_one_with_decay apply_adam_w apply_ftrl chamfer_distance
        cross_entropy_sum_exp_and_index_logit deep_norm elu_grad foreach_add_scalar_list
        foreach_addcdiv_list foreach_addcmul_scalar_list foreach_div_scalar_list
        foreach_mul_scalar_list l1_loss_grad l2_normalize_grad layer_norm_grad_v3 log_softmax_grad
        lp_norm_update lp_norm_v2 mse_loss_grad mvn_v2 nll_loss_grad smooth_l1_loss_grad_v2
        softmax_grad sync_batch_norm_backward_elemt sync_batch_norm_backward_reduce"""
    ),
    *_entries(
        """batch_norm_grad_v3 bn_infer_grad bn_training_reduce bn_training_update_v2
        bn_training_update_v3 global_lp_pool group_norm_silu in_infer_v2""",
        layout="NCHW",
    ),
    entry("adam_apply_one_with_decay_assign", op="adam_apply_one_with_decay"),
    *_entries("add_rms_norm_cast foreach_non_finite_check_and_unscale"),
    entry("add_layer_norm", idle(additional_output=True)),
    entry("apply_adam", _LOCKING, op="apply_adam_d", outputs=[0]),
    entry("apply_adagrad_d", _LOCKING),
    entry("apply_adam_d", _LOCKING),
    entry(
        "cross_entropy_loss_grad",
        only(lse_square_scale_for_zloss=0.0),
        inputs="grad_loss log_prob target weight? -grad_zloss? -lse_for_zloss?",
    ),
    entry("foreach_addcmul_list", op="foreach_addcmul_scalar_list"),
    entry(
        "foreach_norm",
        number("scalar", ours="order"),
        inputs="x scalar=float32",
        limits=[_USUAL_ORDER],
    ),
    entry("fused_cross_entropy_loss_with_max_sum", only(label_smoothing=0.0), inputs=_WITH_LOGITS),
    entry("group_norm_grad", only(data_format="NCHW")),
    entry("inplace_apply_keras_momentum", _LOCKING),
    entry("lp_norm_update_v2", op="lp_norm_update"),
    entry("mat_mul_v3", _FULL_PRECISION, idle(opImplMode=1), op="mat_mul", inputs=_OPERANDS),
    entry(
        "batch_mat_mul_v3",
        _FULL_PRECISION,
        flag("adj_x1", ours="transpose_x1"),
        flag("adj_x2", ours="transpose_x2"),
        op="mat_mul",
        inputs=_OPERANDS,
    ),
    *_entries("sigmoid_grad tanh_grad", dtypes=COMPLEX),
    entry("softmax_grad_ext", only(keep_dims=True)),
    entry(
        "sparse_segment_sum_grad",
        number("output_dim0"),
        inputs="grad indices segment_ids output_dim0=int32",
    ),
    *_entries(
        """apply_proximal_adagrad sparse_apply_adadelta sparse_apply_adagrad_v2 sparse_apply_ftrl
        sparse_apply_ftrl_v2 sparse_apply_proximal_adagrad sparse_apply_rms_prop""",
        _LOCKING,
    ),
    *_entries("drop_out_do_mask stride_add"),
    entry("sparse_reshape", dtypes=INTEGERS),
    entry("tensor_equal", dtypes=REALS),
    entry("rms_norm_grad", unsaid("epsilon")),
]
