"""JAX functions as references: the graph's exact answer is what JAX itself gives."""

import inspect

import numpy as np
import pytest

import xref
from xref.errors import XrefError

jax = pytest.importorskip("jax")

import jax.numpy as jnp  # noqa: E402
from jax import lax, nn  # noqa: E402

from xref_adapters.jax_adapter.tracing import primitives, tracer  # noqa: E402

RNG = np.random.default_rng(0)
X, Y = map(jnp.asarray, RNG.standard_normal((2, 4, 6)).astype("float32"))
BOX = jnp.asarray(RNG.standard_normal((2, 4, 5)).astype("float32"))
SQUARE = jnp.asarray(np.asarray(X) @ np.asarray(X).T + 4 * np.eye(4, dtype="float32"))
WHOLE = jnp.asarray(RNG.integers(0, 4, (4, 6)).astype("int32"))


def assert_follows(function, *args):
    """Also against plain tolerances, as a graph that leaves all open would match anything."""
    unoptimised = {"xla_backend_optimization_level": 0}  # it compiles sooner
    own = [
        *map(np.asarray, jax.tree.leaves(jax.jit(function, compiler_options=unoptimised)(*args)))
    ]
    exact = jax.tree.leaves(xref.golden(function, *args))
    assert [(x.shape, x.dtype) for x in exact] == [(x.shape, x.dtype) for x in own]
    for n, (want, got) in enumerate(zip(exact, own, strict=True)):
        tolerance = 5e-2 if got.itemsize == 2 else 1e-4
        np.testing.assert_allclose(got, want, tolerance, tolerance, err_msg=f"output {n}")
    xref.assert_matches(own if own[1:] else own[0], function, *args)


def nodes_of(function, *args):
    graph = tracer.trace(function, args, {}).graph
    return graph.giving(*graph.outputs).nodes


