"""NumPy functions as references: the graph's exact answer is what NumPy itself gives."""

import copy
import functools
import math
import random
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
import scipy.special
from numpy import asarray, zeros
from scipy.special import softmax

import xref
from xref.base.graph import leaves
from xref.errors import XrefError
from xref_adapters.numpy_adapter.tracing import tracer, ufuncs

RNG = np.random.default_rng(0)
X, Y = RNG.standard_normal((2, 4, 6)).astype("float32")
BOX = RNG.standard_normal((3, 4, 5)).astype("float32")
SQUARE = X @ X.T + 4 * np.eye(4, dtype="float32")
WHOLE = RNG.integers(0, 4, (4, 6)).astype("int32")
TABLE = np.linspace(0, 1, 6, dtype="float32")


def assert_follows(function, *args):
    """Also against plain tolerances, as a graph that leaves all open would match anything."""
    before = copy.deepcopy(args)
    own = [np.asarray(x) for x in leaves(function(*copy.deepcopy(args))) if x is not None]
    exact = list(leaves(xref.golden(function, *args)))
    assert [(x.shape, x.dtype) for x in exact] == [(x.shape, x.dtype) for x in own]
    for want, got in zip(exact, own, strict=True):
        tolerance = 5e-2 if got.itemsize == 2 else 1e-4
        np.testing.assert_allclose(got.astype(complex), want.astype(complex), tolerance, tolerance)
    xref.assert_matches(own if own[1:] else own[0], function, *args)
    np.testing.assert_equal(args, before)


def ops_of(function, *args):
    graph = tracer.trace(function, args, {}).graph
    return [node.op for node in graph.giving(*graph.outputs).nodes]


def cases(text):
    lines = [line.strip() for line in text.strip().splitlines()]
    return pytest.mark.parametrize("expression", lines, ids=lambda line: line[:30])


def function_of(expression):
    names = {"bfloat16": ml_dtypes.bfloat16, "asarray": asarray}
    return eval(f"lambda x, y, b, s, n: ({expression},)", globals() | names)


