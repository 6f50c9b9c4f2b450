"""`xref.trace`: judges the operators that a PyTorch program runs."""

import os
import pkgutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from xref.commands.trace.collector import Collector
from xref.commands.trace.results import Finding, TraceResult
from xref.errors import Inconclusive, XrefError
from xref.numerics.error_model import precision_named
from xref.report import trace as words

_WATCHING = "xref_adapters.torch_adapter.watching:watching"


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

    def to_json(self) -> dict[str, Any]:
        return self.result.to_json()

    def __str__(self) -> str:
        return "\n".join(words.lines_of(self.result, self.result.findings))

    def assert_ok(self, *, strict: bool = False) -> None:
        """Raises AssertionError if a call was wrong, or if none was judged.

        With `strict`, so does a call that follows another convention, or that was not judged.
        """
        __tracebackhide__ = True
        text = "\n".join(words.lines_of(self.result, failing := self.result.failing(strict)))
        if failing:
            raise AssertionError(text)
        if not self.judged or (strict and self.result.unjudged):
            raise Inconclusive(text)


@contextmanager
def trace(
    *,
    every_call: bool = False,
    save: str | os.PathLike[str] | None = None,
    save_all: bool = False,
    references: Mapping[Any, Callable[..., Any]] | None = None,
    precision: str | None = None,
) -> Iterator[Trace]:
    """Judges each PyTorch operator that runs in the block, on the inputs that it really had.

    Repeats of one signature in one module are sampled, unless `every_call`. Each failure goes
    into the folder `save` as a case, and with `save_all` each distinct call. `references` gives
    custom operators, or their names, a function that says what they compute.
    """
    folder = None if save is None else Path(save).absolute()
    collector = Collector(every_call, folder, save_all, precision_named(precision))
    with watched(collector, references or {}):
        yield Trace(collector.result)


@contextmanager
def watched(collector: Collector, references: Mapping[Any, Callable[..., Any]]) -> Iterator[None]:
    if bad := [key for key, function in references.items() if not callable(function)]:
        raise XrefError(f"the reference of {bad[0]} must be a function")
    try:
        watching = pkgutil.resolve_name(_WATCHING)
    except ImportError as error:
        raise XrefError(f"a trace needs PyTorch: {error}") from None
    with collector.progress, watching(collector, references) as version:
        collector.result.versions["torch"] = version
        yield