def arithmetic(x, y, b, s, n):
    yield from (2 - x, x**3, x**-1, x**2, abs(x) ** 0.3, 2**x, x % 0.3, x // 0.3, x + n, n / 2)
    yield from (
        n // 2,
        lax.div(n - 2, n + 1),
        n**3,
        n << 1,
        -n >> 1,
        lax.shift_right_logical(-n, n),
    )
    yield from (~n, n & 1, (x > 0) ^ (y <= 0), ~(n == 1), jnp.round(x), lax.round(n / 2 - 1))
    yield from (jnp.where(x > 0, x, 0.7), lax.select_n(n % 3, x, y, -x), jnp.clip(x, -0.5, y))
    yield from (
        lax.clamp(np.float32(-0.5), x, np.float32(0.5)),
        (x * 9).astype("int8"),
        x.astype("bfloat16") * 0.1,
    )
    yield from (
        jnp.isnan(x),
        jnp.isfinite(x),
        abs(x + 1j * y),
        (x * 2j).imag,
        lax.polygamma(np.float32(1), s**2),
    )
    yield from (jnp.copysign(x, y[0]), jnp.signbit(x), jnp.hypot(x, y))


def activations(x, y, b, s, n):
    yield from (nn.softmax(x), nn.log_softmax(x, 0), nn.logsumexp(x, 1), nn.gelu(x), nn.relu(x))
    yield from (nn.silu(x), nn.softplus(x), nn.elu(x), nn.gelu(x, False), nn.one_hot(n, 4))
    yield from (nn.standardize(x), nn.softmax(x, where=n > 0), nn.glu(x), nn.hard_swish(x))
    yield nn.dot_product_attention(b[None], b[None] * 2, b[None] + 1, is_causal=True)


def layout(x, y, b, s, n):
    yield from (x.T, x.reshape(3, 8, order="F"), x[None].squeeze(), x[::-1, 1:5:2], jnp.tile(x, 2))
    yield from (jnp.stack([x, y], 1), jnp.concatenate([x, n], 1), *jnp.split(x, [1, 4], 1))
    yield from (*jnp.unstack(b, axis=0), jnp.tril(x), jnp.roll(x, 2, 1), jnp.repeat(x, 2, 0))
    yield from (
        jnp.pad(x, 1, constant_values=0.1),
        jnp.pad(x, 2, "reflect"),
        jnp.eye(3),
        jnp.ones(2),
    )
    yield from (lax.pad(x, y[0, 0], [(1, -1, 1), (-2, 0, 2)]), jnp.diag(s), jnp.linspace(0, 1, 5))


def reductions(x, y, b, s, n):
    yield from (
        x.sum(),
        x.mean(1),
        x.var(0, ddof=1),
        n.sum(0),
        x.prod(1),
        x.max(1),
        n.min(),
        n.all(0),
    )
    yield from (x.argmax(1), (x > 0).argmin(), x.cumsum(1), n.cumprod(1), lax.cummax(x, 1, True))
    yield from (lax.cumlogsumexp(x, 1), lax.cumsum(x, 0, True), jnp.linalg.norm(x, axis=1))
    yield from (jnp.sort(x), jnp.argsort(n, descending=True), *lax.top_k(x, 2), jnp.median(x, 1))
    yield from (jnp.lexsort((x[0], n[0])), jnp.searchsorted(jnp.sort(x[0]), x[:2], "right"))
    yield jnp.searchsorted(jnp.sort(x[0]), x[:2])


def gathers(x, y, b, s, n):
    yield from (
        x[n],
        x[n, n],
        b[:, n, 1],
        b[1, :, n],
        x[:, n[0] - 2],
        x[n + 2],
        x[x[:, 0].argmax()],
    )
    yield from (jnp.take_along_axis(x, n, 1), x.at[n + 2].get(mode="fill", fill_value=7))
    yield from (
        lax.dynamic_slice(x, (n[0, 0], np.int32(9)), (2, 3)),
        jax.vmap(lambda row, i: row[i])(x, n),
    )
    yield jax.vmap(lambda i: lax.dynamic_slice(b, (i * 0, i, np.int32(1)), (2, 2, 3)))(n[0])


def scatters(x, y, b, s, n):
    rows = n[:, 0]
    yield from (
        x.at[1].set(0),
        x.at[:, 1::2].set(y[:, :3]),
        x.at[rows + 2].add(y),
        x.at[n, n].max(y),
    )
    yield from (x.at[rows].multiply(y), x.at[rows].subtract(1), x.at[rows + 2].min(y, mode="clip"))
    yield from (
        jax.ops.segment_sum(x, rows, 3),
        jnp.bincount(n[0], length=4),
        x.at[rows + 9].set(1),
    )
    yield from (
        lax.dynamic_update_slice(x, y[:2, :3], (n[0, 0], np.int32(1))),
        jnp.nonzero(n[0], size=3)[0],
    )
    yield lax.dynamic_update_slice(x, y[:2], (1, 0))


def products(x, y, b, s, n):
    half = (n * 37).astype("bfloat16")
    yield from (
        x @ y.T,
        x @ y[0],
        b @ b.mT,
        jnp.einsum("ij,kil->lj", x, b),
        n @ n.T,
        jnp.outer(x, y),
    )
    yield from (
        jnp.dot(half, half.T, preferred_element_type="float32"),
        jnp.einsum("bij,bij->b", b, b),
    )
    yield from (
        jnp.linalg.solve(s, x),
        jnp.linalg.inv(s),
        jnp.linalg.det(s),
        *jnp.linalg.slogdet(s),
    )
    yield from (jnp.linalg.cholesky(s), jax.scipy.linalg.solve_triangular(s, x, trans=1))
    yield jnp.linalg.eigvalsh(s)
    yield from (jnp.fft.fft(x), jnp.fft.irfft(jnp.fft.rfft(x)), jnp.fft.rfft2(x))


def windows(x, y, b, s, n):
    image, kernel = b[None], jnp.stack([b[:, :2, :3], b[:, 2:, 2:]], 3)
    layouts = ("NHWC", "HWIO", "NHWC")
    yield lax.conv_general_dilated(
        image[..., :3], kernel, (1, 2), "SAME", dimension_numbers=layouts
    )
    yield lax.conv_transpose(image[..., :3], kernel, (2, 2), "SAME")
    yield lax.conv_general_dilated(b, b[:, :2, :2], (1,), [(2, -1)], None, (2,), None, 2)
    yield lax.conv_general_dilated(b, y.reshape(2, 4, 3), (1,), "VALID", batch_group_count=2)
    yield lax.reduce_window(image, -np.inf, lax.max, (1, 2, 3, 1), (1, 1, 2, 1), "SAME")
    yield lax.reduce_window(x, 0.0, lax.add, (2, 2), (2, 2), "VALID")
    yield lax.reduce_window(x, np.inf, lax.min, (2, 2), (1, 2), "SAME", (2, 1), (1, 2))
    yield lax.reduce_window(n, 0, lax.add, (1, 3), (1, 1), "SAME")


def control_flow(x, y, b, s, n):
    yield from lax.scan(lambda total, row: (total * 0.5 + row, total), y[0], x, reverse=True)
    yield lax.fori_loop(0, 4, lambda i, z: z.at[i].add(x[3 - i] * i), y)
    yield lax.while_loop(lambda z: z.max() > 0.3, lambda z: z / 2, x)
    yield lax.cond(x.sum() > 0, jnp.sin, jnp.cos, y)
    yield lax.switch(n[0, 0], [jnp.exp, jnp.tanh, jnp.abs], x)
    yield from (jax.checkpoint(jnp.tanh)(x), lax.associative_scan(jnp.add, x, axis=1))


def derivatives(x, y, b, s, n):
    def pooled(x):
        return lax.reduce_window(x, -np.inf, lax.max, (2, 2), (1, 2), "SAME")

    for f in (nn.silu, nn.softplus, nn.softmax, pooled, lambda x: x[n] @ y.T, jax.vmap(nn.relu)):
        yield jax.grad(lambda x, f=f: jnp.sin(f(x)).sum())(x)


@pytest.mark.parametrize(
    "outputs",
    [
        *(arithmetic, activations, layout, reductions, gathers, scatters, products, windows),
        *(control_flow, derivatives),
    ],
)
def test_a_family(outputs):
    assert_follows(lambda *args: list(outputs(*args)), X, Y, BOX, SQUARE, WHOLE)


def test_every_elementwise_primitive():
    whole = ("and", "or", "xor", "not", "shift_left", "population_count")
    spelled = {"regularized_incomplete_beta": "betainc"} | {n: f"bitwise_{n}" for n in whole[:4]}

    def each(fractions, n):
        for name in sorted(primitives._ELEMENTWISE.keys() - {"add_any"}):
            function = getattr(lax, spelled.get(name, name))
            rows = n if name in whole else fractions + 1 if name in ("acosh", "zeta") else fractions
            rows = rows * (1 + 2j) if name in ("real", "imag") else rows
            parameters = inspect.signature(function).parameters.values()
            yield function(*rows[: sum(p.default is p.empty for p in parameters)])

    fractions = jnp.asarray(np.float32([[0.3, 0.6], [0.8, 0.45], [0.2, 0.7]]))
    assert_follows(lambda *args: list(each(*args)), fractions, WHOLE)


def test_one_call_is_one_node():
    for function, op in ((jnp.tanh, "tanh"), (nn.silu, "silu"), (lambda x: x @ x, "matmul")):
        assert [node.op for node in nodes_of(function, SQUARE)] == [op]


def test_a_users_function_is_not_taken_for_the_librarys():
    @jax.jit
    def silu(x):
        return x * 2

    assert [node.op for node in nodes_of(silu, X)] == ["multiply_scalar"]


def test_a_literal_is_unrounded_even_if_jax_has_traced_the_function():
    scaled, half = jax.jit(lambda x: x * 0.1), np.ones(2, jnp.bfloat16)
    jax.make_jaxpr(scaled)(half)
    (node,) = nodes_of(scaled, half)
    assert node.attrs == {"value": 0.1}
    assert node.line.startswith("test_jax_tracing.py:")
    assert "0.1000976" in str(jax.make_jaxpr(scaled)(half))


def test_arguments_and_outputs_keep_their_order():
    def function(parameters, k, *, n):
        return {"z": parameters["w"] * k, "a": (None, parameters["b"] + n * Y)}

    recording = tracer.trace(function, [{"w": X, "b": BOX[0, 0, :1]}, 2], {"n": WHOLE})
    assert (recording.arguments, len(recording.arrays), len(recording.differentiable)) == (3, 4, 2)
    assert recording.graph.producers[recording.graph.outputs[0]].attrs == {"value": 2}


def test_gradients():
    def reference(x, n, w):
        return nn.softmax(x * lax.stop_gradient(w)) + w**2, n + 1

    xref.assert_gradients(jax.jit(reference), reference, X, WHOLE, Y)
    with pytest.raises(AssertionError):
        xref.assert_gradients(
            lambda x, n, w: (nn.softmax(x * w) + w**2, n + 1), reference, X, WHOLE, Y
        )


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x if x.sum() > 0 else -x, "lax.cond"),
        (lambda x: x[x > 0], "jax.jit"),
        (lambda x: np.exp(x), "jax.jit"),
        (lambda x: x + jax.random.normal(jax.random.key(0), x.shape), "random"),
        (lambda x: lax.bitcast_convert_type(x, "int32"), "bitcast_convert_type"),
    ],
)
def test_a_refusal_names_the_line(function, message):
    with pytest.raises(XrefError, match=rf"test_jax_tracing.py:\d+: .*{message}"):
        xref.golden(function, X)


def test_a_dtype_is_not_narrowed_unnoticed():
    with jax.enable_x64(False), pytest.raises(XrefError, match="jax_enable_x64"):
        tracer.to_tensor(np.ones(2), "cpu")
