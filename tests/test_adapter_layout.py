"""An operator of `xref.ops.G` is bound in each adapter's `G.py`, and nowhere else."""

import json
import subprocess
import sys

from xref.ops import catalogue

# No route runs, so mocks stand in for the frameworks, also for those that are not installed.
BOUND = """
import json, pkgutil, sys
from importlib import import_module
from unittest.mock import MagicMock

for name in '''
    jax jax.numpy jax.scipy mindspore onnx onnxruntime paddle paddle.nn paddle.nn.functional
    tensorflow tensorflow.python.ops.distributions torch torch.nn torch.nn.functional torch.onnx
    torch.optim.adagrad torch.optim.adam torch.optim.rmsprop torch.optim.sgd
'''.split():
    sys.modules[name] = MagicMock()

def below(package):
    for module in pkgutil.iter_modules(import_module(package).__path__, package + "."):
        if not module.name.endswith(("_adapter.tracing", ".watching", ".crossing")):
            yield from below(module.name) if module.ispkg else [module.name]

modules = list(below("xref_adapters"))
print(json.dumps({name: list(vars(import_module(name)).get("BINDINGS", ())) for name in modules}))
"""


def group_of(op):
    return "elementwise" if op.is_foreach else op.module.split(".")[2]


def test_an_operator_is_bound_in_the_module_of_its_group():
    bound = json.loads(subprocess.check_output([sys.executable, "-c", BOUND]))
    groups = {name: group_of(op) for name, op in catalogue.built_in().items()}

    misplaced = [
        (module, op)
        for module, ops in bound.items()
        for op in ops
        if module.split(".")[2:] != [groups[op]]
    ]

    assert not misplaced
    assert "gelu" in bound["xref_adapters.paddle_adapter.nn"]
