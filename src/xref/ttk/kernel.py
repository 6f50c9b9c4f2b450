"""`Kernel`: one of CANN's operators, and what it is in the catalogue's terms."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import zip_longest
from typing import Any

import numpy as np

from xref.base import dtypes
from xref.errors import Unmapped, XrefError
from xref.ops import catalogue
from xref.oracle import EvalOptions, Expectation, ExpectedOutput, expect
from xref.spec import Convention, Operator, Sample
from xref.spec.operator import Attrs
from xref.spec.problem import Problem
from xref.spec.signature import REQUIRED
from xref.ttk.context import tensors_in
from xref.ttk.row import RowTensor


@dataclass(frozen=True)
class View:
    """One side of a call, as a link sees it."""

    attrs: Attrs  # on CANN's side also the values of its constant inputs
    tensors: Sequence[Any]  # in the catalogue's order; each has a shape and a dtype, or is a list
    output_dtype: str | None = None  # of CANN's first output, where a row or TTK states it

    def __getitem__(self, name: str) -> Any:
        return self.attrs[name]

    def shape(self, position: int = 0) -> tuple[int, ...]:
        tensor = self.tensors[position]
        return tuple((tensor[0] if isinstance(tensor, list | tuple) else tensor).shape)

    @property
    def rank(self) -> int:
        return len(self.shape())


@dataclass(frozen=True)
class Link:
    """How some of CANN's attributes and constant inputs correspond to the catalogue's attributes.

    `read` alone fixes the meaning. `write` proposes spellings, and each is read back.
    """

    theirs: Mapping[str, Any]  # with CANN's defaults
    ours: Sequence[str]
    read: Callable[[View], Attrs]
    write: Callable[[View], Iterable[Attrs]]


@dataclass(frozen=True)
class Remark:
    """A sentence about the problems for which `applies` holds."""

    text: str
    applies: Callable[[Problem], object]


@dataclass(frozen=True)
class Slot:
    """One of CANN's inputs."""

    name: str
    position: int | None = None  # among the catalogue's inputs
    # The dtype of an input that holds an attribute. "*" is the data's, and "+" the same, except
    # that it is float32 beside bfloat16.
    constant: str | None = None
    optional: bool = False

    @property
    def is_unused(self) -> bool:
        return self.position is None and self.constant is None


