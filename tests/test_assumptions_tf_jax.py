"""Cases on which a route once had TensorFlow or JAX blamed, or credited, for its own doing."""

from math import inf

import pytest

from support import case, literal, trail
from xref.engine import materialise
from xref.engine.routes import Step, bindings_of, request_for
from xref.records.case import Input
from xref.runtime.pool import references_named


def floats(*shape):
    return Input(shape, "float32")


def indices(values):
    return literal(values, "int64")


IMAGE, KERNEL, ROW, MATRIX = floats(1, 2, 4, 4), floats(2, 2, 3, 3), floats(3), floats(3, 3)
CUT = [literal([1.0, 2.0]), literal([True, False], "bool")]
NATIVE, COMPOSED = [("native", "ok")], [("composite", "ok")]
NOT_ASKED = []

# The reference, the case, and its attempts.
CASES = {
    "an integer attribute beyond float32": (
        "tf",
        case("hardtanh", literal([2**30], "int32"), max_val=2.0**24 + 1),
        COMPOSED,
    ),
    "a negative eps bounds nothing": ("tf", case("normalize", MATRIX, eps=-10.0), COMPOSED),
    "an eps whose square underflows": (
        "tf",
        case("normalize", literal([[0.0, 0.0]], "float16"), eps=1e-4),
        COMPOSED,
    ),
    "an eps whose square overflows": (
        "tf",
        case("normalize", literal([[3.0, 4.0]], "float16"), eps=300.0),
        COMPOSED,
    ),
    "the default eps in float16": (
        "tf",
        case("normalize", literal([[0.0, 2.0]], "float16")),
        NATIVE,
    ),
    "values with a spare leading axis": (
        "tf",
        case("index_put", ROW, (indices([2, 0]),), floats(1, 2)),
        NATIVE,
    ),
    "a histogram of a scalar": ("tf", case("histc", literal(0.3), bins=3, max=1), COMPOSED),
    "a histogram over its own range": ("tf", case("histc", literal([0, 1, 7]), bins=2), COMPOSED),
    "the exponent of a subnormal": (
        "tf",
        case("frexp", literal([5e-324, -1e-310, 3.0], "float64")),
        COMPOSED,
    ),
    "more frequencies than float16 counts": (
        "tf",
        case("rfftfreq", n=70_000, dtype="float16"),
        COMPOSED,
    ),
    "a distance of negative order": ("tf", case("pairwise_distance", ROW, ROW, p=-1), COMPOSED),
    "the largest of no distances": (
        "tf",
        case("cdist", floats(2, 0), floats(2, 0), p=inf),
        NOT_ASKED,
    ),
    "a beta that float32 rounds to 1": (
        "tf",
        case("adam_step", ROW, ROW, ROW, ROW, beta2=1 - 1e-9),
        COMPOSED,
    ),
    "a product whose updates alone overflow": (
        "tf",
        case("index_reduce", literal([1e-30]), indices([0, 0]), literal([1e30] * 2), reduce="prod"),
        COMPOSED,
    ),
    "a subnormal that no product names": (
        "tf",
        case("scatter_reduce", literal([1e-40, 2]), indices([1]), literal([3]), reduce="prod"),
        COMPOSED,
    ),
    "integers up to a fraction": ("tf", case("arange", start=4.5, dtype="int32"), NOT_ASKED),
    "a float that NumPy lacks": ("tf", case("sinc", literal([0.5], "bfloat16")), COMPOSED),
    "a bag of 8-bit indices": (
        "tf",
        case("embedding_bag", MATRIX, literal([[0, 2]], "uint8")),
        COMPOSED,
    ),
    **{
        f"a class that is -100 in 8 bits in {name}": (
            name,
            case("nll_loss", floats(2, 200), literal([156, 3], "uint8")),
            COMPOSED,
        )
        for name in ("tf", "jax")
    },
    "more classes than the labels' dtype counts": (
        "jax",
        case("sparse_softmax_cross_entropy_with_logits", floats(1, 200), literal([100], "int8")),
        COMPOSED,
    ),
    # Invalid cases, which the route turned into valid calls.
    "a pooling with padding for no axis": (
        "tf",
        case("avg_pool2d", IMAGE, kernel_size=2, padding=[]),
        NOT_ASKED,
    ),
    "a pooling with a stride of 0": (
        "tf",
        case("max_pool2d", IMAGE, kernel_size=2, stride=0),
        NATIVE,
    ),
    "a pooling with no kernel": ("tf", case("max_pool2d", IMAGE, kernel_size=[]), NOT_ASKED),
    "a convolution with no stride": ("tf", case("conv2d", IMAGE, KERNEL, stride=[]), NOT_ASKED),
    "blocks with too many strides": (
        "tf",
        case("unfold", IMAGE, kernel_size=2, stride=[1] * 4),
        NOT_ASKED,
    ),
    **{
        f"same padding with a stride in {name}": (
            name,
            case("conv2d", IMAGE, KERNEL, padding="same", stride=2),
            NOT_ASKED,
        )
        for name in ("tf", "jax")
    },
    "a vector as a kernel": ("jax", case("conv_transpose2d", IMAGE, ROW), NOT_ASKED),
    "a scalar with channels": ("tf", case("local_response_norm", floats(), size=3), NOT_ASKED),
    "an infinite correction": ("tf", case("var", ROW, correction=inf), NOT_ASKED),
    "a real total of complex numbers": (
        "tf",
        case("sum", Input((3,), "complex64"), dtype="float32"),
        NOT_ASKED,
    ),
    "complex frequencies": ("tf", case("fftfreq", n=4, dtype="complex64"), NOT_ASKED),
    "a negative count of the smallest": ("jax", case("topk", ROW, k=-1, largest=False), NOT_ASKED),
    # Whose function it is.
    "a product with a vector": ("tf", case("matmul", MATRIX, ROW), COMPOSED),
    "a product of matrices": ("tf", case("matmul", MATRIX, MATRIX), NATIVE),
    "a solution for a vector": ("tf", case("solve", MATRIX, ROW), COMPOSED),
    "a cross product that broadcasts": ("tf", case("cross", MATRIX, ROW), COMPOSED),
    "a total in another dtype": ("tf", case("sum", ROW, dtype="float64"), COMPOSED),
    "a scan with its start": ("tf", case("cumulative_sum", ROW, include_initial=True), COMPOSED),
    "differences after a prefix": ("tf", case("diff", ROW, ROW), COMPOSED),
    "points short of the stop": (
        "tf",
        case("linspace", start=0, stop=1, num=4, endpoint=False),
        COMPOSED,
    ),
    "a search through a sorter": (
        "tf",
        case("searchsorted", literal([2, 1]), ROW, indices([1, 0])),
        COMPOSED,
    ),
    "a reduced loss": ("tf", case("binary_cross_entropy_with_logits", ROW, ROW), COMPOSED),
    "a padded maximum": ("tf", case("max_pool2d", IMAGE, kernel_size=3, padding=1), NATIVE),
    "decimal places": ("tf", case("round", literal([1.26]), decimals=1), NATIVE),
    "blocks": ("jax", case("unfold", IMAGE, kernel_size=[2, 3], padding=1), NATIVE),
    "AMSGrad": ("tf", case("adam_step", *[ROW] * 5, step=1000, lr=0.1), NATIVE),
}
# Compositions that read their inputs' values, and so cannot be compiled.
ANGLES = floats(3, 1)
ROTARY = case("rotary_embedding", floats(1, 1, 2, 2), ANGLES, ANGLES, indices([[0, 2]]))
READING_VALUES = [
    ("tf", "xla", ROTARY),
    ("jax", "jit", ROTARY),
    ("jax", "jit", case("nll_loss", MATRIX, indices([0, 1, 2]))),
    ("jax", "jit", case("embedding_bag", MATRIX, indices([[0, 1]]))),
    ("jax", "jit", case("one_hot", indices([0, 1]))),
    ("jax", "jit", case("reverse_sequence", MATRIX, indices([0, 1, 2]))),
    ("jax", "jit", case("masked_scatter", *CUT, ROW)),
    ("jax", "jit", case("histc", ROW)),
    ("jax", "jit", case("segment_mean", ROW, indices([0, 0, 1]))),
    ("jax", "jit", case("unique_consecutive", ROW)),
]


