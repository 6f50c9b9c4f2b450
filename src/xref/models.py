"""`xref.trace` and `xref.drift`: the operators that a PyTorch program runs, and its modules."""

import os
import pkgutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from xref.commands.trace.collector import Collector
from xref.commands.trace.drift import DriftResult, ModuleDrift
from xref.commands.trace.gauge import Gauge
from xref.commands.trace.results import Finding, TraceResult
from xref.errors import Inconclusive, XrefError
from xref.numerics.error_model import precision_named
from xref.report import drift as drift_words
from xref.report import trace as words

_WATCHING = "xref_adapters.torch_adapter.watching:watching"
_COMPARING = "xref_adapters.torch_adapter.watching.drift.pairing:compare"


@dataclass(frozen=True)
class Drift:
    """Each module's error against a float64 run, beside what rounding alone predicts."""

    result: DriftResult

    @property
    def modules(self) -> list[ModuleDrift]:
        return self.result.modules

    @property
    def first(self) -> ModuleDrift | None:
        return self.result.first

    def to_json(self) -> dict[str, Any]:
        return self.result.to_json()

    def __str__(self) -> str:
        return "\n".join(drift_words.lines_of(self.result))

    def assert_ok(self, *, strict: bool = False) -> None:
        """Raises AssertionError if a module exceeds what rounding predicts, or xref cannot tell.

        With `strict`, so does an operator that the float64 run could not follow.
        """
        __tracebackhide__ = True
        if self.first:
            raise AssertionError(str(self))
        if not self.modules or self.result.doubtful or (strict and self.result.not_followed):
            raise Inconclusive(str(self))


@dataclass(frozen=True)
class Trace:
    """What has come of the calls so far."""

    result: TraceResult

    @property
    def calls(self) -> int:
        return self.result.calls

    @property
    def judged(self) -> int:
        return self.result.judged

    @property
    def findings(self) -> list[Finding]:
        return self.result.findings

    @property
    def drift(self) -> Drift | None:
        return Drift(self.result.drift) if self.result.drift else None

    def to_json(self) -> dict[str, Any]:
        return self.result.to_json()

    def __str__(self) -> str:
        return "\n".join(words.lines_of(self.result, self.result.findings))

    def assert_ok(self, *, strict: bool = False) -> None:
        """Raises AssertionError if a call was wrong or a module drifted, or if none was judged.

        With `strict`, so does a call that follows another convention, or that was not judged.
        """
        __tracebackhide__ = True
        text = "\n".join(words.lines_of(self.result, failing := self.result.failing(strict)))
        if failing or (self.drift and self.drift.first):
            raise AssertionError(text)
        is_empty = not self.judged or (self.drift and not self.drift.modules)
        if is_empty or (strict and self.result.has_gaps):
            raise Inconclusive(text)


@contextmanager
def trace(
    *,
    every_call: bool = False,
    drift: bool = False,
    save: str | os.PathLike[str] | None = None,
    save_all: bool = False,
    references: Mapping[Any, Callable[..., Any]] | None = None,
    precision: str | None = None,
) -> Iterator[Trace]:
    """Judges each PyTorch operator that runs in the block, on the inputs that it really had.

    Repeats of one signature in one module are sampled, unless `every_call`. Each failure goes
    into the folder `save` as a case, and with `save_all` each distinct call. `references` gives
    custom operators, or their names, a function that says what they compute. With `drift`, each
    module's error is also held against what rounding predicts.
    """
    folder = None if save is None else Path(save).absolute()
    collector = Collector(every_call, folder, save_all, precision_named(precision))
    with watched(collector, references or {}, drift):
        yield Trace(collector.result)


@contextmanager
def watched(
    collector: Collector, references: Mapping[Any, Callable[..., Any]], drift: bool = False
) -> Iterator[None]:
    if bad := [key for key, function in references.items() if not callable(function)]:
        raise XrefError(f"the reference of {bad[0]} must be a function")
    gauge = Gauge(collector.every_call, collector.precision) if drift else None
    collector.result.drift = gauge.result if gauge else None
    with collector.progress, _of_torch(_WATCHING)(collector, references, gauge) as version:
        collector.result.versions["torch"] = version
        yield


def drift(
    model: Callable[..., Any],
    /,
    *inputs: Any,
    reference: Callable[..., Any] | None = None,
    precision: str | None = None,
    **kwargs: Any,
) -> Drift:
    """Calls a PyTorch model, and measures how far its modules are from a float64 run.

    That run is of `reference`, the plain form of a patched model, or else of the model itself,
    uncompiled. Modules are paired by name. The inputs and both models are left as they were.
    """
    reference = model if reference is None else reference
    for role, given in (("model", model), ("reference", reference)):
        if not callable(given):
            raise XrefError(
                f"the {role} must be a module or a function, not {type(given).__name__}"
            )
    gauge = Gauge(precision=precision_named(precision))
    _of_torch(_COMPARING)(gauge, model, reference, inputs, kwargs)
    return Drift(gauge.result)


def _of_torch(name: str) -> Any:
    try:
        return pkgutil.resolve_name(name)
    except ImportError as error:
        raise XrefError(f"a trace needs PyTorch: {error}") from None
