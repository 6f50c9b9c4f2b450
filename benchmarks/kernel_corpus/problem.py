"""What the corpus is declared with."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import Tensor

BF16, F16, F32 = (torch.bfloat16,), (torch.float16,), (torch.float32,)
HALF = BF16 + F16
DTYPES = HALF + F32

CAUSES = frozenset(
    {
        "attribute",
        "bottom_right_mask",
        "code_range",
        "constant_factor",
        "dropped_tile",
        "epsilon",
        "half_precision_accumulation",
        "hf32",
        "missing_clamp",
        "missing_rescale",
        "nan_inf_mismatch",
        "one_pass_variance",
        "padded_tile",
        "shifted_mask",
        "swapped_nibbles",
        "tf32",
        "ties_away",
        "transposed_layout",
        "truncation",
        "wrong_scale",
        "zero_point",
        "zeros",
    }
)

Outputs = Tensor | tuple[Tensor, ...]
Run = Callable[..., Outputs]
Dtypes = tuple[torch.dtype, ...]
Draw = Callable[[torch.dtype, torch.Generator], Tensor]


@dataclass(frozen=True)
class Kernel:
    name: str
    run: Run
    dtypes: Dtypes = DTYPES
    causes: frozenset[str] = frozenset()  # each is a true statement about the bug
    twin: "Kernel | None" = None  # the same kernel without the bug

    def __post_init__(self) -> None:
        if unknown := self.causes - CAUSES:
            raise ValueError(f"{self.name}: unknown causes {sorted(unknown)}")

    @property
    def sound(self) -> bool:
        return self.twin is None

    def bug(self, fault: str, *causes: str, dtypes: Dtypes = DTYPES) -> "Kernel":
        """This kernel with one of the faults that its `fault` argument switches on."""
        return self.changed(fault, *causes, dtypes=dtypes, fault=fault)

    def changed(self, name: str, *causes: str, dtypes: Dtypes = DTYPES, **options: Any) -> "Kernel":
        """This kernel with options that make it wrong."""
        return Kernel(name, partial(self.run, **options), dtypes, frozenset(causes), self)

    def then(self, name: str, spoil: Run, *causes: str, dtypes: Dtypes = DTYPES) -> "Kernel":
        """This kernel with a fault in how its outputs are written."""

        def run(*inputs: Tensor) -> Outputs:
            return spoil(*as_tuple(self.run(*inputs)))

        return Kernel(name, run, dtypes, frozenset(causes), self)


@dataclass(frozen=True)
class Problem:
    name: str
    op: str | Run  # an operator's name, or a function
    draws: Sequence[Draw]
    reference: Run  # plain torch, in the dtype of its inputs
    kernels: Sequence[Kernel]
    attrs: dict[str, Any] = field(default_factory=dict)
    # What xref is given in the place of tensors that only stand for codes.
    typed_inputs: Callable[..., Sequence[Any]] = lambda *tensors: tensors
    typed_outputs: Callable[..., Sequence[Any]] = lambda *tensors: tensors
    has_out_dtype: bool = False  # no input has the output's dtype

    def inputs(self, dtype: torch.dtype, seed: int) -> list[Tensor]:
        generator = torch.Generator().manual_seed(zlib.crc32(f"{self.name} {seed}".encode()))
        return [draw(dtype, generator) for draw in self.draws]

    def exact(self, inputs: Sequence[Tensor]) -> tuple[Tensor, ...]:
        return as_tuple(
            self.reference(*(x.double() if x.is_floating_point() else x for x in inputs))
        )


def sound(name: str, run: Run, dtypes: Dtypes = DTYPES, **options: Any) -> Kernel:
    return Kernel(name, partial(run, **options), dtypes)


def as_tuple(outputs: Outputs) -> tuple[Tensor, ...]:
    return (outputs,) if isinstance(outputs, Tensor) else tuple(outputs)


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def normal(*shape: int, mean: float = 0.0, std: float = 1.0) -> Draw:
    return lambda dtype, generator: (torch.randn(shape, generator=generator) * std + mean).to(dtype)


def targets(rows: int, classes: int, ignored: int = 0) -> Draw:
    def draw(_: torch.dtype, generator: torch.Generator) -> Tensor:
        target = torch.randint(classes, (rows,), generator=generator)
        target[torch.randperm(rows, generator=generator)[:ignored]] = -100
        return target

    return draw


def gradient_of(forward: Run) -> Run:
    """Autograd's backward of `forward`, taking the output's gradient first."""

    def backward(grad: Tensor, *inputs: Tensor) -> Outputs:
        leaves = [x.detach().requires_grad_(x.is_floating_point()) for x in inputs]
        return torch.autograd.grad(forward(*leaves), [x for x in leaves if x.requires_grad], grad)

    return backward
