"""The memory that `xref.assert_matches` takes beyond the inputs and outputs, at real sizes.

    python benchmarks/judging_memory.py

Each problem runs in bfloat16, in a process of its own, on torch's own answer.
"""

import argparse
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from functools import partial

import psutil
import torch
import torch.nn.functional as F

import xref
from judging_speed import PROBLEMS as TIMED
from judging_speed import drawn_for


def gradients(function: Callable[..., torch.Tensor]) -> Callable[..., tuple[torch.Tensor, ...]]:
    def backward(grad: torch.Tensor, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        leaves = [x.float().requires_grad_() for x in inputs]
        return tuple(
            g.bfloat16() for g in torch.autograd.grad(function(*leaves), leaves, grad.float())
        )

    return backward


CAUSAL = partial(F.scaled_dot_product_attention, is_causal=True)
PROBLEMS = {
    "sdpa": (CAUSAL, [(1, 32, 4096, 128)] * 3, {"is_causal": True}),
    "sdpa_backward": (gradients(CAUSAL), [(1, 4, 4096, 128)] * 4, {"is_causal": True}),
    "matmul": TIMED["matmul"],
    "scaled_matmul": TIMED["scaled_matmul"],
    "linear": (F.linear, [(1024, 4096), (32000, 4096)], {}),
    "softmax": (partial(torch.softmax, dim=-1), [(4096, 65536)], {}),
    "layer_norm_backward": (
        gradients(lambda x, w, b: F.layer_norm(x, w.shape, w, b)),
        [(16384, 4096), (16384, 4096), (4096,), (4096,)],
        {},
    ),
    "conv2d": (F.conv2d, [(1, 128, 512, 512), (128, 128, 3, 3)], {}),
    "mse_loss": (lambda x, y: F.mse_loss(x.float(), y.float()).bfloat16(), [(1 << 27,)] * 2, {}),
    "var": (partial(torch.var, correction=0), [(1 << 26,)], {}),
    "topk": (partial(torch.topk, k=50), [(1024, 65536)], {"k": 50}),
    "silu": (F.silu, [(16384, 8192)], {}),
    "reshape": (partial(torch.reshape, shape=[-1]), [(16384, 8192)], {"shape": [-1]}),
}


def measure(op: str) -> None:
    function, shapes, attrs = PROBLEMS[op]
    inputs = drawn_for(op, shapes)
    answer, process, done = function(*inputs), psutil.Process(), threading.Event()
    peak = [before := process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.005):
            peak[0] = max(peak[0], process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    started = time.perf_counter()
    xref.assert_matches(answer, op, *inputs, **attrs)
    done.set()
    spent, extra = time.perf_counter() - started, (peak[0] - before) >> 20
    print(f"{op:22}{list(shapes[0])!s:22}{extra:6} MiB{spent:7.1f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ops", nargs="*", default=list(PROBLEMS))
    ops = parser.parse_args().ops
    if len(ops) == 1:
        measure(*ops)
    for op in ops if len(ops) > 1 else ():
        subprocess.run([sys.executable, __file__, op], check=False)


if __name__ == "__main__":
    main()
