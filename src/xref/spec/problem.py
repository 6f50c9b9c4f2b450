"""`Problem`: a case with its data in hand, and the dtypes that follow from it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from xref.base import dtypes
from xref.base.arrays import Array, dtype_of
from xref.errors import XrefError
from xref.records.out_dtype import OutDtype
from xref.spec.checks import require
from xref.spec.operator import Attrs, Operator
from xref.spec.signature import Parameter, Role

Given: TypeAlias = Array | list[Array] | None
_ALLOWED = {Role.INDEX: dtypes.INTEGERS, Role.MASK: dtypes.BOOL, Role.CODES: dtypes.REALS}


@dataclass(frozen=True)
class Typing:
    common: str  # the inputs' promoted dtype
    working: str  # the result's
    is_open: bool  # the source does not specify these input dtypes


@dataclass(frozen=True)
class Problem:
    op: Operator
    inputs: tuple[Given, ...]  # one for each of the signature's tensors
    attrs: Attrs  # with every default filled in
    out_dtype: OutDtype = None

    def tensors(self) -> Iterator[tuple[Parameter, Array]]:
        for parameter, given in zip(self.op.signature.tensors, self.inputs, strict=True):
            if given is not None:
                for array in given if isinstance(given, list) else [given]:
                    yield parameter, array

    def data(self) -> list[Array]:
        return [array for parameter, array in self.tensors() if self._is_data(parameter, array)]

    def codes(self) -> list[Array]:
        return [array for parameter, array in self.tensors() if self._is_codes(parameter, array)]

    def _is_data(self, parameter: Parameter, array: Array) -> bool:
        return parameter.role.is_data and not self._is_codes(parameter, array)

    def _is_codes(self, parameter: Parameter, array: Array) -> bool:
        is_small_scale = parameter.name in self.op.scales and dtype_of(array) in dtypes.SMALL_FLOATS
        return parameter.role is Role.CODES or is_small_scale

    def arguments(self, change: Callable[[Parameter, Array], Any]) -> list[Any]:
        """The inputs in their nesting, each array changed."""

        def changed(parameter: Parameter, given: Given) -> Any:
            if isinstance(given, list):
                return [change(parameter, array) for array in given]
            return None if given is None else change(parameter, given)

        return list(map(changed, self.op.signature.tensors, self.inputs))

    def with_tensors(self, change: Callable[[Array], Array]) -> "Problem":
        return replace(self, inputs=tuple(self.arguments(lambda _, array: change(array))))

    def with_data(self, change: Callable[[Array], Array]) -> "Problem":
        inputs = self.arguments(
            lambda p, array: change(array) if self._is_data(p, array) else array
        )
        return replace(self, inputs=tuple(inputs))

    @property
    def passed_attrs(self) -> dict[str, Any]:
        """The attributes that a route or a golden is called with."""
        known, rare = self.op.signature.attributes, self.op.passed_if_set
        return {n: x for n, x in self.attrs.items() if n not in rare or x != known[n].default}

    @property
    def keeps_dtypes(self) -> bool:
        """Whether its inputs are not promoted: a graph's, or those of a list that are copied."""
        is_copied = any(p.is_list and p.role is Role.RAW for p in self.op.signature.tensors)
        return is_copied or self.op.graph is not None

    def typing(self) -> Typing:
        op = self.op
        for parameter, given in zip(op.signature.tensors, self.inputs, strict=True):
            require(not isinstance(given, list) or given, f"the list {parameter.name} is empty")
        for parameter, array in self.tensors():
            allowed, dtype = _ALLOWED.get(parameter.role), dtype_of(array)
            require(not allowed or dtype in allowed, f"{parameter.name} cannot be of dtype {dtype}")
        names = [dtype_of(array) for array in self.data()] or [op.dtypes[0]]
        common = working = dtypes.promote(names)
        is_mixed = len(set(names)) > 1 and not self.keeps_dtypes
        is_open = is_mixed and not (op.promotes and dtypes.promotion_is_specified(names))
        if common not in op.dtypes:
            tolerated = common not in dtypes.INEXACT and "float32" in op.dtypes
            narrow = common in dtypes.FLOATS and "float32" in op.dtypes
            defined = tolerated or narrow or common in op.tolerates
            if not defined and _has_a_meaning(op, common):
                # Such a case is not invalid, so a framework that answers it is not at fault.
                raise XrefError(f"xref has no exact answer for {op.name} in {common}")
            require(defined, f"{op.name} is not defined for {common}")
            is_open = True
            if tolerated and "int32" not in op.dtypes:
                working = "float64"
        if op.works_in:
            working = op.works_in(working, self.attrs)
        return Typing(common, working, is_open)

    def working_for(self, own: str, out_dtype: str | None) -> str:
        """The dtype in which a kernel works for such an output, if otherwise it works in `own`.

        That is the finer of the two: it reads narrow inputs as they are, and rounds only once to a
        narrow output.
        """
        if out_dtype is None or not self.op.widens:
            return own
        is_wide = out_dtype in dtypes.FLOATS and out_dtype not in dtypes.SMALL_FLOATS
        if self.op.works_in_out_dtype and is_wide:
            return out_dtype
        data = set(map(dtype_of, self.data()))
        if data and data.isdisjoint(dtypes.INEXACT):
            if out_dtype not in dtypes.INEXACT and own not in dtypes.INEXACT:
                wider = dtypes.promote([own, out_dtype])
                return wider if wider in dtypes.INTEGERS else own
            if "float32" not in self.op.dtypes:
                return own
            is_short = max(map(dtypes.bits_of, data)) <= 16  # so that float32 holds them
            needs_all = out_dtype == "float64" or not (is_short or out_dtype in dtypes.FLOATS)
            return "float64" if needs_all else "float32"
        if own not in dtypes.INEXACT or out_dtype not in dtypes.INEXACT:
            return own
        if dtypes.precision_of(out_dtype) <= dtypes.precision_of(own):
            return own
        return (dtypes.complex_of if own in dtypes.COMPLEX else dtypes.real_part)(out_dtype)


def _has_a_meaning(op: Operator, dtype: str) -> bool:
    """Most functions of floats extend to complex numbers. Those of all reals need an order."""
    base = op.derivation.base if op.derivation else op
    is_of_floats = "float32" in base.dtypes and "int32" not in base.dtypes
    return dtype in base.dtypes or (dtype in dtypes.COMPLEX and is_of_floats)
