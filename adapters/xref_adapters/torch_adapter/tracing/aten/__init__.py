"""ATen's operators in the catalogue's terms. Those that are not here are decomposed."""

from functools import cache
from typing import Any

from xref_adapters.torch_adapter.tracing.aten import (
    elementwise,
    indexing,
    layout,
    linalg,
    nn,
    reduction,
    windows,
)
from xref_adapters.torch_adapter.tracing.aten.call import Rule, Rules

RULES: Rules = {
    name: rule
    for group in (elementwise, indexing, layout, linalg, nn, reduction, windows)
    for name, rule in group.RULES.items()
}


@cache
def rule_for(operator: Any) -> Rule | None:
    """A rule serves an operator's functional overloads, not those with `out=`."""
    schema = operator._schema
    if operator.namespace != "aten" or any(argument.is_out for argument in schema.arguments):
        return None
    name = schema.name.removeprefix("aten::")
    return RULES.get(f"{name}.{schema.overload_name or 'default'}") or RULES.get(name)
