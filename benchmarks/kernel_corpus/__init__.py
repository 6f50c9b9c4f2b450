"""Sound and faulty kernels, emulated in CPU torch, on which `kernel_bugs.py` measures judges.

A sound kernel has float32 registers and accumulators, sums in any order, may store each
intermediate in the dtype as unfused PyTorch does, and may round a few partial sums. A running
total kept in 16 bits is not sound. Soundness and causes are model-labelled; `labels.py` checks
them against float64.
"""

from kernel_corpus import attention, norms, pointwise, products, quantised, reductions, softmax
from kernel_corpus.problem import CAUSES, DTYPES, Kernel, Problem

PROBLEMS: tuple[Problem, ...] = tuple(
    problem
    for family in (products, attention, softmax, norms, reductions, pointwise)
    for problem in family.problems()
)
QUANTISED: tuple[Problem, ...] = tuple(quantised.problems())

__all__ = ["CAUSES", "DTYPES", "PROBLEMS", "QUANTISED", "Kernel", "Problem"]