@dataclass(frozen=True, eq=False)
class Kernel:
    """An entry of the table.

    `inputs` names CANN's inputs in order. Each goes to the catalogue's next position, unless it is
    written `dy:0` (that position), `axes=int32` (it holds an attribute) or `-y` (it has no effect).
    `bias?` may be absent, and `-bias?` has to be, as the catalogue has no place for it.
    """

    name: str
    op: str
    inputs: str = "x"
    links: Sequence[Link] = ()
    # For each of CANN's outputs, the catalogue's, or None where that has none. Default: the same.
    outputs: Sequence[int | None] | None = None
    # The catalogue's inputs that CANN knows only by their shapes, as a gradient's forward input.
    stand_ins: Mapping[int, Callable[[View], Sequence[int]]] = field(default_factory=dict)
    # The input without effect that holds the forward output, which a golden may read all the same.
    forward_output: str | None = None
    layout: str | None = None  # of its images, where no attribute data_format gives it
    gives_list: bool = False  # its one output is a tensor list
    # Those of the data for which the meaning is known to be the same.
    dtypes: Sequence[str] = dtypes.ESTABLISHED
    works_in: Callable[[str, Attrs], str] | None = None  # where not as in the catalogue
    index_dtype: str = "int32"
    limits: Sequence[Remark] = ()  # problems that CANN's operator does not take
    conventions: Sequence[Convention] = ()  # the device's own, which make an answer `differs`
    excuses: Sequence[Remark] = ()  # problems in which a wrong value may copy the device
    samples: Sequence[Sample] = ()  # in place of the catalogue's, where it can take few of those
    is_only_read: bool = False  # no call of it is made from a case of the catalogue's
    # Whether the order of the inputs was checked against the operator's own definition.
    confirmed: bool = field(default=True, repr=False)

    @cached_property
    def slots(self) -> tuple[Slot, ...]:
        slots: list[Slot] = []
        for written in self.inputs.split():
            bare, optional = written.removesuffix("?"), written.endswith("?")
            if "=" in bare:
                name, _, dtype = bare.partition("=")
                slots.append(Slot(name, None, dtype, optional))
            elif bare.startswith("-"):
                slots.append(Slot(bare[1:], None, None, optional))
            else:
                name, _, position = bare.partition(":")
                placed = sum(slot.position is not None for slot in slots)
                slots.append(Slot(name, int(position or placed), None, optional))
        return tuple(slots)

    @property
    def slot_names(self) -> list[str]:
        return [slot.name for slot in self.slots]

    @cached_property
    def positions(self) -> set[int]:
        """Which of the catalogue's inputs it has."""
        placed = {slot.position for slot in self.slots if slot.position is not None}
        return placed | set(self.stand_ins)

    @cached_property
    def defaults(self) -> dict[str, Any]:
        return {name: value for link in self.links for name, value in link.theirs.items()}

    @cached_property
    def operator(self) -> Operator:
        """The catalogue's operator, with CANN's output dtype and the device's conventions."""
        op = catalogue.function(self.op).op
        inherited = [c for c in op.conventions if not (self.works_in and c.works_in)]
        conventions = (*self.conventions, *inherited)
        works_in, samples = self.works_in or op.works_in, self.samples or op.samples
        return replace(op, works_in=works_in, conventions=conventions, samples=samples)

    def expectation(
        self, problem: Problem, reading: EvalOptions | None = None, *, lazily: bool = False
    ) -> Expectation:
        """The exact answer, less the outputs that CANN lacks. Raises `Invalid` if there is none."""
        whole = expect(replace(problem, op=self.operator), reading, lazily=lazily)
        if self.outputs is None:
            return whole
        kept = 1 + max(n for n in self.outputs if n is not None)
        return replace(whole, outputs=whole.outputs[:kept])

    @property
    def is_complete(self) -> bool:
        """Whether the catalogue has an answer for each of CANN's outputs."""
        return None not in (self.outputs or ())

    def read(
        self, inputs: Sequence[Any], values: Attrs, output_dtype: str | None = None
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The catalogue's inputs and attributes, from CANN's inputs and its named values."""
        if len(inputs) > len(self.slots):
            raise XrefError(f"{self.name} takes {len(self.slots)} inputs, not {len(inputs)}")
        tensors = self._placed(inputs)
        named = {name: values.get(name, default) for name, default in self.defaults.items()}
        for name, value in named.items():
            if value is REQUIRED:
                raise XrefError(f"{self.name} needs a value for {name} among the attributes")
        view = View(named, tensors, output_dtype)
        attrs: dict[str, Any] = {}
        with self._reading(named):
            for position, shape_of in self.stand_ins.items():
                tensors[position] = _zeros(tensors[0], tuple(shape_of(view)))
        for link in self.links:
            with self._reading({name: named[name] for name in link.theirs}):
                attrs.update(link.read(view))
        if self.operator.is_backward and attrs.get("reduction", "none") != "none":
            tensors[0] = _as_scalar(tensors[0])
        return tuple(tensors), self.operator.signature.read_attributes(attrs)

    def _placed(self, inputs: Sequence[Any]) -> list[Any]:
        parameters = self.operator.signature.tensors
        tensors: list[Any] = [None] * len(parameters)
        for slot, given in zip_longest(self.slots, inputs):
            if slot.is_unused and slot.optional and given is not None:
                raise Unmapped(f"the input {slot.name} is outside xref's catalogue")
            if slot.position is None:
                continue
            if given is None and not parameters[slot.position].optional:
                raise XrefError(f"{self.name} takes the inputs ({self._input_names()})")
            tensors[slot.position] = given
            for tensor in tensors_in([given]) if parameters[slot.position].role.is_data else ():
                if tensor is not None:
                    self.check_dtype(str(tensor.dtype))
        return tensors

    @contextmanager
    def _reading(self, values: Attrs) -> Iterator[None]:
        try:
            yield
        except XrefError:
            raise
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
            shown = ", ".join(f"{name}={value!r:.60}" for name, value in values.items())
            raise XrefError(f"{self.name} cannot take {shown} with these inputs") from None

    def check_dtype(self, dtype: str) -> None:
        if dtype not in dtypes.ALL:
            raise Unmapped(f"the dtype {dtype} is outside xref's catalogue")
        if dtype not in self.dtypes:
            raise Unmapped(f"what {self.name} does with {dtype} is not documented")

    def check_output_dtypes(
        self, declared: Sequence[str | None], ours: Sequence[ExpectedOutput]
    ) -> None:
        """An index may have either width, and a truth value may be held in a byte."""
        for number, theirs in zip(self.outputs or range(len(ours)), declared, strict=False):
            if number is None:
                continue
            own = ours[number].dtype.name
            alike = ("int8", "uint8") if own == "bool" else ()
            if ours[number].is_index:
                alike = ("int32", "int64")
            check_declared_dtype(self.name, theirs, own, alike)

    def doubt_about(self, parameters: Sequence[str], least: int | None = None) -> str | None:
        """Why a golden with these positional parameters may not take its inputs as given here.

        `least` is how many of them have no default.
        """
        if self.confirmed:
            return None
        names = self.slot_names
        taken = [name for name in parameters if name not in set(self.defaults) - set(names)]
        if least is not None and least <= len(names):
            taken = taken[: len(names)]
        misplaced = any(a != b and a in names for a, b in zip(taken, names, strict=False))
        needed = sum(not slot.optional for slot in self.slots)
        if misplaced or not needed <= len(taken) <= len(names):
            return f"it takes ({', '.join(taken)}), where xref expects ({self._input_names()})"
        return None

    def _input_names(self) -> str:
        return ", ".join(slot.name for slot in self.slots)


def _as_scalar(gradient: Any) -> Any:
    """TTK holds the gradient of a reduced loss as one element."""
    if gradient.size != 1:
        raise Unmapped(
            "a reduced loss with a gradient for each element is outside xref's catalogue"
        )
    return gradient.reshape(()) if isinstance(gradient, np.ndarray) else replace(gradient, shape=())


def _zeros(like: Any, shape: tuple[int, ...]) -> Any:
    if not all(isinstance(size, int) and size >= 0 for size in shape):
        raise ValueError(shape)
    if isinstance(like, np.ndarray):
        return np.zeros(shape, like.dtype)
    return RowTensor(shape, like.dtype, range=(0, 0))


def check_declared_dtype(name: str, declared: str | None, own: str, alike: Sequence[str]) -> None:
    """Raises `Unmapped` if an output is declared in neither its own dtype nor one of `alike`."""
    if declared not in (None, own, *alike):
        raise Unmapped(
            f"this call of {name} is outside xref's catalogue: its output is {declared}, "
            f"where the operator gives {own}"
        )
