"""Which of some tensors is which output: by name, then by order, shape and dtype. No guessing."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, islice

from xref.base.arrays import Array
from xref.errors import XrefError
from xref.judge import Answer
from xref.oracle import Expectation
from xref.spec.problem import Problem

_NUMBERED = re.compile(r"(.*?)(\d{1,6})")
_MOST_CHOICES = 10_000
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


@dataclass(frozen=True)
class Matcher:
    expectation: Expectation
    fits: Callable[[Array, int], bool]  # whether a tensor has the form of the output of this number

    @property
    def count(self) -> int:
        return len(self.expectation.outputs)

    @cached_property
    def names(self) -> list[list[str]]:
        return output_names(self.expectation.problem, self.count)

    def number_of(self, key: str) -> int | None:
        return next((n for n, names in enumerate(self.names) if _name_in(key) in names), None)

    def by_key(self, tensors: Mapping[str, Array]) -> Answer:
        """The tensors of one file or dict. Its inputs, and what fits no output, are ignored."""
        tensors = self._without_others(tensors)
        if series := _numbered(tensors):
            return self._by_number(*series)
        answer: list[Array | None] = [None] * self.count
        keys: dict[int, str] = {}
        for key, tensor in tensors.items():
            if (number := self.number_of(key)) is not None:
                if keys.setdefault(number, key) != key:
                    raise XrefError(f"{keys[number]} and {key} both name output {number}")
                answer[number] = tensor
        rest = {key: tensor for key, tensor in tensors.items() if key not in keys.values()}
        if self.count == len(tensors) == 1:
            return list(tensors.values())
        while rest and (free := [n for n, tensor in enumerate(answer) if tensor is None]):
            places = {key: [n for n in free if self.fits(rest[key], n)] for key in rest}
            sure = [k for k, ns in places.items() if len(ns) == 1 == [*places.values()].count(ns)]
            if not sure:
                raise XrefError(
                    f"cannot tell which output {', '.join(rest):.200} would be; "
                    f"name the outputs {self._labels()}"
                )
            for key in sure:
                answer[places[key][0]] = rest.pop(key)
        for key, tensor in rest.items():  # it may be the device's, and the named one a golden
            if (number := next((n for n in keys if self.fits(tensor, n)), None)) is not None:
                raise XrefError(f"either {keys[number]} or {key:.60} could be output {number}")
        return answer

    def in_order(self, tensors: Answer, keys: Sequence[str] = ()) -> Answer:
        """No more tensors than there are outputs. `keys` count only if each names another."""
        numbers = list(map(self.number_of, keys))
        if not numbers or None in numbers or len(set(numbers)) < len(numbers):
            numbers = [*self._places(tensors)]
        placed = dict(zip(numbers, tensors, strict=True))
        return [placed.get(number) for number in range(self.count)]

    def _places(self, tensors: Answer) -> Sequence[int]:
        if len(tensors) == self.count and self._all_fit(dict(enumerate(tensors))):
            return range(self.count)
        fitting = [
            {n for n in range(self.count) if tensor is None or self.fits(tensor, n)}
            for tensor in tensors
        ]
        if len(tensors) == self.count:
            misplaced = [n for n, places in enumerate(fitting) if n not in places]
            wanted = set[int]().union(*(fitting[n] for n in misplaced))
            if misplaced and all(fitting) and wanted >= set(misplaced):
                raise XrefError(f"they fit the outputs only in another order than {self._labels()}")
            return range(self.count)
        choices = list(islice(combinations(range(self.count), len(tensors)), _MOST_CHOICES))
        fit = [each for each in choices if all(map(set.__contains__, fitting, each))]
        if len(fit) != 1 or len(choices) == _MOST_CHOICES:
            raise XrefError(
                f"{len(tensors)} tensors, but the case has {self.count} outputs "
                f"({self._labels()}); give none for each that is left out"
            )
        return fit[0]

    def _by_number(self, stem: str, tensors: Mapping[int, Array]) -> Answer:
        if len(tensors) > self.count:
            raise XrefError(f"{len(tensors)} tensors, but the case has {self.count} outputs")
        # Any other series may be counted from 1, and a list may lack an output in its middle.
        from_zero = stem in ("", "arr_", "output_") or stem.endswith(".")
        if from_zero and max(tensors) < self.count and self._all_fit(tensors):
            return [tensors.get(number) for number in range(self.count)]
        return self.in_order([tensors[number] for number in sorted(tensors)])

    def _all_fit(self, tensors: Mapping[int, Array | None]) -> bool:
        return all(tensor is None or self.fits(tensor, n) for n, tensor in tensors.items())

    def _without_others(self, tensors: Mapping[str, Array]) -> Mapping[str, Array]:
        inputs = {parameter.name for parameter in self.expectation.problem.op.signature.tensors}

        def is_input(key: str) -> bool:
            named = key in inputs or re.fullmatch(r"inputs?[._]?\d*", key)
            return bool(named) and self.number_of(key) is None

        outputs = {key: tensor for key, tensor in tensors.items() if key.startswith("output")}
        if len(outputs) == self.count:
            return outputs
        return {key: tensor for key, tensor in tensors.items() if not is_input(key)} or tensors

    def _labels(self) -> str:
        labels = [names[0] if names else f"output_{n}" for n, names in enumerate(self.names)]
        return ", ".join(labels if len(labels) < 6 else [*labels[:2], "...", labels[-1]])


def _numbered(tensors: Mapping[str, Array]) -> tuple[str, dict[int, Array]] | None:
    """If the keys differ only in a number, as those of a list and `output_0`, `output_1` do."""
    found = [match for key in tensors if (match := _NUMBERED.fullmatch(key))]
    numbered = {int(match[2]): tensors[match[0]] for match in found}
    is_series = len(numbered) == len(tensors) and len({match[1] for match in found}) == 1
    return (found[0][1], numbered) if is_series else None


def output_names(problem: Problem, count: int) -> list[list[str]]:
    """For each output its names, the usual one first. Those of a list of tensors have none."""
    written = list(_written(problem))[:count]
    names = [each.split("|") for each in written] + [[] for _ in range(count - len(written))]
    # `out` says nothing where the outputs are peers, as min and max are.
    if count == 1 or (written and written[0].startswith(("y", "values", "param"))):
        names[0] += _FIRST.split("|")
    return names


def _name_in(key: str) -> str:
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
