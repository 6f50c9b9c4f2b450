"""What to do about each kind of finding, and the refusals that their message alone explains."""

import re

_WIDEN = (
    "Compute in a wider dtype and round once at the end: "
    "f(x.astype(np.float64)).astype(x.dtype), or f(x.double()).to(x.dtype) in torch."
)
_ADVICE = {
    "accepts_invalid": "Raise an error here, so that no test can expect a value.",
    "accumulation": _WIDEN,
    "attribute_ignored": "Take the attribute as a parameter and act on every value of it.",
    "broadcast_rank": "TensorFlow broadcasts at most five dimensions. Flatten first: "
    "x, y = np.broadcast_arrays(x, y), compute on x.ravel() and y.ravel(), and reshape to x.shape.",
    "built_in_attribute": "If that is not meant, change the formula or take the attribute.",
    "call_order": "Keep no state between calls: no caches, counters or changed globals.",
    "cancellation": _WIDEN,
    "crash": "Handle this input before it reaches the library that dies on it.",
    "double_rounding": "Round to the output dtype once, from the most precise value.",
    "dtype_interop": "Pass the bits: t = torch.from_numpy(x.view(np.int16)).view(torch.bfloat16), "
    "and back with t.view(torch.int16).numpy().view(ml_dtypes.bfloat16). For float8 use a view as "
    "uint8. Or widen first: torch.from_numpy(x.astype(np.float32)).",
    "empty_input": "Handle empty tensors first, and return an array of the result's shape.",
    "environment": "Install what it imports, and audit it again.",
    "graph_mode": "Do not count on eager mode: compute with NumPy or torch, or run the TensorFlow "
    "part inside `with tf.Graph().as_default(), tf.compat.v1.Session() as session:`.",
    "hf32": _WIDEN,
    "ill_conditioned": _WIDEN,
    "input_changed": "Work on a copy: x = x.copy(), or x = x.clone() in torch.",
    "integer_width": "Wrap the result as the device does: result.astype(x.dtype).",
    "layout": "Make the input contiguous first: np.ascontiguousarray(x), or x.contiguous().",
    "load_error": "Mend the script, so that it imports and defines what it registers.",
    "memory": "Avoid the large intermediate, or raise --max-memory.",
    "mixed_dtypes": "Cast the inputs to their common dtype first.",
    "nan_handling": "Let NaN and infinity take their course: do not clamp the input or mask by "
    "multiplying, and select with where() for the cases that the definition singles out.",
    "no_kernel": "The library has no CPU kernel for this dtype. Compute in a wider one, such as "
    "float32 or int64, and convert the result back.",
    "nondeterministic": "Draw no random numbers, and read no uninitialised memory (np.empty).",
    "output_count": "Return each of the operator's outputs, in order.",
    "output_dtype": "Convert the result to the output's dtype, with astype().",
    "output_shape": "Return the output in its own shape: a harness that flattens hides the rest.",
    "overflow": f"{_WIDEN} Where that overflows too, scale first or subtract the maximum.",
    "promote_precision": "Widen only the narrow dtypes and leave float64 as it is: "
    "x.astype(np.promote_types(x.dtype, np.float32)).",
    "rank_limit": "Merge neighbouring axes, or flatten, before calling the library.",
    "rounding": _WIDEN,
    "rounding_mode": "Round to nearest, as astype() does, and do not cut bits off.",
    "scalar_conversion": "A scalar may arrive with shape (1,), as it always does in TTK. "
    "Read it with np.asarray(axis).item(), not int(axis).",
    "side_effect": "Restore the setting before returning. For a TensorFlow graph use "
    "`with tf.Graph().as_default():`, which leaves eager mode on for everyone else.",
    "signed_zero": "Keep the sign of zero: write -x for 0 - x, and use copysign.",
    "subnormal_flush": "If subnormal numbers matter, compute in float64 or with NumPy.",
    "tf32": _WIDEN,
    "timeout": "Look for a loop that never ends, or raise --timeout.",
    "underflow": _WIDEN,
    "zero_rank": "Begin with np.atleast_1d(x), and reshape the result.",
}
_TELLING_MESSAGES = {
    "dtype_interop": (
        r"can't convert np.ndarray of type|unsupported ScalarType",
        "torch and NumPy cannot exchange this dtype directly.",
    ),
    "scalar_conversion": (
        r"only (0-dimensional|integer scalar) arrays can be converted",
        "It takes an array of shape (1,) for a Python number, which NumPy refuses.",
    ),
}


def advice_for(kind: str, op: str | None) -> str:
    if kind in _ADVICE or op is None:
        return _ADVICE.get(kind, "Run the golden on this case, and mend the line that fails.")
    return (
        f"Compare it with the definition, `xref ops {op}`; `xref golden {op}` gives right values."
    )


def told_by(message: str) -> tuple[str, str] | None:
    """The kind of a refusal and its sentence, where the error's own words settle it."""
    for kind, (pattern, cause) in _TELLING_MESSAGES.items():
        if re.search(pattern, message):
            return kind, cause
    return None
