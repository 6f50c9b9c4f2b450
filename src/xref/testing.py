"""A conformance suite for a kernel, under pytest. Nothing loads unless a test imports this."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import pytest

from xref import api
from xref.base import dtypes as known
from xref.base.arrays import Array
from xref.base.frameworks import TRACERS, tracer_named
from xref.engine import materialise
from xref.errors import Inconclusive, Invalid, XrefError, unknown
from xref.ops import catalogue
from xref.oracle import expect
from xref.records.case import Case
from xref.records.out_dtype import OutDtype
from xref.runtime.worker.functions import tensors_on
from xref.spec.cases import completed, generate, with_out_dtype
from xref.spec.problem import Problem
from xref.spec.sample import Sort
from xref.spec.signature import Parameter

__all__ = ["EdgeCase", "edge_cases"]


class EdgeCase:
    """One valid case. Its data is made when the test asks for it."""

    def __init__(self, case: Case, framework: str = "numpy", device: str = "cpu") -> None:
        self._case, self._framework, self._device = case, framework, device

    def __repr__(self) -> str:
        return f"<{self._case.op}, {self._case.name}>"

    @property
    def inputs(self) -> list[Any]:
        """Fresh tensors, which the kernel may change. Views keep the strides that they can."""
        self._problem  # noqa: B018 (skips an invalid case before the kernel meets it)
        return materialise(self._case).arguments(self._tensor)[: len(self._case.inputs)]

    def _tensor(self, parameter: Parameter, array: Array) -> Any:
        if self._framework == "numpy":
            return array
        tracer = tracer_named(self._framework)
        (tensor,) = tensors_on(self._device, tracer, [array])
        # JAX narrows 64 bits unless they are switched on, which does no harm to an index.
        if parameter.role.is_data and (held := tracer.to_array(tensor).dtype) != array.dtype:
            pytest.skip(f"{self._framework} holds {array.dtype} as {held}")
        return tensor

    @property
    def attrs(self) -> dict[str, Any]:
        return self._problem.passed_attrs

    @property
    def out_dtype(self) -> OutDtype:
        return self._case.out_dtype

    def assert_matches(
        self, actual: Any, strict: bool = False, precision: str | None = None
    ) -> None:
        """Skips the test if this case cannot tell whether the answer is right."""
        __tracebackhide__ = True
        problem, attrs = self._problem, self.attrs
        try:
            api.assert_matches(
                actual,
                problem.op.name,
                *problem.inputs,
                strict=strict,
                precision=precision,
                out_dtype=self.out_dtype,
                **attrs,
            )
        except Inconclusive as inconclusive:
            pytest.skip(str(inconclusive))

    def golden(self, refs: Sequence[str] | None = None, prefer: Sequence[str] = ()) -> Any:
        """From the frameworks, whose workers the whole run shares."""
        problem = self._problem
        return api.golden(
            problem.op.name,
            *problem.inputs,
            refs=refs,
            prefer=prefer,
            out_dtype=self.out_dtype,
            **self.attrs,
        )

    @cached_property
    def _problem(self) -> Problem:
        problem = materialise(self._case)
        try:
            expect(problem)
        except Invalid as invalid:  # a special value may be one that the operator forbids
            pytest.skip(str(invalid))
        return problem


def edge_cases(
    op: str,
    dtypes: Sequence[str] = ("float32",),
    max_elements: int = 100_000,
    seed: int = 0,
    framework: str = "numpy",
    device: str = "cpu",
    out_dtype: Any = None,
) -> pytest.MarkDecorator:
    """Runs a test once for each of an operator's generated cases, as its argument `case`.

    Its inputs are tensors of `framework`, which is "numpy", "torch" or "jax", on `device`.
    """
    if framework not in TRACERS:
        raise unknown("framework", framework, TRACERS)
    if framework == "numpy" and device != "cpu":
        raise XrefError(f'NumPy has no device {device}; give framework="torch" or "jax"')
    operator, asked = catalogue.find(op), api.out_dtype_named(out_dtype)
    names = map(known.canonical, dtypes.split(",") if isinstance(dtypes, str) else dtypes)
    cases = [
        pytest.param(
            EdgeCase(completed(operator, with_out_dtype(made.case, asked)), framework, str(device)),
            id=made.case.name,
        )
        for dtype in names
        for made in generate(operator, dtype, seed)
        if made.sort is not Sort.INVALID
        if sum(tensor.size for tensor in made.case.tensors()) <= max_elements
    ]
    if not cases:
        raise XrefError(f"{operator.name} has no cases in these dtypes and of this size")
    return pytest.mark.parametrize("case", cases)
