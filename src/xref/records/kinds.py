"""The kinds of finding, and what is known of each.

A plugin's convention or a stored database may name a kind that is not listed here. So a field that
holds a kind is a `str`, and is compared with `==` or `in`.
"""

from typing_extensions import Self

from xref.base.backports import StrEnum

_WIDEN = (
    "Compute in a wider dtype and round once at the end: "
    "f(x.astype(np.float64)).astype(x.dtype), or f(x.double()).to(x.dtype) in torch."
)


class Kind(StrEnum):
    """Each has its name, a sentence that explains it, and advice for the author of a golden."""

    sentence: str
    advice: str

    def __new__(cls, name: str, sentence: str = "", advice: str = "") -> Self:
        kind = str.__new__(cls, name)
        kind._value_, kind.sentence, kind.advice = name, sentence, advice
        return kind

    # The form of an answer.
    OUTPUT_COUNT = (
        "output_count",
        "The number of outputs is not the specified one.",
        "Return each of the operator's outputs, in order.",
    )
    OUTPUT_SHAPE = (
        "output_shape",
        "The output's shape is not the specified one.",
        "Return the output in its own shape: a harness that flattens hides the rest.",
    )
    OUTPUT_DTYPE = (
        "output_dtype",
        "The output's dtype is not the specified one.",
        "Convert the result to the output's dtype, with astype().",
    )
    TRUNCATION = "truncation"

    # Its values.
    ACCUMULATION = ("accumulation", "", _WIDEN)
    CANCELLATION = (
        "cancellation",
        "Digits are lost where the terms of the usual formula cancel.",
        _WIDEN,
    )
    DOUBLE_ROUNDING = (
        "double_rounding",
        "The value was rounded twice, first to float32.",
        "Round to the output dtype once, from the most precise value.",
    )
    HF32 = ("hf32", "", _WIDEN)
    ILL_CONDITIONED = (
        "ill_conditioned",
        "On this input a sound kernel's error may be large enough to hide a fault.",
        _WIDEN,
    )
    LIMIT = (
        "limit",
        "No standard fixes this value; the expected one is the limit or the usual choice.",
    )
    NAN_HANDLING = (
        "nan_handling",
        "A NaN or an infinity is mishandled.",
        "Let NaN and infinity take their course: do not clamp the input or mask by multiplying, "
        "and select with where() for the cases that the definition singles out.",
    )
    OVERFLOW = (
        "overflow",
        "An intermediate value overflows, and takes the result with it.",
        f"{_WIDEN} Where that overflows too, scale first or subtract the maximum.",
    )
    PROPERTY = ("property", "The answer lacks a property that every right answer has.")
    ROUNDING = (
        "rounding",
        "It has the error of a sound kernel in this dtype, which is too much for a golden.",
        _WIDEN,
    )
    ROUNDING_MODE = (
        "rounding_mode",
        "",
        "Round to nearest, as astype() does, and do not cut bits off.",
    )
    SIGNED_ZERO = (
        "signed_zero",
        "The sign of a zero is lost or ignored.",
        "Keep the sign of zero: write -x for 0 - x, and use copysign.",
    )
    TF32 = ("tf32", "", _WIDEN)
    UNDERFLOW = ("underflow", "An intermediate value underflows although the result fits.", _WIDEN)
    WRONG_VALUE = (
        "wrong_value",
        "No rounding, known convention or usual mistake accounts for the value.",
    )

    # Conventions that any operator may meet.
    PROMOTION = "promotion"
    SUBNORMAL_FLUSH = (
        "subnormal_flush",
        "",
        "If subnormal numbers matter, compute in float64 or with NumPy.",
    )

    # Conventions of single operators, each worded where it is declared.
    ABSOLUTE_VALUES = "absolute_values"
    BIASED_VARIANCE = "biased_variance"
    CROSSED_BOUNDS = "crossed_bounds"
    DEFAULT_EPSILON = "default_epsilon"
    EMPTY_SEGMENT = "empty_segment"
    EPSILON = "epsilon"
    INFINITE_OPERAND = "infinite_operand"
    LATE_CAST = "late_cast"
    MASKED_ROW = "masked_row"
    ORDER = "order"
    PARTIAL_WINDOW = "partial_window"
    RECOMPUTED_SCALE = "recomputed_scale"
    ROUNDED_LENGTH = "rounded_length"
    ROUNDED_LIMIT = "rounded_limit"
    ROUNDED_QUOTIENT = "rounded_quotient"
    THRESHOLD = "threshold"
    ZERO_POINT_FIRST = "zero_point_first"

    # Refusals, whose sentences name the framework and the dtype.
    BROADCAST_RANK = (
        "broadcast_rank",
        "",
        "TensorFlow broadcasts at most five dimensions. Flatten first: x, y = "
        "np.broadcast_arrays(x, y), compute on x.ravel() and y.ravel(), and reshape to x.shape.",
    )
    DTYPE_INTEROP = (
        "dtype_interop",
        "",
        "Pass the bits: t = torch.from_numpy(x.view(np.int16)).view(torch.bfloat16), and back "
        "with t.view(torch.int16).numpy().view(ml_dtypes.bfloat16). For float8 use a view as "
        "uint8. Or widen first: torch.from_numpy(x.astype(np.float32)).",
    )
    EMPTY_INPUT = (
        "empty_input",
        "",
        "Handle empty tensors first, and return an array of the result's shape.",
    )
    LAYOUT = (
        "layout",
        "",
        "Make the input contiguous first: np.ascontiguousarray(x), or x.contiguous().",
    )
    MIXED_DTYPES = ("mixed_dtypes", "", "Cast the inputs to their common dtype first.")
    NO_FUNCTION = "no_function"
    NO_GRADIENT = "no_gradient"
    NO_KERNEL = (
        "no_kernel",
        "",
        "The library has no CPU kernel for this dtype. Compute in a wider one, such as float32 or"
        " int64, and convert the result back.",
    )
    OPEN_REFUSAL = "open_refusal"
    RANK_LIMIT = (
        "rank_limit",
        "",
        "Merge neighbouring axes, or flatten, before calling the library.",
    )
    REFUSAL = "refusal"
    SCALAR_CONVERSION = (
        "scalar_conversion",
        "",
        "A scalar may arrive with shape (1,), as it always does in TTK. Read it with "
        "np.asarray(axis).item(), not int(axis).",
    )
    ZERO_RANK = ("zero_rank", "", "Begin with np.atleast_1d(x), and reshape the result.")

    # How a call ends, and whether it repeats.
    ACCEPTS_INVALID = (
        "accepts_invalid",
        "",
        "Raise an error here, so that no test can expect a value.",
    )
    CRASH = ("crash", "", "Handle this input before it reaches the library that dies on it.")
    INTERMITTENT = "intermittent"  # a crash that its case did not repeat
    MEMORY = ("memory", "", "Avoid the large intermediate, or raise --max-memory.")
    NONDETERMINISTIC = (
        "nondeterministic",
        "The same case gives other bits when it is run again.",
        "Draw no random numbers, and read no uninitialised memory (np.empty).",
    )
    THREAD_COUNT = ("thread_count", "The bits of the result change with the number of threads.")
    TIMEOUT = ("timeout", "", "Look for a loop that never ends, or raise --timeout.")

    # Faults of a golden script.
    ATTRIBUTE_IGNORED = (
        "attribute_ignored",
        "",
        "Take the attribute as a parameter and act on every value of it.",
    )
    BUILT_IN_ATTRIBUTE = (
        "built_in_attribute",
        "",
        "If that is not meant, change the formula or take the attribute.",
    )
    CALL_ORDER = (
        "call_order",
        "",
        "Keep no state between calls: no caches, counters or changed globals.",
    )
    CASE_SKIPPED = "case_skipped"
    ENVIRONMENT = ("environment", "", "Install what it imports, and audit it again.")
    GRAPH_MODE = (
        "graph_mode",
        "",
        "Do not count on eager mode: compute with NumPy or torch, or run the TensorFlow part "
        "inside `with tf.Graph().as_default(), tf.compat.v1.Session() as session:`.",
    )
    INPUT_CHANGED = (
        "input_changed",
        "",
        "Work on a copy: x = x.copy(), or x = x.clone() in torch.",
    )
    INTEGER_WIDTH = (
        "integer_width",
        "",
        "Wrap the result as the device does: result.astype(x.dtype).",
    )
    LOAD_ERROR = (
        "load_error",
        "",
        "Mend the script, so that it imports and defines what it registers.",
    )
    PROMOTE_PRECISION = (
        "promote_precision",
        "",
        "Widen only the narrow dtypes and leave float64 as it is: "
        "x.astype(np.promote_types(x.dtype, np.float32)).",
    )
    PROMOTE_MODE = (
        "promote_mode",
        "",
        "TTK's default comparison passes wider floats and golden_mode='Promote'. Compute the same "
        "function there, in the dtype that arrives.",
    )
    INPUT_FUNCTION = (
        "input_function",
        "",
        "Mend the input function, so that it takes each row and returns every input.",
    )
    DISAGREEMENT = (
        "disagreement",
        "",
        "Run both on this row, and mend the one that departs from the operator's definition.",
    )
    SATURATION = (
        "saturation",
        "",
        "If the device runs in its INF/NAN mode, let the result overflow: TTK clips it otherwise.",
    )
    SIDE_EFFECT = (
        "side_effect",
        "",
        "Restore the setting before returning. For a TensorFlow graph use `with "
        "tf.Graph().as_default():`, which leaves eager mode on for everyone else.",
    )


