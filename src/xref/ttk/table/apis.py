"""The aclnn and PyTorch functions that are one of the catalogue's operators.

Both follow PyTorch. An elementwise function is taken by its name, unless it is listed as different;
any other must be listed as the same, since the order of its tensors and its defaults matter.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from xref.base import dtypes
from xref.errors import Unmapped, XrefError
from xref.ops import catalogue
from xref.spec import Operator
from xref.ttk.kernel import check_declared_dtype

_PYTORCH = re.compile(r"torch\.((Tensor|nn\.functional|special|linalg|ops\.aten)\.)?(\w+)(\.\w+)?")
_DIFFERENT = {
    "aclnnGelu": "its name does not say which form of GELU it is",
    "aclnnPow": "its name does not say which operand is the scalar",
}
_SAME = """addbmm addmm addmv addr all amax amin any argmax argmin baddbmm bmm broadcast_to cat
    cdist cosine_similarity cumsum det dot flip group_norm kl_div l1_loss layer_norm linear
    logcumsumexp logsumexp masked_fill matmul mean mm mse_loss mv outer permute prod reduce_sum
    reshape rms_norm roll slogdet smooth_l1_loss softmax stack std sum topk trace tril triu var
    avg_pool1d avg_pool2d avg_pool3d avg_pool2d_backward avg_pool3d_backward adaptive_avg_pool2d
    adaptive_avg_pool3d conv1d conv2d conv3d log_softmax gather glu index_select logdet
    masked_select"""
# These take their kernels' tensors, in that order, and their attributes.
AS_KERNELS = {
    "aclnnDeepNorm": "deep_norm",
    "aclnnFusedCrossEntropyLossWithMaxSum": "fused_cross_entropy_loss_with_max_sum",
}
_GIVE_INDICES = ("argmax", "argmin", "topk")
_NO_AXES_IS_ALL = ("max", "mean", "min", "roll", "std", "sum", "var")
_IDLE = ("cube_math_type", "inplace")
# Arguments that the catalogue may lack, at the value that makes no difference.
_NEUTRAL = {"alpha": 1, "dtype": None, "out": None, "rounding_mode": None, "sorted": True}


def is_api(name: str) -> bool:
    return name.startswith(("aclnn", "torch."))


def snake_case(parameter: str) -> str:
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", parameter).lower().removesuffix("_optional")
    return "keepdim" if name == "keep_dim" else name


def is_different(api: str) -> bool:
    return api.replace("Inplace", "") in _DIFFERENT


def is_in_place(api: str) -> bool:
    return "Inplace" in api or any(part.endswith("_") for part in api.split("."))


def operator_for(api: str) -> Operator:
    """Raises `Unmapped` for a function that is not known to be one of the catalogue's."""
    outside = f"the operator {api} is outside xref's catalogue"
    if api.startswith("aclnn"):
        bare = api.removeprefix("aclnn").removeprefix("Inplace")
    elif match := _PYTORCH.fullmatch(api):
        bare = match[3].removesuffix("_")
    else:
        raise Unmapped(outside)
    if reason := _DIFFERENT.get(api.replace("Inplace", "")):
        raise Unmapped(f"{outside}: {reason}")
    if not (catalogue.spelled(bare) or bare == "SWhere"):
        raise Unmapped(outside)
    try:
        op = catalogue.function(api).op
    except XrefError as error:
        raise Unmapped(str(error)) from None
    listed = catalogue.spelling_key(bare) in map(catalogue.spelling_key, _SAME.split())
    if not listed and (
        op.is_backward or not (op.derivation.base if op.derivation else op).elementwise
    ):
        raise Unmapped(f"{outside}: it is not known to take its arguments as {op.name} does")
    return op


def attributes_for(
    api: str, op: Operator, written: Mapping[str, Any], dtype: str | None
) -> dict[str, Any]:
    """The catalogue's attributes for a call whose first tensor has this dtype."""
    if doubt := _doubt_about(api, op, written, dtype):
        raise Unmapped(f"this call of {api} is outside xref's catalogue: {doubt}")
    known = op.signature.attributes
    attrs: dict[str, Any] = {}
    for spelling, value in written.items():
        name = snake_case(spelling)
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
        return catalogue.function(api, attrs).attributes(attrs)
    except XrefError as error:
        raise Unmapped(f"this call of {api} is outside xref's catalogue: {error}") from None


def check_output_dtypes(api: str, declared: Sequence[str | None], ours: Sequence[str]) -> None:
    """These functions cast to the tensor that they write to, and the catalogue's do not."""
    gives_indices = operator_for(api).name in _GIVE_INDICES
    for theirs, own in zip(declared, ours, strict=False):
        alike = ("int32",) if gives_indices and own == "int64" else ()
        check_declared_dtype(api, theirs, own, alike)


def _doubt_about(
    api: str, op: Operator, written: Mapping[str, Any], dtype: str | None
) -> str | None:
    is_functional = ".functional." in api
    if op.name in ("softmax", "log_softmax") and is_functional and written.get("dim") is None:
        return "without dim, it chooses an axis by the rank"
    has_float = any(isinstance(written.get(bound), float) for bound in ("min", "max"))
    if op.name == "clip" and has_float and dtype not in dtypes.INEXACT:
        return "a float bound makes floats of integers"
    return None