@cases("""
    x + y, 2 - x, x / 3, 3 / x, x**2, 2**x, -x, abs(x), x // 0.3, x % 0.3, np.float32(2) * x
    x + n, n / 2, n // 2, n**2, n << 1, ~n, n & 1, n * 0.5, x * np.float64(0.1), x + [1] * 1
    x > y, n == 2, n.astype("uint8") > -1, (x > 0) & (y < 0), (x > 0) + (y > 0), ~(x > 0), x < n
    np.isnan(x), np.isfinite(n), np.signbit(x), np.logical_and(x, n), np.floor(n), np.isneginf(x)
    *np.modf(x), *np.frexp(x), np.ldexp(x, n), *divmod(x, 0.7), np.add(x, y, dtype="float64")
    np.add.reduce(x), np.maximum.reduce(x, 1)
    np.logaddexp.reduce(x, -1), np.subtract.outer(x, y[0])
    np.add.accumulate(x, 1), np.maximum.accumulate(x), np.logaddexp.accumulate(x, 1)
    x.sum(), x.sum(0), x.mean((0, 1), keepdims=True), n.sum(), n.mean(1), (x > 0).sum(), x.prod(1)
    x.max(-1, initial=0.5), x.min(), x.sum(1, where=y > 0), x.max(1, where=y > 0, initial=-9)
    x.var(1, ddof=1), n.std(), np.nanmean(x), np.nansum(n), x.any(), n.all(0), np.ptp(x, 1)
    x.argmax(), np.argmin(x, 1, keepdims=True), np.count_nonzero(n), x[:0].max(0, initial=-np.inf)
    np.median(x, 1), np.quantile(n, [0.2, 0.7], axis=0)
    np.percentile(n, 30), np.average(x, 1, abs(y))
    x.cumsum(), np.cumprod(x, 1), n.cumsum(0), np.diff(x), np.diff(x, 2, 0), np.trace(b), x.sum(())
    x.reshape(2, -1), x.reshape((3, 8)), x.T, b.transpose(1, 2, 0)
    b.swapaxes(0, -1), b.mT, x.ravel()
    x.T.flatten(), x[None].squeeze(), np.expand_dims(x, (0, 2))
    np.moveaxis(b, 0, -1), np.atleast_3d(x)
    np.concatenate([x, n], -1), np.stack([x, y], 1), np.vstack([x, y])
    np.hstack((x, y)), np.append(x, 1)
    *np.split(x, 2, -1), *np.array_split(x, 3), np.array([x, y]), np.array([x[0, 0], 2]), *x[:2]
    np.flip(x, 0), np.roll(x, 2, 1), np.tile(x, 2), x.repeat(2, 0), np.rot90(x), np.delete(x, 1, 1)
    np.tril(x), np.triu(x, 1), np.diag(x)
    np.diag(x[0], 1), b.diagonal(), np.broadcast_to(x, (2, 4, 6))
    *np.meshgrid(x[0], y[0]), *np.broadcast_arrays(x, y[0]), np.apply_along_axis(np.cumsum, 0, x)
    np.pad(x, 1), np.pad(x, ((1, 0), (2, 3)), constant_values=0.1), np.pad(x, 2, "reflect")
    np.pad(x, (1, 2), "edge"), np.pad(x, 1, constant_values=y.min())
    np.lib.stride_tricks.sliding_window_view(x, (2, 3)), np.polyval([1, 2, 3], x)
    x[1], x[-1, 2], x[:, 1:5:2], x[::-1, ::-2], x[..., None, 2], x[3:1], b[1, ..., -2:], x[()]
    x[[0, 2]], x[:, [1, -1]], x[n, n], b[:, n, 1], b[1, :, n], b[[0, 1], :, [2, 3]], b[None, ..., n]
    b[:, [[0], [1]], [1, 2]], x[np.arange(4), n[:, 0]], x[np.ix_([0, 1], [2, 3])], TABLE[n]
    x[x > 0], x[x[:, 0] > 0], x[:, y[0] > 0], x[x > 0].mean(), x[x > 0][:, None], x[x > 0].size
    x[x[:, 0].argmax()], x.ravel()[x.argmax()], x[np.where(y > 0)]
    np.argwhere(n), np.flatnonzero(n)
    np.where(x > 0, x, 0), np.where(n, 1.5, y)
    np.select([x > 1, x > 0], [x, y], 3), np.isclose(x, y)
    x.clip(-0.5, 0.5), np.clip(x, y, None), np.clip(n, 0.5, 2)
    x.clip(min=0), x.round(1), np.sinc(x)
    np.nan_to_num(np.where(x > 0, x, np.nan), nan=2), np.fix(x), np.i0(x)
    np.vectorize(math.erf)(x), x.flat[7]
    np.sort(x), np.argsort(-x, 0), np.sort(x, None), np.argsort(n, kind="stable")
    np.sort(np.argpartition(x, 2)[:, :2]), np.partition(x, 2)[:, 2]
    np.take_along_axis(x, n, 1), x.take(n)
    np.take(x, n + 5, 1, mode="wrap"), x.take([9], 0, mode="clip")
    *np.unique(n, return_counts=True), np.bincount(n[0])
    np.isin(n, [1, 2]), np.searchsorted(TABLE, x)
    np.convolve(x[0], y[0, :4], "same"), np.convolve([1, 2], x[0]), np.nancumsum(x, 1)
    np.correlate(x[0, :4], y[0] * 1j, "same"), np.correlate(x[0], y[0, :3])
    x @ y.T, x.dot(y[0]), np.dot(b, b[0].T[None]), np.inner(x, y)
    np.outer(x, y), np.vdot(x, y), n @ n.T
    np.einsum("ij, kj -> ik", x, n), np.einsum("ii", s), np.tensordot(x, b, (0, 1)), np.kron(x, s)
    np.cross(x[:, :3], y[:, :3]), (x > 0) @ (y.T > 0)
    np.dot(x, 2), np.linalg.multi_dot([s, x, y.T])
    np.linalg.norm(x), np.linalg.norm(x, 1, -1, True)
    np.linalg.norm(x, np.inf), np.linalg.norm(n, axis=0)
    np.linalg.inv(s), np.linalg.solve(s, x), np.linalg.det(s)
    *np.linalg.slogdet(s), np.linalg.pinv(x)
    np.linalg.cholesky(s), np.linalg.eigvalsh(s), np.linalg.svd(x, compute_uv=False)
    np.fft.fft(x), np.fft.irfft(np.fft.rfft(x, 8)), np.fft.fft2(b)
    np.fft.fftshift(x), np.fft.ifft(n)
    (x + 1j * y).real, (x * 2j).imag, abs(x + 1j), np.angle(x + 1j * y), (x + 1j).conj(), x.imag
    softmax(x, -1), scipy.special.log_softmax(x), scipy.special.logsumexp(x, 1, keepdims=True)
    x.astype("float16") * 0.1, x.astype(bfloat16) ** 2
    (x * 9).astype("int8"), n.astype(bool)
    np.asarray(x, "float64"), np.array(x, ndmin=3), asarray(x)
    np.ascontiguousarray(x.T), copy.deepcopy(x)
    np.zeros_like(x), np.full_like(n, 2.7), np.full((2, 6), x[0])
    np.ones(3), np.eye(3, k=1), np.array(0.1)
    np.arange(1, 9, 3) * x[0, 0], np.arange(0, 1, 0.3), np.linspace(0, 1, 6) + x, np.hanning(6) * x
    x * np.interp(np.arange(6), [0, 5], [0, 1]), x / np.sqrt(x.shape[-1]), x * math.pi
    sum(x), max(x[0])
""")
def test_an_expression(expression):
    assert_follows(function_of(expression), X, Y, BOX, SQUARE, WHOLE)


