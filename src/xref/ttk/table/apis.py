"""The aclnn and PyTorch functions that are one of the catalogue's operators.

Both follow PyTorch. An elementwise function is taken by its name, unless it is listed as different;
any other must be listed as the same, since the order of its tensors and its defaults matter.
"""

import re
from collections.abc import Mapping
from typing import Any

from xref import catalogue
from xref.errors import XrefError
from xref.spec import Operator
from xref.ttk.kernel import Unmapped

_PYTORCH = re.compile(r"torch\.((Tensor|nn\.functional|special|linalg|ops\.aten)\.)?(\w+)(\.\w+)?")
_DIFFERENT = {
    "aclnnEqual": "it compares whole tensors",
    "aclnnGelu": "its name does not say which form of GELU it is",
    "aclnnPow": "its name does not say which operand is the scalar",
    "torch.equal": "it compares whole tensors",
}
_SAME = """addbmm addmm addmv addr all amax amin any argmax argmin baddbmm bmm broadcast_to cat
    cdist cosine_similarity cumsum det dot flip group_norm kl_div l1_loss layer_norm linear
    logcumsumexp logsumexp masked_fill matmul mean mm mse_loss mv outer permute prod reduce_sum
    reshape rms_norm roll slogdet smooth_l1_loss softmax stack std sum topk trace tril triu var
    avg_pool1d avg_pool2d avg_pool3d avg_pool2d_backward avg_pool3d_backward adaptive_avg_pool2d
    adaptive_avg_pool3d conv1d conv2d conv3d log_softmax gather glu index_select logdet
    masked_select"""
_NO_AXES_IS_ALL = ("max", "mean", "min", "roll", "std", "sum", "var")
# PyTorch's defaults, where the catalogue has the array API's.
_DEFAULTS = {"std": {"correction": 1}, "var": {"correction": 1}}
_RENAMED = {"diagonal": "k", "dims": "axes", "keep_dim": "keepdims", "shifts": "shift"}
_IDLE = ("cube_math_type", "inplace")
# Arguments that the catalogue may lack, at the value that makes no difference.
_NEUTRAL = {"alpha": 1, "dtype": None, "out": None, "rounding_mode": None, "sorted": True}


def operator_for(api: str) -> Operator:
    """Raises `Unmapped` for a function that is not known to be one of the catalogue's."""
    outside = f"the operator {api} is outside xref's catalogue"
    if api.startswith("aclnn"):
        bare = api.removeprefix("aclnn").removeprefix("Inplace")
        reason = _DIFFERENT.get(f"aclnn{bare}")
    elif match := _PYTORCH.fullmatch(api):
        bare = match[3].removesuffix("_")
        reason = _DIFFERENT.get(f"torch.{bare}")
        if match[1] == "Tensor." and bare == "where":
            reason = "as a method it takes its tensors in another order"
    else:
        raise Unmapped(outside)
    if reason:
        raise Unmapped(f"{outside}: {reason}")
    try:
        op = catalogue.find({"SWhere": "where"}.get(bare, bare))
    except XrefError:
        raise Unmapped(outside) from None
    listed = catalogue.spelling_key(bare) in map(catalogue.spelling_key, _SAME.split())
    if not listed and (
        op.is_backward or not (op.derivation.base if op.derivation else op).elementwise
    ):
        raise Unmapped(f"{outside}: it is not known to take its arguments as {op.name} does")
    return op


def attributes_for(api: str, op: Operator, written: Mapping[str, Any]) -> dict[str, Any]:
    known = op.signature.attributes
    attrs: dict[str, Any] = dict(_DEFAULTS.get(op.name, {}))
    for spelling, value in written.items():
        name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", spelling).lower().removesuffix("_optional")
        if name not in known and _RENAMED.get(name) in known:
            name = _RENAMED[name]
        if name in _IDLE or (name not in known and name in _NEUTRAL and value == _NEUTRAL[name]):
            continue
        if name in ("dim", "dims") and value in ([], ()):
            if op.name not in _NO_AXES_IS_ALL:
                raise Unmapped(f"what {api} does with an empty {spelling} is not known")
            value = None
        if name == "divisor_override" and value == 0:
            value = None
        attrs[name] = value
    try:
        return op.signature.read_attributes(attrs)
    except XrefError as error:
        raise Unmapped(f"this call of {api} is outside xref's catalogue: {error}") from None
