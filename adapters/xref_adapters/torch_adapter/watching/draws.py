"""The distribution that a random operator draws from."""

from collections.abc import Mapping, Sequence
from typing import Any

from xref.base.calls import Draws
from xref_adapters.torch_adapter.watching.copies import Copy

# The distribution, and its parameters: arguments by name, or numbers.
_DISTRIBUTIONS: dict[str, tuple[str, tuple[str | float, ...]]] = {
    **dict.fromkeys(["rand", "rand_like"], ("uniform", (0.0, 1.0))),
    **dict.fromkeys(["randn", "randn_like"], ("normal", (0.0, 1.0))),
    **dict.fromkeys(["normal", "normal_"], ("normal", ("mean", "std"))),
    **dict.fromkeys(["bernoulli", "bernoulli_"], ("bernoulli", ("p",))),
    **dict.fromkeys(["randint", "randint_like"], ("integers", ("low", "high"))),
    "uniform_": ("uniform", ("from", "to")),
}


def distribution_of(
    operator: Any, arguments: Mapping[str, Any], outputs: Sequence[Copy | None]
) -> Draws | None:
    known = _DISTRIBUTIONS.get(operator._schema.name.removeprefix("aten::"))
    if not (known and outputs[0]) or outputs[0].array.dtype.kind == "c":
        return None
    given = {"low": 0, **arguments}
    parameters: list[Any] = [given.get(x) if isinstance(x, str) else x for x in known[1]]
    if not all(isinstance(x, int | float) for x in parameters):
        return None
    return Draws(known[0], tuple(parameters), outputs[0].array)


def mask_of(
    operator: Any, arguments: Mapping[str, Any], outputs: Sequence[Copy | None]
) -> Draws | None:
    """That of a fused dropout, whose result is judged for the mask that it drew."""
    if operator.name() != "aten::native_dropout" or arguments["train"] is False or not outputs[1]:
        return None
    return Draws("bernoulli", (1 - arguments["p"],), outputs[1].array)