@pytest.mark.parametrize("name", CASES)
def test_the_verdict_is_the_frameworks_own(compare, name):
    reference, made, attempts = CASES[name]
    result = compare(made, [reference])

    assert trail(result, reference) == attempts
    assert not result.references[reference].adapter_errors


def test_a_scatter_that_kills_tensorflow_is_a_crash(compare):
    # The case is invalid: the rows of the updates are longer than those of the variable.
    made = case("scatter_update", floats(5, 0), indices([1, 2]), floats(2, 3))

    assert trail(compare(made, ["tf"]), "tf") == [("native", "crash")]


def test_a_zero_attribute_keeps_its_sign_after_the_other_zero(compare):
    for zero in (0.0, -0.0, 0.0):
        assert trail(compare(case("masked_fill", *CUT, value=zero), ["tf"]), "tf") == COMPOSED


@pytest.mark.parametrize(
    ("name", "mode", "made"), READING_VALUES, ids=lambda x: getattr(x, "op", x)
)
def test_a_compiler_is_not_blamed_for_a_route_that_reads_values(engine, name, mode, made):
    # A reference with this mode would be one more process, and one more import.
    (worker,), problem = engine.started(references_named([name])), materialise(made)
    step = Step(bindings_of(problem.op, worker.handshake())[0], mode=mode)

    assert worker.run(request_for(step, problem)).outcome == "no_route"
