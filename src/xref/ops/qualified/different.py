"""The functions that depart from the operator of their name: namespaces, names, and how.

The tests call each one, but for those of `aclnn`, which otherwise follow PyTorch's.
"""

from xref.base.dtypes import ALL, COMPLEX, INEXACT
from xref.ops.qualified.function import Meaning
from xref.spec.signature import REQUIRED

_WHOLE = [name for name in ALL if name not in INEXACT]
_TORCH = "torch Tensor aten"

_FLOATS_ONLY = Meaning(other_dtypes=_WHOLE)
_KEEPS_NARROW_INTEGERS = Meaning(other_dtypes=[name for name in _WHOLE if "64" not in name])
_REAL_ONLY = Meaning(other_dtypes=COMPLEX)
_NEEDS_AXIS = Meaning(defaults={"axis": REQUIRED})
_NEEDS_DTYPE = Meaning(defaults={"dtype": REQUIRED})
_FIRST_AXIS = Meaning(defaults={"axis": 0})
_FIRST_TWO_AXES = Meaning(defaults={"axis1": 0, "axis2": 1})
_UNBIASED = Meaning(
    defaults={"correction": 1}, keywords={"unbiased": "correction"}, flags={"unbiased": (0, 1)}
)
_TF_LEAKY_RELU = Meaning(defaults={"negative_slope": 0.2}, keywords={"alpha": "negative_slope"})
_NO_THRESHOLD = Meaning(defaults={"threshold": float("inf")})
_APPROXIMATE = {"approximate": ("none", "tanh")}
_SIZE = {"size": "shape"}
_EYE = {"N": "n_rows", "M": "n_cols"}
_OTHER = {"other": "value"}

