"""Every route of every adapter can be written out as source that needs no xref."""

import builtins
import symtable

import pytest

from support import sampled
from xref.runtime.messages import WriteSource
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
    trouble = {}

    for op, routes in sampled(worker.handshake().routes.items(), 2):
        for number in range(len(routes)):
            source = worker.ask(WriteSource(op, number))
            if source.error:
                trouble[op] = source.error
                continue
            text = "\n".join([*source.imports, *source.code, *source.names.values()])
            if unbound := unbound_names(text):
                trouble[op] = unbound

    assert not trouble, "\n".join(f"{op}: {why}" for op, why in trouble.items())
