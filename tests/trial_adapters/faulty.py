import os
import re

import numpy as np

from xref.adapter import Adapter, composite


def abort(x):
    os.write(2, b"check failed: x is odd\n")
    os.abort()


def spin_holding_the_interpreter(x):
    re.match(r"(a+)+$", "a" * 80 + "b")


def bloat(x):
    hoard = []
    for _ in range(400):
        hoard.append(np.ones(2**20))
    return spin_holding_the_interpreter(x)


def chatter(x, y):
    print("noise on standard output", flush=True)
    return x + y


adapter = Adapter(
    version="1",
    bindings={
        "exp": [abort, composite(np.exp)],
        "log": [spin_holding_the_interpreter, composite(np.log)],
        "tanh": [bloat, composite(np.tanh)],
        "add": chatter,
        "multiply": lambda x, y: np.mutliply(x, y),
        "divide": lambda x, y: undefined_name,  # noqa: F821
        "maximum": [lambda x, y: np.maximum(x, y, no_such_keyword=1), composite(np.maximum)],
        "pow": lambda x, y: x * y,
    },
    to_tensor=lambda array: array,
    to_array=np.asarray,
)