_PYTORCH = [
    (_TORCH, "std var", _UNBIASED),
    ("aten", "std.correction std.dim var.correction var.dim", _UNBIASED),
    ("torch aten", "std_mean var_mean", _UNBIASED),
    (_TORCH, "max", Meaning(with_axis="max_with_indices")),
    (_TORCH, "min", Meaning(with_axis="min_with_indices")),
    ("aten", "max.dim", Meaning("max_with_indices")),
    ("aten", "min.dim", Meaning("min_with_indices")),
    ("aten", "max.other", Meaning("maximum")),
    ("aten", "min.other", Meaning("minimum")),
    (_TORCH, "median nanmedian", Meaning(excludes={"axis": lambda axis: True})),
    (_TORCH, "argsort", Meaning(defaults={"stable": False})),
    (_TORCH, "sort", Meaning("sort_with_indices", defaults={"stable": False})),
    (_TORCH, "nonzero", Meaning("argwhere")),
    (_TORCH, "cross take_along_dim", _NEEDS_AXIS),
    (_TORCH, "diagonal", _FIRST_TWO_AXES),
    (_TORCH, "transpose", Meaning("swapaxes", keywords={"dim0": "axis1", "dim1": "axis2"})),
    ("aten", "transpose.int", Meaning("swapaxes", keywords={"dim0": "axis1", "dim1": "axis2"})),
    ("Tensor aten", "repeat", Meaning("tile", keywords={"repeats": "repetitions"})),
    (_TORCH, "clamp clip", Meaning(promoted_by=["min", "max"])),
    (_TORCH, "nansum", _FLOATS_ONLY),
    (_TORCH, "pinverse", Meaning(defaults={"rtol": 1e-15}, keywords={"rcond": "rtol"})),
    ("torch aten", "meshgrid", Meaning(defaults={"indexing": "ij"})),
    ("torch aten", "arange", Meaning(defaults={"dtype": REQUIRED}, keywords={"end": "stop"})),
    ("torch aten", "full", Meaning(defaults={"dtype": REQUIRED}, keywords=_SIZE)),
    ("torch aten", "ones zeros", Meaning(keywords=_SIZE)),
    ("torch aten", "adaptive_max_pool1d", Meaning("adaptive_max_pool1d_with_indices")),
    ("aten", "adaptive_max_pool2d", Meaning("adaptive_max_pool2d_with_indices")),
    ("aten", "adaptive_max_pool3d", Meaning("adaptive_max_pool3d_with_indices")),
    ("aten", "add.Scalar", Meaning("add_scalar", keywords=_OTHER, promoted_by=["value"])),
    ("aten", "sub.Scalar", Meaning("subtract_scalar", keywords=_OTHER, promoted_by=["value"])),
    ("aten", "mul.Scalar", Meaning("multiply_scalar", keywords=_OTHER, promoted_by=["value"])),
    ("aten", "div.Scalar", Meaning("divide_scalar", keywords=_OTHER)),
    ("aten", "pow.Tensor_Scalar", Meaning("pow_scalar", promoted_by=["exponent"])),
    ("torch F aten", "bilinear conv1d conv2d conv3d", _FLOATS_ONLY),
    ("torch aten", "einsum", _KEEPS_NARROW_INTEGERS),
    ("F", "fold hinge_embedding_loss l1_loss unfold", _FLOATS_ONLY),
    ("nn", "Fold HingeEmbeddingLoss L1Loss Unfold", _FLOATS_ONLY),
    ("F", "log_softmax softmax softmin", _NEEDS_AXIS),
    ("nn", "LogSoftmax Softmax Softmin", _NEEDS_AXIS),
    ("nn", "Flatten", Meaning(defaults={"start_dim": 1})),
    ("F", "batch_norm", Meaning(excludes={"training": bool})),
    ("F", "lp_pool1d lp_pool2d lp_pool3d", Meaning(excludes={"ceil_mode": bool})),
    ("nn", "LPPool1d LPPool2d LPPool3d", Meaning(excludes={"ceil_mode": bool})),
    (_TORCH, "equal", Meaning(refusal="it compares whole tensors")),
    (_TORCH, "select", Meaning(refusal="it takes a slice")),
    (_TORCH, "svd", Meaning(refusal="it gives V, and not its transpose")),
    (_TORCH, "unique_consecutive", Meaning(refusal="its outputs depend on its arguments")),
    ("torch aten", "kl_div", Meaning(refusal="it numbers its reductions, and by default has none")),
    ("torch aten", "range", Meaning(refusal="it includes its end")),
    ("Tensor aten", "unfold", Meaning(refusal="it slides a window along one axis")),
    ("aten", "slice", Meaning(refusal="it slices one axis, with a step")),
    ("Tensor", "where", Meaning(refusal="as a method it takes its tensors in another order")),
    ("F", "embedding embedding_bag", Meaning(refusal="it takes the indices before the weight")),
    ("aclnn", "gelu", Meaning(defaults={"approximate": REQUIRED})),
    ("aclnn", "flatten", Meaning(refusal="it always gives a matrix")),
    ("aclnn", "s_where", Meaning("where")),
    ("aclnn", "embedding kl_div", Meaning()),
]

