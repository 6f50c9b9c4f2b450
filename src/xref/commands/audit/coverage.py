"""What the judged calls of a golden have tried, against what its operator is known to take."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from xref.engine.golden.calling import Parameters
from xref.ttk.audit.apis import key_of
from xref.ttk.audit.conventions import CONTEXT_NAMES
from xref.ttk.audit.support import Support
from xref.ttk.context import tensors_in
from xref.ttk.layouts import is_tiled

_IDLE = ("uselocking", "out")


class AuditCoverage:
    def __init__(self) -> None:
        self._dtypes: set[str] = set()
        self._layouts: set[str] = set()
        self._positions: set[int] = set()
        self._values: dict[str, set[str]] = {}

    def add(
        self,
        dtypes: Iterable[str],
        inputs: Sequence[Any],
        attrs: Mapping[str, Any],
        layouts: Iterable[str] = (),
    ) -> None:
        self._dtypes.update(dtypes)
        self._layouts.update(layouts)
        self._positions.update(n for n, given in enumerate(inputs) if given is not None)
        for name, value in attrs.items():
            self._values.setdefault(key_of(name), set()).add(repr(value))

    def untested(self, support: Support, parameters: Parameters) -> dict[str, list[str]]:
        """An attribute counts as tested once it has had two values."""
        definition = support.definition
        tensors = [tensor for row in support.rows for tensor in tensors_in(row.inputs) if tensor]
        dtypes = [*(definition.first_input if definition else ()), *support.tested(0)]
        formats = {*(definition.formats if definition else ()), *(t.format for t in tensors)}
        inputs = list(definition.inputs) if definition else []
        if definition:
            attributes = list(definition.attributes)
        elif support.header:
            attributes = [p.name for p in support.header if not p.is_tensor]
        else:
            own = [p for p in parameters or () if not (p.is_variadic or p.name in CONTEXT_NAMES)]
            attributes = [p.name for p in own[max(self._positions, default=-1) + 1 :]]
        found = {
            "attributes": [
                name
                for name in attributes
                if len(self._values.get(key_of(name), ())) < 2 and key_of(name) not in _IDLE
            ],
            "inputs": [name for n, name in enumerate(inputs) if n not in self._positions],
            "dtypes": [dtype for dtype in dict.fromkeys(dtypes) if dtype not in self._dtypes],
            "layouts": sorted(filter(is_tiled, formats - self._layouts)),
        }
        return {what: names for what, names in found.items() if names}
