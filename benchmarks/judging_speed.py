"""Times `xref.assert_matches` against running the operator in float64 torch and `assert_close`.

    python benchmarks/judging_speed.py

Each figure is the best of three on new bfloat16 inputs, or float8 codes with scales by row and
column. The answer is torch's own in bfloat16. A wrong one has the last 5% of its input zeroed, and
`again` is another answer to the same inputs.
"""

import argparse
import contextlib
import math
import time
from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F

import xref


def scaled_matmul(a, b, scale_a, scale_b):
    wide = torch.promote_types(scale_a.dtype, torch.float32)
    return ((a.to(wide) * scale_a) @ (b.to(wide) * scale_b)).bfloat16()


def drawn_for(op: str, shapes: list[tuple[int, ...]]) -> list[torch.Tensor]:
    if op != "scaled_matmul":
        return [torch.randn(shape, dtype=torch.bfloat16) for shape in shapes]
    codes = [torch.randn(shape).to(torch.float8_e4m3fn) for shape in shapes[:2]]
    return [*codes, *(torch.rand(shape) + 0.5 for shape in shapes[2:])]


PROBLEMS = {
    "matmul": (torch.matmul, [(1024, 4096), (4096, 4096)], {}),
    "scaled_matmul": (
        scaled_matmul,
        [(1024, 4096), (4096, 4096), (1024, 1), (1, 4096)],
        {"out_dtype": "bfloat16"},
    ),
    "sdpa": (F.scaled_dot_product_attention, [(1, 2, 2048, 128)] * 3, {}),
    "softmax": (partial(torch.softmax, dim=-1), [(2048, 4096)], {}),
    "rms_norm": (
        lambda x, weight: F.rms_norm(x, (4096,), weight, 1e-6),
        [(2048, 4096), (4096,)],
        {"eps": 1e-6},
    ),
    "conv2d": (F.conv2d, [(8, 64, 56, 56), (64, 64, 3, 3)], {}),
}


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def timings(op: str) -> dict[str, float]:
    function, shapes, attrs = PROBLEMS[op]

    def script(answer: torch.Tensor, inputs: list[torch.Tensor]) -> None:
        exact = function(*(x.double() for x in inputs)).bfloat16()
        with contextlib.suppress(AssertionError):
            torch.testing.assert_close(answer, exact)

    def failing(answer: torch.Tensor, inputs: list[torch.Tensor]) -> None:
        with contextlib.suppress(AssertionError):
            xref.assert_matches(answer, op, *inputs, **attrs)
            raise SystemExit(f"a wrong answer to {op} passed")

    inputs, others = drawn_for(op, shapes), drawn_for(op, shapes)
    answer, cut = function(*inputs), others[0].clone()
    cut[..., -cut.shape[-1] // 20 :] = 0
    wrong = function(cut, *others[1:])
    passing = partial(xref.assert_matches, answer, op, *inputs, **attrs)
    return {
        "script": seconds(partial(script, answer, inputs)),
        "passing": seconds(passing),
        "again": seconds(passing),
        "failing": seconds(partial(failing, wrong, others)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ops", nargs="*", default=list(PROBLEMS))
    print(
        f"{'':14}{'script':>9}{'xref':>9}{'xref/script':>13}{'again/script':>14}{'failing/xref':>14}"
    )
    ratios = []
    for op in parser.parse_args().ops:
        runs = [timings(op) for _ in range(3)]
        script, passing, again, failing = (min(run[name] for run in runs) for name in runs[0])
        ratios.append(passing / script)
        times = f"{script * 1e3:6.0f} ms{passing * 1e3:6.0f} ms"
        print(f"{op:14}{times}{ratios[-1]:13.2f}{again / script:14.2f}{failing / passing:14.2f}")
    print(f"geometric mean of xref/script: {math.prod(ratios) ** (1 / len(ratios)):.2f}")


if __name__ == "__main__":
    main()
