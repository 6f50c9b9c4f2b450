"""Checks the labels against float64, with no judge involved."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from kernel_corpus.problem import Problem, as_tuple

# A float32 sum of 32,000 terms, one after another, errs many times more than torch's cascade does.
_MOST_TIMES_USUAL = {torch.bfloat16: 8, torch.float16: 8, torch.float32: 64}
_LEAST_SHARE_CHANGED = 0.01


def _rms(x: Tensor) -> float:
    return x.double().square().mean().sqrt().item()


def usual_errors(problem: Problem, inputs: Sequence[Tensor]) -> list[float]:
    """For each output, plain torch's error, or else what one rounding of each input would do.

    The second counts where a large mean cancels, which torch's fused kernels largely escape.
    """
    generator = torch.Generator().manual_seed(0)

    def disturbed(x: Tensor) -> Tensor:
        if not x.is_floating_point():
            return x
        noise = torch.randn(x.shape, generator=generator).to(x.device, torch.float64)
        return x * (1 + noise * torch.finfo(x.dtype).eps / 4)

    exact, plain = problem.exact(inputs), as_tuple(problem.reference(*inputs))
    moved = problem.exact([disturbed(x) for x in inputs])
    return [
        max(_rms(p - e), _rms(m - e), _rms(e) * torch.finfo(p.dtype).eps / 4)
        for e, p, m in zip(exact, plain, moved, strict=True)
    ]


def really_differs(actual: Tensor, twin: Tensor, exact: Tensor) -> bool:
    """Whether more has changed than the rounding of a rare element."""
    share = (actual != twin).double().mean().item()
    change = (actual.double() - twin).abs().nan_to_num(torch.inf).max()
    return share >= _LEAST_SHARE_CHANGED or bool(change > 4 * (twin - exact).abs().max())


def doubts(problem: Problem, dtype: torch.dtype, inputs: Sequence[Tensor]) -> Iterator[str]:
    """A line for each kernel whose label these inputs do not bear out."""
    exact, usual = problem.exact(inputs), usual_errors(problem, inputs)
    for kernel in problem.kernels:
        if dtype not in kernel.dtypes:
            continue
        actual = as_tuple(kernel.run(*inputs))
        if [x.shape for x in actual] != [x.shape for x in exact]:
            yield f"{kernel.name}: its shapes are not the reference's"
        elif kernel.twin is None:
            for output, right, error in zip(actual, exact, usual, strict=True):
                ratio = _rms(output - right) / error
                if not ratio <= _MOST_TIMES_USUAL[dtype]:
                    yield f"{kernel.name}: sound, but with {ratio:.3g} times the usual error"
        elif not any(map(really_differs, actual, as_tuple(kernel.twin.run(*inputs)), exact)):
            yield f"{kernel.name}: a bug that changes next to nothing"