OF_FORM = (Kind.OUTPUT_COUNT, Kind.OUTPUT_SHAPE, Kind.OUTPUT_DTYPE)
# Sums and products fail in these ways alike across a family of operators.
OF_THE_ARITHMETIC = (Kind.ACCUMULATION, Kind.OVERFLOW, Kind.UNDERFLOW)
# The specification leaves the point open for a whole family.
OF_THE_SPECIFICATION = (Kind.LIMIT, Kind.OPEN_REFUSAL)
# Refusals of a tensor's shape or strides, whatever its dtype and values.
OF_THE_SHAPE = (Kind.LAYOUT, Kind.BROADCAST_RANK, Kind.RANK_LIMIT)
_OF_THE_INPUTS = (*OF_THE_SHAPE, Kind.DTYPE_INTEROP, Kind.MIXED_DTYPES)
# Refusals that have nothing to do with a case's values, so that no open point excuses them.
INDEPENDENT_OF_VALUES = (*_OF_THE_INPUTS, Kind.NO_GRADIENT, Kind.NO_KERNEL)
# These lie in the framework as a whole, and are one finding however many operators show them.
OF_THE_FRAMEWORK = (*_OF_THE_INPUTS, Kind.INTERMITTENT, Kind.SUBNORMAL_FLUSH, Kind.TRUNCATION)
UNSTEADY = (Kind.NONDETERMINISTIC, Kind.THREAD_COUNT)


def advice_on(kind: str) -> str:
    """Empty where there is none, as for a plugin's kind."""
    return next((known.advice for known in Kind if known == kind), "")
