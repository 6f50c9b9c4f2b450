from math import prod

import numpy as np

from onnx_nodes import NotInCatalogue


def gemm(run, a, b, c=None, *, alpha=1.0, beta=1.0, transA=0, transB=0):
    addend = np.zeros((), a.dtype) if c is None else c
    a, b = a.mT if transA and a.ndim > 1 else a, b.T if transB else b
    rows, shape = a.reshape(prod(a.shape[:-1]), a.shape[-1]), (*a.shape[:-1], b.shape[1])
    if a.ndim > 2:
        addend = np.broadcast_to(addend, shape).reshape(len(rows), b.shape[1])
    return run("addmm", addend, rows, b, alpha=alpha, beta=beta).reshape(shape)


def matmul_integer(run, a, b, a_zero_point=0, b_zero_point=0):
    return run("matmul", a.astype(np.int32) - a_zero_point, b.astype(np.int32) - b_zero_point)


def as_complex(x):
    return x[..., 0] if x.shape[-1] == 1 else x[..., 0] + 1j * x[..., 1]


def as_parts(x):
    return np.stack([x.real, x.imag], -1) if np.iscomplexobj(x) else x[..., None]


def dft(run, x, length=None, axis_input=None, *, axis=1, inverse=0, onesided=0):
    name = "i" * inverse + "r" * onesided + "fft"
    axis = int(axis if axis_input is None else axis_input) % x.ndim
    return as_parts(run(name, as_complex(x), n=None if length is None else int(length), axis=axis))


def stft(run, signal, step, window=None, length=None, *, onesided=1):
    size = len(window) if length is None else int(length)
    frames = np.lib.stride_tricks.sliding_window_view(as_complex(signal), size, -1)[:, :: int(step)]
    windowed = frames if window is None else frames * window
    return as_parts(run("rfft" if onesided else "fft", windowed))


def attention(run, q, k, v, mask=None, past_key=None, past_value=None, lengths=None, **attrs):
    def by_head(x, heads):
        return x if x.ndim == 4 else x.reshape(*x.shape[:2], attrs[heads], -1).swapaxes(1, 2)

    windowed = any(size >= 0 for name, size in attrs.items() if name.endswith("window_size"))
    if attrs.get("softcap") or windowed or lengths is not None:
        raise NotInCatalogue
    query = by_head(q, "q_num_heads")
    key, value = by_head(k, "kv_num_heads"), by_head(v, "kv_num_heads")
    is_causal = bool(attrs.get("is_causal"))
    visible, bias = (mask, None) if mask is None or mask.dtype == bool else (None, mask)
    if past_key is not None:
        key, value = np.concatenate([past_key, key], 2), np.concatenate([past_value, value], 2)
        if is_causal:  # the queries come after the past keys
            causal = np.tri(query.shape[2], key.shape[2], past_key.shape[2], dtype=bool)
            visible, is_causal = causal if visible is None else causal & visible, False
    options = {"is_causal": is_causal, "scale": attrs.get("scale"), "enable_gqa": True}
    y = run("scaled_dot_product_attention", query, key, value, visible, bias, **options)
    return y if q.ndim == 4 else y.swapaxes(1, 2).reshape(*q.shape[:2], -1)


def rotary_embedding(run, *inputs, interleaved=0, **attrs):
    return run("rotary_embedding", *inputs, interleaved=bool(interleaved), **attrs)


NODES = {
    "Gemm": gemm,
    "MatMulInteger": matmul_integer,
    "Einsum": lambda run, *operands, equation: run("einsum", list(operands), equation=equation),
    "Det": lambda run, x: run("det", x),
    "DFT": dft,
    "STFT": stft,
    "Attention": attention,
    "RotaryEmbedding": rotary_embedding,
}
