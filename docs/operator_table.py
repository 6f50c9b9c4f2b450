"""Writes docs/operators.md from the catalogue and the adapters: `make docs`."""

from pathlib import Path

from xref.engine import Engine
from xref.engine.inventory import routes_by_reference
from xref.ops import catalogue
from xref.runtime.pool import references_named

PAGE = Path(__file__).with_name("operators.md")
INTRODUCTION = """# Operators

{forward} forward operators, {backward} `_backward` and {foreach} `foreach_`.
`make docs` generates this page from the catalogue. `xref ops NAME` shows an operator's signature,
definition and routes, and what it leaves unspecified.

The rules are those of [accuracy.md](accuracy.md). Under each reference stands its first route:
`native` is the framework's own function, `composite` a plain composition, and a dash means that
there is none. A tick under "backward" says that `NAME_backward` exists; its routes are each
framework's autodiff of the forward route.
"""


def page(engine: Engine) -> str:
    operators = catalogue.operators()
    listed = [op for op in operators.values() if not op.is_backward]
    routes = routes_by_reference(engine, references_named(None), listed)
    foreach = sum(op.name.startswith("foreach_") for op in listed)
    backward = len(operators) - len(listed)
    lines = [INTRODUCTION.format(forward=len(listed) - foreach, backward=backward, foreach=foreach)]
    for family in sorted(set(map(catalogue.family_of, listed))):
        lines += [f"## {family}", "", f"| operator | rule | backward | {' | '.join(routes)} |"]
        lines.append("|" + " --- |" * (3 + len(routes)))
        for op in (op for op in listed if catalogue.family_of(op) == family):
            first = [found[op.name][0].name if found[op.name] else "-" for found in routes.values()]
            tick = "✓" * (f"{op.name}_backward" in operators)
            lines.append(f"| `{op.name}` | {op.accuracy.name} | {tick} | {' | '.join(first)} |")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    with Engine() as engine:
        PAGE.write_text(page(engine), encoding="utf-8")
