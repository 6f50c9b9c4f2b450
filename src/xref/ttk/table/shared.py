"""Limits and dtype rules that several entries have."""

from xref.spec.operator import Attrs
from xref.spec.problem import Problem
from xref.ttk.kernel import Remark


def _shapes_differ(problem: Problem) -> bool:
    return len({array.shape for _, array in problem.tensors()}) > 1


ONE_SHAPE = Remark("inputs of different shapes", _shapes_differ)
NOT_EMPTY = Remark("an empty tensor", lambda problem: any(a.size == 0 for a in problem.data()))


def rank(*allowed: int) -> Remark:
    text = f"a rank other than {' or '.join(map(str, allowed))}"
    return Remark(text, lambda problem: problem.data()[0].ndim not in allowed)


def keeps_dtype(common: str, attrs: Attrs) -> str:
    return common
