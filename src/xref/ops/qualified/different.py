"""The functions that depart from the operator of their name: namespaces, names, and how.

The tests call each one, but for those of `aclnn`, which otherwise follow PyTorch's.
"""

from xref.base.dtypes import ALL, COMPLEX, INEXACT
from xref.ops.qualified.function import Departure
from xref.spec.signature import REQUIRED

_WHOLE = [name for name in ALL if name not in INEXACT]
_TORCH = "torch Tensor aten"

_FLOATS_ONLY = Departure(other_dtypes=_WHOLE)
_KEEPS_NARROW_INTEGERS = Departure(other_dtypes=[name for name in _WHOLE if "64" not in name])
_REAL_ONLY = Departure(other_dtypes=COMPLEX)
_NEEDS_AXIS = Departure(defaults={"axis": REQUIRED})
_NEEDS_DTYPE = Departure(defaults={"dtype": REQUIRED})
_FIRST_AXIS = Departure(defaults={"axis": 0})
_FIRST_TWO_AXES = Departure(defaults={"axis1": 0, "axis2": 1})
_UNBIASED = Departure(
    defaults={"correction": 1}, keywords={"unbiased": "correction"}, flags={"unbiased": (0, 1)}
)
_TF_LEAKY_RELU = Departure(defaults={"negative_slope": 0.2}, keywords={"alpha": "negative_slope"})
_NO_THRESHOLD = Departure(defaults={"threshold": float("inf")})
_APPROXIMATE = {"approximate": ("none", "tanh")}
_SIZE = {"size": "shape"}
_EYE = {"N": "n_rows", "M": "n_cols"}
_OTHER = {"other": "value"}

