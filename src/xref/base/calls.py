"""The calls that a program makes, as its framework's adapter tells of them."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from xref.base.arrays import Array
from xref.base.graph import Recording


class Site(NamedTuple):
    """Where an operator is called. A backward call has the place of its forward one."""

    op: str  # in the framework's words
    module: str = ""  # a path with dots
    line: str = ""  # the user's own, as "infer.py:12", or the name of a model's node
    library_line: str = ""  # inside an installed package, such as a model's source
    is_backward: bool = False
    reference: str = "torch"  # who ran it

    def to_json(self) -> dict[str, Any]:
        named = self._asdict()
        named["backward"] = named.pop("is_backward")
        return named


class Draws(NamedTuple):
    distribution: str  # "uniform", "integers", "normal" or "bernoulli"
    parameters: tuple[float, ...]  # the ends, the mean and the deviation, or the chance of a 1
    values: Array


@dataclass(frozen=True)
class RecordedCall:
    """What a call should have computed from its inputs, and what it gave."""

    recording: Recording
    outputs: Sequence[Array]
    precision: str | None = None  # of float32 products, if the program allows a lower one
    changed_inputs: Sequence[str] = ()  # that it wrote to, although it must only read them
    # Gives the forward call whose saved results it trusts, if there is one.
    forward: "Callable[[], RecordedCall | None] | None" = None
    mask: Draws | None = None  # that it drew, and that the recording takes as given
    # If given, the outputs are the gradients of `differentiable` for these of the recording's.
    upstream: Sequence[Array] | None = None


class Listener(Protocol):
    def is_due(self, site: Site, signature: Hashable) -> bool:
        """Counts a call that computes. If it is due, it must then be judged or left."""

    def pass_over(self, site: Site) -> None:
        """Counts a repeat."""

    def make_due(self, site: Site, signature: Hashable) -> None:
        """The call that was just counted will be judged or left after all."""

    def judge_call(self, site: Site, signature: Hashable, call: RecordedCall) -> None: ...

    def judge_draws(self, site: Site, signature: Hashable, draws: Draws) -> None: ...

    def leave(self, site: Site, signature: Hashable, reason: str) -> None: ...