@pytest.mark.parametrize(
    ("module", "names"), [(np, ufuncs._ARITHMETIC), (scipy.special, ufuncs._SPECIAL)]
)
def test_every_ufunc(module, names):
    fractions = np.array([[0.3, 0.6], [0.8, 0.45], [0.2, 0.7]])
    for name in names:
        ufunc = getattr(module, name)
        is_whole = not any("d" in types for types in ufunc.types)
        args = np.array([[12, 7], [3, 2]]) if is_whole else fractions + (name == "arccosh")
        assert_follows(ufunc, *args[: ufunc.nin])


def in_place(x, y):
    x += y
    x *= 2
    np.exp(x, out=x)
    np.add(x, 1, out=y, where=x > 1)
    np.sum(x, axis=0, out=y[0])
    return x, y


def through_views(x, y):
    row, column, flat = x[1], x.T[2], x.reshape(-1)
    before = x + 0
    row *= 3
    column[::2] = y[0, :2]
    flat[-1] = 7
    x[::-1][0, 1:3] += 1
    return before, x, row, column, flat, x[2, 2]


def copies_are_no_views(x, y):
    picked, element, same = x[[0, 1]], x[0, 0], np.asarray(x)
    picked += 1
    element += 1
    same[0] = 0
    x.T.reshape(-1)[:] = 5
    return x, picked, element


def filled_in_loops(x, y):
    out = np.empty((4, 4), x.dtype)
    total = zeros(4)
    for i in range(4):
        for j in np.arange(4):
            out[i][j] = x[i] @ y[j]
            total[i] += out[i, j]
    return out, total


def interleaved(x, y):
    out = np.empty_like(x.T)
    out[0::2], out[1::2] = x.T[:3], y.T[:3]
    return out


def masked_writes(x, y):
    x[x < 0] = 0
    y[x > 0] = x[x > 0] * 2
    y[y[:, 0] > 0] = x[0]
    x[np.arange(4), y.argmax(1)] -= 1
    x[[0, 1], [2, 3]] = [8, 9]
    np.put_along_axis(y, x.argmin(1)[:, None], 0.5, 1)
    np.fill_diagonal(x, 3)
    np.copyto(y, x, where=y > 1)
    return x, y


def accumulated(x, y):
    sums, peaks = np.zeros((2, 6), "float32"), np.full(2, -np.inf)
    np.add.at(sums, (y[:, 0] > 0).astype(int), x)
    np.subtract.at(sums, [0, 0], 1)
    np.maximum.at(peaks, (y > 0).astype(int), x)
    x.sort()
    return {"sums": sums, "more": [peaks, None, x]}


def branching(x, y):
    assert isinstance(x, np.ndarray) and np.isscalar(x[0, 0]) and not hasattr(x, "cpu")
    while x.max() > 0.5:
        x = x / 2
    return x[: int((y > 0).sum()) % 3 + 1] * y.max().item()


def threaded(x, y):
    with ThreadPoolExecutor(2) as pool:
        return np.stack(list(pool.map(np.exp, x)))


@pytest.mark.parametrize(
    "function",
    [
        *(in_place, through_views, copies_are_no_views, filled_in_loops, interleaved),
        *(masked_writes, accumulated, branching, threaded),
    ],
)
def test_a_function(function):
    assert_follows(function, X, Y)


