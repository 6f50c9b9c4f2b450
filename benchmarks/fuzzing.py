"""Runs `xref.fuzz` with its default budget on faulty kernels and on sound ones.

    python benchmarks/fuzzing.py --seeds 3             # each dtype and seed is a search of its own
    python benchmarks/fuzzing.py --only faulty

The exit code is 1 if a fault is missed or not shrunk to near its boundary, or a sound kernel fails.
"""

import argparse
import re
import sys
import time
from functools import partial

import torch
import torch.nn.functional as F

import xref

BLOCK = 64


def rms_norm(x, w):
    h = x.float()
    return (h * torch.rsqrt(h.pow(2).mean(-1, keepdim=True) + 1e-6)).to(x.dtype) * w


def rms_norm_kernel(x, w, drops_tail=False, ignores_strides=False):
    m, n = x.shape
    h = (x.as_strided((m, n), (n, 1)) if ignores_strides else x).float()
    end = n - n % 128 if drops_tail and n > 1024 else n
    total = h[:, :end].pow(2).sum(-1, keepdim=True)
    return (h * torch.rsqrt(total / n + 1e-6) * w.float()).to(x.dtype)


def softmax(x):
    return torch.softmax(x, -1)


def softmax_kernel(x, rescales=True):
    top, total = torch.full((len(x), 1), -torch.inf), torch.zeros(len(x), 1)
    for block in x.float().split(4 * BLOCK, -1):
        new = torch.maximum(top, block.amax(-1, keepdim=True))
        total = total * (torch.exp(top - new) if rescales else 1)
        total, top = total + torch.exp(block - new).sum(-1, keepdim=True), new
    return (torch.exp(x.float() - top) / total).to(x.dtype)


def attention(q, k, v):
    return torch.softmax(q @ k.mT * q.shape[-1] ** -0.5, -1) @ v


def attention_kernel(q, k, v, rescales=True):
    top = torch.full((*q.shape[:-1], 1), -torch.inf)
    total, out = torch.zeros_like(top), torch.zeros(q.shape)
    for keys, values in zip(k.split(BLOCK, -2), v.split(BLOCK, -2), strict=True):
        scores = q.float() @ keys.float().mT * q.shape[-1] ** -0.5
        new = torch.maximum(top, scores.amax(-1, keepdim=True))
        factor, weights = torch.exp(top - new), torch.exp(scores - new)
        total, top = total * factor + weights.sum(-1, keepdim=True), new
        out = out * (factor if rescales else 1) + weights.to(q.dtype).float() @ values.float()
    return (out / total).to(q.dtype)


def layer_norm(x, w, b):
    h = x.float()
    centred = h - h.mean(-1, keepdim=True)
    return (centred * torch.rsqrt(centred.pow(2).mean(-1, keepdim=True) + 1e-5) * w + b).to(x.dtype)


def rope(x, cos, sin):
    first, second = x.chunk(2, -1)
    return x * cos + torch.cat([-second, first], -1) * sin


def cross_entropy(logits, targets):
    rows = torch.log_softmax(logits.float(), -1).gather(1, targets[:, None])
    return -rows.mean().to(logits.dtype)


def in_float32(function):
    def kernel(*inputs):
        return function(*(x.float() for x in inputs)).to(inputs[0].dtype)

    return kernel


def variance(x):
    return (x - x.mean(-1, keepdim=True)).pow(2).mean(-1)


def swiglu(gate, up):
    return F.silu(gate) * up


ROWS, HEADS = ["m n", "n"], ["b 2 s d"] * 3
# The kernel, its reference, the shapes, and for a faulty one the sizes that it may be shrunk to.
FAULTY = {
    "dropped tail": (partial(rms_norm_kernel, drops_tail=True), rms_norm, ROWS, "n", 1025, 1151),
    "unscaled softmax": (partial(softmax_kernel, rescales=False), softmax, ["m n"], "n", 257, 320),
    "unscaled flash": (partial(attention_kernel, rescales=False), attention, HEADS, "s", 65, 80),
    "ignored strides": (partial(rms_norm_kernel, ignores_strides=True), rms_norm, ROWS, "n", 1, 2),
}
SOUND = {
    "rms_norm": (rms_norm_kernel, rms_norm, ROWS),
    "online softmax": (softmax_kernel, softmax, ["m n"]),
    "online attention": (attention_kernel, attention, HEADS),
    "sdpa": (F.scaled_dot_product_attention, attention, HEADS),
    "layer_norm": (lambda x, w, b: F.layer_norm(x, w.shape, w, b), layer_norm, [*ROWS, "n"]),
    "cross_entropy": (F.cross_entropy, cross_entropy, ["m v", "m: <v"]),
    "rope": (in_float32(rope), rope, ["b s 2*d", "s 2*d: -1..1", "s 2*d: -1..1"]),
    "swiglu": (in_float32(swiglu), swiglu, ["m n", "m n"]),
    "linear": (F.linear, lambda x, w, b: x @ w.T + b, ["m k", "n k", "n"]),
    "gelu": (F.gelu, lambda x: x * 0.5 * (1 + torch.erf(x * 0.5**0.5)), ["m n"]),
    "logsumexp": (partial(torch.logsumexp, dim=-1), lambda x: x.exp().sum(-1).log(), ["m n"]),
    "cumsum": (in_float32(lambda x: x.cumsum(-1)), lambda x: x.cumsum(-1), ["m n"]),
    "variance": (lambda x: x.var(-1, False), variance, ["m n"]),
    "embedding": (F.embedding, lambda ids, table: table[ids], ["b s: <v", "v d"]),
    "top-1": (lambda x: x.max(-1)[:], lambda x: (x.amax(-1), x.argmax(-1)), ["m n"]),
    "catalogue matmul": (torch.matmul, "matmul", ["m k", "k n"]),
}


def outcome(kernel, reference, shapes, boundary, **options):
    """Whether it went as it should, and in which words."""
    try:
        result = xref.fuzz(kernel, reference, shapes, framework="torch", **options)
    except AssertionError as failure:
        if not boundary:
            return False, str(failure)
        heading, (name, least, most) = str(failure).splitlines()[0], boundary
        size = re.search(rf"\b{name}=(\d+)", heading)
        return bool(size and least <= int(size[1]) <= most), heading
    largest = ", ".join(f"{name} to {max(sizes)}" for name, sizes in result.sizes.items())
    return not boundary, f"{result.lines()[0]} {largest}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="of kernels; by default all")
    parser.add_argument("--only", choices=["faulty", "sound"])
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--budget", type=float, default=30)
    options = parser.parse_args()
    kernels = {"faulty": FAULTY, "sound": SOUND}.get(options.only, FAULTY | SOUND)
    misses = 0
    for name, (kernel, reference, shapes, *boundary) in kernels.items():
        if options.names and name not in options.names:
            continue
        for dtypes in ["bfloat16", "float32"] if boundary else ["bfloat16,float32"]:
            for seed in range(options.seeds):
                began = time.monotonic()
                settings = {"dtypes": dtypes, "seed": seed, "budget": options.budget}
                is_right, words = outcome(kernel, reference, shapes, boundary, **settings)
                misses += not is_right
                mark, seconds = "ok " if is_right else "BAD", time.monotonic() - began
                print(f"{mark} {name}, seed {seed}, {seconds:.1f} s: {words}", flush=True)
    return int(misses > 0)


if __name__ == "__main__":
    sys.exit(main())
