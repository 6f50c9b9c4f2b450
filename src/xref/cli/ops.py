"""`xref ops`."""

from typing import Annotated

from xref.cli import options
from xref.cli.options import an_operator
from xref.cli.output import print_json


def ops(
    op: Annotated[str | None, an_operator("One operator to show in full.")] = None,
    refs: options.Refs = None,
    as_json: options.Json = False,
) -> None:
    """List the operators, or show one with its definition, bound and routes.

    \b
    xref ops
    xref ops avg_pool2d --refs torch,tf
    """
    options.check_is_no_function(op or "", "ops")
    from xref.engine.inputs import check_examples
    from xref.engine.inventory import routes_by_reference
    from xref.ops import catalogue
    from xref.report.operators import operator_json, show_catalogue, show_operator
    from xref.report.screen import Screen

    function = catalogue.function(op) if op else None
    chosen = [function.op] if function else list(catalogue.operators().values())
    if function and not function.op.module.startswith("xref."):  # xref's tests check its own
        check_examples(function.op)
    references = options.references_in(refs)
    if not (op or as_json):
        show_catalogue(Screen(), chosen)
        return
    with options.engine_with() as engine:
        listings = routes_by_reference(engine, references, chosen)
    routes = [
        {name: listing[one.name] if listing else None for name, listing in listings.items()}
        for one in chosen
    ]
    if as_json:
        print_json(list(map(operator_json, chosen, routes)))
    elif function:
        show_operator(Screen(), function, routes[0])