@pytest.mark.parametrize(("kth", "side"), [(3, slice(3)), (2, slice(3)), (-3, slice(-3, None))])
def test_one_side_of_a_partition_may_come_in_any_order(kth, side):
    def chosen(x):
        return np.argpartition(x, kth)[:, side]

    xref.assert_matches(chosen(X)[:, [1, 0, 2] if kth > 0 else [0, 2, 1]], chosen, X)
    with pytest.raises(AssertionError):
        xref.assert_matches(chosen(Y), chosen, X)


def test_equal_scalars_stay_apart():
    assert "logical_and" in ops_of(lambda x: np.logical_and(x[0, 0] < 9, x[0, 1] < 9), X)


def test_one_call_is_one_node():
    assert ops_of(lambda x: softmax(x, axis=1), X) == ["softmax"]
    assert ops_of(lambda x: np.asarray(x).var(-1), X) == ["var"]
    assert ops_of(np.matmul, X, Y.T) == ["matmul"]
    assert ops_of(lambda x: 0.1 * x, X) == ["multiply_scalar"]


def test_an_array_filled_by_rows_is_their_concat():
    def rows(x):
        out = np.empty_like(x)
        out[:, :2], out[:, 2:] = np.exp(x[:, 4:]), x[:, :4]
        return out

    assert ops_of(rows, X) == ["narrow", "exp", "narrow", "concat"]


def test_arithmetic_on_constants_is_traced():
    def rotated(x):
        return x * np.cos(np.arange(6) * 0.5) + np.sin(TABLE)

    assert {"arange", "cos", "sin"} <= {*ops_of(rotated, X)}
    assert list(tracer.trace(rotated, [X], {}).graph.inputs) == ["x", "TABLE"]


def test_arguments_in_lists_and_keywords():
    recording = tracer.trace(lambda xs, k, *, w: xs[0] * xs[1] * k + w, [[X, WHOLE], 2], {"w": Y})
    assert (recording.arguments, recording.differentiable) == (3, ["xs", "w"])


def test_tracing_leaves_all_as_it_was():
    state, makers = np.zeros(6), dict(vars(np))

    @functools.cache
    def table():
        return np.arange(6.0)

    def function(x):
        state[...] += x[0]
        return state * table()

    for _ in range(2):
        np.testing.assert_allclose(xref.golden(function, X), X[0] * np.arange(6.0))
    assert type(state) is np.ndarray and not state.any()
    assert all(getattr(np, name) is value for name, value in makers.items())
    np.testing.assert_equal(function(X), X[0] * np.arange(6.0))


def swallowed(x):
    try:
        return np.float64(x)
    except Exception:
        return x


def written_to_plain(x):
    out = np.tri(4, 6)
    out += x
    return out


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: np.unwrap(x), "unwrap"),
        (lambda x: x.view("int32"), "view to another dtype"),
        (lambda x: x.reshape(-1, order="F"), "order='F'"),
        (lambda x: np.frombuffer(x.tobytes()), "tobytes"),
        (lambda x: np.frombuffer(x), "plain array"),
        (lambda x: np.vectorize(round)(x), "vectorize"),
        (lambda x: x + np.random.RandomState().rand(6), "random"),
        (lambda x: x + np.random.rand(6), "random"),
        (lambda x: x + np.random.default_rng().random(6), "random"),
        (lambda x: x + RNG.random(6), "random"),
        (lambda x: x * random.random(), "random"),
        (lambda x: math.exp(x[0, 0]), "Python computed"),
        (lambda x: x * float(x.mean()), "not the exact one"),
        (lambda x: x[(x > 0) | (x + 1e-9 > x)][-1], "not the exact one"),
        (swallowed, "plain array"),
        (written_to_plain, "write to a plain array"),
    ],
)
def test_no_way_out_goes_unnoticed(function, message):
    with pytest.raises(XrefError, match=message) as caught:
        xref.golden(function, X)
    assert message == "Python computed" or "test_numpy_tracing.py:" in str(caught.value)


def test_a_write_to_overlapping_arguments_is_refused():
    with pytest.raises(XrefError, match="overlaps"):
        xref.golden(in_place, X, X)


def test_a_wrong_answer_fails():
    with pytest.raises(AssertionError):
        xref.assert_matches(interleaved(X, Y)[::-1], interleaved, X, Y)


def test_a_copy_keeps_the_strides():
    view = BOX[::-1, 1:, ::2]
    tensor = tracer.to_tensor(view, "cpu")
    assert tensor.strides == view.strides and not np.shares_memory(tensor, view)
    np.testing.assert_equal(tensor, view)