_NUMPY_AND_JAX = [
    ("np jnp", "mod", Meaning("remainder")),
    (
        "np jnp",
        "clip",
        Meaning(keywords={"a_min": "min", "a_max": "max"}, promoted_by=["min", "max"]),
    ),
    ("np jnp", "diagonal", _FIRST_TWO_AXES),
    ("np jnp", "trace", Meaning(max_rank=2)),
    ("np jnp", "median", Meaning("quantile", defaults={"q": 0.5})),
    ("np jnp", "nanmedian", Meaning("nanquantile", defaults={"q": 0.5})),
    ("np jnp", "heaviside nanmax nanmin nanprod nansum rint", _FLOATS_ONLY),
    ("np jnp", "bincount", Meaning(other_dtypes=[name for name in ALL if name != "float64"])),
    ("np", "reciprocal", _FLOATS_ONLY),
    ("np", "argsort", Meaning(defaults={"stable": False})),
    ("np", "arange full", _NEEDS_DTYPE),
    ("np", "linspace ones zeros", Meaning(defaults={"dtype": "float64"})),
    ("np", "eye", Meaning(defaults={"dtype": "float64"}, keywords=_EYE)),
    ("np.linalg", "pinv", Meaning(defaults={"rtol": 1e-15})),
    (
        "jnp.linalg tf.linalg",
        "pinv",
        Meaning(defaults={"rtol": REQUIRED}, keywords={"rcond": "rtol"}),
    ),
    ("np.fft", "fftfreq rfftfreq", Meaning(defaults={"dtype": "float64"})),
    # JAX's default dtype depends on whether 64-bit types are on.
    ("jnp", "arange full linspace ones zeros", _NEEDS_DTYPE),
    ("jnp", "eye", Meaning(defaults={"dtype": REQUIRED}, keywords=_EYE)),
    ("jnp.fft", "fftfreq rfftfreq", _NEEDS_DTYPE),
    ("jnp", "cumprod cumsum cumulative_prod", _KEEPS_NARROW_INTEGERS),
    ("lax", "cumprod cumsum", Meaning(defaults={"axis": 0}, other_dtypes=_WHOLE)),
    ("lax", "cumlogsumexp", _FIRST_AXIS),
    ("lax", "div", _FLOATS_ONLY),
    ("lax", "reduce_prod reduce_sum", _KEEPS_NARROW_INTEGERS),
    ("lax", "max", Meaning("maximum")),
    ("lax", "min", Meaning("minimum")),
    ("jax.nn", "one_hot", _NEEDS_DTYPE),
    ("jax.nn", "relu6", _FLOATS_ONLY),
    ("jax.nn", "gelu", Meaning(defaults={"approximate": "tanh"}, flags=_APPROXIMATE)),
    ("jax.nn", "dot_product_attention", Meaning(refusal="it has the heads after the positions")),
    ("scipy.special jax.scipy.special", "log_softmax softmax", _NEEDS_AXIS),
    ("scipy.special jax.nn", "softplus", _NO_THRESHOLD),
]

_TENSORFLOW = [
    ("tf tf.math", "argmax argmin", _FIRST_AXIS),
    ("tf tf.math", "reduce_mean", _FLOATS_ONLY),
    ("tf tf.math", "reduce_prod reduce_sum", _KEEPS_NARROW_INTEGERS),
    ("tf tf.math", "cumsum", Meaning(defaults={"axis": 0}, other_dtypes=_WHOLE)),
    ("tf.math", "cumprod", Meaning(defaults={"axis": 0}, other_dtypes=_WHOLE)),
    ("tf.math", "cumulative_logsumexp", _FIRST_AXIS),
    ("tf.math", "bincount segment_mean", _FLOATS_ONLY),
    ("tf.math", "mod", Meaning("remainder")),
    ("tf", "gather", Meaning("gather_v2", excludes={"batch_dims": bool})),
    ("tf", "range", Meaning(defaults={"dtype": REQUIRED}, keywords={"limit": "stop"})),
    ("tf", "squeeze", Meaning(excludes={"axis": lambda axis: axis == []})),
    ("tf", "one_hot", Meaning(defaults={"dtype": "float32"}, keywords={"depth": "num_classes"})),
    ("tf.math tf.nn", "softplus", _NO_THRESHOLD),
    ("tf.raw_ops", "Softplus", _NO_THRESHOLD),
    ("tf.nn", "gelu", Meaning(flags=_APPROXIMATE)),
    ("tf.nn", "leaky_relu", _TF_LEAKY_RELU),
    ("tf.raw_ops", "LeakyRelu", _TF_LEAKY_RELU),
    ("tf.linalg", "diag", Meaning("diag_embed")),
    ("tf.linalg", "diag_part", Meaning("diagonal")),
    ("tf.linalg", "eigh eigvalsh slogdet", _REAL_ONLY),
    ("tf.linalg", "trace", _KEEPS_NARROW_INTEGERS),
    ("tf.raw_ops", "Cumprod Cumsum Prod Sum", _KEEPS_NARROW_INTEGERS),
    ("tf.raw_ops", "Div Mean SegmentMean", _FLOATS_ONLY),
    ("tf.raw_ops", "Diag", Meaning("tensor_diag")),
    ("tf.raw_ops", "Inv", Meaning("reciprocal", other_dtypes=_WHOLE)),
]

DIFFERENT = [*_PYTORCH, *_NUMPY_AND_JAX, *_TENSORFLOW]
