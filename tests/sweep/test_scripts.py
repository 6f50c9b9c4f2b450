"""Every route of every adapter can be written out as source that needs no xref."""

import builtins
import symtable

import pytest

from xref.runtime.pool import references_named


def unbound_names(source):
    top = symtable.symtable(source, "script", "exec")
    bound = {s.get_name() for s in top.get_symbols() if s.is_assigned() or s.is_imported()}

    def used(table):
        own = {s.get_name() for s in table.get_symbols() if s.is_global() and s.is_referenced()}
        return own.union(*map(used, table.get_children()))

    return used(top) - bound - set(dir(builtins))


@pytest.mark.parametrize("name", ["numpy", "torch", "tf", "jax"])
def test_every_route_can_be_written_out(engine, name):
    (worker,) = engine.started(references_named([name]))
    request = {
        "do": "write_source",
        "derive": None,
        "bit_view": False,
        "mode": None,
        "reserved": [],
    }
    trouble = {}

    for op, routes in worker.greeting()["routes"].items():
        for number in range(len(routes)):
            source = worker.ask({**request, "op": op, "route": number})[0]
            if "error" in source:
                trouble[op] = source["error"]
                continue
            text = "\n".join([*source["imports"], *source["code"], *source["names"].values()])
            if unbound := unbound_names(text):
                trouble[op] = unbound

    assert not trouble, "\n".join(f"{op}: {why}" for op, why in trouble.items())