_PYTORCH = [
    (_TORCH, "std var", _UNBIASED),
    ("aten", "std.correction std.dim var.correction var.dim", _UNBIASED),
    ("torch aten", "std_mean var_mean", _UNBIASED),
    (_TORCH, "max", Departure(with_axis="max_with_indices")),
    (_TORCH, "min", Departure(with_axis="min_with_indices")),
    ("aten", "max.dim", Departure("max_with_indices")),
    ("aten", "min.dim", Departure("min_with_indices")),
    ("aten", "max.other", Departure("maximum")),
    ("aten", "min.other", Departure("minimum")),
    (_TORCH, "median nanmedian", Departure(excludes={"axis": lambda axis: True})),
    (_TORCH, "argsort", Departure(defaults={"stable": False})),
    (_TORCH, "sort", Departure("sort_with_indices", defaults={"stable": False})),
    (_TORCH, "nonzero", Departure("argwhere")),
    (_TORCH, "cross take_along_dim", _NEEDS_AXIS),
    (_TORCH, "diagonal", _FIRST_TWO_AXES),
    (_TORCH, "transpose", Departure("swapaxes", keywords={"dim0": "axis1", "dim1": "axis2"})),
    ("aten", "transpose.int", Departure("swapaxes", keywords={"dim0": "axis1", "dim1": "axis2"})),
    ("Tensor aten", "repeat", Departure("tile", keywords={"repeats": "repetitions"})),
    (_TORCH, "clamp clip", Departure(promoted_by=["min", "max"])),
    (_TORCH, "nansum", _FLOATS_ONLY),
    (_TORCH, "pinverse", Departure(defaults={"rtol": 1e-15}, keywords={"rcond": "rtol"})),
    ("torch aten", "meshgrid", Departure(defaults={"indexing": "ij"})),
    ("torch aten", "arange", Departure(defaults={"dtype": REQUIRED}, keywords={"end": "stop"})),
    ("torch aten", "full", Departure(defaults={"dtype": REQUIRED}, keywords=_SIZE)),
    ("torch aten", "ones zeros", Departure(keywords=_SIZE)),
    ("torch aten", "adaptive_max_pool1d", Departure("adaptive_max_pool1d_with_indices")),
    ("aten", "adaptive_max_pool2d", Departure("adaptive_max_pool2d_with_indices")),
    ("aten", "adaptive_max_pool3d", Departure("adaptive_max_pool3d_with_indices")),
    ("aten", "add.Scalar", Departure("add_scalar", keywords=_OTHER, promoted_by=["value"])),
    ("aten", "sub.Scalar", Departure("subtract_scalar", keywords=_OTHER, promoted_by=["value"])),
    ("aten", "mul.Scalar", Departure("multiply_scalar", keywords=_OTHER, promoted_by=["value"])),
    ("aten", "div.Scalar", Departure("divide_scalar", keywords=_OTHER)),
    ("aten", "pow.Tensor_Scalar", Departure("pow_scalar", promoted_by=["exponent"])),
    ("torch F aten", "bilinear conv1d conv2d conv3d", _FLOATS_ONLY),
    ("torch aten", "einsum", _KEEPS_NARROW_INTEGERS),
    ("F", "fold hinge_embedding_loss l1_loss unfold", _FLOATS_ONLY),
    ("nn", "Fold HingeEmbeddingLoss L1Loss Unfold", _FLOATS_ONLY),
    ("F", "log_softmax softmax softmin", _NEEDS_AXIS),
    ("nn", "LogSoftmax Softmax Softmin", _NEEDS_AXIS),
    ("nn", "Flatten", Departure(defaults={"start_dim": 1})),
    ("F", "batch_norm", Departure(excludes={"training": bool})),
    ("F", "lp_pool1d lp_pool2d lp_pool3d", Departure(excludes={"ceil_mode": bool})),
    ("nn", "LPPool1d LPPool2d LPPool3d", Departure(excludes={"ceil_mode": bool})),
    (_TORCH, "equal", Departure(refusal="it compares whole tensors")),
    (_TORCH, "select", Departure(refusal="it takes a slice")),
    (_TORCH, "svd", Departure(refusal="it gives V, and not its transpose")),
    (_TORCH, "unique_consecutive", Departure(refusal="its outputs depend on its arguments")),
    (
        "torch aten",
        "kl_div",
        Departure(refusal="it numbers its reductions, and by default has none"),
    ),
    ("torch aten", "range", Departure(refusal="it includes its end")),
    ("Tensor aten", "unfold", Departure(refusal="it slides a window along one axis")),
    ("aten", "slice", Departure(refusal="it slices one axis, with a step")),
    ("Tensor", "where", Departure(refusal="as a method it takes its tensors in another order")),
    ("F", "embedding embedding_bag", Departure(refusal="it takes the indices before the weight")),
    ("aclnn", "gelu", Departure(defaults={"approximate": REQUIRED})),
    ("aclnn", "flatten", Departure(refusal="it always gives a matrix")),
    ("aclnn", "s_where", Departure("where")),
    ("aclnn", "embedding kl_div", Departure()),
]

