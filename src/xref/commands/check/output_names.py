"""The names that people give to an operator's outputs when they save them."""

import re
from collections.abc import Iterator

from xref.spec.problem import Problem

_FIRST = "out|output|y|result|res"
_INDICES = "indices|index|idx|ind"
_VALUES, _INVERSE, _COUNTS = "values|value|unique", "inverse|inverse_indices", "counts|count"
# Spaces part the outputs, and bars the names of one.
_BY_OPERATOR = {
    "add_rms_norm": "y rstd|inv_rms x|sum|residual",
    "aminmax": "min|amin|minimum max|amax|maximum",
    "arg_max_with_value": f"{_INDICES}|argmax values|value|max",
    "arg_min_with_value": f"{_INDICES}|argmin values|value|min",
    "eig": "eigenvalues|w eigenvectors|v",
    "eigh": "eigenvalues|w eigenvectors|v",
    "frexp": "mantissa exponent",
    "qr": "q r",
    "slogdet": "sign logabsdet|logdet",
    "std_mean": "std mean",
    "svd": "u s vh|vt",
    "unique_all": f"{_VALUES} {_INDICES} {_INVERSE} {_COUNTS}",
    "unique_consecutive": f"{_VALUES} {_INVERSE} {_COUNTS}",
    "unique_counts": f"{_VALUES} {_COUNTS}",
    "unique_inverse": f"{_VALUES} {_INVERSE}",
    "var_mean": "var|variance mean",
}
_WITH_INDICES = ("cummax", "cummin", "kthvalue", "mode", "topk")
_STATES = {"param": "var", "exp_avg": "m", "exp_avg_sq": "v", "state_sum": "accum"}


def output_names(problem: Problem, count: int) -> list[list[str]]:
    """For each output its names, the usual one first. Those of a list of tensors have none."""
    written = list(_written(problem))[:count]
    names = [each.split("|") for each in written] + [[] for _ in range(count - len(written))]
    # `out` says nothing where the outputs are peers, as min and max are.
    if count == 1 or (written and written[0].startswith(("y", "values", "param"))):
        names[0] += _FIRST.split("|")
    return names


def name_in(key: str) -> str:
    """`outputs.Min_out` is `min`."""
    last = key.rpartition(".")[2].lower()
    return re.sub(r"^(output|out)_(?=\D)|_(output|out)$", "", last)


def _written(problem: Problem) -> Iterator[str]:
    op = problem.op
    if op.graph:  # its name is the user's, and says nothing of its outputs
        return
    given = {parameter.name for parameter, _ in problem.tensors()}
    inputs = [parameter.name for parameter in op.signature.tensors]
    if op.derivation and op.is_backward:
        for position in op.derivation.differentiable:
            if (name := inputs[1 + position]) in given:
                alike = [name, *["input"] * (position == 0)]
                yield "|".join(f"grad_{n}|d{n}|d_{n}|{n}_grad" for n in alike)
    elif op.name in _BY_OPERATOR:
        yield from _BY_OPERATOR[op.name].split()
    elif op.name in _WITH_INDICES or op.name.endswith("_with_indices"):
        yield from ("values|value", _INDICES)
    elif op.name == "batch_norm":
        yield from ("y", *(n for n in inputs if n in given and n.startswith("running")))
    elif op.name.endswith("_step"):
        # SGD makes the buffer that it is not given.
        states = [n for n in inputs if n != "grad" and (n in given or op.name == "sgd_step")]
        yield from (f"{name}|{_STATES.get(name, name)}" for name in states)