_NUMPY_AND_JAX = [
    ("np jnp", "mod", Departure("remainder")),
    (
        "np jnp",
        "clip",
        Departure(keywords={"a_min": "min", "a_max": "max"}, promoted_by=["min", "max"]),
    ),
    ("np jnp", "diagonal", _FIRST_TWO_AXES),
    ("np jnp", "trace", Departure(max_rank=2)),
    ("np jnp", "median", Departure("quantile", defaults={"q": 0.5})),
    ("np jnp", "nanmedian", Departure("nanquantile", defaults={"q": 0.5})),
    ("np jnp", "heaviside nanmax nanmin nanprod nansum rint", _FLOATS_ONLY),
    ("np jnp", "bincount", Departure(other_dtypes=[name for name in ALL if name != "float64"])),
    ("np", "reciprocal", _FLOATS_ONLY),
    ("np", "argsort", Departure(defaults={"stable": False})),
    ("np", "arange full", _NEEDS_DTYPE),
    ("np", "linspace ones zeros", Departure(defaults={"dtype": "float64"})),
    ("np", "eye", Departure(defaults={"dtype": "float64"}, keywords=_EYE)),
    ("np.linalg", "pinv", Departure(defaults={"rtol": 1e-15})),
    (
        "jnp.linalg tf.linalg",
        "pinv",
        Departure(defaults={"rtol": REQUIRED}, keywords={"rcond": "rtol"}),
    ),
    ("np.fft", "fftfreq rfftfreq", Departure(defaults={"dtype": "float64"})),
    # JAX's default dtype depends on whether 64-bit types are on.
    ("jnp", "arange full linspace ones zeros", _NEEDS_DTYPE),
    ("jnp", "eye", Departure(defaults={"dtype": REQUIRED}, keywords=_EYE)),
    ("jnp.fft", "fftfreq rfftfreq", _NEEDS_DTYPE),
    ("jnp", "cumprod cumsum cumulative_prod", _KEEPS_NARROW_INTEGERS),
    ("lax", "cumprod cumsum", Departure(defaults={"axis": 0}, other_dtypes=_WHOLE)),
    ("lax", "cumlogsumexp", _FIRST_AXIS),
    ("lax", "div", _FLOATS_ONLY),
    ("lax", "reduce_prod reduce_sum", _KEEPS_NARROW_INTEGERS),
    ("lax", "max", Departure("maximum")),
    ("lax", "min", Departure("minimum")),
    ("jax.nn", "one_hot", _NEEDS_DTYPE),
    ("jax.nn", "relu6", _FLOATS_ONLY),
    ("jax.nn", "gelu", Departure(defaults={"approximate": "tanh"}, flags=_APPROXIMATE)),
    ("jax.nn", "dot_product_attention", Departure(refusal="it has the heads after the positions")),
    ("scipy.special jax.scipy.special", "log_softmax softmax", _NEEDS_AXIS),
    ("scipy.special jax.nn", "softplus", _NO_THRESHOLD),
]

_TENSORFLOW = [
    ("tf tf.math", "argmax argmin", _FIRST_AXIS),
    ("tf tf.math", "reduce_mean", _FLOATS_ONLY),
    ("tf tf.math", "reduce_prod reduce_sum", _KEEPS_NARROW_INTEGERS),
    ("tf tf.math", "cumsum", Departure(defaults={"axis": 0}, other_dtypes=_WHOLE)),
    ("tf.math", "cumprod", Departure(defaults={"axis": 0}, other_dtypes=_WHOLE)),
    ("tf.math", "cumulative_logsumexp", _FIRST_AXIS),
    ("tf.math", "bincount segment_mean", _FLOATS_ONLY),
    ("tf.math", "mod", Departure("remainder")),
    ("tf", "gather", Departure("gather_v2", excludes={"batch_dims": bool})),
    ("tf", "range", Departure(defaults={"dtype": REQUIRED}, keywords={"limit": "stop"})),
    ("tf", "squeeze", Departure(excludes={"axis": lambda axis: axis == []})),
    ("tf", "one_hot", Departure(defaults={"dtype": "float32"}, keywords={"depth": "num_classes"})),
    ("tf.math tf.nn", "softplus", _NO_THRESHOLD),
    ("tf.raw_ops", "Softplus", _NO_THRESHOLD),
    ("tf.nn", "gelu", Departure(flags=_APPROXIMATE)),
    ("tf.nn", "leaky_relu", _TF_LEAKY_RELU),
    ("tf.raw_ops", "LeakyRelu", _TF_LEAKY_RELU),
    ("tf.linalg", "diag", Departure("diag_embed")),
    ("tf.linalg", "diag_part", Departure("diagonal")),
    ("tf.linalg", "eigh eigvalsh slogdet", _REAL_ONLY),
    ("tf.linalg", "trace", _KEEPS_NARROW_INTEGERS),
    ("tf.raw_ops", "Cumprod Cumsum Prod Sum", _KEEPS_NARROW_INTEGERS),
    ("tf.raw_ops", "Div Mean SegmentMean", _FLOATS_ONLY),
    ("tf.raw_ops", "Diag", Departure("tensor_diag")),
    ("tf.raw_ops", "Inv", Departure("reciprocal", other_dtypes=_WHOLE)),
]

DIFFERENT = [*_PYTORCH, *_NUMPY_AND_JAX, *_TENSORFLOW]
